"""Each rule about Level Zero, on a faulty and a fixed variant of a small scenario, under both loaders."""

import functools
import re
from pathlib import Path

import pytest
from support import (
    PRELOAD,
    ROOT,
    XPUSAN,
    ZE_LOADERS,
    compile_program,
    compile_spirv,
    conda_prefix,
    leak_table,
    level_zero_env,
    names_line,
    run,
    sanitize,
)

PROGRAMS = ROOT / "tests/programs/level_zero"
LIFETIMES, KERNELS = PROGRAMS / "lifetimes.c", PROGRAMS / "kernels.cl"
OPT_IN = ("api-error", "uninitialized-read")

# Scenario: the kind, and words of the message.
ERRORS = {
    "leak_fence": ("handle-leak", "1 ze_fence_handle_t from zeFenceCreate"),
    "through_dlsym": ("handle-leak", r"zeMemAllocHost .*\(1024 bytes\)"),
    "through_table": ("handle-leak", "zeMemAllocHost"),
    "through_extension_address": ("handle-leak", "zexCounterBasedEventCreate2"),
    "dead_list": ("use-after-release", "hCommandList is list L2"),
    "pool_before_its_event": ("use-after-release", r"belongs to event pool P\d, and that has been destroyed"),
    "context_before_its_list": ("use-after-release", "belongs to context C2, and that has been destroyed"),
    "dead_memory_in_recorded_list": ("use-after-release", "ptr of zeCommandListAppendMemoryFill, in a recorded"),
    "dead_event_in_recorded_list": ("use-after-release", "the event of zeCommandListAppendMemoryFill"),
    "kernel_outlives_its_module": ("use-after-release", "belongs to module M1"),
    "kernel_argument_freed_before_replay": ("use-after-release", r"argument 1 \(out\) of kernel twice, in a recorded"),
    "destroy_twice": ("double-release", "event E1"),
    "free_interior_pointer": ("invalid-free", "8 bytes into allocation"),
    "memory_of_another_context": ("cross-context", "srcptr .* belongs to context C2"),
    "range_leaves_allocation": ("out-of-bounds", "ends 1 too far"),
    "free_while_pending": ("free-in-flight", "ptr of zeCommandListAppendMemoryFill"),
    "free_source_of_recorded_copy": ("free-in-flight", "free: .* srcptr of zeCommandListAppendMemoryCopy"),
    "destroy_busy_immediate_list": ("free-in-flight", "list L2 is destroyed while"),
    "reset_executing_list": ("free-in-flight", "list L2 is reset while"),
    "destroy_event_that_will_be_signalled": ("free-in-flight", "event E1 is destroyed while"),
    "reset_event_that_will_be_signalled": ("free-in-flight", "event E1 is reset while"),
    "kernel_and_module_destroyed_in_use": ("free-in-flight", "kernel K1 is destroyed while kernel twice"),
    "kernel_destroyed_under_its_first_launch": ("free-in-flight", "kernel K1 is destroyed while kernel twice"),
    "race_after_ping_pong": ("queue-race", "bytes 0 to 1023 .* on list L1"),
    "append_from_two_threads": ("concurrent-use", "list L2 is changed by thread"),
    "race_within_regular_list": ("queue-race", "bytes 0 to 1023 .* on queue Q1"),
    "race_without_in_order_flag": ("queue-race", "on list L2"),
    "race_unless_synchronous": ("queue-race", "on list L1, .* on list L2"),
    "race_past_barrier_that_names_events": ("queue-race", "bytes 0 to 1023"),
    "race_in_replay_without_reset": ("queue-race", "was signalled already"),
    "race_behind_wait_that_precedes_its_signal": ("queue-race", "bytes 0 to 1023"),
    "race_unless_fence_is_awaited": ("queue-race", "on queue Q1"),
    "race_after_wait_that_timed_out": ("queue-race", "bytes 0 to 1023"),
    "race_in_regions": ("queue-race", "bytes 15 to 15"),
    "race_with_lists_on_immediate_list": ("queue-race", "on list L1"),
    "race_with_reused_counter_based_event": ("queue-race", "on list L4, .* on list L2"),
    "kernel_races_with_fill": ("queue-race", r"argument 0 \(in\) of kernel twice reads"),
    "source_changed_after_execution_began": ("host-race", "srcptr, 1024 bytes"),
    "wait_for_list_never_executed": ("deadlock", "no thread is left"),
    "wait_in_a_cycle": ("deadlock", "wait for each other's events"),
}
WARNINGS = {
    "kernels_share_an_argument": ("queue-race", r"argument 1 \(out\) of kernel twice may write"),
    "call_in_forked_child": ("use-after-fork", "zeContextGetStatus"),
    "failed_call": ("api-error", "ZE_RESULT_ERROR_INVALID_NULL_POINTER"),
    "read_blank_device_memory": ("uninitialized-read", "bytes 0 to 1023"),
}
CORRECT = (
    "a_wait_holds_back_later_commands",
    "a_queue_runs_lists_in_turn",
    "the_source_is_filled_behind_a_gate",
    "the_consumer_comes_first_and_resets",
    "another_thread_signals",
    "a_page_between_two_rows_is_unmapped",
)
# Scenario: words of the note.
UNCHECKED = {
    "whole_ping_pong_is_submitted_in_advance": "before or after",
    "the_host_resets_ahead_of_a_gated_signal": "resets an event ahead of",
    "the_host_signals_ahead_of_a_gated_signal": "signalled twice",
    "a_list_signals_ahead_of_a_gated_signal": "signalled twice",
    "rounds_share_their_gate_and_their_signal": "before or after",
    "rounds_behind_shared_events_have_one_signal": "signals an event again",
    "a_gated_reset_is_submitted_after_the_next_wait": "resets an event ahead of",
    "a_counter_is_given_to_another_list_during_recording": "waits for something that xpusan does not follow",
    "an_event_is_shared_with_other_processes": "waits for something that xpusan does not follow",
    "kernel_has_indirect_access": "not among their arguments",
    "unknown_structure": "pNext structure of type 0x7abcde",
    "unknown_function": "zexTestDriverWaitForList is unknown to xpusan and was passed through",
    "newer_version": "version 1.99 of Level Zero",
}


# The scenarios on the idle loader: the kind of error, its words, and those of each note that the fixed variant gives.
VIEW, NO_ALLOCATION = "another special image", "gives memory that is no allocation"
TELLS = "it and the commands before it were not checked any further"
EDITED, UNSEEN_WAIT = "changes recorded launches", "waits for something that xpusan does not follow"
FEATURES = {
    "leak_image_view": ("handle-leak", "ze_image_handle_t from zeImageViewCreateExp", VIEW),
    "dead_image": ("use-after-release", "hImage is image I1"),
    "copy_of_dead_image": ("use-after-release", "hDstImage is image I"),
    "free_destination_of_image_copy": ("free-in-flight", "dstptr of zeCommandListAppendImageCopyTo"),
    "destroy_image_in_use": ("free-in-flight", "image I1 is still in use as hSrcImage", VIEW),
    "dead_image_in_recorded_list": ("use-after-release", "hDstImage of zeCommandListAppendImageCopyFromMemory, in a"),
    "race_between_tiles": ("queue-race", "reads bytes 28 to 31 of image I1"),
    "rows_leave_allocation": ("out-of-bounds", "ends 1 too far"),
    "upload_races_with_kernel": ("queue-race", "writes bytes 0 to 1023 of image I1"),
    "destroy_sampler_of_executing_list": ("free-in-flight", r"sampler S1 is still in use as argument 4"),
    "leak_sampler": ("handle-leak", "ze_sampler_handle_t"),
    "dead_sampler_as_argument": ("use-after-release", r"argument 4 \(sampler\) of kernel every_kind is sampler"),
    "dead_image_among_arguments": ("use-after-release", r"argument 3 \(target\) of kernel every_kind is image"),
    "leak_ipc_mapping": ("handle-leak", "from zeMemOpenIpcHandle", NO_ALLOCATION),
    "close_ipc_mapping_twice": ("double-release", "IPC mapping X1", NO_ALLOCATION),
    "export_freed_memory": ("use-after-release", "ptr points into allocation"),
    "leak_reservation": ("handle-leak", "from zeVirtualMemReserve", NO_ALLOCATION),
    "map_dead_physical_memory": ("use-after-release", "hPhysicalMemory is physical memory Y1", NO_ALLOCATION),
    "race_in_reservation": ("queue-race", "zeCommandListAppendMemoryFill", NO_ALLOCATION),
    "close_mapping_in_use": ("free-in-flight", "zeMemCloseIpcHandle: .* still in use", NO_ALLOCATION),
    "unmap_range_in_use": ("free-in-flight", "zeVirtualMemUnmap: .* still in use", NO_ALLOCATION),
    "destroy_module_of_variable_in_use": ("free-in-flight", "zeModuleDestroy: .* still in use", NO_ALLOCATION),
    "freed_address_is_given_out_again": ("use-after-release", "ptr points into allocation", NO_ALLOCATION),
    "range_leaves_imported_file": ("out-of-bounds", "ends 1 too far: .* has 65536 bytes"),
    "leak_imported_system_memory": ("handle-leak", r"zeMemAllocHost .*\(4096 bytes\)"),
    "copy_from_dead_context": ("use-after-release", "hContextSrc is context C2"),
    "system_barrier_is_no_wait": ("free-in-flight", "ptr of zeCommandListAppendMemoryFill"),
    "only_a_submitted_fence_can_hang": ("deadlock", "zeFenceHostSynchronize", "has not been submitted"),
    "race_across_contexts": ("queue-race", "zeCommandListAppendMemoryCopyFromContext reads"),
    "free_source_in_other_context": ("free-in-flight", "srcptr of zeCommandListAppendMemoryCopyFromContext"),
    "recorded_source_of_other_context_is_gone": ("use-after-release", "srcptr of .*, in a recorded command"),
    "pitch_of_zero_repeats_a_row": ("out-of-bounds", "srcptr is bytes 0 to 4095"),
    "offsets_of_timestamps_come_later": ("use-after-release", "pOffsets", "zeCommandListAppendQueryKernelTimestamps"),
    "leak_clone": ("handle-leak", "from zeCommandListCreateCloneExp"),
    "dead_memory_in_clone": ("use-after-release", "ptr of zeCommandListAppendMemoryFill, in a recorded"),
    "stale_argument_is_replaced": ("use-after-release", r"argument 1 \(out\)", EDITED),
    "stale_argument_is_a_variable": ("use-after-release", r"argument 1 \(out\)", "zexKernelSetArgumentVariable sets"),
    "dead_kernel_is_put_into_a_list": ("use-after-release", "phKernels is kernel K1", EDITED),
    "dead_events_are_replaced": ("use-after-release", "the event of", "changes the events of a recorded command"),
    "update_from_two_threads": ("concurrent-use", "list L2 is changed by thread", EDITED),
    "leak_semaphore": ("handle-leak", "ze_external_semaphore_ext_handle_t", UNSEEN_WAIT),
    "wait_for_dead_semaphore": ("use-after-release", "phSemaphores is semaphore H1", UNSEEN_WAIT),
    "free_unless_semaphore_tells": ("free-in-flight", "still in use", "lets others know"),
    "free_unless_ipc_event_tells": ("free-in-flight", "still in use", "through which others may tell"),
    "free_unless_exported_counter_tells": ("free-in-flight", "still in use", "lets others know", UNSEEN_WAIT),
    "only_a_counter_may_end_before_its_list": ("use-after-release", "the event of", "0x2003b", "others may tell"),
    "leak_opened_event": ("handle-leak", "from zexCounterBasedEventOpenIpcHandle", UNSEEN_WAIT),
    "leak_in_default_context": ("handle-leak", "from zeMemAllocDevice"),
    "device_wait_covers_each_default_context": ("free-in-flight", "still in use"),
    "argument_of_default_context": ("cross-context", "but list L1 belongs to context C1(?!, of another)"),
    "free_unless_commands_are_captured": ("free-in-flight", "still in use", "makes a graph"),
    "capture_leaves_other_contexts_checked": ("queue-race", "bytes 0 to 1023", "makes a graph"),
    "release_semaphore_in_use": ("free-in-flight", "semaphore H1 is still in use", UNSEEN_WAIT),
    "race_beside_host_function_and_ipc_signal": ("queue-race", "bytes 0 to 1023", TELLS, UNSEEN_WAIT),
    "race_with_a_queue_that_threads_share": ("queue-race", "on queue Q1"),
    "race_with_a_list_that_threads_share": ("queue-race", "on list L1"),
    "free_ahead_of_host_functions": ("free-in-flight", "allocation A1 is still in use", TELLS, UNSEEN_WAIT),
}
# Correct ones, and the words of each note.
CORRECT_FEATURES = {
    "peer_relays_an_ipc_event": (TELLS, UNSEEN_WAIT),
    "peer_is_answered_between_wait_and_work": (TELLS, UNSEEN_WAIT),
    "peer_relays_a_semaphore": (TELLS, UNSEEN_WAIT),
    "host_function_waits_for_the_program": (TELLS, UNSEEN_WAIT),
    "threads_share_a_gated_queue": (),
    "threads_append_under_a_lock": (),
    "threads_append_in_turn": ("after another thread did, and holds no lock",),
    "semaphore_serves_two_contexts": (TELLS, UNSEEN_WAIT, "in a second context"),
    "event_is_for_the_device_only": ("whether it makes their writes visible",),
    "event_has_no_scope": ("whether it makes their writes visible",),
    "event_ends_before_its_last_signal": ("barriers, signals or resets",),
    "metric_query_signals_an_event": (),
    "build_for_ray_tracing": ("a builder for ray tracing",),
}


def source_of(scenario):
    return next(source for source in PROGRAMS.glob("*.c") if f"SCENARIO({scenario})" in source.read_text())


def env_of(scenario, loader):
    return level_zero_env(loader, spirv=scenario.startswith("kernel"))


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("level_zero")
    build = functools.cache(lambda source: compile_program(source, folder, "-lze_loader"))
    module = compile_spirv(KERNELS, folder)
    return lambda scenario, variant="fixed": [build(source_of(scenario)), scenario, variant, module]


@pytest.fixture(params=ZE_LOADERS)
def check(request, command):
    def check(scenario, variant="fixed", *options):
        return sanitize(command(scenario, variant), *options, env=env_of(scenario, request.param))

    return check


@pytest.mark.parametrize("scenario", [*ERRORS, *WARNINGS])
def test_the_fault_is_reported_at_its_line_and_its_fix_is_silent(check, scenario):
    kind, words = ERRORS.get(scenario) or WARNINGS[scenario]
    options = ["--enable", kind] if kind in OPT_IN else []
    faulty = check(scenario, "bug", *options)
    assert set(faulty.kinds) == {(kind, "error" if scenario in ERRORS else "warning")}, faulty.stderr
    finding = faulty.findings[0]
    assert re.search(words, finding["message"] + finding["help"]), finding["message"]
    assert names_line(finding, source_of(scenario), scenario), faulty.stderr
    assert faulty.status == (66 if scenario in ERRORS else 0), faulty.stderr
    fixed = check(scenario, "fixed", *options)
    assert (fixed.status, fixed.findings, fixed.report["unchecked"]) == (0, [], []), fixed.stderr


def test_a_free_after_polling_for_a_reset_is_at_most_a_warning(check):
    result = check("the_host_polls_for_a_reset")
    assert result.status == 0 and set(result.kinds) <= {("free-in-flight", "warning")}, result.stderr


@pytest.mark.parametrize(
    "variant, empty, severity", [("bug", "", "error"), ("fixed", "size", "warning"), ("fixed", "offset", "warning")]
)
def test_a_fill_beside_a_launch_is_an_error_only_if_that_has_work(command, tmp_path, variant, empty, severity):
    source = tmp_path / "bounded.cl"
    source.write_text(
        "kernel void twice(global const int *in, global int *out)"
        "{ size_t i = get_global_id(0); if (i < 4) out[i] = 2 * in[i]; }"
    )
    words = [*command("kernel_is_empty_beside_fill", variant)[:-1], compile_spirv(source, tmp_path)]
    sanitize(words, env={**level_zero_env(spirv=True), "EMPTY": empty}).only("queue-race", severity)


@pytest.fixture(scope="session")
def feature(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    loader = compile_program(PROGRAMS / "idle_loader.c", folder, "-shared", "-fPIC").rename(
        folder / "libze_loader_idle"
    )
    build = functools.cache(lambda source: compile_program(source, folder, loader))
    module = compile_spirv(KERNELS, folder)
    return lambda scenario, variant: [build(source_of(scenario)), scenario, variant, module]


def assert_only_notes(command, notes):
    sanitize(command, "--deep").assert_clean()
    result = sanitize(command, "--enable", ",".join(OPT_IN))
    assert (result.status, result.findings) == (0, []), result.stderr
    said = [note["message"] for note in result.report["unchecked"]]
    assert all(any(note in message for message in said) for note in notes), said
    assert all(any(note in message for note in notes) for message in said), said


@pytest.mark.parametrize("scenario", FEATURES)
def test_a_fault_in_a_feature_that_the_test_driver_lacks_is_reported_and_its_fix_is_not(feature, scenario):
    kind, words, *notes = FEATURES[scenario]
    faulty = sanitize(feature(scenario, "bug"))
    assert (faulty.status, set(faulty.kinds)) == (66, {(kind, "error")}), faulty.stderr
    assert re.search(words, faulty.findings[0]["message"]), faulty.stderr
    assert names_line(faulty.findings[0], source_of(scenario), scenario), faulty.stderr
    assert_only_notes(feature(scenario, "fixed"), notes)


@pytest.mark.parametrize("scenario", CORRECT_FEATURES)
def test_an_order_that_is_not_seen_gives_no_finding(feature, scenario):
    assert_only_notes(feature(scenario, "fixed"), CORRECT_FEATURES[scenario])


def test_a_status_that_the_installed_headers_lack_is_named(feature):
    result = sanitize(feature("ask_for_unknown_range", "bug"), "--enable", "api-error")
    assert "ZE_RESULT_ERROR_ADDRESS_NOT_FOUND" in result.only("api-error", "warning")["message"]


@pytest.mark.parametrize("scenario", CORRECT)
def test_a_correct_use_that_resembles_a_fault_is_silent(check, scenario):
    for options in ([], ["--deep"]):
        result = check(scenario, "fixed", *options)
        assert (result.status, result.stderr) == (0, "")


@pytest.mark.parametrize("scenario", UNCHECKED)
def test_what_cannot_be_followed_is_no_finding_but_is_listed(check, scenario):
    result = check(scenario)
    result.assert_clean()
    assert any(UNCHECKED[scenario] in note["message"] for note in result.report["unchecked"]), result.stderr


@pytest.mark.parametrize("loader", ZE_LOADERS)
@pytest.mark.parametrize("scenario", ["garbage", "newer_version", "kernel_argument_shorter_than_its_size"])
def test_the_program_gets_the_same_answers_as_without_xpusan(command, scenario, loader):
    env = env_of(scenario, loader)
    native = run(command(scenario), env)
    assert native.returncode == 0, native.stderr
    result = sanitize(command(scenario), "--disable", "bad-launch", env=env)
    result.assert_clean()
    assert result.stdout == native.stdout != ""


def test_memory_stays_flat_while_a_list_is_replayed(command):
    result = sanitize(command("a_list_resets_its_own_events"), env=level_zero_env())
    assert (result.status, result.stderr) == (0, "")
    assert int(result.stdout) < 512


@pytest.mark.parametrize("route", ["linked", "dlsym"])
def test_a_function_of_a_newer_loader_is_passed_through_and_listed(tmp_path, route):
    (tmp_path / "libze_loader_next.c").write_text("int zeCommandListAppendNovelty(int x) { return x + 1; }")
    library = compile_program(tmp_path / "libze_loader_next.c", tmp_path, "-shared", "-fPIC")
    function = "zeCommandListAppendNovelty"
    if route == "dlsym":
        function = f'((int (*)(int))dlsym(dlopen("{library}", RTLD_NOW), "{function}"))'
    (tmp_path / "main.c").write_text(
        "#include <dlfcn.h>\nint zeInit(int), zeCommandListAppendNovelty(int);\n"
        f"int main(void) {{ return zeInit(0) || {function}(1) != 2; }}"
    )
    program = compile_program(tmp_path / "main.c", tmp_path, "-lze_loader", library)
    result = sanitize([program], env=level_zero_env())
    result.assert_clean()
    assert ["zeCommandListAppendNovelty" in note["message"] for note in result.report["unchecked"]] == [True]


@pytest.mark.parametrize("loader", ZE_LOADERS)
def test_a_leaking_graph_gives_the_table_and_the_line_that_made_the_list(command, loader):
    result = sanitize(command("graph_with_host_task", "bug"), "--balance", env=level_zero_env(loader))
    leaks = {name: row["leak"] for name, row in leak_table(result.stderr).items() if row["leak"]}
    assert leaks == {"zeCommandListDestroy": 1, "zeEventPoolDestroy": 1, "zeContextDestroy": 1}
    assert result.kinds == [("handle-leak", "error")] * 3
    (of_list,) = (finding for finding in result.findings if "zeCommandListCreateImmediate" in finding["message"])
    assert names_line(of_list, LIFETIMES, "graph_with_host_task", "created")
    fixed = sanitize(command("graph_with_host_task"), "--balance", env=level_zero_env(loader))
    fixed.assert_clean()
    assert leak_table(fixed.stderr) and "LEAK" not in fixed.stderr


@pytest.mark.parametrize("variant", ["bug", "fixed"])
@pytest.mark.parametrize("scenario", ["graph_with_host_task", "leak_fence", "through_dlsym", "kernel_races_with_fill"])
def test_the_counts_agree_with_the_loaders_leak_checker(command, scenario, variant):
    env = level_zero_env("conda", spirv=True)
    theirs = run(
        command(scenario, variant), {**env, "ZE_ENABLE_VALIDATION_LAYER": 1, "ZEL_ENABLE_BASIC_LEAK_CHECKER": 1}
    )
    ours = run([XPUSAN, "--balance", *command(scenario, variant)], env)
    assert leak_table(ours.stderr) == leak_table(theirs.stderr) != {}


def classified():
    """The names in the preload's table of entries, which are strings of their own."""
    return {name.decode() for name in re.findall(rb"(?<=\0)zer?[A-Z]\w+(?=\0)", PRELOAD.read_bytes())}


def test_each_function_of_the_installed_headers_has_a_row():
    headers = "".join(Path(f"/usr/include/level_zero/{name}.h").read_text() for name in ("ze_api", "ze_ddi"))
    declared = set(re.findall(r"ZE_APICALL\s+(ze[A-Z]\w+)\(", headers))
    assert len(declared) > 150
    assert declared - classified() == set()


def test_each_function_of_the_current_loader_has_a_row():
    """Its package has no headers, so its symbols stand for them."""
    loader = conda_prefix("level-zero") / "lib/libze_loader.so.1"
    symbols = run(["nm", "-D", "--defined-only", "--format=just-symbols", loader]).stdout
    exported = set(re.findall(r"^ze[A-Z]\w+", symbols, re.M))
    assert len(exported) > 250
    assert exported - classified() == set()
