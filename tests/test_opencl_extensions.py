"""Command buffers, kernels from SPIR-V and Intel's USM, on each OpenCL driver that has them, and what none has."""

import re

import pytest
from support import ROOT, compile_program, compile_spirv, conda_prefix, names_line, sanitize

SOURCE = ROOT / "tests/programs/opencl/extensions.c"

# Scenario: the kind, and words of the message.
COMMAND_BUFFERS = {
    "commands_leak": ("handle-leak", "1 cl_command_buffer_khr"),
    "commands_lack_a_sync_point": ("queue-race", "clCommandCopyBufferKHR reads bytes 0 to 1023"),
    "commands_race_at_second_replay": ("queue-race", "clCommandCopyBufferKHR writes them on queue Q1"),
    "commands_hold_freed_svm": ("use-after-release", "argument 0 .*of kernel fill, in a recorded command"),
}
USM = {
    "usm_leak": ("handle-leak", r"1 usm from clSharedMemAllocINTEL .*\(1024 bytes\)"),
    "usm_freed_twice": ("double-release", "USM allocation"),
    "usm_freed_as_svm": ("invalid-free", "comes from clDeviceMemAllocINTEL"),
    "usm_freed_in_flight": ("free-in-flight", "dst_ptr of clEnqueueMemFillINTEL"),
    "usm_argument_freed": ("use-after-release", "of kernel fill points into USM allocation"),
    "usm_race": ("queue-race", "bytes 0 to 1023 of USM allocation"),
    "usm_range_too_long": ("out-of-bounds", "ends 4 too far"),
    "usm_of_another_context": ("cross-context", "belongs to context C2"),
    "usm_source_changed": ("host-race", "src_ptr, 1024 bytes"),
}
# On a library that executes nothing. The fixed variant gives the notes that come last.
VENDORS = {
    "free_destination_of_pipe_read": ("free-in-flight", "ptr of clEnqueueReadHostPipeINTEL"),
    "change_source_of_pipe_write": ("host-race", "clEnqueueWriteHostPipeINTEL: the host changed the source"),
    "reimport_dead_semaphore": ("use-after-release", "sema_object is semaphore F1"),
    "free_unless_semaphore_tells": ("free-in-flight", "still in use", "lets others know"),
    "race_unless_opengl_orders": ("queue-race", "Nothing orders the two", "lets another API wait"),
    "free_unless_video_waits": ("free-in-flight", "ptr of clEnqueueReadBuffer", "lets another API wait"),
    "wait_unless_cancelled": ("deadlock", "clFinish", "takes commands out of their order"),
    "hint_for_dead_context": ("use-after-release", "context is context C2"),
    "suggestion_for_dead_queue": ("use-after-release", "command_queue is queue Q2"),
    "leak_unified_block": ("handle-leak", "1 svm from clSVMAllocWithPropertiesKHR", "the host's own use"),
    "freed_address_becomes_a_variable": (
        "use-after-release",
        "ptr points into SVM",
        "the host's own use",
        "no allocation",
    ),
    "free_destination_of_planar_image": ("free-in-flight", "ptr of clEnqueueReadImage", "only the first byte"),
    "free_beside_indirect_access": ("free-in-flight", "still in use", "not among their arguments"),
}
# Debian's PoCL has the early ABI of command buffers, and the other two the later one.
DEBIAN, CONDA_POCL, INTEL = None, "spirv", "sycl"


def on(driver, *scenarios):
    return [pytest.param(driver, name, marks=[pytest.mark.full] * (driver == INTEL)) for name in scenarios]


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("extensions"), "-lOpenCL")


@pytest.fixture(scope="session")
def judge(program):
    module = compile_spirv(ROOT / "tests/programs/level_zero/kernels.cl", program.parent)

    def judge(driver, scenario, kind, words, severity="error"):
        env = {"SPIRV": module}
        if driver:
            env["OCL_ICD_VENDORS"] = conda_prefix(driver) / "etc/OpenCL/vendors"
        faulty = sanitize([program, scenario, "bug"], env=env)
        finding = faulty.only(kind, severity)
        assert re.search(words, finding["message"]), finding["message"]
        assert names_line(finding, SOURCE, scenario), faulty.stderr
        fixed = sanitize([program, scenario, "fixed"], env=env)
        assert (fixed.status, fixed.findings, fixed.report["unchecked"]) == (0, [], []), fixed.stderr

    return judge


@pytest.mark.parametrize(
    ("driver", "scenario"),
    [
        *on(DEBIAN, "commands_leak", "commands_race_at_second_replay"),
        *on(CONDA_POCL, *COMMAND_BUFFERS),
        *on(INTEL, *COMMAND_BUFFERS),
    ],
)
def test_a_command_buffer_is_checked_at_each_replay(judge, driver, scenario):
    judge(driver, scenario, *COMMAND_BUFFERS[scenario])


@pytest.mark.parametrize(
    ("driver", "scenario"), [*on(CONDA_POCL, "spirv_as_il", "spirv_as_binary"), *on(INTEL, "spirv_as_il")]
)
def test_const_is_read_from_spirv(judge, driver, scenario):
    judge(driver, scenario, "queue-race", r"argument 1 \(out\) of kernel twice may write", "warning")


@pytest.mark.parametrize(("driver", "scenario"), on(INTEL, *USM))
def test_a_fault_with_usm_is_reported_and_its_fix_is_silent(judge, driver, scenario):
    judge(driver, scenario, *USM[scenario])


@pytest.mark.parametrize("context", ["keep", "release"])
@pytest.mark.parametrize(("driver", "memory"), [*on(DEBIAN, "svm"), *on(INTEL, "svm", "usm")])
def test_what_a_driver_frees_for_the_program_is_a_leak_and_no_invalid_free(tmp_path, driver, memory, context):
    leftovers = compile_program(SOURCE.with_name("leftovers.c"), tmp_path, "-lOpenCL")
    env = {"OCL_ICD_VENDORS": conda_prefix(driver) / "etc/OpenCL/vendors"} if driver else {}
    result = sanitize([leftovers, memory, context], env=env)
    assert set(result.kinds) == {("handle-leak", "error")}, result.stderr
    assert f"16 {memory} from" in result.stderr


def test_a_device_address_replaces_a_released_argument_and_is_listed_as_unchecked(program):
    env = {"OCL_ICD_VENDORS": conda_prefix(CONDA_POCL) / "etc/OpenCL/vendors"}
    result = sanitize([program, "device_address_replaces_argument", "fixed"], env=env)
    result.assert_clean()
    assert ["device address" in note["message"] for note in result.report["unchecked"]] == [True]


@pytest.fixture(scope="session")
def vendors_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendors")
    loader = compile_program(SOURCE.with_name("idle_loader.c"), folder, "-shared", "-fPIC")
    return compile_program(SOURCE.with_name("vendors.c"), folder, loader.rename(folder / "libOpenCL.so.1"))


@pytest.mark.parametrize("scenario", VENDORS)
def test_a_fault_with_a_function_that_no_driver_here_has_is_reported_and_its_fix_is_not(vendors_program, scenario):
    kind, words, *notes = VENDORS[scenario]
    finding = sanitize([vendors_program, scenario, "bug"]).only(kind, "error")
    assert re.search(words, finding["message"]), finding["message"]
    assert names_line(finding, SOURCE.with_name("vendors.c"), scenario)
    fixed = sanitize([vendors_program, scenario, "fixed"], "--enable", "uninitialized-read")
    assert (fixed.status, fixed.findings) == (0, []), fixed.stderr
    assert all(note in said["message"] for note, said in zip(notes, fixed.report["unchecked"], strict=True))
