"""What a run that is stopped says of each thread, and the hangs that end a run by themselves."""

import json
import re

import pytest
from support import ROOT, XPUSAN, compile_program, names_line, run, sanitize

SOURCE = ROOT / "tests/programs/locks/hangs.cpp"


@pytest.fixture(scope="module")
def hangs(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("hangs"), "-lOpenCL")


def wait_at(report, mark):
    (found,) = [wait for wait in report["waits"] if names_line(wait, SOURCE, mark, "waiting")]
    return found


def test_a_finish_behind_a_future_shows_both_threads_and_the_event_that_is_still_unset(hangs):
    result = sanitize([hangs, "future"], "--hang-timeout", "3")
    assert (result.status, result.kinds, len(result.report["waits"])) == (124, [], 3), result.stderr
    assert wait_at(result.report, "FUTURE")["message"].startswith("T0 waits for another thread")
    assert names_line(wait_at(result.report, "FINISH"), SOURCE, "UNSET", "created")
    assert "which is not set, and was created by thread T0" in result.stderr


def test_threads_are_shown_though_a_signal_to_the_group_ends_them_at_once(hangs, tmp_path):
    script = f"(sleep 4; kill -TERM 0) & exec {hangs} spin"
    run([XPUSAN, "--json", tmp_path / "report.json", "sh", "-c", script])  # in a session of its own
    report = json.loads((tmp_path / "report.json").read_text())
    assert wait_at(report, "SPIN")["message"].startswith("T0 runs or spins")
    assert wait_at(report, "SLEEP")["count"] == 3


def test_a_stack_passes_through_a_library_that_is_loaded_twice(tmp_path):
    source = SOURCE.with_name("two_copies.c")
    library = compile_program(source, tmp_path, "-DLIBRARY", "-shared", "-fPIC", "-nostdlib").rename(tmp_path / "l.so")
    result = sanitize([compile_program(source, tmp_path), library], "--hang-timeout=2")
    wait = result.report["waits"][-1]
    assert names_line(wait, source, "SPIN") and names_line(wait, source, "CALL"), result.stderr


def test_the_time_out_ends_a_program_that_ignores_sigterm_and_its_children(hangs):
    result = sanitize(
        ["sh", "-c", f"trap '' TERM; {hangs} spin; true"], "--hang-timeout=2"
    )  # it returns once they have
    assert result.status == 124 and wait_at(result.report, "SPIN")


def test_the_time_out_shows_a_program_that_uses_no_api():
    result = sanitize(["sleep", "100"], "--hang-timeout", "1")
    assert result.status == 124 and re.search("stopped after 1 second\nxpusan: T0 sleeps", result.stderr)


def test_the_launchers_looks_interrupt_no_call(hangs):
    result = sanitize([hangs, "slow_waits"], "--leaks=off", "--hang-timeout=100")
    assert (result.status, result.stderr, result.report["waits"]) == (0, "", [])


@pytest.mark.parametrize("value", ["1.5", "-1", "9999999999", "1m"])
def test_a_wrong_time_out_is_refused(value):
    done = run([XPUSAN, f"--hang-timeout={value}", "true"])
    assert done.returncode == 125 and "hang-timeout takes a whole number of seconds" in done.stderr


def test_a_callback_lock_that_has_hung_ends_the_run(hangs):
    result = sanitize([hangs, "callback_hangs"])
    assert (result.status, result.kinds) == (66, [("callback-lock", "error"), ("callback-lock", "warning")])
    assert names_line(result.findings[1], SOURCE, "UNDER LOCK", "called")
    assert names_line(result.findings[1], SOURCE, "CALLBACK", "locked")


def test_a_callback_that_waits_long_for_a_lock_has_not_hung(hangs):
    sanitize([hangs, "callback_waits_a_while"], "--leaks=off").assert_clean()
