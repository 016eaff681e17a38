"""The Level Zero test driver by itself, under both loaders and under SYCL. No sanitizer is involved."""

import functools
import re

import pytest
from support import (
    ROOT,
    SYCL_ADAPTERS,
    ZE_LOADERS,
    ZE_TEST_DRIVER,
    compile_program,
    compile_spirv,
    compile_sycl,
    level_zero_env,
    run,
    sycl_env,
)

PROGRAMS = ROOT / "tests/programs/ze_driver"
SYCL_PROGRAMS = ROOT / "tests/programs/sycl"


def scenarios(program):
    return re.findall(r"SCENARIO\((\w+)\)", (PROGRAMS / f"{program}.c").read_text())


def succeeds(command, env):
    done = run(command, env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ze_driver")
    return functools.cache(lambda name: compile_program(PROGRAMS / f"{name}.c", folder, "-lze_loader", "-ldl"))


@pytest.fixture(scope="module")
def built_sycl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sycl")
    return functools.cache(lambda name: compile_sycl(SYCL_PROGRAMS / f"{name}.cpp", folder))


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_spirv(PROGRAMS / "kernels.cl", tmp_path_factory.mktemp("spirv"))


@pytest.mark.parametrize("loader", ZE_LOADERS)
@pytest.mark.parametrize("scenario", scenarios("commands"))
def test_commands(built, scenario, loader):
    succeeds([built("commands"), scenario], level_zero_env(loader))


@pytest.mark.parametrize(
    ("scenario", "loader"),
    [(s, loader) for s in scenarios("newer") for loader in ZE_LOADERS if loader == "conda" or "only_current" not in s],
)
def test_newer_entry_points(built, scenario, loader):
    succeeds([built("newer"), scenario], level_zero_env(loader))


@pytest.mark.parametrize("loader", ZE_LOADERS)
@pytest.mark.parametrize("scenario", scenarios("kernels"))
def test_kernels(built, module, scenario, loader):
    succeeds([built("kernels"), scenario, module], level_zero_env(loader, spirv=True))


@pytest.mark.parametrize("loader", ZE_LOADERS)
def test_it_works_where_the_loader_wraps_handles(built, loader):
    env = {**level_zero_env(loader), "ZE_ENABLE_LOADER_INTERCEPT": 1}
    succeeds([built("commands"), "a_regular_list_is_replayed_and_reset"], env)


def test_without_spirv_the_build_log_says_what_is_missing(built, module, tmp_path):
    env = {**level_zero_env(), "OCL_ICD_VENDORS": tmp_path}
    done = run([built("kernels"), "groups_share_local_memory", module], env)
    assert done.returncode == 2
    assert "need an OpenCL device that takes SPIR-V" in done.stdout


def test_it_exports_table_getters_alone():
    symbols = succeeds(["nm", "-D", "--defined-only", "--format=just-symbols", ZE_TEST_DRIVER], {}).stdout.split()
    assert "zeGetGlobalProcAddrTable" in symbols
    assert [name for name in symbols if not name.endswith("ProcAddrTable")] == []


@pytest.mark.full
@pytest.mark.parametrize("scenario", scenarios("kernels"))
def test_kernels_on_intels_opencl(built, module, scenario):
    succeeds([built("kernels"), scenario, module], sycl_env("legacy"))


@pytest.mark.full
@pytest.mark.parametrize("scenario", scenarios("commands"))
def test_commands_under_memcheck(built, scenario):
    succeeds(["valgrind", "-q", "--error-exitcode=9", built("commands"), scenario], level_zero_env())


SYCL_MODES = {
    **{adapter: (adapter, {}) for adapter in SYCL_ADAPTERS},
    "legacy-immediate": ("legacy", {"UR_L0_USE_IMMEDIATE_COMMANDLISTS": 1}),
    "legacy-immediate-append": (
        "legacy",
        {"UR_L0_USE_IMMEDIATE_COMMANDLISTS": 1, "UR_L0_CMD_BUFFER_USE_IMMEDIATE_APPEND_PATH": 1},
    ),
}


@pytest.mark.full
@pytest.mark.parametrize("mode", SYCL_MODES)
@pytest.mark.parametrize("command", ["usm", "buffers", "queues", "graph", "graph in-order"])
def test_sycl_runs_on_it_and_prints_its_balance(built_sycl, command, mode):
    program, *arguments = command.split()
    adapter, settings = SYCL_MODES[mode]
    done = succeeds([built_sycl(program), *arguments], {**sycl_env(adapter), **settings, "UR_L0_LEAKS_DEBUG": 1})
    assert "Check balance of create/destroy calls" in done.stderr
    counts = {name: int(count) for name, count in re.findall(r"(ze\w+) = (\d+)", done.stderr)}
    assert counts["zeKernelCreate"] > 0
    uses_queues = mode == "legacy" or (mode, program) == ("legacy-immediate", "graph")
    assert (counts["zeCommandQueueCreate"] > 0) == uses_queues, done.stderr
    assert "LEAK" not in done.stderr, done.stderr
