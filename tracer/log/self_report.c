#include "tracer/log/self_report.h"

#include "tracer/log/finding.h"
#include "tracer/log/log.h"
#include "tracer/os/arena.h"
#include "tracer/os/frame_rule.h"
#include "tracer/os/lock.h"
#include "tracer/os/module.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/process.h"
#include "tracer/os/system.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_STACK_BYTES = 16 << 10, EXIT_NOT_RUN = 127 };

/* The name that the other sanitizers do not hook. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

struct request {
    char command[PATH_MAX + 32];
    const char *const *words, *environment[MOST_PASSED_SETTINGS + 2];
    const struct question *question; /* or NULL for a report on the log */
    _Alignas(16) char stacks[2][CHILD_STACK_BYTES];
};

static FORK_RESET struct {
    struct lock lock;
    uint32_t printed, judged; /* counts of findings */
    bool has_failed;          /* one that was printed fails the run */
} progress;

static const char *stop_reason; /* unless the launcher has been told */

static int wait_for(long child)
{
    int status = 0;
    long result = child;
    if (child > 0)
        do
            result = SYSTEM(wait4, child, &status, __WALL, 0);
        while (result == -EINTR);
    return result > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_NOT_RUN;
}

static int execute_command(void *argument)
{
    struct request *request = argument;
    SYSTEM(execve, request->command, request->words, request->environment);
    return EXIT_NOT_RUN;
}

/* What the program has used up, or has denied itself, should not cost the report. */
static void leave_shortages_behind(void)
{
    static const int resources[] = {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit limit = {0};
        if (SYSTEM(getrlimit, resources[i], &limit) == 0)
            SYSTEM(setrlimit, resources[i], (&(struct rlimit){limit.rlim_max, limit.rlim_max}));
    }
}

static bool set_up_question(const struct question *question)
{
    for (size_t done = 0; done < question->input_bytes;) {
        long written = SYSTEM(write, STDIN_FILENO, (const char *)question->input + done, question->input_bytes - done);
        if (written <= 0)
            return false;
        done += written;
    }
    SYSTEM(close, STDOUT_FILENO);
    return SYSTEM(memfd_create, "answer", 0) == STDOUT_FILENO;
}

/* A process that execs always signals its parent, so a go-between that does not exec is the parent. */
static int go_between(void *argument)
{
    struct request *request = argument;
    const uint64_t default_action[4] = {0};
    SYSTEM(rt_sigaction, SIGCHLD, default_action, 0, sizeof(uint64_t));
    SYSTEM(chdir, process.start_folder);
    SYSTEM(close, STDIN_FILENO);
    leave_shortages_behind();
    const struct question *question = request->question;
    if (SYSTEM(memfd_create, "xpusan", 0) != STDIN_FILENO ||
        !(question ? set_up_question(question) : log_copy_to(STDIN_FILENO)))
        return EXIT_NOT_RUN;
    if (other_tools.valgrind) /* it would report on the go-between at its exit, and may change its status */
        return execute_command(request);
    int status = wait_for(
        __clone(execute_command, request->stacks[1] + CHILD_STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, request));
    if (question &&
        SYSTEM(pread64, STDOUT_FILENO, question->answer, question->answer_bytes, 0) != (long)question->answer_bytes)
        return EXIT_NOT_RUN;
    return status;
}

static void choose_environment(const char **chosen)
{
    size_t count = 0;
    if (process.options_setting)
        chosen[count++] = process.options_setting;
    for (char **setting = environ; setting && *setting && count < MOST_PASSED_SETTINGS; setting++)
        if (strncmp(*setting, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0 &&
            strncmp(*setting, OPTIONS_VARIABLE "=", sizeof OPTIONS_VARIABLE) != 0)
            chosen[count++] = *setting;
}

/* Beside the library's folder, or two up from Debian's lib/x86_64-linux-gnu. */
static void find_command(char *command, size_t size)
{
    const char *library = module_own_path(), *slash = strrchr(library, '/');
    int folder_length = slash ? (int)(slash - library) : 0;
    snprintf(command, size, "%.*s/../../bin/xpusan", folder_length, library);
    bool two_up = SYSTEM(faccessat, AT_FDCWD, command, X_OK) == 0;
    snprintf(command, size, "%.*s/../bin/xpusan", folder_length, library);
    if (two_up && SYSTEM(faccessat, AT_FDCWD, command, X_OK) != 0)
        snprintf(command, size, "%.*s/../../bin/xpusan", folder_length, library);
}

static int run_command(const char *const *words, const struct question *question)
{
    int saved_errno = errno;
    struct request *request = arena_alloc(sizeof *request);
    find_command(request->command, sizeof request->command);
    request->words = words;
    request->question = question;
    choose_environment(request->environment);

    uint64_t all_signals = UINT64_MAX, old_signals = 0;
    SYSTEM(rt_sigprocmask, SIG_SETMASK, &all_signals, &old_signals, sizeof old_signals);
    int status = wait_for(__clone(go_between, request->stacks[0] + CHILD_STACK_BYTES, CLONE_VM | CLONE_VFORK, request));
    SYSTEM(rt_sigprocmask, SIG_SETMASK, &old_signals, 0, sizeof old_signals);

    if (!question && status != RENDER_PASSED && status != RENDER_FAILED && status != EXIT_OWN_FAILURE) {
        system_complain("could not run %s to report %u finding(s)", request->command, log_finding_count());
        status = EXIT_OWN_FAILURE;
    }
    arena_free(request, sizeof *request);
    errno = saved_errno;
    return status;
}

static int render(const char *mode, uint32_t skip)
{
    char skipped[16];
    snprintf(skipped, sizeof skipped, "%u", skip);
    return run_command((const char *[]){"xpusan", RENDER_FLAG, mode, skipped, NULL}, NULL);
}

bool ask_command(const char *const *words, const struct question *question)
{
    return !other_tools.valgrind && run_command(words, question) == 0;
}

bool self_report_new_findings(bool need_verdict)
{
    int status = RENDER_PASSED;
    lock_take(&progress.lock);
    uint32_t count = log_finding_count();
    if (!log_has_reader()) {
        status = render(RENDER_LIVE, progress.printed);
        progress.printed = count;
        progress.has_failed |= status != RENDER_PASSED;
    } else if (need_verdict) {
        status = render(RENDER_VERDICT, progress.judged);
    }
    progress.judged = count;
    lock_drop(&progress.lock);
    return status != RENDER_PASSED;
}

/* The status that the process should have instead of 0, or 0. */
static int final_verdict(void)
{
    bool wanted = log_finding_count() || log_has_notes() || options_ask_for_output(&process.options);
    if (!wanted || log_has_reader())
        return 0;
    if (interrupts_own_work())
        return progress.has_failed ? process.options.exitcode : 0;
    lock_take(&progress.lock);
    int status = render(RENDER_FINAL, progress.printed);
    progress.printed = log_finding_count();
    lock_drop(&progress.lock);
    return status == RENDER_FAILED ? process.options.exitcode : status;
}

void self_report_stop(const char *reason)
{
    if (log_leave_stop_mark(reason))
        return;
    stop_reason = reason;
    system_complain("%s: the rest of this process goes unchecked", reason);
}

static void add_closing_notes(void)
{
    if (stop_reason)
        note_unchecked(NOWHERE, NOWHERE, "%s, and nothing was checked after that", stop_reason);
    if (stop_reason && !strcmp(stop_reason, OUT_OF_MEMORY))
        log_mark_incomplete();
    if (!log_is_empty() && frame_rules_missing())
        note_unchecked(NOWHERE, NOWHERE, "stacks may hold only one frame: %s", frame_rules_missing());
}

int self_report_at_exit(int status)
{
    if (!interrupts_own_work())
        add_closing_notes();
    int verdict = final_verdict();
    return (status & 0xff) == 0 && verdict ? verdict : status;
}

int self_report_at_early_end(int status)
{
    bool nothing_to_say = log_finding_count() == 0 && !log_has_notes() && !stop_reason;
    return nothing_to_say || SYSTEM(getpid) != process.pid ? status : self_report_at_exit(status);
}
