"""The xpusan command together with the real preload."""

import json
import re
import signal
import sys

import pytest
from logs import started
from support import PRELOAD, ROOT, XPUSAN, compile_program, marked_line, names_line, run, sanitize

SOURCE = ROOT / "tests/programs/report/handles.c"


@pytest.fixture(scope="module")
def handles(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("handles"), "-O0", "-lOpenCL")


def without_numbers(text):
    return re.sub(r"==\d+==|0x[0-9a-f]+", "", text)


@pytest.mark.parametrize("scenario", ["leak", "twice"])
def test_the_preload_alone_gives_the_same_text_and_status(handles, scenario):
    launched, alone = run([XPUSAN, handles, scenario]), run([handles, scenario], env={"LD_PRELOAD": PRELOAD})
    assert launched.returncode == alone.returncode == 66
    assert without_numbers(launched.stderr) == without_numbers(alone.stderr)


def test_without_a_launcher_the_report_survives_a_crash_and_a_clean_parent(handles, tmp_path):
    env = {"LD_PRELOAD": PRELOAD, "XPUSAN_OPTIONS": "json=report.json"}
    run([sys.executable, "-c", f"import subprocess; subprocess.run(['{handles}', 'crash'])"], env=env, cwd=tmp_path)
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert names_line(finding, SOURCE, "TWICE")


def test_a_process_that_outlives_the_launcher_reports_for_itself_and_leaves_the_report_alone(handles):
    late = 'while [ -d "${XPUSAN_RUN#*:}" ]; do sleep 0.02; done; "$0" twice'
    result = sanitize(["sh", "-c", f'"$0" leak; ({late}) &', handles])
    result.only("handle-leak")
    assert "SUMMARY: xpusan: double-release" in result.stderr


def test_the_program_writes_the_report_when_the_launcher_was_killed(handles, tmp_path):
    script = 'kill -KILL $PPID; while [ -e /proc/$PPID ]; do sleep 0.02; done; exec "$0" leak'
    launcher = [XPUSAN, "--json", "report.json", "sh", "-c", script, handles]
    done = run(["sh", "-c", '"$@"; true', "sh", *launcher], env={"TMPDIR": tmp_path}, cwd=tmp_path)
    assert "SUMMARY: xpusan: handle-leak" in done.stderr
    assert names_line(json.loads((tmp_path / "report.json").read_text())["findings"][0], SOURCE, "LEAK")


def test_a_program_built_with_address_sanitizer_starts_and_is_checked(tmp_path):
    program = compile_program(SOURCE, tmp_path, "-O0", "-fsanitize=address", "-lOpenCL")
    assert names_line(
        sanitize([program, "leak"], env={"ASAN_OPTIONS": "detect_leaks=0"}).only("handle-leak"), SOURCE, "LEAK"
    )


def test_halt_on_error_applies_suppressions_first(handles, tmp_path):
    halted = sanitize([handles, "twice"], "--halt-on-error")
    assert (halted.status, halted.stdout) == (66, "")
    (tmp_path / "rules").write_text("double-release:^release_twice$")
    elsewhere = ["env", "--chdir=/", handles, "twice"]
    hidden = sanitize(elsewhere, "--halt-on-error", "--suppressions", "rules", cwd=tmp_path)
    assert (hidden.status, hidden.stdout) == (0, "went on\n")


@pytest.mark.full
def test_gdb_lands_at_the_faulty_call(handles):
    done = run([XPUSAN, "--halt-on-error", "gdb", "-batch", "-ex", "run", "-ex", "bt", "--args", handles, "twice"])
    assert re.search(rf"in release_twice .*handles.c:{marked_line(SOURCE, 'TWICE')}", done.stdout)


def test_leak_checks_show_what_has_grown_since_the_last_one(handles, tmp_path):
    with started([XPUSAN, "--json", tmp_path / "report.json", handles, "grow"]) as launcher:
        for number, (lines, holding) in enumerate([("\n", 3), ("\n\n", 9)], 1):
            launcher.send(lines)
            launcher.read_until(f"holding {holding}")
            assert run([XPUSAN, "check-leaks", launcher.process.pid]).returncode == 0
            launcher.read_until(f"leak check {number}")
        assert launcher.finish("\n") == 0
    checks = json.loads((tmp_path / "report.json").read_text())["leak_checks"]
    assert [check["count"] for check in checks] == [5, 6, 3]  # the last is the program's own
    assert all(names_line(check, SOURCE, "GROW") for check in checks)


def test_check_leaks_refuses_a_process_that_is_not_under_xpusan():
    done = run(["sh", "-c", '"$0" check-leaks $$; exit $?', XPUSAN])
    assert done.returncode == 125 and "does not run under" in done.stderr


def test_sigterm_shows_where_a_hung_run_waits(handles, tmp_path):
    with started([XPUSAN, "--json", tmp_path / "report.json", handles, "hang"]) as launcher:
        launcher.read_until("nap 5")
        launcher.process.terminate()
        assert launcher.finish() == -signal.SIGTERM
    report = json.loads((tmp_path / "report.json").read_text())
    wait, main = report["waits"]
    assert main["message"].startswith("T0 ")
    assert names_line(wait, SOURCE, "WAITS") and names_line(wait, SOURCE, "HOLDS") and report["findings"] == []


def test_the_trace_of_a_real_run_has_its_calls_commands_and_event(handles, tmp_path):
    sanitize([handles, "chain"], "--trace", tmp_path / "trace.json").assert_clean()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {"clCreateContext", "clEnqueueFillBuffer"} <= {e["name"] for e in events if e.get("cat") == "call"}
    assert len({e["tid"] for e in events if e.get("cat") == "command"}) == 2
    assert [e["ph"] for e in events if e["name"] == "event"] == ["s", "f"]


def test_a_million_leaks_from_a_thousand_places_are_all_reported(handles):
    result = sanitize([handles, "places", 10, 1000])
    assert [finding["count"] for finding in result.findings] == [1000] * 1024


@pytest.mark.full
def test_the_shipped_rules_hide_what_opencv_keeps_for_good():
    script = "import cv2, numpy; u = cv2.UMat(numpy.ones((64, 64), 'uint8')); v = cv2.add(u, u); v.get()"
    result = sanitize(["/usr/bin/python3", "-c", script], "--suppress-known", env={"OPENCV_OPENCL_DEVICE": ":CPU:"})
    result.assert_clean()
    assert {hidden["rule"] for hidden in result.report["hidden"]} >= {
        line for line in (ROOT / "packaging/known.supp").read_text().splitlines() if "cv::" in line
    }


def test_the_report_counts_what_the_shipped_rules_would_hide(tmp_path):
    (tmp_path / "keeps.cpp").write_text("""#include <xpusan.h>
        namespace cv::ocl { struct Context { static void getProg() { xpusan_created("program", "kept"); } }; }
        int main() { cv::ocl::Context::getProg(); xpusan_created("program", "lost"); }""")
    program = compile_program(tmp_path / "keeps.cpp", tmp_path, "-O0")
    assert "--suppress-known would hide 1 finding " in sanitize([program]).stderr
    result = sanitize([program], "--suppress-known")
    assert ("would hide" in result.stderr, len(result.findings)) == (False, 1), result.stderr


def test_make_and_pytest_give_one_report_for_all_their_commands(handles, tmp_path):
    (tmp_path / "test_it.py").write_text(f"import os\ndef test_it():\n    os.system('{handles} places 0 2')\n")
    recipes = f"check: a b\na:\n\t-{handles} places 1 1\nb:\n\t{sys.executable} -m pytest -q\n"
    (tmp_path / "Makefile").write_text(recipes)
    result = sanitize(["make", "-j2", "check"], cwd=tmp_path)
    commands = sorted(finding["processes"][0]["command"].removeprefix(f"{handles} ") for finding in result.findings)
    assert (result.status, commands) == (66, ["places 0 2", "places 1 1", "places 1 1"])


@pytest.mark.full
def test_open_mpi_ranks_all_save_though_the_first_to_end_fails(tmp_path):
    (tmp_path / "ranks.c").write_text("""
        #include <mpi.h>
        #include "case.h"
        int main(void) {
            int rank;
            MPI_Init(NULL, NULL);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            clReleaseCommandQueue(env_open().q);
            MPI_Finalize();
            sleep(rank == 3 ? 4 : 0);
        }""")
    program = compile_program(tmp_path / "ranks.c", tmp_path, "-lOpenCL", compiler="mpicc")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", 4]
    assert run([*mpirun, XPUSAN, "--save", "runs", program], cwd=tmp_path).returncode == 66
    merged = run([XPUSAN, "report", "runs"], cwd=tmp_path)
    assert (merged.returncode, merged.stderr.count("ERROR")) == (66, 1) and "from: ranks 0-3 of" in merged.stderr


def test_growth_that_is_freed_at_exit_shows_as_the_peak_of_its_line(tmp_path):
    source = ROOT / "tests/programs/report/peaks.c"
    program = compile_program(source, tmp_path, "-lOpenCL")
    grown, brief = (f"peaks.c:{marked_line(source, mark)}" for mark in ("GROWN", "BRIEF"))
    result = sanitize(["sh", "-c", f"{program}; {program}"], "--balance", "--save", tmp_path / "runs")
    result.assert_clean()
    rows = re.findall(r"^ +(\d+)  cl_mem +\S*(peaks.c:\d+) in (\w+)$", result.stderr, re.M)
    assert rows == [("100000", grown, "grown"), ("700", brief, "use_briefly")], result.stderr
    assert run([XPUSAN, "report", "--html", tmp_path / "page.html", tmp_path / "runs"]).returncode == 0
    assert f"{grown} in grown<td>cl_mem<td>100000\n" in (tmp_path / "page.html").read_text()
