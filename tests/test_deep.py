"""--deep finds a kernel's stray writes and early use of a download, and changes nothing that a program can ask."""

import functools
import re

import pytest
from support import PRELOAD, ROOT, RUSTICL, compile_program, conda_prefix, names_line, run, sanitize

PROGRAMS = ROOT / "tests/programs/opencl"
SOURCES = {
    scenario: source
    for source in PROGRAMS.glob("deep_*.c")
    for scenario in re.findall(r"^SCENARIO\((\w+)\)", source.read_text(), re.MULTILINE)
}
OUT = r"argument 1 \(out\) of kernel poke was written at offset"

# Scenario: the kind, and words of the message.
ERRORS = {
    "past_buffer": ("out-of-bounds", rf"{OUT} 1024 \(bytes 1024 to 1027\), past the end .* has 1024 bytes"),
    "before_buffer": ("out-of-bounds", f"{OUT} -8 .* before the start"),
    "past_odd_size_hidden_from_host": ("out-of-bounds", rf"{OUT} 7 \(bytes 7 to 7\)"),
    "past_sub_buffer": ("out-of-bounds", f"{OUT} 64 .* has 64 bytes"),
    "past_last_sub_buffer": ("out-of-bounds", f"{OUT} 512 "),
    "past_buffer_given_twice": ("out-of-bounds", f"{OUT} 1024 "),
    "past_released_buffer_in_task": ("out-of-bounds", f"clEnqueueTask: {OUT} 1024 "),
    "past_buffer_among_others": ("out-of-bounds", "clEnqueueTask"),
    "past_buffer_out_of_order_behind_gate": ("out-of-bounds", "clEnqueueTask"),
    "past_buffer_after_many_copies": ("out-of-bounds", f"clEnqueueTask: {OUT} 1024 "),
    "past_svm": ("out-of-bounds", f"{OUT} 1024 .* SVM allocation"),
    "before_fine_svm": ("out-of-bounds", f"{OUT} -4 .* SVM allocation"),
    "past_buffer_over_svm": ("out-of-bounds", f"{OUT} 1024 .* has 1024 bytes"),
    "past_fine_svm_behind_gate": ("out-of-bounds", rf"{OUT} 1024 \(bytes 1024 to 1027\)"),
    "past_one_of_many_slices": ("out-of-bounds", f"{OUT} 1028 "),
    "past_buffer_seen_by_callback": ("out-of-bounds", f"{OUT} 1024 "),
    "tiny_buffers_take_few_addresses": ("out-of-bounds", f"{OUT} 4 .* has 4 bytes"),
    "past_indirect_svm": ("out-of-bounds", "an indirect pointer of kernel follow was written at offset 1024 "),
    "read_only_with_const_cast_away": ("external-mutation", r"argument 0 \(in\) of kernel cheat .* offset 20 "),
    "read_only_over_host_memory": ("external-mutation", f"{OUT} 12 "),
    "read_only_svm": ("external-mutation", f"{OUT} 8 .* SVM allocation"),
    "read_only_between_uploads": ("external-mutation", "offset 4 "),
    "read_at_once": ("host-race", "read byte 32768 of the destination"),
    "read_after_gate_has_opened": ("host-race", "read byte 32768 of"),
    "read_on_stack": ("host-race", "read byte 32768 of"),
    "read_of_svm_copy": ("host-race", "clEnqueueSVMMemcpy: the host read .*dst_ptr"),
    "read_of_row_but_not_of_gap": ("host-race", "clEnqueueReadBufferRect: the host read byte 40960 of"),
    "write_to_large_destination": ("host-race", "wrote byte 32768 of"),
    "write_to_small_destination": ("host-race", "changed the destination .*64 bytes"),
    "write_to_small_destination_behind_gate": ("host-race", "changed the destination"),
}
MARKS = dict.fromkeys(("past_buffer_among_others", "past_buffer_out_of_order_behind_gate"), "launch_three")
CORRECT = (
    "download_is_used_by_later_commands",
    "own_faults_and_forks_work_beside_a_download",
    "download_is_code",
    "neighbours_are_written_by_others",
    "host_writes_fine_svm_under_a_buffer",
    "refused_launch_holds_nothing_up",
    "failed_gate_cancels_launch_and_download",
    "svm_is_freed_by_command",
)


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    build = functools.cache(lambda source: compile_program(source, tmp_path_factory.mktemp("deep"), "-lOpenCL"))
    return lambda scenario, variant: [build(SOURCES[scenario]), scenario, variant]


def driver_env(name):
    return {"OCL_ICD_VENDORS": conda_prefix(name) / "etc/OpenCL/vendors"}


@pytest.fixture(scope="module")
def gpu_shim(tmp_path_factory):
    return compile_program(PROGRAMS / "as_gpu.c", tmp_path_factory.mktemp("as_gpu"), "-shared", "-fPIC")


def as_gpu(request):
    return {**driver_env("sycl"), "LD_PRELOAD": request.getfixturevalue("gpu_shim")}


# On Intel's runtime, as on a GPU, the program's buffer is a sub-buffer of the padded one.
@pytest.fixture(
    params=[
        pytest.param(None, id="pocl"),
        pytest.param("spirv", id="newer-pocl", marks=pytest.mark.full),
        pytest.param("sycl", id="intel", marks=pytest.mark.full),
        pytest.param("gpu", id="intel-as-gpu", marks=pytest.mark.full),
    ]
)
def driver(request):
    if request.param == "gpu":
        return as_gpu(request)
    return driver_env(request.param) if request.param else {}


def check_both_variants(command, env, scenario, kind, words):
    result = sanitize(command(scenario, "bug"), "--deep", env=env)
    finding = result.only(kind)
    assert re.search(words, finding["message"]), result.stderr
    assert names_line(finding, SOURCES[scenario], MARKS.get(scenario, scenario)), result.stderr
    assert (result.status, finding["count"]) == (66, 1), result.stderr
    sanitize(command(scenario, "fixed"), "--deep", env=env).assert_clean()


@pytest.mark.parametrize("scenario", ERRORS)
def test_the_fault_is_found_once_at_its_line_and_the_fix_is_clean(command, driver, scenario):
    check_both_variants(command, driver, scenario, *ERRORS[scenario])


# It holds an event's lock while it runs the event's callbacks.
@pytest.mark.parametrize(
    "scenario",
    ["past_buffer", "past_buffer_among_others", "past_buffer_seen_by_callback", "write_to_small_destination"],
)
def test_rusticl_is_asked_nothing_from_its_own_callbacks(command, scenario):
    check_both_variants(command, RUSTICL, scenario, *ERRORS[scenario])


def test_rusticl_still_makes_an_image_over_a_buffer(command):
    sanitize(command("image_is_made_over_a_buffer", "fixed"), "--deep", env=RUSTICL).assert_clean()


def test_a_collector_may_scan_a_pending_download(tmp_path):
    program = compile_program(PROGRAMS / "collected.c", tmp_path, "-lOpenCL", "-lgc")
    sanitize([program], "--deep").assert_clean()


@pytest.mark.full
def test_on_a_gpu_too_a_new_buffer_holds_nans(request, tmp_path):
    program = compile_program(ROOT / "tests/programs/rules/heap.c", tmp_path, "-lOpenCL")
    sanitize([program, "new_buffer_holds_nans", "fixed"], "--deep", env=as_gpu(request)).assert_clean()


@pytest.mark.full
def test_usm_has_guards_and_reports_its_own_extent(command):
    check_both_variants(command, driver_env("sycl"), "past_usm", "out-of-bounds", f"{OUT} 1024 .* USM allocation")


@pytest.mark.full
def test_copies_go_to_mapped_memory_that_is_used_again_and_released(command, tmp_path):
    watcher = compile_program(PROGRAMS / "read_watcher.c", tmp_path, "-shared", "-fPIC")
    env = {**driver_env("sycl"), "LD_PRELOAD": watcher}
    result = sanitize(command("past_buffer_after_many_copies", "fixed"), "--deep", env=env)
    result.assert_clean()
    assert result.stdout == "mapped 538, elsewhere 0, buffers 3, kept 0\n"  # of 600: a loop's later rounds go unchecked


@pytest.mark.parametrize("scenario", CORRECT)
def test_a_correct_program_keeps_its_results(command, driver, scenario):
    sanitize(command(scenario, "fixed"), "--deep", "--disable", "bad-launch", env=driver).assert_clean()


@pytest.mark.parametrize("scenario", ["print_queries", "print_results", "print_buffers_over_svm"])
def test_the_program_learns_the_same_as_without_xpusan(command, driver, scenario):
    native = run(command(scenario, "fixed"), env=driver)
    result = sanitize(command(scenario, "fixed"), "--deep", env=driver)
    result.assert_clean()
    assert (native.returncode, native.stdout.splitlines()) == (0, result.stdout.splitlines()), native.stderr


@pytest.mark.parametrize(
    ("scenario", "words"),
    [("read_only_over_host_memory", "has no guard bytes"), ("write_to_small_destination", "holds no whole page")],
)
def test_what_cannot_be_guarded_is_listed_as_unchecked(command, scenario, words):
    assert words in str(sanitize(command(scenario, "fixed"), "--deep").report["unchecked"])


def test_a_limit_that_correct_programs_meet_takes_one_line_however_many_places_meet_it(command):
    result = sanitize(command("limits_met_in_two_places", "fixed"), "--deep")
    result.assert_clean()
    assert [line.endswith("(2 times)") for line in result.stderr.splitlines()] == [True, True], result.stderr


def test_an_early_read_is_reported_from_the_signal_handler_with_no_launcher(command):
    done = run(command("read_on_stack", "bug"), env={"LD_PRELOAD": PRELOAD, "XPUSAN_OPTIONS": "deep=1"})
    assert (done.returncode, "host-race" in done.stderr, "peek" in done.stderr) == (66, True, True), done.stderr
