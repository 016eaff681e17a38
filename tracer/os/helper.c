#include "tracer/os/helper.h"

#include "tracer/limits.h"
#include "tracer/os/arena.h"
#include "tracer/os/module.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/process.h"
#include "tracer/os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_STACK_BYTES = 16 << 10 };

/* The name that the other sanitizers do not hook. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

struct request {
    struct helper_run *run;
    char command[HELPER_PATH_BYTES];
    const char *environment[MOST_PASSED_SETTINGS + 2];
    _Alignas(16) char stacks[2][CHILD_STACK_BYTES];
};

static int wait_for(long child)
{
    int status = 0;
    long result = child;
    if (child > 0)
        do
            result = SYSTEM(wait4, child, &status, __WALL, 0);
        while (result == -EINTR);
    return result <= 0 ? HELPER_NOT_RUN : WIFEXITED(status) ? WEXITSTATUS(status) : HELPER_SIGNALLED + WTERMSIG(status);
}

static void take_default_action(int signal_number)
{
    const uint64_t action[4] = {0};
    SYSTEM(rt_sigaction, signal_number, action, 0, sizeof(uint64_t));
}

static int execute_command(void *argument)
{
    struct request *request = argument;
    if (request->run->seconds) {
        take_default_action(SIGALRM);
        SYSTEM(setitimer, ITIMER_REAL, (&(struct itimerval){.it_value.tv_sec = request->run->seconds}), 0);
    }
    SYSTEM(execve, request->command, request->run->words, request->environment);
    return HELPER_NOT_RUN;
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

static bool replace_with_memory(int file)
{
    SYSTEM(close, file);
    return SYSTEM(memfd_create, "xpusan", 0) == file;
}

static bool write_input(const struct helper_run *run)
{
    long written = 1;
    for (size_t done = 0; done < run->input_bytes && written > 0; done += written)
        written = SYSTEM(write, STDIN_FILENO, (const char *)run->input + done, run->input_bytes - done);
    return written > 0;
}

static void take_output(struct helper_run *run)
{
    long bytes = SYSTEM(lseek, STDOUT_FILENO, 0, SEEK_END), got = 1;
    char *output = bytes > 0 ? arena_try_alloc(bytes + 1) : NULL;
    for (long done = 0; output && done < bytes && got > 0; done += got)
        got = SYSTEM(pread64, STDOUT_FILENO, output + done, bytes - done, done);
    if (!output || got <= 0) {
        arena_free(output, bytes + 1);
        return;
    }
    run->output = output;
    run->output_bytes = bytes;
}

/* A process that execs always signals its parent, so a go-between that does not exec is the parent. */
static int go_between(void *argument)
{
    struct request *request = argument;
    struct helper_run *run = request->run;
    take_default_action(SIGCHLD);
    leave_shortages_behind();
    if (!replace_with_memory(STDIN_FILENO) || !write_input(run) || (run->prepare && !run->prepare()))
        return HELPER_NOT_RUN;
    if (run->takes_output && (!replace_with_memory(STDOUT_FILENO) || !replace_with_memory(STDERR_FILENO)))
        return HELPER_NOT_RUN;
#ifdef SYS_close_range
    if (run->takes_output)
        SYSTEM(close_range, STDERR_FILENO + 1, ~0U, 0); /* or a pipe of the program's would stay open meanwhile */
#endif
    if (other_tools.valgrind) /* it would report on the go-between at its exit, and may change its status */
        return execute_command(request);
    int status = wait_for(
        __clone(execute_command, request->stacks[1] + CHILD_STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, request));
    if (run->takes_output && status == 0)
        take_output(run);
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
void helper_find(const char *path, char *found, size_t size)
{
    const char *library = module_own_path(), *slash = strrchr(library, '/');
    int folder_length = slash ? (int)(slash - library) : 0;
    snprintf(found, size, "%.*s/../../%s", folder_length, library, path);
    bool two_up = SYSTEM(faccessat, AT_FDCWD, found, X_OK) == 0;
    snprintf(found, size, "%.*s/../%s", folder_length, library, path);
    if (two_up && SYSTEM(faccessat, AT_FDCWD, found, X_OK) != 0)
        snprintf(found, size, "%.*s/../../%s", folder_length, library, path);
}

int helper_run(struct helper_run *run)
{
    if (run->takes_output && other_tools.valgrind) /* its children share no memory with us */
        return HELPER_NOT_RUN;
    int saved_errno = errno;
    struct request *request = arena_alloc(sizeof *request);
    request->run = run;
    helper_find(run->path, request->command, sizeof request->command);
    choose_environment(request->environment);

    uint64_t all_signals = UINT64_MAX, old_signals = 0;
    SYSTEM(rt_sigprocmask, SIG_SETMASK, &all_signals, &old_signals, sizeof old_signals);
    int status = wait_for(__clone(go_between, request->stacks[0] + CHILD_STACK_BYTES, CLONE_VM | CLONE_VFORK, request));
    SYSTEM(rt_sigprocmask, SIG_SETMASK, &old_signals, 0, sizeof old_signals);

    arena_free(request, sizeof *request);
    errno = saved_errno;
    return status;
}
