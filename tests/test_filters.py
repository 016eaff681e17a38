"""Suppressions and baselines."""

import json
import random
import re
import shlex
import shutil

import pytest
from logs import Log, launch, program_leaving, stack_printed_by
from support import ROOT, XPUSAN, compile_program, run, sanitize


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    program = compile_program(ROOT / "tests/programs/report/places.cpp", tmp_path_factory.mktemp("places"))
    return Log().finding("handle-leak", stack_printed_by(program))


def suppress(folder, log, rules):
    (folder / "rules").write_bytes(rules if isinstance(rules, bytes) else rules.encode())
    return launch(folder, log, "--suppressions", "rules")


@pytest.mark.parametrize(
    ("rule", "matches"),
    [
        ("handle-leak:Pool", True),
        ("handle-leak:^audio::load$", True),
        ("handle-leak:^audio*grow$", True),
        ("*:^main$", True),
        ("handle-leak:^places.cpp$", True),
        ("handle-leak:^tests/programs/*.cpp", True),
        ("handle-leak:/places$", True),
        ("handle-leak:^Pool", False),
        ("handle-leak:audio$", False),
        ("handle-leak:grow*audio", False),
        ("double-lock:Pool", False),
    ],
)
def test_a_rule_matches_the_function_file_or_module_of_any_frame(tmp_path, leak, rule, matches):
    result = suppress(tmp_path, leak, rule)
    assert (result.status, len(result.findings)) == ((0, 0) if matches else (66, 1))
    assert [hidden["rule"] for hidden in result.report["hidden"]] == [rule] * matches
    assert ("1 suppressed" if matches else f"rules:1: unused suppression {rule}") in result.stderr


@pytest.mark.parametrize(
    "rules",
    [
        b"\xef\xbb\xbfhandle-leak:^main$\r\n",
        b"\n\n  # why\n\thandle-leak : ^main$ \xc2\xa0\n\n",
        b"# caf\xe9\rhandle-leak:^main$  # too\r",
        "handle-leak:^main$\r\n".encode("utf-16"),
    ],
)
def test_suppressions_work_however_an_editor_saved_them(tmp_path, leak, rules):
    assert suppress(tmp_path, leak, rules).status == 0


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        ("--suppressions", b"# ok\r\n\r\nleak:f\r\n", "file:3: unknown kind 'leak'; the nearest is 'handle-leak'"),
        ("--suppressions", b"my_function\n", "file:1: expected kind:pattern"),
        ("--suppressions", b"deadlock:\n", "file:1: the pattern is missing"),
        ("--suppressions", b"\n*:a\0", "file:2: has a NUL byte"),
        ("--suppressions", b"*:a\n" * 10001, "file:10001: more than 10000 rules"),
        ("--suppressions", b"#" * (2**20 + 1), "file: is larger than the limit of 1 MiB"),
        ("--baseline", b"", "file:1: is empty"),
        ("--baseline", b'{\n"format": 1,\n<<<<<<< HEAD', "file:3: is not JSON"),
        ("--baseline", b"[" * 100000, "maximum parsing depth"),
        ("--baseline", b"[" + b"[]," * 3000000, "cannot read file: Cannot allocate memory"),
        ("--baseline", b'{"runs": []}', "not a report of xpusan --json"),
        ("--baseline", b'{"format": 2, "findings": []}', "has format 2"),
        ("--baseline", b'{"format": 1, "findings": [{}]}', 'finding 1 has no "fingerprint"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_with_its_line_and_cause(tmp_path, flag, content, message):
    (tmp_path / "file").write_bytes(content)
    done = run(["prlimit", f"--as={200 << 20}", "--cpu=10", XPUSAN, flag, "file", "echo", "ran"], cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "") and message in done.stderr


@pytest.mark.parametrize("flag", ["--suppressions", "--baseline"])
def test_an_endless_file_is_refused(flag):
    done = run(["prlimit", f"--as={2 << 30}", XPUSAN, flag, "/dev/zero", "true"])
    assert done.returncode == 125 and "is larger than the limit" in done.stderr


def test_generated_rules_hide_their_findings(tmp_path, leak):
    logs = [leak, Log().finding("deadlock", [("[a #\n\udcff].so.1", 4)]).finding("bad-unlock")]
    rules = re.findall(r"^# to suppress it:\n(.*)$", launch(tmp_path, logs, "--gen-suppressions").stderr, re.M)
    assert "handle-leak:^audio::Pool<int>::grow$" in rules
    result = suppress(tmp_path, logs, "\n".join(rules))
    assert (result.status, result.stderr) == (0, "xpusan: 0 errors, 3 suppressed\n")


def leaks_at(*places):
    """Findings that differ only in their offset share a fingerprint."""
    log = Log()
    for place in places:
        log.finding("handle-leak", place)
    return log


def record_baseline(folder, log, *options):
    launch(folder, log, *options)
    return (folder / "launched.json").replace(folder / "baseline.json")


def test_a_baseline_hides_only_as_many_findings_as_it_holds(tmp_path):
    baseline = record_baseline(tmp_path, leaks_at(1, 2))
    same = launch(tmp_path, leaks_at(3, 4), "--baseline", baseline)
    assert (same.status, same.stderr) == (0, "xpusan: 0 errors, 2 in the baseline\n")
    more = launch(tmp_path, leaks_at(3, 4, 5), "--baseline", baseline)
    assert (more.status, len(more.findings), len(more.report["hidden"])) == (66, 1, 2)
    assert "1 finding did not occur" in launch(tmp_path, leaks_at(3), "--baseline", baseline).stderr
    assert launch(tmp_path, Log().finding("double-release", 1), "--baseline", baseline).status == 66


@pytest.mark.parametrize(("kind", "role"), [("handle-leak", "created"), ("concurrent-use", "overwritten")])
def test_a_baseline_holds_for_a_finding_whose_severity_depends_on_the_timing_of_threads(tmp_path, kind, role):
    def found(*severities):
        log = Log()
        for severity in severities:
            log.finding(kind, {"frames": 1, "role": role}, severity=severity)
        return log

    for recorded in ("error", "warning"):
        baseline = record_baseline(tmp_path, found(recorded))
        for now in (["error"], ["warning"], ["warning", "error"]):
            result = launch(tmp_path, found(*now), "--baseline", baseline)
            assert (result.status, result.stderr) == (0, f"xpusan: 0 errors, {len(now)} in the baseline\n")


def test_the_report_of_a_run_with_a_baseline_can_be_the_next_baseline(tmp_path):
    baseline = record_baseline(tmp_path, leaks_at(1))
    baseline = record_baseline(tmp_path, leaks_at(1, 2), "--baseline", baseline)
    assert launch(tmp_path, leaks_at(1, 2), "--baseline", baseline).status == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_works_however_an_editor_saved_it(tmp_path, encoding):
    baseline = record_baseline(tmp_path, leaks_at(1))
    baseline.write_text(f"\n {baseline.read_text()} \n\n", encoding=encoding, newline="\r\n")
    assert launch(tmp_path, leaks_at(1), "--baseline", baseline).status == 0


def test_a_run_never_overwrites_its_baseline(tmp_path):
    baseline = record_baseline(tmp_path, leaks_at(1))
    assert run([XPUSAN, "--baseline", baseline, "--json", baseline, "true"]).returncode == 125
    assert json.loads(baseline.read_text())["findings"]


def test_fingerprints_in_users_baselines_stay_valid(tmp_path, leak):
    assert launch(tmp_path, leak).findings[0]["fingerprint"] == "73d9b1ca2bf6e59e"


def test_many_rules_of_every_shape_hide_what_each_would_alone_and_the_first_is_named(tmp_path):
    choose = random.Random(1)
    names = sorted({"[" + "".join(choose.choices("ab^$", k=choose.randint(3, 9))) for _ in range(300)})
    patterns = list(dict.fromkeys("".join(choose.choices("aaabbb[*^$", k=choose.randint(5, 9))) for _ in range(300)))

    def matches(pattern, name):
        inner = re.escape(pattern.removeprefix("^").removesuffix("$")).replace(r"\*", ".*")
        return re.search("^" * pattern.startswith("^") + inner + "$" * pattern.endswith("$"), name)

    log = Log()
    for name in names:
        log.finding("deadlock", [(name, 1)])
    result = suppress(tmp_path, log, "".join(f"deadlock:{pattern}\n" for pattern in patterns))
    hidden = {finding["stacks"][0]["frames"][0]["module"]: finding["rule"] for finding in result.report["hidden"]}
    first = {name: f"deadlock:{pattern}" for pattern in reversed(patterns) for name in names if matches(pattern, name)}
    assert hidden == first and len(set(first.values())) > 10 and result.findings
    unused = [pattern for pattern in patterns if not any(matches(pattern, name) for name in names)]
    assert re.findall("unused suppression deadlock:(.*)", result.stderr) == unused


def test_the_shipped_rules_do_not_count_against_a_files_limit(tmp_path, leak):
    (tmp_path / "rules").write_text("".join(f"*:^other_{number}$\n" for number in range(9999)) + "*:^main$")
    assert launch(tmp_path, leak, "--suppressions=rules", "--suppress-known").status == 0


def nested(folder, *logs, inner=()):
    """A command that runs one launcher for each log."""
    lines = []
    for number, log in enumerate(logs):
        (folder / str(number)).mkdir(exist_ok=True)
        lines.append(shlex.join(map(str, [XPUSAN, *inner, *program_leaving(folder / str(number), log)])))
    return ["sh", "-c", "; sleep 0.1; ".join([*lines, "true"])]


@pytest.mark.parametrize("inner", [[], ["--baseline=copy.json"], ["--baseline=larger.json"], ["--suppressions=rules"]])
def test_what_a_nested_run_hid_did_occur(tmp_path, inner):
    record_baseline(tmp_path, leaks_at(1, 2)).rename(tmp_path / "larger.json")
    baseline = record_baseline(tmp_path, leaks_at(1))
    shutil.copy(baseline, tmp_path / "copy.json")
    (tmp_path / "rules").write_text("handle-leak:app")
    program = nested(tmp_path, leaks_at(1), leaks_at(1), inner=inner)
    result = sanitize(program, "--baseline", baseline, cwd=tmp_path)
    assert (result.status, len(result.report["hidden"])) == (0, 1) and "did not occur" not in result.stderr
    assert "unused" not in sanitize(program, "--suppressions=rules", cwd=tmp_path).stderr
    assert "1 finding did not occur" in sanitize(nested(tmp_path, Log()), "--baseline", baseline, cwd=tmp_path).stderr


def test_nested_runs_together_hide_no_more_than_the_baseline_holds(tmp_path):
    baseline = record_baseline(tmp_path, leaks_at(1))
    result = sanitize(nested(tmp_path, leaks_at(1), leaks_at(2)), "--baseline", baseline, cwd=tmp_path)
    assert (result.status, len(result.findings), result.stderr.count("ERROR")) == (66, 1, 1)


def test_a_finding_that_a_rule_hides_is_not_missed_by_the_baseline(tmp_path):
    baseline = record_baseline(tmp_path, leaks_at(1))
    (tmp_path / "rules").write_text("handle-leak:app")
    result = launch(tmp_path, leaks_at(1), "--baseline", baseline, "--suppressions=rules")
    assert result.stderr == "xpusan: 0 errors, 1 suppressed\n"
