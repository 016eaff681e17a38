"""double-lock, bad-unlock, lock-order, callback-lock, the shared kernel's warning, and the hooks behind them."""

import functools
import re
import signal

import pytest
from support import PRELOAD, ROOT, compile_program, names_line, run, sanitize

PROGRAMS = ROOT / "tests/programs/locks"
FAULTY, OPENCL, KERNEL, STANDARD, ORDERS, HOOKS = (
    PROGRAMS / name
    for name in ("faulty.c", "with_opencl.c", "shared_kernel.c", "standard.cpp", "correct_orders.c", "correct_hooks.c")
)
WAITS = PROGRAMS / "correct_waits.c"
FLAGS = {WAITS: ["-lOpenCL"], OPENCL: ["-lOpenCL"], KERNEL: ["-lOpenCL"], STANDARD: ["-O0", "-std=c++17", "-fopenmp"]}

# A thread's first acquisitions take other paths through the hooks than its later ones.
cold_and_warm = pytest.mark.parametrize("env", [{}, {"WARM": 1}], ids=["cold", "warm"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(source, *flags):
        return compile_program(source, tmp_path_factory.mktemp("locks"), *FLAGS.get(source, []), *flags)

    return build


def correct_source(scenario):
    return ORDERS if f"SCENARIO({scenario})" in ORDERS.read_text() else HOOKS


def table(text):
    """Lines of the form `scenario [argument]: MARK, MARK`."""
    rows = [line.strip().split(":") for line in text.strip().splitlines()]
    return [pytest.param(words.split(), [m.strip() for m in marks.split(",")], id=words) for words, marks in rows]


def check(result, source, marks, kind, severity="error"):
    finding = result.only(kind, severity)
    assert [mark for mark in marks if not names_line(finding, source, mark)] == [], result.stderr
    assert result.status == (66 if severity == "error" else 0), result.stderr
    return finding


@cold_and_warm
@pytest.mark.parametrize(
    ("words", "marks"),
    table("""
        relock: FIRST, AGAIN
        relock_on_a_thread: FIRST, AGAIN
        relock_adaptive: FIRST, AGAIN
        relock_robust: FIRST, AGAIN
        relock_shared: FIRST, AGAIN
        relock_inheriting: FIRST, AGAIN
        relock_on_a_small_stack: FIRST, AGAIN
        relock_after_try: TRIED
        relock_after_condition_wait: BEFORE WAIT
        relock_in_forked_child: BEFORE FORK
        read_then_write: UPGRADE
        write_then_read: DOWNGRADE
        write_twice: REWRITE
        relock_spin: RESPIN
        relock_c11: C11
        reenter_once: ONCE"""),
)
def test_a_double_lock_shows_both_acquisitions_and_does_not_hang(built, words, marks, env):
    finding = check(sanitize([built(FAULTY), *words], env=env), FAULTY, marks, "double-lock")
    assert [stack["role"] for stack in finding["stacks"]] == ["locked", "held"]


@pytest.mark.parametrize(
    ("words", "marks"), table("relock_with_time_limit: TIMED\nread_twice_where_writers_come_first: REREAD")
)
def test_a_second_acquisition_that_need_not_hang_is_a_warning(built, words, marks):
    check(sanitize([built(FAULTY), *words]), FAULTY, marks, "double-lock", "warning")


def test_a_double_lock_that_does_not_hang_lets_the_program_go_on(built):
    assert sanitize([built(FAULTY), "write_then_read"]).stdout == "went on\n"
    result = sanitize([built(FAULTY), "lock_as_signal"])
    assert result.stdout == "went on\n" and ("bad-unlock", "error") in result.kinds


def test_what_an_error_checking_mutex_refuses_is_only_an_api_error(built):
    command = [built(FAULTY), "misuse_error_checking"]
    sanitize(command).assert_clean()
    assert sanitize(command, "--enable", "api-error").kinds == [("api-error", "warning")] * 2


def test_a_double_lock_ends_the_process_without_the_launcher_too(built):
    done = run([built(FAULTY), "relock_on_a_small_stack"], env={"LD_PRELOAD": PRELOAD})
    assert done.returncode == 66 and "ERROR: xpusan: double-lock" in done.stderr


def test_a_double_lock_under_the_cpp_library_names_both_of_the_users_lines(built):
    check(sanitize([built(STANDARD), "upgrade"]), STANDARD, ["FIRST", "AGAIN"], "double-lock")


@cold_and_warm
@pytest.mark.parametrize(
    ("words", "marks"),
    table("""
        unlock_twice: UNLOCK
        unlock_for_another_thread: UNLOCK, HOLD
        unlock_for_an_ended_thread: UNLOCK, HOLD
        unlock_recursive_for_another_thread: UNLOCK, HOLD
        unlock_free_rwlock: UNLOCK RW
        unlock_for_a_reader: UNLOCK RW
        unlock_for_a_writer: UNLOCK RW
        unlock_spin_for_another_thread: UNLOCK SPIN
        wait_without_the_mutex: BARE WAIT
        destroy_held_mutex: DESTROY, HOLD
        destroy_held_rwlock: DESTROY RW"""),
)
def test_a_bad_unlock_is_one_error(built, words, marks, env):
    check(sanitize([built(FAULTY), *words], env=env), FAULTY, marks, "bad-unlock")


@cold_and_warm
@pytest.mark.parametrize(
    ("words", "marks"),
    table("""
        two_orders: OUTER, INNER
        two_orders_on_the_heap: OUTER, INNER
        two_orders_on_the_stack 0: OUTER, INNER
        two_orders_on_the_stack 1: OUTER, INNER
        two_orders_with_a_new_lock 0: INNER
        two_orders_with_a_new_lock 1: INNER
        two_orders_with_a_new_lock 2: INNER
        three_in_a_ring: OUTER, INNER
        two_orders_in_a_forked_child: INNER
        outer_lock_left_out_once: INNER
        outer_lock_only_read: INNER
        outer_lock_tried: INNER
        reader_against_writer: HOLD
        wait_on_the_outer_mutex: OUTER WAIT
        ring_among_many: INNER"""),
)
def test_a_possible_cycle_is_one_warning(built, words, marks, env):
    check(sanitize([built(FAULTY), *words], env=env), FAULTY, marks, "lock-order", "warning")


@pytest.mark.parametrize(
    ("source", "words", "text"),
    [
        (FAULTY, "two_orders_on_the_stack 2", "may be a new lock"),
        (STANDARD, "locals_in_openmp", "may be a new lock"),
        (FAULTY, "long_ring", "so long a ring"),
    ],
)
def test_a_cycle_that_is_not_judged_is_said_to_go_unchecked(built, source, words, text):
    result = sanitize([built(source), *words.split()])
    result.assert_clean()
    assert {text in note["message"] for note in result.report["unchecked"]} == {True}


def test_the_locks_of_a_closed_library_are_forgotten(built, tmp_path):
    (tmp_path / "plugin.c").write_text("#include <pthread.h>\npthread_mutex_t lock;")
    plugin = compile_program(tmp_path / "plugin.c", tmp_path, "-shared", "-fPIC")
    result = sanitize([built(ORDERS), "new_locks_in_a_reopened_library"], env={"PLUGIN": plugin})
    assert (result.status, result.stderr) == (0, "")


def test_a_possible_cycle_prints_the_interleaving(built):
    assert (
        sanitize([built(FAULTY), "two_orders"])
        .findings[0]["message"]
        .endswith("T1 takes mutex M1, T0 takes mutex M2; then T1 waits for mutex M2, T0 waits for mutex M1")
    )
    assert (
        sanitize([built(FAULTY), "ring_among_many"])
        .findings[0]["message"]
        .endswith(
            "then thread A waits for mutex M2, thread B waits for mutex M3, thread C waits for mutex M4, "
            "thread D waits for mutex M1"
        )
    )


@pytest.mark.parametrize(
    ("words", "marks"),
    table("""
        philosophers 2: LEFT, RIGHT
        philosophers 5: LEFT, RIGHT
        philosophers 20: LEFT, RIGHT
        writer_waits_for_blocked_reader: HOLD
        condition_needs_its_mutex_back: HOLD
        initializer_needs_the_waiters_lock: HOLD"""),
)
def test_a_cycle_that_has_happened_is_an_error_with_each_threads_stack(built, words, marks):
    finding = check(sanitize([built(FAULTY), *words]), FAULTY, marks, "lock-order")
    threads = min(int(words[1]), 14) if words[1:] else 2
    assert [stack["role"] for stack in finding["stacks"]] == ["wanted", "held"] * threads


def test_a_reader_waits_for_a_writer_that_comes_first(built):
    result = sanitize([built(FAULTY), "reader_behind_a_waiting_writer"])
    assert any("3 threads have deadlocked" in finding["message"] for finding in result.findings), result.stderr


def test_a_cycle_is_reported_once_although_the_process_is_slow_to_end(built):
    sanitize([built(FAULTY), "writer_waits_for_blocked_reader"], "--halt-on-error").only("lock-order")


def test_threads_that_race_into_a_deadlock_do_not_hang(built):
    assert ("lock-order", "error") in sanitize([built(FAULTY), "race_into_deadlock"]).kinds


@pytest.mark.parametrize(
    ("words", "marks"), table("join_under_its_lock: HOLD\nholder_ended: HOLD\nholder_lost_in_fork: HOLD")
)
def test_a_wait_for_a_holder_that_can_never_unlock_is_a_deadlock(built, words, marks):
    check(sanitize([built(FAULTY), *words]), FAULTY, marks, "deadlock")


def test_a_thread_that_waits_for_a_stuck_threads_lock_is_stuck(built):
    check(sanitize([built(OPENCL), "gate_opener_needs_the_waiters_lock"]), OPENCL, ["OPENER"], "deadlock")


def test_a_stopped_run_says_who_waits_for_and_holds_which_lock(built):
    result = sanitize([built(FAULTY), "hang_until_stopped"])
    assert (result.status, result.kinds) == (-signal.SIGTERM, [])
    waits = {wait["message"].split(",")[0]: wait for wait in result.report["waits"]}
    assert sorted(waits) == ["T0 waits for mutex M1", "T1 waits in pthread_cond_wait"]
    blocked, holder = waits["T0 waits for mutex M1"], waits["T1 waits in pthread_cond_wait"]
    assert names_line(blocked, FAULTY, "HOLD", "waiting") and names_line(blocked, FAULTY, "FOR EVER", "held")
    assert [stack["role"] for stack in holder["stacks"]] == ["waiting", "held"]
    assert "T0 holds mutex M2" in result.stderr and "T1 holds mutex M1" in result.stderr


CORRECT_SCENARIOS = """
    locked_before_start common_outer_lock outer_lock_common_to_each_pair outer_lock_on_two_of_three
    outer_lock_read_and_written readers_in_both_orders other_order_may_give_up every_way_into_a_rwlock
    recursion_is_no_new_order hand_over_hand new_locks_at_old_addresses ring_through_a_destroyed_lock
    unmapped_while_held robust_owner_dies long_wait parent_holds_shared_mutex contention_on_small_stacks
    cancelled_in_a_wait_in_an_initializer forks_with_handlers child_tidies_up_after_lost_threads c11_threads
    old_conditions new_locks_in_memory_that_was_freed new_locks_on_the_stack_of_an_ended_thread
    no_byte_of_a_lock_changes child_replaces_a_read_lock read_before_start
    new_entry_is_locked_under_its_table""".split()


@pytest.mark.parametrize(
    ("options", "env"), [([], {}), ([], {"WARM": 1}), (["--deep"], {})], ids=["cold", "warm", "deep"]
)
@pytest.mark.parametrize("scenario", CORRECT_SCENARIOS)
def test_correct_locking_is_silent(built, scenario, options, env):
    result = sanitize([built(correct_source(scenario)), scenario], *options, env=env)
    result.assert_clean()
    assert result.stderr == ""


@pytest.mark.parametrize("scenario", ["correct", "throw_from_once"])
def test_correct_use_of_the_cpp_library_is_silent(built, scenario):
    sanitize([built(STANDARD), scenario]).assert_clean()


@pytest.mark.parametrize("flag", ["-fsanitize=address", "-fsanitize=thread", "-l:libjemalloc.so.2"])
def test_the_hooks_live_with_other_tools_and_allocators(built, flag):
    for words in (["contention_on_small_stacks", 1 << 20], ["forks_with_handlers"], ["many_threads", 8]):
        result = sanitize([built(correct_source(words[0]), "-Wl,--no-as-needed", flag), *words])
        result.assert_clean()
        assert result.stderr == ""


def test_too_many_held_locks_are_said_to_go_unchecked(built):
    result = sanitize([built(ORDERS), "holds_very_many"])
    result.assert_clean()
    assert "held over 48 locks" in result.report["unchecked"][0]["message"]


@pytest.mark.parametrize(
    ("scenario", "amount", "megabytes", "overflows"),
    [
        ("many_locks", 200_000, 128, False),
        ("many_locks", 600_000, 128, True),
        ("many_lives", 300_000, 40, False),
        ("many_pairs", 100_000, 40, False),
    ],
)
def test_the_order_of_any_number_of_locks_takes_bounded_memory(built, scenario, amount, megabytes, overflows):
    command = [built(ORDERS), scenario, amount]
    result = sanitize(command)
    result.assert_clean()
    assert int(result.stdout.split()[0]) - int(run(command).stdout.split()[0]) < megabytes << 10
    assert ("forgot the order" in result.stderr) if overflows else result.stderr == ""


def test_a_thousand_threads_share_a_lock(built):
    sanitize([built(ORDERS), "many_threads", 1000]).assert_clean()


@pytest.mark.parametrize(
    ("words", "marks"),
    table("""
        finish_under_lock 0: FINISH, IN CALLBACK, REGISTERED
        finish_under_lock 200: FINISH, IN CALLBACK, REGISTERED
        wait_for_event_under_lock: WAIT, IN CALLBACK
        release_under_lock: RELEASE, IN CALLBACK"""),
)
def test_a_callbacks_lock_held_across_its_call_is_a_warning(built, words, marks):
    check(sanitize([built(OPENCL), *words]), OPENCL, marks, "callback-lock", "warning")


def test_a_double_lock_in_a_callback_shows_the_call_that_ran_it(built):
    result = sanitize([built(OPENCL), "register_on_complete_event_under_lock"])
    check(result, OPENCL, ["DUE", "IN CALLBACK"], "double-lock")
    assert "run by clSetEventCallback" in result.stderr


@pytest.mark.parametrize(
    "scenario",
    """release_under_another_lock release_under_recursive_lock callback_only_tries release_another_buffer_under_lock
    enqueue_under_lock finish_another_queue_under_lock finish_again_under_lock""".split(),
)
def test_a_lock_that_cannot_keep_a_callback_waiting_for_ever_is_silent(built, scenario):
    sanitize([built(OPENCL), scenario]).assert_clean()


@pytest.mark.parametrize("scenario", re.findall(r"^SCENARIO\((\w+)\)", WAITS.read_text(), re.M))
def test_a_wait_that_only_looks_endless_ends_with_no_error(built, scenario):
    result = sanitize([built(WAITS), scenario])
    warnings = {"recursive_mutex_is_unlocked_until_that_fails": [("bad-unlock", "warning")]}
    assert (result.status, result.kinds) == (0, warnings.get(scenario, [])), result.stderr


@pytest.mark.parametrize("scenario", ["kernel_unprotected", "kernel_under_read_lock"])
def test_an_unprotected_kernel_is_a_warning_with_deep_alone(built, scenario):
    check(sanitize([built(KERNEL), scenario], "--deep"), KERNEL, ["SET"], "concurrent-use", "warning")
    sanitize([built(KERNEL), scenario]).assert_clean()


@pytest.mark.parametrize(
    "scenario",
    """kernel_under_write_lock kernel_handed_over_by_semaphore kernel_handed_over_by_barrier
    kernel_handed_over_by_a_queue_of_work kernel_seen_complete kernel_only_launched""".split(),
)
def test_a_protected_or_handed_over_kernel_is_silent(built, scenario):
    sanitize([built(KERNEL), scenario], "--deep").assert_clean()


def test_only_a_driver_takes_its_locks_past_the_hooks(built, tmp_path):
    source = PROGRAMS / "bound_lock.c"
    libraries = [tmp_path / name for name in ("libpocl-devices-toy.so", "libpoclike.so", "libpocl-loading.so")]
    for library in libraries:
        library.write_bytes(built(source, "-DLIBRARY", "-shared", "-fPIC", "-Wl,-z,now,-z,relro").read_bytes())
    result = sanitize([built(source, "-lOpenCL"), *libraries])
    result.assert_clean()
    assert result.stdout.split() == ["libc.so.6", PRELOAD.name, PRELOAD.name]


def test_a_thread_may_create_a_context_while_a_constructor_waits_for_it(built):
    source = PROGRAMS / "awaited_context.c"
    result = sanitize([built(source, "-rdynamic", "-lOpenCL"), built(source, "-DLIBRARY", "-shared", "-fPIC")])
    result.assert_clean()
    assert result.stdout.split() == ["created", "created"]


def test_a_library_that_came_too_late_to_pass_the_hooks_may_unlock_what_it_has_locked(built, tmp_path):
    source = PROGRAMS / "nesting_reader.c"
    libraries = [tmp_path / name for name in ("libcudnn_early.so", "libcudnn_late.so")]
    for library in libraries:
        library.write_bytes(built(source, "-DLIBRARY", "-shared", "-fPIC").read_bytes())
    sanitize([built(source, "-lOpenCL"), *libraries]).assert_clean()


OVERRIDERS = """a_joined_worker a_workers_worker an_older_thread_that_is_joined an_older_thread a_worker_that_runs_on
    a_callback atomics a_pipe""".split()


@pytest.mark.parametrize("other", OVERRIDERS)
def test_a_thread_that_only_sets_an_argument_set_it_for_the_one_that_launches(built, other):
    sanitize([built(KERNEL), f"overridden_by_{other}"]).assert_clean()


@pytest.mark.parametrize("other", OVERRIDERS[:5])
def test_deep_agrees_where_it_sees_the_hand_over(built, other):
    sanitize([built(KERNEL), f"overridden_by_{other}"], "--deep").assert_clean()


@pytest.mark.parametrize("other", OVERRIDERS)
def test_an_overwritten_argument_that_may_be_meant_is_a_warning(built, other):
    result = sanitize([built(KERNEL), f"overridden_by_{other}", 1])
    check(result, KERNEL, ["OWN", "OVERRIDE"], "concurrent-use", "warning")


@pytest.mark.parametrize("loser_launches_first", [0, 1])
def test_it_is_an_error_if_the_program_fetches_the_result_that_was_never_made_and_fails(built, loser_launches_first):
    result = sanitize([built(KERNEL), "one_routine_misses_its_result", loser_launches_first])
    assert (result.status, result.kinds) == (1, [("concurrent-use", "error"), ("concurrent-use", "warning")])
    error = next(finding for finding in result.findings if finding["severity"] == "error")
    assert names_line(error, KERNEL, "EACH", "overwritten") and names_line(error, KERNEL, "FETCH", "read")


@pytest.mark.parametrize(
    "ending",
    "hands_over copies_the_result launches_again replaces_an_input reads_the_buffer_that_it_left_alone".split(),
)
@pytest.mark.parametrize("loser_launches_first", [0, 1])
def test_threads_in_one_routine_that_miss_no_result_get_a_warning(built, ending, loser_launches_first):
    result = sanitize([built(KERNEL), f"one_routine_{ending}", loser_launches_first])
    check(result, KERNEL, ["EACH"], "concurrent-use", "warning")


@cold_and_warm
@pytest.mark.parametrize("loser_launches_first", [0, 1])
def test_the_same_is_only_a_warning_where_a_lock_may_have_handed_the_kernel_over(built, loser_launches_first, env):
    result = sanitize([built(KERNEL), "one_routine_with_a_polled_queue", loser_launches_first], env=env)
    check(result, KERNEL, ["JOB"], "concurrent-use", "warning")


@pytest.mark.parametrize(("uses_host_memory", "severity"), [(0, "error"), (1, "warning")])
def test_an_argument_that_is_set_inside_another_threads_launch_is_found(built, uses_host_memory, severity):
    result = sanitize(
        [built(KERNEL), "set_during_a_launch", uses_host_memory], env={"POCL_DEVICES": "basic"}, timeout=30
    )
    check(result, KERNEL, ["DURING", "UNDER WAY"], "concurrent-use", severity)
