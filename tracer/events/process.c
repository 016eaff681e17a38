#include "tracer/events/process.h"

#include "tracer/checks/annotations/borrows.h"
#include "tracer/checks/kernels/watch.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/checks/locks/checks.h"
#include "tracer/deep/inspection.h"
#include "tracer/deep/watchpoint.h"
#include "tracer/events/threads.h"
#include "tracer/log/finding.h"
#include "tracer/log/log.h"
#include "tracer/log/self_report.h"
#include "tracer/model/objects/site.h"
#include "tracer/os/frame_rule.h"
#include "tracer/os/module.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"
#include "tracer/os/thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int quick_exit_status;

static const char *copy_setting(const char *name)
{
    size_t length = strlen(name);
    for (char **setting = environ; setting && *setting; setting++)
        if (!strncmp(*setting, name, length) && (*setting)[length] == '=')
            return arena_copy_string(*setting);
    return NULL;
}

static void read_environment(void)
{
    char error[400];
    options_set_defaults(&process.options);
    process.options_setting = copy_setting(OPTIONS_VARIABLE);
    if (process.options_setting &&
        !options_parse(&process.options, process.options_setting + sizeof OPTIONS_VARIABLE, error, sizeof error)) {
        system_complain(OPTIONS_VARIABLE ": %s", error);
        process_end_now(EXIT_OWN_FAILURE);
    }
    const char *asan_setting = copy_setting("ASAN_OPTIONS");
    process.asan_is_told = asan_setting && strstr(asan_setting, ASAN_LINK_ORDER);
    process.run_setting = copy_setting(RUN_VARIABLE);
    if (process.run_setting) {
        char *end;
        process.launcher = (int)strtol(process.run_setting + sizeof RUN_VARIABLE, &end, 10);
        if (process.launcher > 0 && *end == ':')
            process.run_folder = end + 1;
    }
    char *folder = arena_alloc(PATH_MAX);
    SYSTEM(getcwd, folder, PATH_MAX);
    process.start_folder = folder;
}

void process_before_fork(void)
{
    held_locks_before_fork();
    frame_rules_before_fork();
}

void process_in_parent(void)
{
    frame_rules_after_fork(false);
    held_locks_in_parent();
}

void process_in_child(void)
{
    extern char __start_fork_reset[] __attribute__((visibility("hidden")));
    extern char __stop_fork_reset[] __attribute__((visibility("hidden")));
    memset(__start_fork_reset, 0, __stop_fork_reset - __start_fork_reset);
    process.routine += process.routine == process.generation;
    process.generation++;
    process.start_time = system_time();
    process.pid = SYSTEM(getpid);
    process.parent = SYSTEM(getppid);
    frame_rules_after_fork(true);
    held_locks_in_child();
    threads_after_fork();
}

static void thread_ending(struct thread *thread)
{
    if (interrupts_own_work())
        process_abandon_work("a thread was cancelled while xpusan was busy");
    on_thread_ending(thread);
    if (thread->forwarded && thread->in_driver) /* its clean-up handlers were taken for the driver's */
        process_stop_checking("a thread was cancelled inside an API call, or jumped out of it");
    if (process.checking)
        check_deadlock(thread);
}

void on_unchecked_program(const char *name, const char *obstacle, bool replaces_process)
{
    if (interrupts_own_work() || (current_thread && current_thread->in_driver))
        return;
    note_unchecked(NOWHERE, NOWHERE, "%s %s, so xpusan cannot be preloaded into it", name, obstacle);
    if (replaces_process && SYSTEM(getpid) == process.pid)
        self_report_at_exit(0);
}

void on_sandbox(bool allows_checks)
{
    if (interrupts_own_work() || !LOAD(process.checking) || SYSTEM(getpid) != process.pid)
        return;
    STORE(process.is_sandboxed, true);
    log_prepare_for_sandbox();
    if (!allows_checks)
        process_stop_checking("a seccomp filter forbade system calls that xpusan needs");
}

static int end_early(const char *function, int status)
{
    /* A failing status tells of an error path, and a vfork child shares its parent's records. */
    if ((status & 0xff) == 0 && LOAD(process.checking) && !interrupts_own_work() && SYSTEM(getpid) == process.pid) {
        watches_settle_all();
        watches_at_exit();
        check_coverage();
        note_leaks_unchecked(function);
    }
    return self_report_at_early_end(status);
}

int on_immediate_exit(int status)
{
    return end_early("_exit", status);
}

void on_quick_exit(int status)
{
    quick_exit_status = status;
}

/* Registered first, so it runs last. */
static void after_quick_exit_handlers(void)
{
    int final = end_early("quick_exit", quick_exit_status);
    if (final != quick_exit_status)
        process_end_now(final);
}

void on_exit_begun(void)
{
    bool is_first = !__atomic_exchange_n(&process.is_exiting, true, __ATOMIC_ACQ_REL);
    if (is_first && process.options.kernels && SYSTEM(getpid) == process.pid && !interrupts_own_work())
        watches_settle_all();
}

static void note_exit(void *unused)
{
    (void)unused;
    on_exit_begun();
}

/* Returning from main passes no hook, but the thread's C++ destructors run before any other handler. */
static void expect_return_from_main(void)
{
    int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *module);
    if (SYSTEM(gettid) == process.pid)
        __cxa_thread_atexit_impl(note_exit, NULL, &process);
}

/* Registered before the C library registers the destructors' runner, so it comes after every release. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    if (SYSTEM(getpid) != process.pid)
        return;
    if (!interrupts_own_work()) {
        inspections_at_exit();
        watches_at_exit();
    }
    /* A driver that gives up and calls exit has crashed the program, which had no chance to release anything. */
    if (!interrupts_own_work() && !thread_self()->in_driver) {
        if (process.checking) {
            if (status & 0xff)
                check_failure_by_mix_up();
            check_leaks();
            check_coverage();
        }
        log_mark_exited();
    } else if ((status & 0xff) == 0 && site_newest()) {
        process_stop_checking("exit was called before an API call had returned");
    }
    int final = self_report_at_exit(status);
    if (final != status)
        exit(final); /* glibc allows it here, and unlike _exit it flushes stdio */
}

__attribute__((constructor)) void process_start(void)
{
    static bool started;
    if (__atomic_exchange_n(&started, true, __ATOMIC_ACQ_REL))
        return;
    int saved_errno = errno;
    tools_start();
    process.pid = SYSTEM(getpid);
    process.parent = SYSTEM(getppid);
    process.start_time = system_time();
    process.tell_of_stop = self_report_stop;
    read_environment();
    process.library = module_own_path(); /* resolves a relative LD_PRELOAD before the program changes folder */
    if (process.options.deep)
        borrows_find_writers_with(
            (struct writer_finder){watchpoints_set, watchpoints_remove, watchpoints_clear, watchpoints_writer});
    frame_rules_start();
    threads_start(thread_ending);
    pthread_atfork(process_before_fork, process_in_parent, process_in_child);
    at_quick_exit(after_quick_exit_handlers);
    on_exit(at_exit, NULL);
    expect_return_from_main();
    STORE(process.checking, true);
    if (!process.options.trace[0] && !process.options.deep && !process.options.kernels)
        STORE(process.routine, process.generation);
    process.takes_whole_stacks |= process.options.deep;
    STORE(process.cuts_short, !process.options.trace[0] && !process.options.deep && !process.options.kernels &&
                                  !kind_is_enabled(KIND_API_ERROR));
    errno = saved_errno;
}
