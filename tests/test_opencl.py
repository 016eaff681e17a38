"""Each rule about OpenCL objects and commands, on a faulty and a fixed variant of a small scenario."""

import functools
import re
import shutil
import signal

import pytest
from support import PRELOAD, ROOT, XPUSAN, compile_program, conda_prefix, names_line, run, sanitize

PROGRAMS = ROOT / "tests/programs/opencl"
LIFETIMES, ORDERING, ROUTES = (PROGRAMS / f"{name}.c" for name in ("lifetimes", "ordering", "routes"))
OPT_IN = ("api-error", "missing-flush", "uninitialized-read")

# Scenario: the kind, and words of the message.
ERRORS = {
    "leak_queue_keeps_context": ("handle-leak", "1 cl_command_queue .* keeps alive context C2"),
    "leak_context": ("handle-leak", "1 cl_context from clCreateContextFromType"),
    "leak_sampler": ("handle-leak", "1 cl_sampler"),
    "leak_sub_device": ("handle-leak", "1 cl_device_id"),
    "leak_one_of_all_kernels": ("handle-leak", "1 of 2 cl_kernel .* program P"),
    "leak_retained_in_link_callback": ("handle-leak", "1 cl_program from clLinkProgram"),
    "leak_unless_late_callback_releases": ("handle-leak", "1 cl_event from clEnqueueFillBuffer"),
    "leak_by_retain": ("handle-leak", r"1 cl_mem .*\(1024 bytes\)"),
    "leak_in_forked_child": ("handle-leak", "1 cl_sampler"),
    "dead_queue": ("use-after-release", "command_queue is queue Q2"),
    "dead_buffer_after_many_events": ("use-after-release", "memobj is memory object B1"),
    "dead_buffer_at_an_old_address": ("double-release", "memory object"),
    "dead_event_in_wait_list": ("use-after-release", "event_wait_list is event"),
    "dead_buffer_as_argument": ("use-after-release", r"argument 0 \(p\) of kernel first"),
    "dead_argument_set_again": ("use-after-release", "argument 0 of kernel fill"),
    "dead_argument_at_reused_address": ("use-after-release", "argument 0 of kernel fill is memory object B"),
    "dead_svm_as_source": ("use-after-release", "src_ptr points into SVM allocation"),
    "dead_svm_after_enqueued_free": ("use-after-release", "svm_ptr points into"),
    "dead_host_array_of_buffer": ("use-after-release", "host memory that has been freed"),
    "dead_svm_under_buffer": ("use-after-release", "host memory that has been freed"),
    "double_release_in_callback": ("double-release", "no reference to event"),
    "double_svm_free": ("double-release", "SVM allocation"),
    "free_interior_pointer": ("invalid-free", "4 bytes into SVM allocation"),
    "free_heap_block_as_svm": ("invalid-free", "not a live allocation"),
    "foreign_buffer_as_argument": ("cross-context", "belongs to context C2, but .* belongs to context C1"),
    "foreign_event_in_wait_list": ("cross-context", "event_wait_list .* context C2"),
    "foreign_indirect_pointer": ("cross-context", "param_value .* belongs to context C2"),
    "race_sub_buffer_and_parent": ("queue-race", "bytes 512 to 512 of"),
    "race_rectangles": ("queue-race", "bytes 15 to 15 of"),
    "race_image_tiles": ("queue-race", "bytes 476 to 479 of"),
    "race_image_over_buffer": ("queue-race", "bytes 32 to 32 of .* shares these bytes"),
    "race_interior_svm_pointers": ("queue-race", "bytes 60 to 63 of SVM allocation"),
    "race_on_host_array": ("queue-race", "64 bytes of host memory"),
    "race_whole_upload_and_const_argument": ("queue-race", r"argument 0 \(in\) of kernel twice reads"),
    "race_write_only_buffer_and_download": ("queue-race", r"\(p\) of kernel fill writes"),
    "race_marker_holds_nothing_back": ("queue-race", "bytes 8 to 15"),
    "race_with_released_queue": ("queue-race", "bytes 8 to 15"),
    "race_after_failed_enqueue": ("queue-race", "bytes 8 to 15"),
    "race_unless_callback_was_awaited": ("queue-race", "bytes 8 to 15"),
    "source_reused_for_next_upload": ("host-race", "ptr, 1024 bytes"),
    "source_changed_before_download": ("host-race", "ptr, 1024 bytes"),
    "source_large": ("host-race", "1048576 bytes"),
    "source_is_pinned_mapping": ("host-race", "clEnqueueWriteBuffer"),
    "free_by_realloc": ("free-in-flight", "realloc: .* ptr of clEnqueueReadBuffer"),
    "free_by_munmap": ("free-in-flight", "munmap: .* ptr of clEnqueueWriteBuffer"),
    "free_by_unordered_command": ("free-in-flight", "clEnqueueSVMFree frees"),
    "map_for_reading_then_fill": ("map-misuse", "bytes 63 to 63 .* mapped for reading"),
    "map_still_there_when_gate_opens": ("map-misuse", "mapped for writing"),
    "map_svm_and_launch": ("map-misuse", "kernel fill may write"),
    "map_twice_from_one_byte": ("map-misuse", "bytes 511 to 511 .* mapped for reading"),
    "range_overflows": ("out-of-bounds", "overflows"),
    "range_leaves_sub_buffer": ("out-of-bounds", "bytes 1 to 512, .* has 512 bytes"),
    "wait_for_thread_that_ends": ("deadlock", "no thread is left"),
    "wait_while_joined": ("deadlock", "clEnqueueReadBuffer"),
    "wait_for_released_event": ("deadlock", "released before it was set"),
    "wait_for_callback_to_come": ("deadlock", "clWaitForEvents"),
    "block_in_destructor": ("blocking-in-callback", "a destructor callback"),
}
WARNINGS = {
    "race_half_upload_and_kernel": ("queue-race", r"\(p\) of kernel fill may write bytes 512 to 1023"),
    "race_in_linked_program": ("queue-race", r"\(out\) of kernel writes"),
    "failed_call": ("api-error", r"CL_INVALID_BUFFER_SIZE \(-61\)"),
    "poll_without_flush": ("missing-flush", "queue Q1 has not been flushed"),
    "kernel_reads_blank_buffer": ("uninitialized-read", r"\(in\) of kernel twice reads bytes 0 to 1023"),
}
CORRECT = (
    "source_changed_by_later_commands",
    "free_in_function_of_command",
    "free_after_failed_gate",
    "finish_queue_from_event",
    "free_after_rejected_free",
    "free_in_destructor_of_sub_buffer",
    "lock_after_leaving_callback",
)


def source_of(scenario):
    return LIFETIMES if f"SCENARIO({scenario})" in LIFETIMES.read_text() else ORDERING


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    build = functools.cache(lambda source: compile_program(source, tmp_path_factory.mktemp("opencl"), "-lOpenCL"))
    return lambda scenario, variant="bug": [build(source_of(scenario)), scenario, variant]


def test_with_system_svm_a_use_after_an_enqueued_free_is_found_too(command):
    env = {"OCL_ICD_VENDORS": conda_prefix("spirv") / "etc/OpenCL/vendors"}
    sanitize(command("dead_svm_after_enqueued_free"), env=env).only("use-after-release")
    sanitize(command("dead_svm_after_enqueued_free", "fixed"), env=env).assert_clean()


@pytest.mark.parametrize("scenario", [*ERRORS, *WARNINGS])
def test_the_fault_is_reported_at_its_line_and_its_fix_is_silent(command, scenario):
    kind, words = ERRORS.get(scenario) or WARNINGS[scenario]
    options = ["--enable", kind] if kind in OPT_IN else []
    options += ["--disable", "bad-launch"] if scenario == "dead_argument_set_again" else []  # it has one refused
    faulty = sanitize(command(scenario), *options)
    finding = faulty.only(kind, "error" if scenario in ERRORS else "warning")
    assert re.search(words, finding["message"]), finding["message"]
    assert names_line(finding, source_of(scenario), scenario), faulty.stderr
    assert faulty.status == (66 if scenario in ERRORS else 0), faulty.stderr
    fixed = sanitize(command(scenario, "fixed"), *options)
    assert (fixed.status, fixed.findings, fixed.report["unchecked"]) == (0, [], []), fixed.stderr


@pytest.mark.parametrize(("variant", "severity"), [("bug", "error"), ("fixed", "warning")])
def test_what_an_idle_worker_holds_at_exit_is_an_error_only_if_it_grew_with_the_work(command, variant, severity):
    assert sanitize(command("leak_by_idle_worker", variant)).only("handle-leak", severity)["count"] == 10


@pytest.mark.parametrize("scenario", CORRECT)
@pytest.mark.parametrize("options", [[], ["--deep"]], ids=["default", "deep"])
def test_a_correct_use_that_resembles_a_fault_is_silent(command, scenario, options):
    sanitize(command(scenario, "fixed"), *options).assert_clean()


@pytest.mark.full
def test_memory_of_another_platform_is_named_as_such(command, tmp_path):
    shutil.copy("/etc/OpenCL/vendors/pocl.icd", tmp_path / "debian.icd")
    shutil.copytree(conda_prefix("sycl") / "etc/OpenCL/vendors", tmp_path, dirs_exist_ok=True)
    env = {"OCL_ICD_VENDORS": tmp_path, "LD_LIBRARY_PATH": conda_prefix("sycl") / "lib"}
    finding = sanitize(command("foreign_platform"), env=env).only("cross-context")
    assert "of another platform" in finding["message"]
    assert names_line(finding, LIFETIMES, "foreign_platform")
    sanitize(command("foreign_platform", "fixed"), env=env).assert_clean()


def test_leaks_are_grouped_with_counts_and_can_be_limited_to_repeated_ones(command):
    leaky = command("leak_once_and_often")
    assert sorted(finding["count"] for finding in sanitize(leaky).findings) == [1, 3]
    repeated = sanitize(leaky, "--leaks", "repeated")
    assert "(300 bytes)" in repeated.only("handle-leak")["message"]
    assert {"api": "opencl", "type": "cl_mem", "created": 3, "live": 3} in repeated.report["balance"]
    sanitize(leaky, "--leaks", "off").assert_clean()


def test_a_finding_in_a_callback_says_which_call_ran_it(command):
    result = sanitize(command("block_in_destructor"))
    assert "run by clReleaseMemObject, and registered with clSetMemObjectDestructorCallback" in result.stderr


def test_a_race_names_the_event_that_would_order_it(command):
    finding = sanitize(command("race_after_failed_enqueue")).only("queue-race")
    assert re.match(r"put event E\d+, which clEnqueueFillBuffer signals, in the wait list", finding["help"])


DOUBLE_BUFFER = "out[i] = (uses_a ? a : b)[i]"
BODIES = {
    DOUBLE_BUFFER: "warning",
    "global const int *both[] = {b, a}; out[i] = both[uses_a][i]": "warning",
    "out[i] = either(a, b, uses_a)": "warning",
    "out[i] = PICK(a, b)[i]": "warning",
    "out[i] = b[i]; if (i < uses_a) out[i] += a[i]": "warning",
    "if (uses_a) out[i] += a[i]": "warning",
    "if (n + i < n) out[i] += a[i]": "warning",
    "if (i < n - 4096) out[i] += a[i]": "warning",
    "for (int j = 0; j < n; j++) out[i] += a[j]": "error",
    "if (uses_a > 0) out[i] += a[i]": "warning",
    "if (i >= n) return; if (uses_a) out[i] = a[i]": "warning",
    "for (int j = 0; j < uses_a; j++) out[i] += a[j]": "warning",
    "out[i] = b[i]": "warning",
    "if (!uses_a) return; out[i] = a[i]": "warning",
    "if (i < n && uses_a) { out[i] = a[i]; }": "warning",
    "if (uses_a < n) out[i] = b[i]; else out[i] = a[i]": "warning",
    "if (uses_a >= n) out[i] = a[i]": "warning",
    "if (!uses_a) a = b; out[i] = a[i]": "warning",
    "out[i] = uses_a ? a[i] : b[i]": "warning",
    "switch (uses_a) { case 0: break; default: out[i] = a[i]; }": "warning",
    "while (uses_a--) out[i] += a[i]": "warning",
    "out[i] = b[i]; /* out[i] = a[i]; */ // a[i];\n": "warning",
    "\n#if 0\nout[i] = a[i];\n#endif\n": "warning",
    "\n#pragma unroll\nfor (int j = 0; j < uses_a; j++) out[i] += a[j]": "warning",
    "int sum = 0; for (int j = 0; j < uses_a; j++) { sum += b[j]; } out[i] = sum + a[i]": "error",
    "for (int j = i; j < n; j += get_global_size(0)) out[j] = a[j]": "error",
    "\n#pragma unroll\nfor (int j = 0; j < 4; j++) out[i] += a[j]": "error",
    "if (i >= n || i > n) return; /* ; } */ if (uses_a) out[i] = b[i]; out[i] += a[i] > 0 ? 1 : 2": "error",
    "global const int *p = a; if (!uses_a) p = b; out[i] = p[i]": "warning",
    "global const int *p = a + i; out[i] = *p + b[i]": "error",
    "out[i] = vload2(0, a).x + b[i]": "error",
    "out[i] = uses_a ? a[i] : -a[i]": "error",
    "out[i] = a[i] + uses_a * b[i]": "error",
    "if (i < n) { out[i] = a[i] + b[i]; }": "error",
}


@pytest.mark.parametrize("body", BODIES)
def test_an_upload_beside_a_kernel_is_an_error_only_if_that_cannot_pass_the_argument_over(command, body):
    sanitize(command("refill_beside_kernel", "fixed"), env={"BODY": body}).only("queue-race", BODIES[body])


@pytest.mark.parametrize(("variant", "severity"), [("bug", "error"), ("fixed", "warning")])
def test_an_upload_beside_a_kernel_whose_bound_is_zero_is_only_a_warning(command, variant, severity):
    env = {"BODY": "int count = n * uses_a; if (i < count) out[i] = a[i]"}
    sanitize(command("refill_beside_kernel", variant), env=env).only("queue-race", severity)


@pytest.mark.parametrize("empty", ["member", "overflow", "size", "offset"])
def test_an_upload_beside_a_launch_with_no_work_is_only_a_warning(command, empty):
    sanitize(command("refill_beside_empty_launch", "fixed"), env={"EMPTY": empty}).only("queue-race", "warning")


def test_an_upload_beside_a_launch_that_has_work_is_an_error_whatever_else_its_structure_holds(command):
    sanitize(command("refill_beside_empty_launch")).only("queue-race")


def test_an_upload_beside_a_kernel_whose_code_cannot_be_read_is_a_warning(command):
    env = {"BODY": DOUBLE_BUFFER, "FROM_BINARY": 1}
    sanitize(command("refill_beside_kernel", "fixed"), env=env).only("queue-race", "warning")


def test_watching_the_kernel_tells_the_idle_half_from_the_one_in_use(command):
    env = {"BODY": DOUBLE_BUFFER}
    sanitize(command("refill_beside_kernel", "fixed"), "--kernels", env=env).assert_clean()
    sanitize(command("refill_beside_kernel"), "--kernels", env=env).only("queue-race")


def test_kernels_that_share_memory_made_for_atomics_are_listed_as_unchecked(command):
    result = sanitize(command("kernels_share_atomic_svm"))
    result.assert_clean()
    assert ["atomics" in note["message"] for note in result.report["unchecked"]] == [True]


def test_kernels_with_different_pointers_into_one_block_are_listed_as_unchecked(command):
    result = sanitize(command("pointers_into_one_block"))
    result.assert_clean()
    assert ["different pointers" in note["message"] for note in result.report["unchecked"]] == [True]


@pytest.mark.parametrize("scenario", ["garbage", "qualifiers_stay_hidden", "argument_shorter_than_its_size"])
def test_the_program_gets_the_same_answers_as_without_xpusan(command, scenario):
    native, result = run(command(scenario)), sanitize(command(scenario), "--disable", "bad-launch")
    assert native.returncode == 0, native.stderr
    result.assert_clean()
    assert result.stdout == native.stdout != ""


def test_memory_stays_flat_over_a_long_run(command):
    result = sanitize(command("long_run"))
    result.assert_clean()
    assert int(result.stdout) < 8 << 10


@pytest.mark.parametrize("number", [0, signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL, signal.SIGINT])
def test_a_finding_survives_any_end_and_what_is_live_then_is_no_leak(command, number):
    env = {"END_WITH_SIGNAL": int(number)} if number else {}
    result = sanitize(command("fault_then_end"), env=env)
    assert names_line(result.only("double-release"), LIFETIMES, "fault_then_end")
    preloaded = run(command("fault_then_end"), env={**env, "LD_PRELOAD": PRELOAD})
    assert "SUMMARY: xpusan: double-release" in preloaded.stderr
    assert result.status == preloaded.returncode == (-number if number else 66)


@pytest.mark.parametrize("scenario", ["leak_by_retain", "dead_queue", "wait_for_released_event"])
def test_a_plain_preload_gives_the_launchers_text_and_status(command, scenario):
    launched, preloaded = run([XPUSAN, *command(scenario)]), run(command(scenario), env={"LD_PRELOAD": PRELOAD})
    assert launched.returncode == preloaded.returncode == 66
    assert re.sub(r"==\d+==", "", launched.stderr) == re.sub(r"==\d+==", "", preloaded.stderr)


def test_a_finding_fails_the_run_although_a_script_swallows_the_status(command):
    result = sanitize(["sh", "-c", '"$@"; true', "sh", *command("leak_sampler")])
    assert result.status == 66
    result.only("handle-leak")


def test_halt_on_error_stops_at_the_first_fault(command):
    result = sanitize(command("fault_then_end"), "--halt-on-error", env={"END_WITH_SIGNAL": int(signal.SIGKILL)})
    assert result.status == 66
    result.only("double-release")


@pytest.fixture(scope="session")
def routes(tmp_path_factory):
    plugin = compile_program(ROUTES, tmp_path_factory.mktemp("plugin"), "-DPLUGIN", "-shared", "-fPIC", "-lOpenCL")
    program = compile_program(ROUTES, tmp_path_factory.mktemp("routes"))
    return lambda route: [program, route, plugin]


@pytest.mark.parametrize("route", ["plugin", "dlsym", "extension"])
def test_every_route_to_the_loader_is_seen(routes, route):
    assert names_line(sanitize(routes(route)).only("handle-leak"), ROUTES, route)


def test_a_probe_for_an_absent_loader_finds_nothing(routes):
    result = sanitize(routes("probe"))
    assert (result.status, result.stderr) == (0, "")


def test_a_driver_whose_calls_pass_us_by_is_listed_as_unchecked(routes):
    result = sanitize(routes("deepbind"))
    result.assert_clean()
    assert "no opencl call was seen" in result.stderr
    assert len(result.report["unchecked"]) == 1


def test_a_driver_that_is_preloaded_before_xpusan_gives_125(tmp_path):
    """That is what Oclgrind's launcher does."""
    (tmp_path / "driver.c").write_text("int clGetPlatformIDs(void) { return 0; }")
    (tmp_path / "main.c").write_text("int clGetPlatformIDs(void); int main(void) { return clGetPlatformIDs(); }")
    driver = compile_program(tmp_path / "driver.c", tmp_path, "-shared").rename(tmp_path / "liboclgrind-rt.so")
    program = compile_program(tmp_path / "main.c", tmp_path, "-lOpenCL")
    result = sanitize(["sh", "-c", 'LD_PRELOAD="$0:$LD_PRELOAD" "$1"; true', driver, program])
    assert result.status == 125 and "comes before libxpusan.so" in result.stderr
    assert run([program], env={"LD_PRELOAD": f"{driver}:{PRELOAD}"}).returncode == 125


@pytest.mark.full
def test_oclgrind_hides_the_calls_unless_it_starts_xpusan(tmp_path):
    command = [compile_program(ROOT / "tests/cases/handle-leak__double_retain.c", tmp_path, "-lOpenCL"), "bug"]
    if not shutil.which("oclgrind"):
        pytest.skip("oclgrind is missing: scripts/setup full installs it where the distribution has it")
    assert sanitize(["oclgrind", *command]).status == 125
    assert run(["oclgrind", XPUSAN, *command]).returncode == 66


def symbols(*nm_arguments):
    return {line.split()[-1].split("@")[0] for line in run(["nm", *nm_arguments]).stdout.splitlines()}


def test_each_entry_point_of_the_headers_has_a_row():
    headers = "".join(f"#include <CL/{name}.h>\n" for name in ("cl", "cl_ext", "cl_gl", "cl_egl"))
    text = run(["gcc", "-E", "-P", "-DCL_TARGET_OPENCL_VERSION=300", "-"], stdin=headers).stdout
    declared = set(re.findall(r"\bextern\b[^;(]*?\b(cl[A-Z]\w+)\s*\(", text))
    assert len(declared) > 150
    assert {f"entry_{name}" for name in declared} - symbols(PRELOAD) == set()


def test_the_preload_exports_what_the_loader_does_and_no_extension():
    loader = run(["gcc", "-print-file-name=libOpenCL.so"]).stdout.strip()
    ours, loaders = (
        {s for s in symbols("-D", "--defined-only", f) if re.match("cl[A-Z]", s)} for f in (PRELOAD, loader)
    )
    assert ours == (loaders | {"clGetKernelSuggestedLocalWorkSize"}) - {"clUnloadCompiler"}  # of OpenCL 3.1


def test_the_preload_needs_the_c_library_alone():
    needed = re.findall(r"NEEDED\s+(\S+)", run(["objdump", "-p", PRELOAD]).stdout)
    assert set(needed) - {"ld-linux-x86-64.so.2"} == {"libc.so.6"}
