"""xpusan.h: what it finds, what it forgives, and that it builds anywhere."""

import re
import signal

import pytest
from support import PRELOAD, ROOT, compile_program, names_line, run, sanitize

SOURCE = ROOT / "tests/programs/annotations/scenarios.c"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("annotations"), "-std=c99", *STRICT)


def notes(result):
    return [note["message"] for note in result.report["unchecked"]]


def test_correct_use_is_silent_and_runs_the_same_without_xpusan(program):
    native = run([program, "correct"])
    assert native.returncode == 0
    for options in ([], ["--deep"]):
        result = sanitize([program, "correct"], *options)
        assert (result.status, result.stdout, result.stderr) == (0, native.stdout, "")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-fno-pie -no-pie -O0"),
        ("gcc", "-fno-pie -no-pie -fuse-ld=gold -fvisibility=hidden"),
        ("clang", "-fno-pie -no-pie -O2"),
        ("g++", "-std=c++11"),
    ],
)
def test_the_header_reaches_the_preload_however_it_is_built(compiler, flags, tmp_path):
    binary = compile_program(SOURCE, tmp_path, *STRICT, *flags.split(), compiler=compiler)
    assert names_line(sanitize([binary, "nested"]).only("reentrant-execution"), SOURCE, "execute", "inner")
    if compiler == "g++":
        sanitize([binary, "thrown"]).assert_clean()


def test_a_static_program_links_and_runs(tmp_path):
    assert run([compile_program(SOURCE, tmp_path, "-static"), "correct"]).returncode == 0


def test_nesting_is_saved_before_the_crash_with_the_frames_between(program):
    result = sanitize([program, "nested"])
    finding = result.only("reentrant-execution")
    assert result.status == -signal.SIGABRT
    assert names_line(finding, SOURCE, "steal", "inner") and names_line(finding, SOURCE, "execute", "outer")


@pytest.mark.parametrize(
    "scenario, kind, mark, role",
    [
        ("nested_through_guard", "reentrant-execution", "begin", "outer"),
        ("concurrent", "concurrent-use", "execute", "other"),
    ],
)
def test_an_overlap_is_an_error_once_the_earlier_use_ends(program, scenario, kind, mark, role):
    result = sanitize([program, scenario])
    assert names_line(result.only(kind), SOURCE, mark, role)
    assert (result.status, notes(result)) == (66, [])


@pytest.mark.parametrize(
    "scenario, kind, is_open",
    [
        ("guarded_then_crash", "reentrant-execution", True),
        ("concurrent_then_crash", "concurrent-use", True),
        ("concurrent_and_later_crash", "concurrent-use", False),
    ],
)
def test_an_overlap_is_one_error_when_the_program_crashes(program, scenario, kind, is_open):
    result = sanitize([program, scenario])
    finding = result.only(kind)
    assert (result.status, finding["count"]) == (-signal.SIGABRT, 1)
    assert names_line(finding, SOURCE, "execute") and ("crashed before" in finding["message"]) == is_open


@pytest.mark.parametrize(
    "scenario, expected",
    [
        ("null", []),
        ("forked", []),
        ("unbalanced", ["was not entered", "no borrow starts", "was not announced", "entered before and not left"]),
        ("unreadable", ["cannot be read to its end", "no longer readable"]),
        ("jumped", ["entered before and not left"]),
        ("thread_exit", ["entered before and not left"]),
    ],
)
@pytest.mark.parametrize("options", [[], ["--deep"]])
def test_bad_annotations_give_a_note_and_no_finding(program, scenario, expected, options):
    result = sanitize([program, scenario], *options)
    result.assert_clean()
    assert [text for text in expected if not any(text in note for note in notes(result))] == []
    assert [note for note in notes(result) if not any(text in note for text in expected)] == []


def test_a_change_under_nested_borrows_is_reported_once_with_its_bytes(program):
    finding = sanitize([program, "mutated_middle"]).only("external-mutation")
    assert "1 of the 100 bytes of the layout" in finding["message"] and "byte 50 from 00 to 2a" in finding["message"]
    assert names_line(finding, SOURCE, "inner borrow", "borrowed") and finding["count"] == 1


@pytest.mark.parametrize("scenario", ["mutated_end", "mutated_by_thread"])
def test_deep_names_the_writing_instruction(program, scenario):
    result = sanitize([program, scenario], "--deep")
    finding = result.only("external-mutation")
    if "the system refused a hardware watchpoint" in result.stderr:
        pytest.skip("this machine has no hardware watchpoints, as the finding says")
    assert names_line(finding, SOURCE, "write", "written")
    assert names_line(finding, SOURCE, "call the writer", "written") == (scenario == "mutated_end")


@pytest.mark.parametrize("scenario", ["mutated_middle", "mutated_by_new_thread"])
def test_deep_says_when_it_has_not_seen_the_writer(program, scenario):
    result = sanitize([program, scenario], "--deep")
    assert not names_line(result.only("external-mutation"), SOURCE, "write")
    assert "the writer was not seen: " in result.stderr


def test_deep_says_when_the_system_refuses_a_watchpoint(program):
    result = sanitize([program, "mutated_without_watchpoints"], "--deep")
    assert "byte 99 from 00 to 2a" in result.only("external-mutation")["message"]
    assert "the system refused a hardware watchpoint" in result.stderr


def test_handles_are_followed_by_their_type_name(program):
    result = sanitize([program, "lifetimes"])
    findings = {finding["kind"]: finding for finding in result.findings}
    assert len(result.findings) == 3
    assert findings["handle-leak"]["count"] == 3 and names_line(findings["handle-leak"], SOURCE, "create")
    assert names_line(findings["use-after-release"], SOURCE, "use", "used")
    assert names_line(findings["double-release"], SOURCE, "destroy again")
    assert result.report["balance"] == [{"api": "annotations", "type": "plan", "created": 4, "live": 3}]


def test_a_leak_check_on_demand_shows_growth_and_fails_nothing(program):
    for done in (sanitize([program, "growing"]), run([program, "growing"], env={"LD_PRELOAD": PRELOAD})):
        assert re.findall(r"\+\d plan \(\d live\)|nothing has grown", done.stderr) == [
            "+3 plan (3 live)",
            "+2 plan (5 live)",
            "nothing has grown",
        ]
        assert "ERROR" not in done.stderr


def test_the_manuals_example_gives_the_findings_that_it_promises(tmp_path):
    page = (ROOT / "docs/annotating.md").read_text()
    source = tmp_path / "plan.c"
    source.write_text(re.search(r"```c\n(.*?)```", page, re.S)[1])
    result = sanitize([compile_program(source, tmp_path, "-std=c99", *STRICT)])
    assert result.kinds == [("external-mutation", "error"), ("handle-leak", "error"), ("reentrant-execution", "error")]
    assert [finding["message"] for finding in result.findings if finding["message"] not in page] == []
