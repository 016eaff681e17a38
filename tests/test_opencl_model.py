"""Unusual but correct ways to use commands and memory, and their faulty twins."""

import functools
import re

import pytest
from support import ROOT, compile_program, names_line, sanitize

SOURCES = {
    scenario: source
    for source in (
        ROOT / f"tests/programs/opencl/{name}.c" for name in ("completion", "host_memory", "threads", "giving_up")
    )
    for scenario in re.findall(r"^SCENARIO\((\w+)\)", source.read_text(), re.MULTILINE)
}
FLAGS = [scenario for scenario in SOURCES if scenario.startswith("flag_")]
TAGS = [scenario for scenario in SOURCES if scenario.startswith("tag_")]
SCENARIOS_OF = {
    "free-in-flight": """
        later_command_calls_back_as_it_starts poll_of_marker_on_other_queue native_kernel_frees_source
        destructor_of_later_commands_buffer destructor_of_buffer_over_svm flag_as_argument flag_under_buffer
        flag_by_pointer_in_memory flag_of_cloned_kernel flag_by_fill flag_by_download tag_loses_its_array
        tag_loses_its_svm mapping_feeds_other_context unmap_under_held_back_upload grow_wrapped_array
        free_command_overtakes_held_back_fill free_array_that_other_context_wraps release_mapped_buffer_under_upload""",
    "queue-race": """
        flag_for_own_input tag_is_written upload_from_mapping_to_come two_buffers_over_one_array migration_discards
        image_and_sub_buffer_over_array callback_bridges_contexts mapped_svm_feeds_other_context
        unmap_wrapped_array_under_download race_after_lost_order race_beside_context_with_lost_order
        race_beside_crowded_buffer""",
    "host-race": """
        double_buffering mapped_svm_as_source host_writes_beside_source source_changes_after_native_kernels
        other_context_copies_destination""",
    "map-misuse": "tag_is_mapped maps_behind_one_gate",
    "use-after-release": "tag_is_released tag_was_released tag_has_lost_its_array wrap_reused_heap_address",
    "cross-context": "tag_is_foreign",
}
FAULTS = {scenario: kind for kind, scenarios in SCENARIOS_OF.items() for scenario in scenarios.split()}
DOUBTS = {
    "mutex_in_mapping_takes_both_orders": "lock-order",
    "free_array_under_unmap_for_reading": "free-in-flight",
    "free_svm_under_unmap_for_reading": "free-in-flight",
    "upload_from_ended_view": "map-misuse",
    "free_plain_argument": "free-in-flight",
    "ring_is_mapped_twice": "host-race",
}
OPTIONS = {"free_plain_argument": ["--disable", "bad-launch"]}  # PoCL does not say that it shares plain memory
DEPTHS = [pytest.param([], id="default"), pytest.param(["--deep"], id="deep", marks=pytest.mark.full)]


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    build = functools.cache(lambda source: compile_program(source, tmp_path_factory.mktemp("model"), "-lOpenCL"))
    return lambda scenario, variant: [build(SOURCES[scenario]), scenario, variant]


@pytest.mark.parametrize("scenario", FAULTS)
def test_the_fault_is_an_error_at_its_line(command, scenario):
    faulty = sanitize(command(scenario, "bug"))
    assert names_line(faulty.only(FAULTS[scenario]), SOURCES[scenario], scenario), faulty.stderr


@pytest.mark.parametrize("scenario", DOUBTS)
@pytest.mark.parametrize("options", [[], ["--deep"]], ids=["default", "deep"])
def test_what_may_or_may_not_be_a_fault_is_a_warning_at_its_line(command, scenario, options):
    faulty = sanitize(command(scenario, "bug"), *options, *OPTIONS.get(scenario, []))
    assert names_line(faulty.only(DOUBTS[scenario], "warning"), SOURCES[scenario], scenario), faulty.stderr


@pytest.mark.parametrize("scenario", [scenario for scenario in SOURCES if not scenario.startswith(("flag_", "deep_"))])
@pytest.mark.parametrize("options", DEPTHS)
def test_the_correct_program_is_silent_and_a_note_says_what_went_unchecked(command, scenario, options):
    fixed = sanitize(command(scenario, "fixed"), *options, *OPTIONS.get(scenario, []))
    fixed.assert_clean()
    assert options or bool(fixed.report["unchecked"]) == (SOURCES[scenario].stem == "giving_up"), fixed.stderr


@pytest.mark.parametrize("scenario", FLAGS)
@pytest.mark.parametrize("options", DEPTHS)
def test_a_flag_in_shared_memory_leaves_a_warning(command, scenario, options):
    fixed = sanitize(command(scenario, "fixed"), *options)
    assert (fixed.status, fixed.kinds) == (0, [(FAULTS[scenario], "warning")]), fixed.stderr


@pytest.mark.parametrize("scenario", [TAGS[0], *(pytest.param(tag, marks=pytest.mark.full) for tag in TAGS[1:])])
def test_a_kernel_from_a_binary_tells_a_number_from_a_handle(command, scenario):
    sanitize(command(scenario, "fixed"), env={"FROM_BINARY": 1}).assert_clean()
    sanitize(command(scenario, "bug"), env={"FROM_BINARY": 1}).only(FAULTS[scenario])


def test_a_flag_opens_a_destination_that_deep_has_shut(command):
    sanitize(command("deep_read_after_flag", "bug"), "--deep").only("host-race")
    sanitize(command("deep_read_after_flag", "fixed"), "--deep").assert_clean()
