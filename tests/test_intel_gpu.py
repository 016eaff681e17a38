"""Intel's own GPU driver, on the pretend kernel driver of tests/intel_gpu.

Events and fences work there, but no kernel, copy or fill runs. So a program may exit with 1, for wrong results.
"""

import signal

import pytest
import test_level_zero as level_zero
import test_sycl as sycl
from support import BUILD, SYCL_ADAPTERS, conda_prefix, names_line, sanitize, unpacked_root
from test_cases import plain_cases
from test_packaging import succeed

pytestmark = pytest.mark.full
PRETEND = "build/lib/libpretend_i915.so"
level_zero_command, sycl_command = level_zero.command, sycl.command


@pytest.fixture(scope="module")
def on_intel(tmp_path_factory):
    root = unpacked_root("intel-gpu")
    libraries = root / "usr/lib/x86_64-linux-gnu"
    succeed(["flock", BUILD, "make", "-s", PRETEND], cwd=BUILD.parent)
    vendors = tmp_path_factory.mktemp("vendors")
    (vendors / "intel.icd").write_text(f"{root}{(root / 'etc/OpenCL/vendors/intel.icd').read_text()}")
    base = {"LD_PRELOAD": BUILD.parent / PRETEND, "OCL_ICD_VENDORS": vendors, "NEO_CACHE_DIR": vendors}

    base["ZE_ENABLE_ALT_DRIVERS"] = libraries / "libze_intel_gpu.so.1"

    def on_intel(command, *options, folders=(), **env):
        loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", ":".join(map(str, [libraries, *folders]))]
        return sanitize([*loader, *command], *options, env=base | env, timeout=600)

    return on_intel


def assert_no_finding(launch, statuses=(0, 1)):
    for options in ([], ["--deep"]):
        result = launch(*options)
        assert result.findings == [] and result.status in statuses, result.stderr
        assert "unknown to xpusan" not in result.stderr


# They submit a wait ahead of its signal. This GPU has one engine for both, so they hang without xpusan too.
HANGING = {"race_after_ping_pong", "race_behind_wait_that_precedes_its_signal", "the_consumer_comes_first_and_resets"}
SCENARIOS = [name for name in (*level_zero.ERRORS, *level_zero.WARNINGS, *level_zero.CORRECT) if name not in HANGING]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_level_zero_fault_is_found_and_its_fix_is_silent(on_intel, level_zero_command, scenario):
    assert_no_finding(lambda *options: on_intel(level_zero_command(scenario), *options))
    if scenario in level_zero.ERRORS:
        faulty = on_intel(level_zero_command(scenario, "bug"))
        assert set(faulty.kinds) == {(level_zero.ERRORS[scenario][0], "error")}, faulty.stderr
        assert names_line(faulty.findings[0], level_zero.source_of(scenario), scenario), faulty.stderr


def test_the_end_of_a_block_is_no_use_of_the_next_one(on_intel, level_zero_command):
    scenario = "kernel_is_given_the_end_of_its_block"
    correct = on_intel(level_zero_command(scenario))
    assert (correct.status, correct.kinds) == (0, [("free-in-flight", "warning")]), correct.stderr
    faulty = on_intel(level_zero_command(scenario, "bug"))
    assert sorted(faulty.kinds) == [("free-in-flight", "error"), ("use-after-release", "error")], faulty.stderr


@pytest.mark.parametrize("case", plain_cases())
def test_a_fixed_case_gives_no_finding_on_opencl(on_intel, case, tmp_path):
    binary = case.build(tmp_path)
    # This driver's thread for event callbacks may crash during exit, also without xpusan: docs/platforms.md.
    assert_no_finding(lambda *options: on_intel([binary, "fixed"], *options), (0, 1, -signal.SIGSEGV))


@pytest.mark.parametrize("adapter", SYCL_ADAPTERS)
@pytest.mark.parametrize("words", sycl.COMMANDS)
def test_a_correct_sycl_program_gives_no_finding(on_intel, sycl_command, words, adapter):
    env = {
        "KERNELS_DO_NOT_RUN": 1,
        "ONEAPI_DEVICE_SELECTOR": "level_zero:gpu",
        "UR_LOADER_USE_LEVEL_ZERO_V2": SYCL_ADAPTERS.index(adapter),
    }
    folders = [conda_prefix("sycl") / "lib"]
    assert_no_finding(lambda *options: on_intel(sycl_command(words), *options, folders=folders, **env))
