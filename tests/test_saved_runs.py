"""--save and xpusan report."""

import json
import shutil

import pytest
from logs import Log, launch, stack_printed_by, varied_log
from support import ROOT, XPUSAN, Sanitized, compile_program, run


def merge(folder, *words):
    done = run([XPUSAN, "report", *words, "--json", "merged.json"], cwd=folder)
    return Sanitized(done.returncode, done.stdout, done.stderr, json.loads((folder / "merged.json").read_text()))


def slurm(rank, ranks):
    return {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": ranks}


def test_a_saved_run_renders_the_same_without_its_binaries_or_sources(tmp_path):
    (tmp_path / "gone").mkdir()
    source = shutil.copy(ROOT / "tests/programs/report/places.cpp", tmp_path / "gone")
    log = varied_log(stack_printed_by(compile_program(source, tmp_path / "gone")))
    formats = ["sarif", "junit", "html", "trace"]
    first = launch(tmp_path, log, "--save", "runs", *(f"--{name}=first.{name}" for name in formats))
    shutil.rmtree(tmp_path / "gone")
    again = merge(tmp_path, "runs", *(f"--{name}=again.{name}" for name in formats))
    assert (again.status, again.report) == (66, first.report)
    assert "| print_stack(); /* INLINED */" in again.stderr
    for name in formats:
        assert (tmp_path / f"again.{name}").read_text() == (tmp_path / f"first.{name}").read_text()


def test_equal_findings_of_slurm_ranks_are_merged_and_missing_ranks_are_named(tmp_path):
    for rank in (0, 1, 2, 4):
        log = Log().finding("handle-leak", 1, message=f"{rank + 1} cl_mem leaked at 0x{rank}f0", count=rank + 1)
        launch(tmp_path, log, "--save", f"node{rank % 2}", env=slurm(rank, 5))
    result = merge(tmp_path, "node0", "node1", "./node1")
    assert result.only("handle-leak")["count"] == 11
    assert "from: ranks 0-2,4 of ./app" in result.stderr and "in all: 11 handles, in 4 processes" in result.stderr
    assert "only 4 of the 5 ranks" in result.stderr and "missing is rank 3" in result.stderr


def test_a_thousand_ranks_merge_into_one_report(tmp_path):
    launch(tmp_path, varied_log(), "--save", "runs", env=slurm(0, 1000))
    saved = next((tmp_path / "runs").iterdir()).read_text()
    for rank in range(1, 1000):
        (tmp_path / f"runs/{rank}.run").write_text(saved.replace('"rank":0', f'"rank":{rank}'))
    result = merge(tmp_path, "runs")
    assert [len(finding["processes"]) for finding in result.findings] == [1000] * 3
    assert result.report["balance"][0]["created"] == 5000 and "ranks 0-999" in result.stderr


@pytest.mark.parametrize(
    ("severity", "then", "run_options", "report_options", "status"),
    [
        ("error", "true", [], [], 66),
        ("error", "exit 3", [], [], 3),
        ("error", "true", ["--exitcode=9"], [], 9),
        ("error", "true", ["--exitcode=0"], ["--exitcode=66"], 66),
        ("error", "true", ["--suppressions=rules"], [], 0),
        ("error", "true", [], ["--suppressions=rules"], 0),
        ("error", "true", [], ["--leaks=repeated"], 0),
        ("error", "true", [], ["--disable=handle-leak"], 0),
        ("warning", "true", [], [], 0),
        ("warning", "true", ["--fail-on=warning"], [], 66),
    ],
)
def test_report_exits_as_the_run_would_have(tmp_path, severity, then, run_options, report_options, status):
    (tmp_path / "rules").write_text("handle-leak:*")
    launch(tmp_path, Log().finding("handle-leak", 1, severity=severity), "--save", "runs", *run_options, then=then)
    assert merge(tmp_path, *report_options, "runs").status == status


def test_report_says_why_it_fails_when_only_the_program_did(tmp_path):
    run([XPUSAN, "--save", "runs", "sh", "-c", "exit 3"], cwd=tmp_path)
    result = merge(tmp_path, "runs")
    assert result.status == 3 and result.stderr.endswith(".run: the program ended with status 3\n")


def test_a_folder_with_no_saved_run_is_no_pass(tmp_path):
    empty, missing = (run([XPUSAN, "report", folder]) for folder in (tmp_path, tmp_path / "missing"))
    assert (empty.returncode, missing.returncode) == (125, 125)
    assert "holds no saved run" in empty.stderr and "No such file" in missing.stderr


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "bad.run:1: is not JSON"),
        (lambda text: text.replace('"saved_format":1', '"saved_format":2'), "was saved in format 2"),
        (lambda text: text.replace('"deadlock"', '"livelock"'), "finding 1: unknown kind 'livelock'"),
    ],
)
def test_a_bad_saved_run_is_named_and_the_others_are_still_reported(tmp_path, damage, message):
    launch(tmp_path, Log().finding("deadlock", 1), "--save", "runs")
    (tmp_path / "runs/bad.run").write_text(damage(next((tmp_path / "runs").iterdir()).read_text()))
    result = merge(tmp_path, "runs")
    assert result.status == 125 and message in result.stderr
    assert result.only("deadlock")["count"] == 1
