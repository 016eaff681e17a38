"""The launcher: statuses, signals, the environment, and reports that survive the program."""

import json
import os
import pty
import shutil
import signal
import struct
import subprocess
import time

import pytest
from logs import Log, launch, program_leaving, started
from support import PRELOAD, XPUSAN, compile_program, run, sanitize


def faulty(**options):
    return Log(**options).finding("use-after-release", 1)


def test_a_clean_run_prints_nothing_and_keeps_the_streams():
    done = run([XPUSAN, "cat"], stdin="words")
    assert (done.returncode, done.stdout, done.stderr) == (0, "words", "")


@pytest.mark.parametrize(
    ("then", "options", "status"),
    [
        ("true", [], 66),
        ("exit 3", [], 3),
        ("true", ["--exitcode=9"], 9),
        ("true", ["--exitcode", "0"], 0),
        ("kill -SEGV $$", [], -signal.SIGSEGV),
        ("kill -KILL $$", [], -signal.SIGKILL),
    ],
)
def test_the_programs_own_failure_comes_before_its_findings(tmp_path, then, options, status):
    result = launch(tmp_path, faulty(exited=False), *options, then=then)
    assert (result.status, result.stdout) == (status, "")
    result.only("use-after-release")
    assert "ERROR: xpusan: use-after-release" in result.stderr


def test_a_warning_fails_the_run_only_when_asked(tmp_path):
    log = Log().finding("lock-order", 1, severity="warning")
    assert launch(tmp_path, log).status == 0
    assert launch(tmp_path, log, "--fail-on", "warning").status == 66
    assert launch(tmp_path, log, env={"XPUSAN_OPTIONS": "fail_on=warning"}).status == 66
    assert launch(tmp_path, log, "--fail-on=error", env={"XPUSAN_OPTIONS": "fail_on=warning"}).status == 0


def test_a_program_that_cannot_start_gets_the_shells_statuses(tmp_path):
    (tmp_path / "text").write_text("true")
    assert run([XPUSAN, "no-such-program"]).returncode == 127
    assert run([XPUSAN, tmp_path / "text"]).returncode == 126


@pytest.mark.parametrize(
    ("words", "env", "message"),
    [
        (["--supressions", "x"], {}, "the nearest is '--suppressions'"),
        (["-deep"], {}, "the nearest is '--deep'"),
        (["--disable", "leak"], {}, "--disable: unknown kind 'leak'; the nearest is 'handle-leak'"),
        (["--json", "--deep"], {}, "--json needs a value"),
        (["--exitcode", "256"], {}, "from 0 to 255"),
        (["--json", "no/folder.json"], {}, "cannot write no/folder.json"),
        (["--html", "."], {}, "it is a folder"),
        (["--json", "a", "--sarif", "./a"], {}, "--sarif and --json both name"),
        (["--log-path", "no/log"], {}, "cannot write no/log"),
        ([], {"XPUSAN_OPTIONS": "dep=1"}, "the nearest is 'deep'"),
    ],
)
def test_a_wrong_option_stops_the_run_before_the_program_starts(tmp_path, words, env, message):
    done = run([XPUSAN, *words, "touch", "ran"], env=env, cwd=tmp_path)
    assert done.returncode == 125 and message in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("content", [b"\x7fELF\2", b"#!/bin/sh\n"])
def test_a_report_whose_name_was_left_out_does_not_overwrite_the_program(tmp_path, content):
    (tmp_path / "app").write_bytes(content)
    done = run([XPUSAN, "--html", "./app", "input"], cwd=tmp_path)
    assert done.returncode == 125 and "--html would overwrite the program ./app" in done.stderr
    assert (tmp_path / "app").read_bytes() == content


def test_findings_are_printed_while_the_program_runs(tmp_path):
    with started([XPUSAN, *program_leaving(tmp_path, faulty(exited=False), then="read line")]) as launcher:
        launcher.read_until("SUMMARY: xpusan: use-after-release")
        assert launcher.finish("go on\n") == 66


def hung(folder, then, *options):
    log = faulty(exited=False)
    log.wait(3, "in clFinish", 2, holds="mutex M1")
    return started([XPUSAN, "--json", folder / "report.json", *options, *program_leaving(folder, log, then=then)])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_stopped_run_says_what_each_thread_waits_for_and_holds(tmp_path, number):
    with hung(tmp_path, "exec sleep 100") as launcher:
        launcher.read_until("SUMMARY")
        launcher.process.send_signal(number)
        assert launcher.finish() == -number
    assert "T3 waits in clFinish" in launcher.text and "T3 holds mutex M1" in launcher.text
    report = json.loads((tmp_path / "report.json").read_text())
    assert (len(report["findings"]), len(report["waits"])) == (1, 1)


def test_reports_are_written_before_a_program_that_ignores_sigterm_is_killed(tmp_path):
    with hung(tmp_path, "trap '' TERM; echo ready >&2; read line") as launcher:
        launcher.read_until("ready")
        launcher.process.terminate()
        launcher.read_until("T3 waits in clFinish")
        deadline = time.monotonic() + 60
        while not (tmp_path / "report.json").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert json.loads((tmp_path / "report.json").read_text())["findings"]
        launcher.finish("\n")


def test_other_signals_reach_the_program():
    with started([XPUSAN, "sh", "-c", "trap 'exit 7' USR1; echo ready >&2; while :; do sleep 0.01; done"]) as launcher:
        launcher.read_until("ready")
        launcher.process.send_signal(signal.SIGUSR1)
        assert launcher.finish() == 7


def on_terminal(command, env, keys=b""):
    """What a command shows on its own terminal, and its status. `keys` are typed once it has shown a finding."""
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"} | env
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        ["setsid", "--ctty", "env", "--default-signal", *map(str, command)], env=environment, **streams
    ) as child:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # the end of a terminal's output
            while True:
                shown += os.read(ours, 4096)
                if keys and b"SUMMARY" in shown:
                    keys = keys[os.write(ours, keys) :]
    os.close(ours)
    return shown, child.returncode


def test_ctrl_c_ends_the_program_and_keeps_the_report(tmp_path):
    program = program_leaving(tmp_path, faulty(exited=False), then="exec sleep 100")
    shown, status = on_terminal([XPUSAN, "--json", tmp_path / "report.json", *program], {}, keys=b"\x03")
    assert status == -signal.SIGINT and b"1 error" in shown
    assert json.loads((tmp_path / "report.json").read_text())["findings"]


@pytest.mark.parametrize(("env", "colored"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_a_terminal_gets_colour_unless_it_is_refused(tmp_path, env, colored):
    shown, _ = on_terminal([XPUSAN, *program_leaving(tmp_path, faulty())], env)
    assert b"use-after-release" in shown and (b"\x1b[" in shown) == colored


def test_the_program_inherits_signal_settings_and_descriptors_unchanged():
    probe = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"]
    prefix = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=USR2"]
    assert run([*prefix, XPUSAN, *probe]).stdout == run([*prefix, *probe]).stdout


def test_the_users_preloads_and_asan_options_are_kept():
    env = {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "detect_leaks=0"}
    done = run([XPUSAN, "printenv", "LD_PRELOAD", "ASAN_OPTIONS"], env=env)
    assert done.stdout.split() == [f"{PRELOAD}:libm.so.6", "verify_asan_link_order=0:detect_leaks=0"]


def test_the_record_folder_is_private_and_is_removed(tmp_path):
    done = run([XPUSAN, "sh", "-c", 'stat -c %a "${XPUSAN_RUN#*:}"'], env={"TMPDIR": tmp_path})
    assert done.stdout == "700\n" and list(tmp_path.iterdir()) == []
    assert run([XPUSAN, "true"], env={"TMPDIR": tmp_path / "missing"}).returncode == 0


def test_the_command_finds_its_preload_in_a_folder_with_spaces(tmp_path):
    prefix = tmp_path / "my tools: new"
    (prefix / "bin").mkdir(parents=True)
    command = shutil.copy(XPUSAN, prefix / "bin")
    missing = run([command, "true"])
    assert missing.returncode == 125 and "libxpusan.so" in missing.stderr
    (prefix / "lib").mkdir()
    shutil.copy(PRELOAD, prefix / "lib")
    done = run([command, "cat", "/proc/self/maps"])
    assert f"{prefix}/lib/libxpusan.so" in done.stdout and done.stderr == ""


def test_a_program_that_cannot_be_preloaded_into_never_passes_silently(tmp_path):
    (tmp_path / "static.c").write_text("int main(void) { return 0; }")
    result = sanitize([compile_program(tmp_path / "static.c", tmp_path, "-static")])
    assert result.status == 125 and "is statically linked" in result.stderr
    assert "is statically linked" in result.report["unchecked"][0]["message"]

    narrow = tmp_path / "narrow"
    narrow.write_bytes(b"\x7fELF\1\1\1" + bytes(9) + struct.pack("HH", 2, 3) + bytes(64))
    narrow.chmod(0o755)
    result = sanitize([narrow])
    assert result.status != 0 and "is a 32-bit program" in result.stderr


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file to another user")
def test_a_setuid_program_never_passes_silently(tmp_path):
    program = shutil.copy("/bin/true", tmp_path)
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    result = sanitize([program])
    assert result.status == 125 and "is setuid" in result.stderr


def test_findings_of_an_inner_xpusan_reach_the_outer_one_and_are_printed_once(tmp_path):
    inner = [XPUSAN, "--json", tmp_path / "inner.json", *program_leaving(tmp_path, faulty())]
    result = sanitize(["sh", "-c", '"$@" || true', "sh", *inner], "--save", tmp_path / "runs")
    assert (result.status, result.only("use-after-release")["count"]) == (66, 1)
    assert result.stderr.count("ERROR") == 1
    assert json.loads((tmp_path / "inner.json").read_text())["findings"] == result.findings
    assert len(list((tmp_path / "runs").iterdir())) == 1
    assert sanitize(["sh", "-c", '"$@" 2>/dev/null', "sh", *inner]).stderr.count("ERROR") == 1


def test_one_report_names_the_command_of_each_finding(tmp_path):
    logs = [Log(name, pid=2**22 + n).finding("double-release", 1, count=2) for n, name in enumerate(["./a", "./b"], 1)]
    result = launch(tmp_path, [*logs, Log("./c", "two words").finding("double-release", 2)])
    commands = [(sorted(p["command"] for p in f["processes"]), f["count"]) for f in result.findings]
    assert sorted(commands) == [(["./a", "./b"], 4), (["./c 'two words'"], 1)]
    assert "from: ./c 'two words'" in result.stderr and "4 times, in 2 processes" in result.stderr


def test_lost_records_never_pass_as_clean(tmp_path):
    cut_off = launch(tmp_path, bytes(faulty())[:-16])
    assert cut_off.status == 125 and "damaged or cut off" in cut_off.report["unchecked"][0]["message"]
    lost = launch(tmp_path, [], then='touch "$run/77.1.lost"')
    assert lost.status == 125 and "process 77 could not write its log" in lost.stderr


def test_log_path_takes_the_text_off_stderr(tmp_path):
    result = launch(tmp_path, faulty(), "--log-path", "text")
    (log,) = tmp_path.glob("text.*")
    assert (result.status, result.stderr) == (66, "") and "SUMMARY: xpusan: use-after-release" in log.read_text()


def test_render_log_prints_each_finding_once_and_gives_the_verdict(tmp_path):
    (tmp_path / "log").write_bytes(bytes(faulty().finding("lock-order", 2, severity="warning")))

    def render(mode, skip):
        done = run(["sh", "-c", f'"$0" --render-log {mode} {skip} < log', XPUSAN], cwd=tmp_path)
        return done.returncode, done.stderr.count("SUMMARY")

    assert [render("live", 0), render("live", 1), render("final", 2)] == [(1, 2), (0, 1), (1, 0)]
    assert [render("verdict", 0), render("verdict", 1)] == [(1, 0), (0, 0)]
