"""Refused launches, what only some drivers accept, and memory that is not the host's to touch."""

import functools
import re
import signal

import pytest
from support import ROOT, compile_program, compile_spirv, conda_prefix, level_zero_env, names_line, sanitize

PROGRAMS = ROOT / "tests/programs/rules"
OPTIONS = {"api-error": ["--enable", "api-error"]}

# Scenario: the kind, and words of the message.
WARNINGS = {
    "unset_arguments": ("bad-launch", r"1 \(factor\) of kernel scale, declared as float of 4 bytes, has not .* 1 more"),
    "double_for_float": ("bad-launch", r"\(factor\) .* float of 4 bytes, was given 8 bytes.* CL_INVALID_ARG_SIZE"),
    "argument_past_the_last": ("bad-launch", "no argument 1, as kernel tile has 1"),
    "value_for_local_memory": ("bad-launch", r"declared as local int\*, was given 8 bytes"),
    "group_does_not_divide": ("bad-launch", "10 in dimension 1 is no multiple of the group's 4"),
    "group_is_not_the_required": ("bad-launch", "has 8 x 4, and the kernel requires 8 x 2 x 1"),
    "four_dimensions": ("bad-launch", "work_dim is 4"),
    "tuner_tries_many_groups": ("bad-launch", r"has 16777216 work-items, and the limit is \d+ for this kernel"),
    "local_memory_grows": ("bad-launch", r"needs \d+ bytes of local memory, and the device has \d+"),
    "image_in_place_later": ("bad-launch", r"read as argument 1 \(b\) .* written as argument 2 \(out\)"),
    "ze_unset_argument": ("bad-launch", r"1 \(out\) of kernel twice, declared as int\* of 8 bytes, has not been set"),
    "ze_short_pointer": ("bad-launch", "was given 4 bytes"),
    "ze_group_too_large": ("bad-launch", r"16 x 4096 x 1 work-items, and the device's limits are \d+"),
    "ze_plain_pointer": ("bad-launch", r"argument 0 \(in\) of kernel twice points to plain host memory"),
    "listed_block_is_freed": ("use-after-release", "kernel span was told that it may reach SVM allocation"),
    "ze_host_block_of_another_context": ("cross-context", r"srcptr .* for context C2, but the call is for context C1"),
    "no_work_items": ("api-error", "kernel span is launched with no work-items"),
    "probes_and_too_little_room": ("api-error", "clGetDeviceInfo: failed with CL_INVALID_VALUE"),
    "ze_probe_for_extension": ("api-error", "ZE_RESULT_ERROR_INVALID_NULL_POINTER"),
    "ze_two_events_in_one_slot": ("api-error", "index 3 of event pool P1 is still that of event E1"),
    "ze_list_executed_while_pending": ("api-error", r"list L\d is executed again"),
    "ze_no_groups": ("api-error", "kernel twice is launched with no work-items"),
}

# Scenario: the kind, the severity, and words of the message.
DEEP = {
    "read_right_after_unmap": ("host-access", "error", "read byte 4 of memory object B1 after its unmap"),
    "write_through_read_mapping": ("host-access", "error", "wrote byte 8204 of .* mapped only for reading"),
    "coarse_svm_with_no_mapping": ("host-access", "error", "read byte 20 of SVM allocation A1 with no mapping"),
    "pinned_memory_after_unmap": ("host-access", "warning", "wrote byte 0 of .* after its unmap"),
    "result_read_under_its_kernel": ("host-race", "warning", "read byte 4096 .* kernel fill complete, which writes"),
    "input_changed_under_its_kernel": ("host-race", "warning", "wrote byte 8192 .* a work-item for each element"),
    "upload_from_the_middle": ("out-of-bounds", "error", "ptr takes 1024 bytes from byte 100 on, .* room for 1032"),
    "upload_on_a_thread": ("out-of-bounds", "error", "ptr takes 1088 bytes, .* room for 1032"),
    "upload_of_a_large_block": ("out-of-bounds", "error", "ptr takes 41951232 bytes, "),
    "upload_from_within_a_large_block": ("out-of-bounds", "error", "ptr takes 9216 bytes from byte 41942016 on"),
    "upload_of_a_large_aligned_block": ("out-of-bounds", "error", "ptr takes 41951232 bytes, "),
    "buffer_copied_from_a_short_block": ("out-of-bounds", "error", "host_ptr takes 2048 bytes"),
    "rectangle_with_a_wide_pitch": ("out-of-bounds", "error", "ptr takes 1040 bytes"),
    "long_loop_of_uploads": ("host-race", "error", "changed the source"),
}
CORRECT_WITH_DEEP = (
    "host_and_kernel_take_a_half_each",
    "host_and_kernel_take_a_field_each",
    "file_is_read_beside_a_kernel_in_a_small_block",
    "file_is_read_between_a_kernels_two_parts",
    "kernel_and_host_pass_flags",
    "kernel_is_let_go_once_it_runs",
    "unmap_waits_for_a_gate",
    "mappings_overlap_in_time",
    "buffer_over_own_array_is_unmapped",
    "svm_is_mapped_through_a_buffer",
    "kernel_follows_a_pointer_in_memory",
    "freed_blocks_go_back_to_the_heap",
    "origin_leads_out_of_another_block",
    "data_looks_like_small_blocks",
    "data_looks_like_mapped_blocks",
    "all_usable_bytes_are_used",
    "new_buffer_holds_nans",
    "new_svm_holds_nans",
)


def source_of(scenario):
    return next(source for source in PROGRAMS.glob("*.c") if f"SCENARIO({scenario})" in source.read_text())


@pytest.fixture(scope="session")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    build = functools.cache(lambda source, library: compile_program(source, folder, library))
    module = functools.cache(lambda: compile_spirv(ROOT / "tests/programs/level_zero/kernels.cl", folder))

    def check(scenario, variant, *options, env=None):
        source = source_of(scenario)
        if source.stem == "level_zero":
            command, env = [build(source, "-lze_loader"), scenario, variant, module()], level_zero_env(spirv=True)
        else:
            command = [build(source, "-lOpenCL"), scenario, variant]
        return sanitize(command, *options, env=env)

    return check


def assert_found(result, scenario, kind, words, severity):
    finding = result.only(kind, severity)
    assert re.search(words, finding["message"]), finding["message"]
    assert names_line(finding, source_of(scenario), scenario), result.stderr


@pytest.mark.parametrize("scenario", WARNINGS)
def test_the_fault_is_one_warning_at_its_line_and_its_fix_is_silent(check, scenario):
    kind, words = WARNINGS[scenario]
    faulty = check(scenario, "bug", *OPTIONS.get(kind, []))
    assert_found(faulty, scenario, kind, words, "warning")
    assert faulty.status == 0, faulty.stderr
    check(scenario, "fixed", *OPTIONS.get(kind, [])).assert_clean()


def test_plain_host_memory_is_a_warning_only_on_a_device_that_does_not_share_it(check):
    result = check("plain_pointer", "bug")
    if result.stdout == "shared\n":  # PoCL 6
        result.assert_clean()
    else:
        words = r"argument 0 \(begin\) of kernel span points to plain host memory"
        assert_found(result, "plain_pointer", "bad-launch", words, "warning")
    assert result.status == 0, result.stderr
    check("plain_pointer", "fixed").assert_clean()


@pytest.fixture(params=[pytest.param(None, id="pocl"), pytest.param("sycl", id="intel", marks=pytest.mark.full)])
def deep(request, check):
    env = request.param and {"OCL_ICD_VENDORS": conda_prefix(request.param) / "etc/OpenCL/vendors"}
    return lambda scenario, variant="fixed": check(scenario, variant, "--deep", env=env)


@pytest.mark.parametrize("scenario", DEEP)
def test_deep_finds_the_fault_at_its_line_and_its_fix_is_silent(deep, scenario):
    kind, severity, words = DEEP[scenario]
    assert_found(deep(scenario, "bug"), scenario, kind, words, severity)
    deep(scenario).assert_clean()


@pytest.mark.parametrize("scenario", CORRECT_WITH_DEEP)
def test_deep_is_silent_on_a_correct_use_that_resembles_a_fault(deep, scenario):
    result = deep(scenario)
    result.assert_clean()
    assert "long command" not in result.stderr


def test_deep_says_what_it_leaves_out_of_a_long_loop(check):
    assert "in a loop, all bytes of a large upload" in check("long_loop_of_uploads", "fixed", "--deep").stderr


def test_a_crash_while_pages_are_shut_stays_a_crash(check):
    result = check("own_crash_stays_a_crash", "fixed", "--deep")
    assert result.findings == [] and result.status in (-signal.SIGSEGV, 128 + signal.SIGSEGV), result.stderr


def test_deep_fills_a_new_level_zero_block_too(check):
    check("ze_new_block_holds_nans", "fixed", "--deep").assert_clean()


def test_halting_on_a_forbidden_access_ends_the_run_from_the_signal_handler(check):
    result = check("read_right_after_unmap", "bug", "--deep", "--halt-on-error")
    assert result.only("host-access") and result.status == 66
