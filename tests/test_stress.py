"""The preload in hostile processes: it must not crash, hang, cry wolf or go blind in silence."""

import ctypes
import functools
import os
import shutil
import signal
import subprocess

import pytest
from support import PRELOAD, ROOT, XPUSAN, compile_program, names_line, run, sanitize, tool

PROGRAMS = ROOT / "tests/programs/stress"
ALONE = {"LD_PRELOAD": PRELOAD}
STARTERS = (
    *("execve", "execvpe", "execle", "fexecve", "execveat", "execv", "execvp", "execl", "execlp"),
    *("vfork", "posix_spawn", "posix_spawnp", "system", "popen"),
    *(name for name in ("pidfd_spawn", "pidfd_spawnp") if hasattr(ctypes.CDLL("libc.so.6"), name)),
)
STORMS = (
    *("thousand_threads", "many_queues", "fork_storm", "fork_in_callback"),
    *("handlers_lock_and_free", "cancel_waiters"),
)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    @functools.cache
    def built(name, *flags):
        return compile_program(PROGRAMS / name, tmp_path_factory.mktemp("stress"), *flags, "-lOpenCL")

    return built


@pytest.fixture
def program(build):
    return build("surroundings.c")


@pytest.fixture
def storms(build):
    return build("storms.c")


@pytest.fixture
def interruptions(build):
    return build("interruptions.c", "-O2")  # with tail calls


@pytest.fixture(scope="session")
def static(tmp_path_factory):
    source = tmp_path_factory.mktemp("static") / "static.c"
    source.write_text('#include <unistd.h>\nint main(void) { return write(1, "static\\n", 7) != 7; }')
    return compile_program(source, source.parent, "-static")


def notes(result):
    return [note["message"] for note in result.report["unchecked"]]


def assert_planted(result):
    assert names_line(result.only("double-release"), PROGRAMS / "stress.h", "planted")
    assert result.status == 66, result.stderr


def assert_silent(result):
    assert (result.status, result.stderr, result.findings, notes(result)) == (0, "", [], [])


def swallowing_status(*command):
    return ["sh", "-c", '"$@"; true', "sh", *command]


@pytest.mark.parametrize("function", STARTERS)
def test_a_child_is_checked_whatever_environment_it_is_given(program, function):
    result = sanitize([program, "start_child", function, program])
    assert_planted(result)
    assert result.stdout == 'it\'s "$here"\n'


@pytest.mark.parametrize("function", STARTERS)
def test_a_child_that_cannot_be_preloaded_into_is_listed_as_unchecked(program, static, function):
    result = sanitize([program, "start_child", function, static])
    assert (result.status, result.stdout) == (0, "static\n")
    assert ["is statically linked" in note for note in notes(result)] == [True]


@pytest.mark.parametrize("script", ["exec static", "static; true"])
def test_without_a_launcher_an_unchecked_child_is_named_once(static, script):
    done = run(["sh", "-c", script], env={**ALONE, "PATH": f"/nowhere:{static.parent}:{os.environ['PATH']}"})
    assert (done.returncode, done.stderr.count("is statically linked")) == (0, 1)


def test_asking_ldconfig_for_libraries_is_silent():
    assert_silent(sanitize(["env", "-i", "/sbin/ldconfig", "-p"]))


@pytest.mark.parametrize("others", [0, 2000])
def test_a_child_keeps_its_own_variables_and_preloads(others):
    given = ["LD_PRELOAD=libm.so.6", "ASAN_OPTIONS=a=1", *(f"V{n}={n}" for n in range(others))]
    shown = run([XPUSAN, "--exitcode=9", "env", "-i", *given, "env"]).stdout.splitlines()
    assert shown[:2] == [f"LD_PRELOAD={PRELOAD}:libm.so.6", "ASAN_OPTIONS=verify_asan_link_order=0:a=1"]
    assert "exitcode=9" in shown[2] and shown[3].startswith("XPUSAN_RUN=") and shown[4:] == given[2:]


def test_a_relative_preload_follows_a_child_into_another_folder(program):
    env = {"LD_PRELOAD": f"./{PRELOAD.name}", "XPUSAN_OPTIONS": "exitcode=9"}
    done = run(["env", "-C", "/", "-u", "XPUSAN_OPTIONS", program, "fault"], env=env, cwd=PRELOAD.parent)
    assert done.returncode == 9 and "ld.so" not in done.stderr


def test_a_child_that_would_not_find_the_library_runs_and_is_listed_as_unchecked(tmp_path):
    shutil.copytree(XPUSAN.parent, tmp_path / "bin")
    (tmp_path / "lib").mkdir()
    library = shutil.copy(PRELOAD, tmp_path / "lib")
    done = run([tmp_path / "bin/xpusan", "env", "-i", "/bin/sh", "-c", f"rm {library}; unset LD_PRELOAD; /bin/true"])
    assert done.returncode == 0 and "cannot name libxpusan.so" in done.stderr and "ld.so" not in done.stderr


def test_a_start_that_fails_gives_its_usual_error(program):
    assert run([program, "failed_starts"]).returncode == 0
    assert_silent(sanitize([program, "failed_starts"]))


@pytest.mark.parametrize(("own", "status"), [(0, 66), (3, 3)])
def test_quick_exit_owes_its_status_to_a_finding_in_its_handlers(program, own, status):
    assert run([program, "quick_end", own], env=ALONE).returncode == status


def test_handlers_that_a_library_registers_before_xpusan_starts_may_release(build, tmp_path):
    (tmp_path / "main.c").write_text("void use_library(); int main() { use_library(); if (!fork()) _exit(0); }")
    library = build("early_library.c", "-shared", "-fPIC")
    assert_silent(sanitize([compile_program(tmp_path / "main.c", tmp_path, "-include", "unistd.h", library)]))


def test_a_fork_without_handlers_gets_a_log_of_its_own(program):
    result = sanitize([program, "bare_fork"])
    assert_planted(result)
    assert result.findings[0]["count"] == 2 and "in 2 processes" in result.stderr


def test_xpusan_inside_xpusan_with_a_cleared_environment_reports_to_both(program):
    result = sanitize(swallowing_status("env", "-i", XPUSAN, "env", "-i", program, "fault"))
    assert_planted(result)
    assert result.stderr.count("ERROR") == 1


def test_a_process_in_another_pid_namespace_leaves_its_report_and_status_to_the_launcher(program):
    contained = ["unshare", "-rpf", "--mount-proc"]
    if run([*contained, "true"]).returncode != 0:
        pytest.skip("this user may not make a PID namespace")
    result = sanitize([*contained, "sh", "-c", '"$0" fault; echo $?', program])
    assert_planted(result)
    assert (result.stdout, result.stderr.count("ERROR")) == ("0\n", 1)


def test_a_program_that_is_given_to_the_dynamic_loader_has_its_lines(program):
    assert_planted(sanitize(["/lib64/ld-linux-x86-64.so.2", f"./{program.name}", "fault"], cwd=program.parent))


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libc_malloc_debug.so.0"])
def test_each_way_to_free_is_seen_once_with_each_allocator(build, allocator):
    frees, env = build("frees.c", "-lstdc++"), {"LD_PRELOAD": allocator, "MALLOC_CHECK_": 3}
    faulty = sanitize([frees, "bug"], env=env)
    assert [(f["kind"], f["count"]) for f in faulty.findings] == [("free-in-flight", 1)] * 8, faulty.stderr
    assert_silent(sanitize([frees, "fixed"], env=env))


def test_an_allocator_that_comes_before_us_is_listed_as_unchecked(build):
    done = run([build("frees.c", "-lstdc++"), "bug"], env={"LD_PRELOAD": f"libjemalloc.so.2:{PRELOAD}"})
    assert done.returncode == 0 and "calls of free are not seen" in done.stderr


def test_a_plugin_keeps_its_own_operator_delete(build, program):
    result = sanitize([program, "plugin", build("frees.c", "-DPLUGIN", "-shared", "-fPIC")])
    assert_silent(result)
    assert result.stdout == "1\n"


@pytest.mark.parametrize("order", ["{ours}:{other}", "{other}:{ours}"])
def test_another_preload_and_ours_both_see_every_call(build, order):
    preloads = order.format(ours=PRELOAD, other=build("neighbour.c", "-shared", "-fPIC"))
    result = sanitize(["env", f"LD_PRELOAD={preloads}", build("frees.c", "-lstdc++"), "bug"])
    assert (result.kinds, notes(result)) == ([("free-in-flight", "error")] * 8, [])
    assert result.stdout == "1 1 8\n"


def test_errno_dlerror_descriptors_signals_and_symbols_are_as_without_xpusan(program):
    native = run([program, "observe"])
    assert native.returncode == 0 and "dlerror no-such-library.so" in native.stdout
    assert sanitize([program, "observe"]).stdout == native.stdout
    assert run([program, "observe"], env=ALONE).stdout == native.stdout


def test_a_program_may_close_and_reuse_every_descriptor_and_change_folder(program, tmp_path):
    alone = run([program, "reuse_descriptors"], env={**ALONE, "XPUSAN_OPTIONS": "json=r.json"}, cwd=tmp_path)
    assert (alone.returncode, alone.stderr.count("SUMMARY")) == (66, 2) and (tmp_path / "r.json").exists()
    result = sanitize([program, "reuse_descriptors"])
    assert (result.status, len(result.findings), notes(result)) == (66, 2, [])


@pytest.mark.parametrize("options", ["", "halt_on_error=1", "deep=1"])
def test_findings_fit_on_a_thread_stack_of_16_kb(program, options):
    assert run([program, "small_stack"], env={**ALONE, "XPUSAN_OPTIONS": options}).returncode == 66
    assert sanitize([program, "small_stack"], env={"XPUSAN_OPTIONS": options}).status == 66


def test_stacks_are_taken_in_coroutines_whose_stacks_come_and_go(program):
    result = sanitize([program, "coroutines_come_and_go"])
    assert_planted(result)
    assert result.findings[0]["count"] == 160


def test_without_libunwind_a_finding_keeps_its_line_and_the_report_says_what_is_missing(program, tmp_path):
    (tmp_path / "libunwind-x86_64.so.8").write_text("no library")
    result = sanitize(["env", f"LD_LIBRARY_PATH={tmp_path}", program, "fault"])
    assert_planted(result)
    assert ["libunwind" in note for note in notes(result)] == [True]


@pytest.mark.parametrize("moment", ["early", "late"])
@pytest.mark.parametrize("lacking", ["disk", "descriptors"])
def test_a_process_that_cannot_write_its_log_runs_on_reports_for_itself_and_fails_the_run(program, lacking, moment):
    result = sanitize(swallowing_status(program, "shortage", lacking, moment))
    assert result.stdout == "ran on\n" and result.status != 0
    assert "could not write its log" in notes(result)[0] and "gadget" in result.stderr
    assert len(result.findings) == (moment == "late")
    assert run([program, "shortage", lacking, moment], env=ALONE).returncode == 66


@pytest.mark.parametrize("room", ["size=4k", "nr_inodes=3"])
def test_a_full_disk_fails_the_run_and_the_finding_is_printed(program, tmp_path, room):
    mounted = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o {room} none "$TMPDIR" && exec "$@"', "sh"]
    if run([*mounted, "true"], env={"TMPDIR": tmp_path}).returncode != 0:
        pytest.skip("this user may not mount a small file system")
    done = run([*mounted, XPUSAN, *swallowing_status(program, "fault")], env={"TMPDIR": tmp_path})
    assert done.returncode == 125 and "findings are missing here" in done.stderr
    assert "SUMMARY: xpusan: double-release" in done.stderr


def test_a_process_whose_record_folder_is_gone_reports_for_itself_and_fails_the_run(program):
    result = sanitize(["sh", "-c", 'rm -r "${XPUSAN_RUN#*:}"; "$0" fault; true', program])
    assert result.status == 125 and "SUMMARY: xpusan: double-release" in result.stderr


@pytest.mark.parametrize("words", [[], ["fault"], ["killed"]])
def test_out_of_memory_the_program_runs_on_and_the_report_says_what_went_unchecked(program, words):
    result = sanitize(swallowing_status(program, "no_memory", *words))
    assert (len(result.findings), result.stdout) == (len(words), "begun\nran on\n")
    assert result.status == (66 if words else 125) and any("ran out of memory" in note for note in notes(result))
    alone = run([program, "no_memory", *words], env=ALONE)
    assert "ran out of memory" in alone.stderr and alone.stderr.count("SUMMARY") == len(words)
    assert alone.returncode != 0


@pytest.mark.parametrize("function", ["_exit", "quick_exit"])
@pytest.mark.parametrize("releases", [False, True])
def test_an_end_with_no_check_for_leaks_is_listed_if_handles_are_left(tmp_path, function, releases):
    ending = "env_close(&e);" * releases + f"{function}(0);"
    (tmp_path / "main.c").write_text(f'#include "case.h"\nint main(void) {{ env e = env_open(); {ending} }}')
    result = sanitize([compile_program(tmp_path / "main.c", tmp_path, "-lOpenCL")])
    result.assert_clean()
    assert [f"with {function} while it held handles" in note for note in notes(result)] == [True] * (not releases)


def test_a_killed_launcher_that_nobody_has_waited_for_counts_as_gone(program, tmp_path):
    script = 'kill -KILL $PPID; until grep -q ") Z" /proc/$PPID/stat; do sleep 0.01; done; exec "$0" fault'
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([XPUSAN, "sh", "-c", script, program], stderr=subprocess.PIPE, env=env) as launcher:
        assert b"SUMMARY: xpusan: double-release" in launcher.stderr.read()


@pytest.mark.parametrize("scenario", STORMS)
def test_a_correct_program_under_stress_is_silent(storms, scenario):
    assert_silent(sanitize([storms, scenario]))


@pytest.mark.parametrize("function", ["exit", "_exit"])
def test_a_signal_handler_may_end_the_process_at_any_moment(storms, function):
    result = sanitize([storms, "handlers_leave", function], "--leaks=off")
    assert result.only("double-release")["count"] == 10
    assert run([storms, "handlers_leave", function], env=ALONE).stdout == "10\n"


def test_api_calls_from_signal_handlers_end_the_checks_and_give_no_false_finding(storms):
    result = sanitize([storms, "handlers_call_the_api"])
    result.assert_clean()
    assert ["a signal handler" in note for note in notes(result)] == [True]


def test_a_thread_cancelled_inside_the_driver_ends_the_checks_and_gives_no_false_leak(storms):
    result = sanitize([storms, "cancel_in_driver"])
    result.assert_clean()
    assert ["cancelled" in note for note in notes(result)] == [True]


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.full) for n in range(2, 20))])
def test_exit_while_threads_and_callbacks_run_finds_only_what_they_hold(storms, seed):
    result = sanitize([storms, "exit_while_busy"], env={"SEED": seed})
    assert {kind for kind, _ in result.kinds} == {"handle-leak"} and result.status in (0, 66), result.stderr


@pytest.mark.parametrize(
    ("state", "count", "severity"),
    [
        *(("parks", 1, "warning"), ("works", 1, "warning"), ("works", 900, "warning")),
        *(("parks", 2, "warning"), ("parks", 900, "warning"), ("ends", 1, "error")),
    ],
)
def test_what_a_running_thread_holds_at_exit_is_a_warning(interruptions, state, count, severity):
    result = sanitize([interruptions, "exit_beside_a_holder", state, count])
    assert result.only("handle-leak", severity)["count"] == count
    assert result.status == (66 if severity == "error" else 0)


@pytest.mark.parametrize(
    ("words", "count", "severity"),
    [
        *(("condition,sleeps", 900, "warning"), ("condition,parks", 900, "warning"), ("semaphore,parks", 5, "warning")),
        *(("polled,sleeps", 5, "warning"), ("atomic,sleeps", 5, "warning"), ("atomic,sleeps", 900, "warning")),
        *(("atomic,begun,sleeps", 900, "warning"), ("atomic,begun,parks", 900, "warning")),
        *(("condition,ended,parks", 5, "warning"), ("condition,producer", 5, "warning")),
        *(("atomic,tooled,sleeps", 5, "warning"), ("condition,idle", 1, "error")),
    ],
)
def test_a_handle_that_may_wait_in_a_queue_of_work_at_exit_is_no_error(interruptions, words, count, severity):
    sanitize([interruptions, "exit_beside_a_queue_of_work", words, count]).only("handle-leak", severity)


def test_a_worker_that_a_callback_will_wake_is_not_idle(interruptions):
    sanitize([interruptions, "exit_beside_a_worker_that_a_callback_will_wake"]).only("handle-leak", "warning")


def test_buffers_in_a_pipe_behind_the_workers_first_one_are_no_error(interruptions):
    assert sanitize([interruptions, "exit_beside_a_pipe_of_buffers"]).only("handle-leak", "warning")["count"] == 3


def test_a_thread_that_waits_for_its_first_job_at_exit_may_have_been_given_a_second(interruptions):
    result = sanitize([interruptions, "exit_beside_a_thread_that_was_given_a_handle"])
    assert result.kinds == [("handle-leak", "warning")] * 2
    assert all("still running at exit" in finding["message"] for finding in result.findings)


@pytest.mark.parametrize(
    "words",
    ["handler_releases_during_a_wait", "handler_releases_during_a_wait own_stack", "thread_jumps_out_of_the_driver"],
)
def test_a_call_that_would_be_taken_for_the_drivers_ends_the_checks_and_gives_no_false_leak(interruptions, words):
    result = sanitize([interruptions, *words.split()])
    result.assert_clean()
    assert ["a signal handler" in note for note in notes(result)] == [True]


@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGTERM, signal.SIGRTMIN + 1])
def test_a_wait_that_a_signal_handler_may_end_is_a_warning_and_goes_on(interruptions, number):
    result = sanitize([interruptions, "handler_sets_the_event", int(number)], timeout=30)
    assert "signal handler" in result.only("deadlock", "warning")["message"]
    assert (result.status, result.stdout) == (0, "went on\n")


def test_pythons_handlers_leave_a_hang_certain_as_they_cannot_run_during_it():
    script = "import pyopencl as cl; cl.UserEvent(cl.create_some_context(False)).wait()"
    no_other_threads = {"OPENBLAS_NUM_THREADS": "1"}
    assert sanitize([tool("python"), "-c", script], env=no_other_threads, timeout=60).only("deadlock")


def test_a_handler_for_crashes_leaves_a_hang_certain(interruptions):
    assert sanitize([interruptions, "handler_sets_the_event", int(signal.SIGSEGV)], timeout=30).only("deadlock")


@pytest.mark.parametrize("flags", [[], ["-fno-asynchronous-unwind-tables"]])
def test_a_driver_may_jump_within_itself(tmp_path, flags):
    driver = compile_program(PROGRAMS / "jumping_driver.c", tmp_path, "-shared", "-fPIC", *flags)
    (tmp_path / "main.c").write_text("int clGetPlatformIDs(); int main() { int n; return clGetPlatformIDs(0, 0, &n); }")
    program = compile_program(tmp_path / "main.c", tmp_path, driver.rename(tmp_path / "libOpenCL.so.1"))
    assert_silent(sanitize([program]))


@pytest.mark.parametrize("how", ["cancel", "jump"])
def test_a_thread_that_is_torn_out_of_a_hook_ends_the_checks_and_hangs_no_other(interruptions, how):
    result = sanitize([interruptions, "lockers_are_torn_away", how], timeout=60)
    result.assert_clean()
    assert sum(how in note for note in notes(result)) == 1, result.stderr


def test_what_a_callback_that_runs_at_exit_might_release_is_a_warning(interruptions):
    assert sanitize([interruptions, "exit_beside_a_callback"]).kinds == [("handle-leak", "warning")] * 2


@pytest.mark.parametrize("scenario", ["on_a_small_stack", "in_a_coroutine", "with_a_cancellation_pending"])
def test_the_second_build_of_a_source_goes_unnoticed(build, scenario):
    assert_silent(sanitize([build("second_build.c"), scenario]))


def test_the_second_build_on_a_small_stack_draws_no_warning_from_asan(build):
    program = build("second_build.c", "-fsanitize=address")
    assert_silent(sanitize([program, "on_a_small_stack"], env={"ASAN_OPTIONS": "detect_leaks=0"}))


@pytest.mark.parametrize("words", [[], ["on_another_thread"]])
def test_no_source_is_built_again_once_the_process_exits(build, words):
    result = sanitize([build("second_build.c"), "at_exit", *words])
    result.assert_clean()
    assert ["whether the kernel's argument is const" in note for note in notes(result)] == [True]


def test_a_thread_that_has_jumped_out_of_a_callback_may_block(interruptions):
    assert_silent(sanitize([interruptions, "callback_jumps_out"]))
    sanitize([interruptions, "callback_jumps_out", "leak"]).only("handle-leak")
    sanitize([interruptions, "callback_blocks"]).only("blocking-in-callback")


@pytest.fixture(scope="session")
def self_checking(tmp_path_factory):
    """A launcher whose preload traps on undefined behaviour and on its own use of freed memory."""
    folder = tmp_path_factory.mktemp("self_checking")
    flags = "CFLAGS=-O1 -g -DARENA_POISONS=1 -fsanitize=undefined -fsanitize-undefined-trap-on-error"
    flags += " -fno-sanitize=object-size"  # the preload reads past its own ELF header
    done = run(["make", "-j2", f"BUILD={folder}", flags, folder / "lib/libxpusan.so"], cwd=ROOT, timeout=900)
    assert done.returncode == 0, done.stderr
    (folder / "bin").mkdir()
    return shutil.copy(XPUSAN, folder / "bin")


@pytest.mark.full
@pytest.mark.parametrize("options", [[], ["--deep"]], ids=["default", "deep"])
@pytest.mark.parametrize("scenario", STORMS)
def test_long_storms_find_no_fault_in_the_preload_itself(self_checking, storms, scenario, options):
    for seed in (2, 3):
        done = run([self_checking, *options, storms, scenario], env={"SEED": seed, "ROUNDS": 10}, timeout=600)
        said = [line for line in done.stderr.splitlines() if "unchecked: in a loop" not in line]  # on a busy machine
        assert (done.returncode, said) == (0, [])


@pytest.mark.full
def test_memory_stays_flat_while_threads_queues_and_contexts_come_and_go(storms):
    command, env = [storms, "many_queues"], {"ROUNDS": 40}
    native, result = run(command, env=env, timeout=600), sanitize(command, env=env, timeout=600)
    assert_silent(result)
    assert int(result.stdout) - int(native.stdout) < 4 << 10
