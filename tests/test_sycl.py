"""SYCL programs through SYCL's own adapters: to the Level Zero test driver, and to Intel's OpenCL runtime."""

import functools

import pytest
from support import ROOT, SYCL_ADAPTERS, XPUSAN, compile_sycl, leak_table, names_line, run, sanitize, sycl_env

pytestmark = pytest.mark.full

PROGRAMS = ROOT / "tests/programs/sycl"
IMMEDIATE = {"UR_L0_USE_IMMEDIATE_COMMANDLISTS": 1}
MODES = {
    **{adapter: (adapter, {}) for adapter in SYCL_ADAPTERS},
    "legacy-immediate": ("legacy", IMMEDIATE),
    "legacy-immediate-append": ("legacy", {**IMMEDIATE, "UR_L0_CMD_BUFFER_USE_IMMEDIATE_APPEND_PATH": 1}),
}
USES = ROOT / "tests/programs/rules/host_use.cpp"
COMMANDS = ["usm", "buffers", "queues", "graph", "graph in-order"]


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sycl")
    build = functools.cache(lambda name: compile_sycl(PROGRAMS / f"{name}.cpp", folder))
    return lambda words: [build(words.split()[0]), *words.split()[1:]]


def env_of(mode):
    adapter, settings = MODES[mode]
    return {**sycl_env(adapter), **settings}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("words", COMMANDS)
def test_a_correct_program_gives_no_finding_and_its_commands_are_checked(command, words, mode):
    for options in ([], ["--deep"]):
        result = sanitize(command(words), *options, env=env_of(mode))
        result.assert_clean()
        assert "from then on" not in result.stderr


@pytest.mark.parametrize("words", COMMANDS)
def test_on_opencl_the_only_finding_is_the_runtimes_leak_of_an_in_order_queue(command, words):
    result = sanitize(command(words), env=sycl_env("opencl"))
    warnings = [("handle-leak", "warning")] if words in ("queues", "graph in-order") else []
    assert (result.status, result.kinds) == (0, warnings), result.stderr
    assert result.stderr.count("the SYCL runtime kept 3 handles until exit") == len(warnings)


@pytest.mark.parametrize("mode", MODES)
def test_the_counts_for_a_graph_with_a_host_task_agree_with_both_of_intels_checkers(command, mode):
    """Both in the same run as ours: how many events and lists SYCL makes depends on timing."""
    for theirs in ({"UR_L0_LEAKS_DEBUG": 1}, {"ZE_ENABLE_VALIDATION_LAYER": 1, "ZEL_ENABLE_BASIC_LEAK_CHECKER": 1}):
        done = run([XPUSAN, "--balance", *command("graph")], {**env_of(mode), **theirs})
        *_, other, ours = map(leak_table, done.stderr.split("Check balance"))
        ours.pop("zeModuleBuildLogDestroy", None)  # neither counts build logs
        assert ours == other != {}, done.stderr


@pytest.mark.parametrize("mode", MODES)
def test_a_race_points_at_the_users_line(command, mode):
    result = sanitize(command("faults race bug"), env=env_of(mode))
    assert names_line(result.only("queue-race"), PROGRAMS / "faults.cpp", "race")
    assert "frames in the SYCL runtime" in result.stderr
    sanitize(command("faults race fixed"), env=env_of(mode)).assert_clean()


@pytest.mark.parametrize("mode", SYCL_ADAPTERS)
def test_without_the_runtimes_pool_a_leak_points_at_the_users_line(command, mode):
    env = {**env_of(mode), "UR_L0_DISABLE_USM_ALLOCATOR": 1}
    result = sanitize(command("faults leak bug"), env=env)
    assert names_line(result.only("handle-leak"), PROGRAMS / "faults.cpp", "leak")
    sanitize(command("faults leak fixed"), env=env).assert_clean()


@pytest.mark.parametrize("adapter", ["opencl", "v2"])
@pytest.mark.parametrize("scenario", ["peek_between_readers", "read_beside_reader", "change_const_data"])
def test_what_the_runtime_does_with_a_buffer_is_no_error(command, scenario, adapter):
    for options in ([], ["--deep"]):
        result = sanitize(command(f"accessors {scenario}"), *options, env=sycl_env(adapter))
        assert result.status == 0, result.stderr


def test_what_the_runtime_keeps_passes_and_the_users_block_fails(command):
    correct, leaky = (sanitize(command(f"keeping {mode}"), env=sycl_env("opencl")) for mode in ("correct", "leak"))
    assert (correct.status, correct.kinds) == (0, [("handle-leak", "warning")]), correct.stderr
    assert leaky.kinds == [("handle-leak", "error"), ("handle-leak", "warning")], leaky.stderr
    assert names_line(leaky.findings[0], PROGRAMS / "keeping.cpp", "leak")


@pytest.fixture(scope="session", params=["-O0", "-O2"])
def uses(request, tmp_path_factory):
    return compile_sycl(USES, tmp_path_factory.mktemp("uses"), request.param)


@pytest.mark.parametrize("adapter", ["opencl", "v2"])
@pytest.mark.parametrize("scenario", ["two_kernels", "two_counters"])
def test_a_missing_event_after_a_kernel_is_found_from_its_code(uses, scenario, adapter):
    faulty = sanitize([uses, scenario, "bug"], env=sycl_env(adapter))
    assert set(faulty.kinds) == {("queue-race", "warning")}, faulty.stderr
    assert names_line(faulty.findings[0], USES, scenario), faulty.stderr
    fixed = sanitize([uses, scenario, "fixed"], "--enable", "api-error", env=sycl_env(adapter))
    fixed.assert_clean()
    assert "does not tell" not in fixed.stderr


def test_a_pointer_in_a_lambda_that_the_kernel_may_leave_alone_is_no_error(uses):
    result = sanitize([uses, "upload_to_the_idle_buffer", "fixed"], env=sycl_env("opencl"))
    assert (set(result.kinds), result.status) == ({("queue-race", "warning")}, 0), result.stderr


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [("device_memory_under_a_kernel", "host-access"), ("shared_memory_under_a_kernel", "host-race")],
)
def test_the_hosts_use_of_usm_is_found_at_its_line(uses, scenario, kind):
    assert names_line(sanitize([uses, scenario, "bug"], "--deep", env=sycl_env("opencl")).only(kind), USES, scenario)
    sanitize([uses, scenario, "fixed"], "--deep", env=sycl_env("opencl")).assert_clean()


def test_a_flag_or_an_event_lets_the_host_use_shared_memory(uses):
    sanitize([uses, "flag_and_host_task", "fixed"], "--deep", env=sycl_env("opencl")).assert_clean()


def test_a_hang_behind_a_host_accessor_shows_the_users_line(command):
    result = sanitize(command("keeping hang"), "--hang-timeout", "15", env=sycl_env("opencl"))
    assert result.status == 124
    assert any(names_line(wait, PROGRAMS / "keeping.cpp", "hang") for wait in result.report["waits"]), result.stderr
