"""Commands that are put off give the same reports as commands that enter the order at once."""

import pytest
from support import ROOT, compile_program, compile_spirv, sanitize

OPENCL, LEVEL_ZERO = ROOT / "tests/programs/opencl", ROOT / "tests/programs/level_zero"
WITHOUT_BACKLOG = ("--enable", "missing-flush")  # that check follows each command, and Level Zero needs no flush
RACES = (
    "fill_during_finish",
    "fill_during_wait_for_event",
    "fill_during_blocking_read",
    "more_than_the_backlog_holds",
    "queue_changes_its_order",
)


def on_idle_loader(source, folder, name):
    loader = compile_program(source.with_name("idle_loader.c"), folder, "-shared", "-fPIC")
    return compile_program(source, folder, loader.rename(folder / name))


@pytest.fixture(scope="session")
def put_off(tmp_path_factory):
    return on_idle_loader(OPENCL / "put_off.c", tmp_path_factory.mktemp("put_off"), "libOpenCL.so.1")


@pytest.fixture(scope="session")
def bursts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bursts")
    program = on_idle_loader(LEVEL_ZERO / "bursts.c", folder, "libze_loader_idle")
    return [program, "random_bursts", "bug", compile_spirv(LEVEL_ZERO / "kernels.cl", folder)]


@pytest.mark.parametrize("scenario", RACES)
def test_only_the_command_that_no_wait_has_covered_races(put_off, scenario):
    assert "bytes 512 to 767" in sanitize([put_off, scenario, "bug"]).only("queue-race")["message"]
    fixed = sanitize([put_off, scenario, "fixed"])
    assert (fixed.status, fixed.stderr) == (0, "")


def test_a_command_whose_queue_is_released_during_its_call_goes_unchecked(put_off):
    result = sanitize([put_off, "queue_is_released_during_an_enqueue", "bug"])
    result.assert_clean()
    assert ["clEnqueueFillBuffer waits for" in note["message"] for note in result.report["unchecked"]] == [True]


def test_a_wait_that_ends_during_a_launch_does_not_cover_it(put_off):
    assert sanitize([put_off, "wait_during_a_launch", "bug"]).only("queue-race", "warning")
    fixed = sanitize([put_off, "wait_during_a_launch", "fixed"])
    assert (fixed.status, fixed.stderr) == (0, "")


def test_a_launch_whose_argument_is_changed_during_its_call_goes_unchecked(put_off):
    result = sanitize([put_off, "argument_is_changed_during_a_launch", "fixed"])
    result.assert_clean()
    assert ["changed before it returned" in note["message"] for note in result.report["unchecked"]] == [True]


def test_memory_stays_flat_while_backlogs_are_awaited_and_entered(put_off):
    result = sanitize([put_off, "many_rounds", "fixed"])
    assert (result.status, result.stderr) == (0, "")
    assert int(result.stdout) < 1024


def verdicts(result):
    """Leaves out which of several earlier commands a finding names, as that can depend on addresses."""
    lines = [tuple(frame.get("line") for frame in finding["stacks"][0]["frames"]) for finding in result.findings]
    found = {(finding["kind"], finding["severity"], at) for finding, at in zip(result.findings, lines, strict=True)}
    return result.status, result.stdout, found, {note["message"] for note in result.report["unchecked"]}


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 5)) for seed in range(100)])
def test_random_level_zero_programs_get_the_same_verdicts_without_the_backlog(bursts, seed):
    result = sanitize(bursts, env={"SEED": seed})
    assert result.stdout.endswith(" steps\n"), result.stderr
    assert {("queue-race", "error"), ("free-in-flight", "error")} <= set(result.kinds)
    assert verdicts(result) == verdicts(sanitize(bursts, *WITHOUT_BACKLOG, env={"SEED": seed}))


@pytest.fixture(scope="session")
def launch_bursts(tmp_path_factory):
    return compile_program(OPENCL / "launch_bursts.c", tmp_path_factory.mktemp("launch_bursts"), "-lOpenCL")


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 3)) for seed in range(40)])
def test_random_opencl_launches_get_the_same_verdicts_without_the_backlog(launch_bursts, seed):
    command = [launch_bursts, "random_bursts", "bug"]
    result = sanitize(command, env={"SEED": seed})
    assert result.stdout.endswith(" refusals\n"), result.stderr
    assert {"queue-race", "map-misuse", "bad-launch"} <= {kind for kind, _ in result.kinds}
    assert verdicts(result) == verdicts(sanitize(command, *WITHOUT_BACKLOG, env={"SEED": seed}))
