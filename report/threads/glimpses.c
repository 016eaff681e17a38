#include "report/threads/glimpses.h"

#include "report/base/clock.h"

#include <dirent.h>
#include <elf.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, STACK_PAGES = 32, MOST_THREADS = 1024, STOP_NAPS = 2000, NAP_MICROSECONDS = 100 };

/* The caller frees it. NULL if the file is gone or empty. No path is interned, as threads come and go. */
static char *read_of(int id, const char *name)
{
    char path[64], *text = NULL;
    size_t room = 0;
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    if (getdelim(&text, &room, '\0', file) <= 0) {
        free(text);
        text = NULL;
    }
    fclose(file);
    return text;
}

bool process_maps_file(int pid, const char *path)
{
    char *maps = read_of(pid, "maps");
    bool found = maps && strstr(maps, strrchr(path, '/'));
    free(maps);
    return found;
}

/* Fails for a thread that is stopped, ending, or in a wait that nothing interrupts. */
static bool count_sleeps(int thread, uint64_t *sleeps)
{
    static const char field[] = "\nvoluntary_ctxt_switches:";
    char *status = read_of(thread, "status");
    const char *count = status ? strstr(status, field) : NULL;
    bool is_well = count && (strstr(status, "\nState:\tS") || strstr(status, "\nState:\tR"));
    *sleeps = is_well ? strtoull(count + strlen(field), NULL, 10) : 0;
    free(status);
    return is_well;
}

/* The system tells this of a blocked thread without waking it. */
static bool read_system_call(struct glimpse *glimpse)
{
    char *line = read_of(glimpse->thread, "syscall");
    /* NOLINTNEXTLINE(cert-err34-c): the system wrote it */
    bool is_blocked = line && sscanf(line, "%ld %*x %*x %*x %*x %*x %*x %" SCNx64 " %" SCNx64, &glimpse->system_call,
                                     &glimpse->registers[REGISTER_SP], &glimpse->registers[REGISTER_IP]) == 3;
    free(line);
    glimpse->system_call = is_blocked ? glimpse->system_call : NO_SYSTEM_CALL;
    return is_blocked;
}

/* Others, such as epoll_wait, fail with EINTR when their thread is interrupted. */
static bool resumes_unseen(long system_call)
{
    return system_call == NO_SYSTEM_CALL || system_call == SYS_futex || system_call == SYS_clock_nanosleep ||
           system_call == SYS_nanosleep || system_call == SYS_wait4 || system_call == SYS_restart_syscall;
}

/* A page at a time, because the read ends at the first part that is not mapped. */
static void copy_stack(struct glimpse *glimpse)
{
    struct iovec pages[STACK_PAGES], room = {allocate((size_t)STACK_PAGES * PAGE), (size_t)STACK_PAGES * PAGE};
    uintptr_t address = glimpse->registers[REGISTER_SP];
    for (int i = 0; i < STACK_PAGES; address += pages[i++].iov_len)
        pages[i] = (struct iovec){(void *)address, PAGE - address % PAGE};
    ssize_t copied = process_vm_readv(glimpse->thread, &room, 1, pages, STACK_PAGES, 0);
    glimpse->stack_bytes = copied > 0 ? copied : 0;
    glimpse->stack = memcpy(allocate(glimpse->stack_bytes + 1), room.iov_base, glimpse->stack_bytes);
    free(room.iov_base);
}

static void *interrupt_and_copy(void *argument)
{
    struct glimpse *glimpse = argument;
    int thread = glimpse->thread;
    if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0)
        return NULL;
    siginfo_t stop = {0};
    for (int naps = 0; naps < STOP_NAPS && !stop.si_pid; naps++)
        if (waitid(P_PID, thread, &stop, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0 ||
            (!stop.si_pid && usleep(NAP_MICROSECONDS) != 0))
            return NULL;
    struct user_regs_struct now;
    if (stop.si_code != CLD_TRAPPED ||
        ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &(struct iovec){&now, sizeof now}) != 0)
        return NULL;
    number_registers(glimpse->registers, &now);
    glimpse->has_all_registers = true;
    glimpse->system_call = interrupted_call(&now, glimpse->system_call);
    copy_stack(glimpse);
    /* It may have stopped for a signal of its own, which it must still get. */
    ptrace(PTRACE_DETACH, thread, 0, (long)(stop.si_status >> CHAR_BIT ? 0 : stop.si_status));
    return NULL;
}

/* Only the end of the tracer lets go of a thread that has not stopped yet, so the tracer is a thread of its own. */
static void interrupt(struct glimpse *glimpse)
{
    pthread_t tracer;
    if (pthread_create(&tracer, NULL, interrupt_and_copy, glimpse) == 0)
        pthread_join(tracer, NULL);
}

static void take(struct glimpse *glimpse, bool may_interrupt, double now)
{
    struct glimpse fresh = {.thread = glimpse->thread, .sleeps = glimpse->sleeps, .still_since = glimpse->still_since};
    bool is_blocked = read_system_call(&fresh);
    if (may_interrupt && resumes_unseen(fresh.system_call)) {
        interrupt(&fresh);
        fresh.sleeps += fresh.has_all_registers + (fresh.has_all_registers && is_blocked); /* our doing */
    }
    if (!fresh.stack && is_blocked)
        copy_stack(&fresh);
    if (!fresh.stack_bytes) {
        free(fresh.stack);
        return;
    }
    fresh.taken = fresh.confirmed = now;
    free(glimpse->stack);
    *glimpse = fresh;
}

/* A thread that computes or spins is interrupted ever more rarely. Returns whether it was worth a close look. */
static bool look_at(struct glimpse *glimpse, bool is_last, double now)
{
    uint64_t sleeps;
    if (!count_sleeps(glimpse->thread, &sleeps))
        return false;
    bool is_still = glimpse->still_since && sleeps == glimpse->sleeps;
    glimpse->still_since = is_still ? glimpse->still_since : now;
    glimpse->sleeps = sleeps;
    bool is_known = is_still && glimpse->taken > glimpse->still_since;
    struct glimpse latest = {.thread = glimpse->thread};
    if (is_known && read_system_call(&latest) && latest.system_call == glimpse->system_call) {
        glimpse->confirmed = now;
        return false;
    }
    if (is_known && !is_last && now - glimpse->taken < glimpse->taken - glimpse->still_since)
        return false;
    take(glimpse, is_still || is_last, now);
    return is_still || is_last;
}

static struct glimpse *glimpse_of(struct glimpses *glimpses, int thread)
{
    foreach (glimpse, &glimpses->threads)
        if (glimpse->thread == thread)
            return glimpse;
    struct glimpse *glimpse = list_add(&glimpses->threads);
    glimpse->thread = thread;
    return glimpse;
}

static void forget_ended(struct glimpses *glimpses, const struct table *listed)
{
    size_t kept = 0;
    foreach (glimpse, &glimpses->threads) {
        if (table_get(listed, glimpse->thread))
            glimpses->threads.items[kept++] = *glimpse;
        else
            free(glimpse->stack);
    }
    glimpses->threads.count = kept;
}

void glimpses_take(struct glimpses *glimpses, int pid, bool is_last)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        return;
    struct table listed = {0};
    bool needs_maps = !glimpses->maps;
    double now = monotonic_seconds();
    for (struct dirent *entry; listed.count < MOST_THREADS && (entry = readdir(tasks));) {
        int thread = atoi(entry->d_name);
        if (!thread)
            continue;
        table_put(&listed, thread, tasks);
        needs_maps |= look_at(glimpse_of(glimpses, thread), is_last, now);
    }
    closedir(tasks);
    char *maps = needs_maps ? read_of(pid, "maps") : NULL;
    if (maps) {
        free(glimpses->maps);
        glimpses->maps = maps;
    }
    uint64_t sleeps;
    if (count_sleeps(pid, &sleeps)) /* else they may be ending with their process */
        forget_ended(glimpses, &listed);
    table_free(&listed);
}

void glimpses_free(struct glimpses *glimpses)
{
    foreach (glimpse, &glimpses->threads)
        free(glimpse->stack);
    free(glimpses->threads.items);
    free(glimpses->maps);
    *glimpses = (struct glimpses){0};
}
