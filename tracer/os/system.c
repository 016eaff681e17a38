#include "tracer/os/system.h"

#include "tracer/os/other_tools.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void *system_map_for_program(size_t bytes)
{
    long address = SYSTEM(mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return address < 0 ? NULL : (void *)address;
}

void *system_map(size_t bytes)
{
    void *memory = system_map_for_program(bytes);
    if (memory)
        tell_valgrind(TOOL_OWN_MEMORY, memory, bytes);
    return memory;
}

/* Valgrind answers the usual probe itself, and complains. This one compares a word, and wakes nobody. */
static RARELY_CALLED bool can_read_page_under_valgrind(uintptr_t page)
{
    tell_valgrind(TOOL_BE_QUIET, NULL, 0);
    long result = SYSTEM(futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, page, 0);
    tell_valgrind(TOOL_SPEAK, NULL, 0);
    return result != -EFAULT;
}

/* The kernel copies the signal set in before it rejects the unknown operation. */
static bool can_read_page(uintptr_t page)
{
    enum { NO_SUCH_OPERATION = -1, SIGNAL_SET_BYTES = 8 };
    if (unlikely(other_tools.valgrind))
        return can_read_page_under_valgrind(page);
    return page != 0 && SYSTEM(rt_sigprocmask, NO_SUCH_OPERATION, page, 0, SIGNAL_SET_BYTES) != -EFAULT;
}

bool system_can_read(const void *memory, size_t bytes)
{
    uintptr_t start = (uintptr_t)memory, end = start + bytes;
    if (end < start)
        return false;
    for (uintptr_t page = start & -(uintptr_t)PAGE_BYTES; page < end; page += PAGE_BYTES)
        if (!can_read_page(page))
            return false;
    return true;
}

size_t system_read_file(const char *path, char *buffer, size_t size)
{
    size_t length = 0;
    long file = SYSTEM(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        for (long got; length < size - 1 && (got = SYSTEM(read, file, buffer + length, size - 1 - length)) > 0;)
            length += got;
        SYSTEM(close, file);
    }
    buffer[length] = '\0';
    return length;
}

uint64_t system_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void system_complain(const char *format, ...)
{
    char line[512];
    int saved_errno = errno;
    size_t length = snprintf(line, sizeof line, "==%ld==xpusan: ", SYSTEM(getpid));
    va_list arguments;
    va_start(arguments, format);
    length += vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    if (length > sizeof line - 1)
        length = sizeof line - 1;
    line[length] = '\n';
    SYSTEM(write, STDERR_FILENO, line, length + 1);
    errno = saved_errno;
}

enum system_state system_state_of(int thread)
{
    char path[64], state[128];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
    if (!system_read_file(path, state, sizeof state))
        return SYSTEM_OTHER;
    long call = SYS_sched_yield; /* also for "running" */
    unsigned long first = 0, third = 0, time_limit = 0;
    /* NOLINTNEXTLINE(cert-err34-c): the system wrote it */
    sscanf(state, "%ld %lx %*x %lx %lx", &call, &first, &third, &time_limit);
    if (call == SYS_sched_yield)
        return SYSTEM_RUNS;
    return (call == SYS_futex && !time_limit) || is_pause(call, first, third) ? SYSTEM_IS_PARKED : SYSTEM_OTHER;
}
