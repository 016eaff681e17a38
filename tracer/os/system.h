/* System calls that the program cannot notice: they leave errno alone, are no cancellation points, and pass no
 * other tool's hooks. Safe on any thread and in signal handlers. */
#ifndef TRACER_OS_SYSTEM_H
#define TRACER_OS_SYSTEM_H
#include "tracer/os/arch.h"
#include "tracer/os/compiler.h"
#include "tracer/os/seccomp.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/syscall.h>

/* Returns the result, or a negated errno value. Of the calls that take a path, aarch64 has only openat and its kin. */
#define SYSTEM(...) SYSTEM_PADDED(SYS_##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_PADDED(number, a, b, c, d, e, f, ...) \
    allowed_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

ALWAYS_INLINE long allowed_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    if (unlikely(LOAD(seccomp_filters)))
        return seccomp_call_if_allowed(number, a, b, c, d, e, f);
    return system_call(number, a, b, c, d, e, f);
}

/* Zeroed private memory, or NULL. Valgrind checks the second as it does the program's own. */
void *system_map(size_t bytes);
void *system_map_for_program(size_t bytes);

/* Whether every page of the range can be read. One system call for each page. */
bool system_can_read(const void *memory, size_t bytes);

/* Reads the start of a small file into a NUL-terminated buffer, and returns the length. */
size_t system_read_file(const char *path, char *buffer, size_t size);

uint64_t system_time(void);

/* Writes "xpusan: MESSAGE" to stderr. Only for what cannot go into the log. */
void system_complain(const char *format, ...) PRINTF_LIKE(1);

/* What a thread of this process does. One that is parked waits with no time limit for another thread or a signal. */
enum system_state { SYSTEM_RUNS, SYSTEM_IS_PARKED, SYSTEM_OTHER };
enum system_state system_state_of(int thread);

#endif
