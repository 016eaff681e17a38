"""What a release wrote still gives the same results. tests/released/record.py made the fixtures: never edit them.

If a live program fails here, a check has changed its kind, its first stacks, or the facts that its rule is `about`."""

import json
import re
from pathlib import Path

import pytest
from logs import Log, launch
from support import CASES, ROOT, XPUSAN, compile_program, run, sanitize
from test_cases import Case
from test_libraries import robot_program

RELEASED = ROOT / "tests/released/0.1.0"
RULES = RELEASED / "generated.supp"
RACES = ["/usr/bin/python3", "-B", ROOT / "tests/programs/report/races.py"]
SHARPER = "Record it again with --json to make it sharper"


def recorded(name):
    return json.loads((RELEASED / f"baselines/{name}.json").read_text())


def assert_hidden_as_then(name, command, *options, env=None):
    """Runs a program with the baseline that the release recorded, and with the rules that it generated."""
    live = sanitize(command, *options, "--baseline", RELEASED / f"baselines/{name}.json", env=env)
    kinds = {finding["kind"] for finding in recorded(name)["findings"]}
    assert (live.kinds, {finding["kind"] for finding in live.report["hidden"]}) == ([], kinds), live.stderr
    assert sanitize(command, *options, "--suppressions", RULES, env=env).kinds == []
    return live


@pytest.mark.parametrize("name", sorted(path.stem for path in RELEASED.glob("baselines/*__*.json")))
def test_a_released_baseline_and_released_rules_hide_a_cases_bug(name, tmp_path):
    case = Case(next(CASES.glob(f"{name}.c*")))
    env = dict(setting.split("=", 1) for setting in case.words("env"))
    live = assert_hidden_as_then(name, [case.build(tmp_path), "bug"], *case.words("options"), env=env)
    assert "did not occur" not in live.stderr


def test_they_hide_a_finding_in_a_library_that_the_release_took_for_a_runtime(tmp_path):
    assert SHARPER in assert_hidden_as_then("renamed_library", [robot_program(tmp_path, "libompl.so.17")]).stderr


def test_they_hide_a_cycle_of_which_the_release_had_only_some_stacks_whole(tmp_path):
    program = compile_program(ROOT / "tests/programs/report/ring.c", tmp_path)
    live = assert_hidden_as_then("short_stacks", [program])
    assert live.report["hidden"][0]["fingerprint"] != recorded("short_stacks")["findings"][0]["fingerprint"]
    run([XPUSAN, "--save", tmp_path / "runs", program])
    text = run([XPUSAN, "report", "--baseline", RELEASED / "baselines/short_stacks.json", tmp_path / "runs"]).stderr
    assert text.endswith("xpusan: 0 errors, 1 in the baseline\n")


def test_they_hide_what_was_one_finding_until_python_frames_told_its_places_apart(tmp_path):
    module = recorded("python")["findings"][0]["stacks"][0]["frames"][0]["module"]
    if not Path(module).exists():
        pytest.skip(f"the release's fingerprints name {module}, which this distribution does not have")
    live = assert_hidden_as_then("python", [*RACES, "first", "second", "leak"])
    assert (len(recorded("python")["findings"]), len(live.report["hidden"])) == (2, 3) and SHARPER in live.stderr
    # The release had one line twice once the interpreter had specialized it.
    doubled = recorded("python") | {"findings": 2 * recorded("python")["findings"]}
    (tmp_path / "doubled").write_text(json.dumps(doubled))
    text = sanitize([*RACES, "first"], "--baseline", tmp_path / "doubled").stderr
    assert "doubled: 2 findings did not occur" in text and text.endswith(" 1 in the baseline\n")


def test_released_runs_merge_into_the_same_reports(tmp_path):
    done = run([XPUSAN, "report", "--json=json", "--junit=junit", RELEASED / "runs"], cwd=tmp_path)
    assert (done.returncode, done.stderr.replace(str(ROOT), "/app")) == (1, (RELEASED / "merged.txt").read_text())
    assert json.loads((tmp_path / "json").read_text()) == json.loads((RELEASED / "merged.json").read_text())
    assert (tmp_path / "junit").read_text() == (RELEASED / "merged.xml").read_text()


def test_released_runs_still_have_their_drawings_and_their_trace(tmp_path):
    run([XPUSAN, "report", "--html=html", "--trace=trace", RELEASED / "runs"], cwd=tmp_path)
    assert re.findall('<svg class="drawing (.*?)"', (tmp_path / "html").read_text()) == ["cycle", "race", "timeline"]
    assert "kernel twice" in {event["name"] for event in json.loads((tmp_path / "trace").read_text())["traceEvents"]}


@pytest.mark.parametrize(
    ("option", "totals"),
    [
        (f"--baseline={RELEASED}/merged.json", "1 suppressed, 2 in the baseline"),
        (f"--suppressions={RULES}", "3 suppressed"),
    ],
    ids=["baseline", "suppressions"],
)
def test_released_filters_hide_the_findings_of_released_runs(option, totals):
    text = run([XPUSAN, "report", option, RELEASED / "runs"]).stderr
    assert text.endswith(f"xpusan: 0 errors, {totals}\n") and SHARPER not in text


def test_a_finding_of_a_released_run_and_of_a_new_one_is_one_finding(tmp_path):
    program = Case(CASES / "queue-race__two_queues.c").build(tmp_path)
    run([XPUSAN, "--save", tmp_path / "runs", program, "bug"], cwd=ROOT)
    for folders in ([RELEASED / "runs", "runs"], ["runs", RELEASED / "runs"]):
        run([XPUSAN, "report", "--json=json", *folders], cwd=tmp_path)
        findings = json.loads((tmp_path / "json").read_text())["findings"]
        assert [finding["count"] for finding in findings if finding["kind"] == "queue-race"] == [3]


def with_version_1(report, path):
    """For native frames, the two versions are equal: the tests above hold that."""
    for finding in report["findings"]:
        del finding["fingerprint_version"]
    path.write_text(json.dumps(report))
    return path


@pytest.mark.parametrize(("then", "now"), [("warning", "error"), ("error", "warning")])
def test_only_a_released_baseline_holds_when_a_findings_severity_has_changed(tmp_path, then, now):
    def race(*severities):
        log = Log()
        for offset, severity in enumerate(severities):
            log.finding("queue-race", offset, severity=severity)
        return log

    report = launch(tmp_path, race(then)).report
    (tmp_path / "new.json").write_text(json.dumps(report))
    assert launch(tmp_path, race(now), "--baseline=new.json").kinds == [("queue-race", now)]
    old = with_version_1(report, tmp_path / "old.json")
    changed = launch(tmp_path, race(now), "--baseline", old)
    assert changed.kinds == [] and SHARPER in changed.stderr
    assert launch(tmp_path, race(now, then), "--baseline", old).kinds == [("queue-race", now)]
    assert SHARPER not in launch(tmp_path, race(then), "--baseline", old).stderr


def test_a_run_saved_today_is_judged_by_a_released_baseline_as_the_live_run_is(tmp_path):
    run([XPUSAN, "--save", tmp_path / "runs", robot_program(tmp_path, "libompl.so.17")])
    text = run([XPUSAN, "report", "--baseline", RELEASED / "baselines/renamed_library.json", tmp_path / "runs"]).stderr
    assert text.endswith("xpusan: 0 errors, 1 in the baseline\n") and SHARPER in text
