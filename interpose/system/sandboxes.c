/* Hooks on the ways in which a program shuts itself in: chroot, Landlock and seccomp. */
#include "interpose/symbols.h"
#include "tracer/events/process.h"
#include "tracer/os/lock.h"
#include "tracer/os/seccomp.h"

#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LANDLOCK_RESTRICT_SELF = 446 }; /* on every processor; old headers lack it */

static struct filter *before_filter(bool is_strict, long program)
{
    bool may_succeed = is_strict || program; /* libseccomp probes with NULL */
    struct filter *filter =
        may_succeed && !interrupts_own_work() ? seccomp_copy(is_strict ? NULL : (const void *)program) : NULL;
    if (filter)
        on_sandbox(seccomp_allows_checks(filter));
    return filter;
}

static long after_filter(struct filter *filter, long result)
{
    if (filter && result >= 0)
        seccomp_obey(filter);
    return result;
}

EXPORTED int chroot(const char *path)
{
    on_sandbox(true);
    return NEXT(chroot)(path);
}

EXPORTED int prctl(int option, ...)
{
    va_list list;
    va_start(list, option);
    long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long), d = va_arg(list, long);
    va_end(list);
    struct filter *filter = option == PR_SET_SECCOMP ? before_filter(a == SECCOMP_MODE_STRICT, b) : NULL;
    return (int)after_filter(filter, NEXT(prctl)(option, a, b, c, d));
}

/* Named parameters let the common case be a jump, which a call that switches stacks needs. */
long hooked_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
EXPORTED long hooked_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    bool is_strict = a == SECCOMP_SET_MODE_STRICT;
    if (unlikely(number == SYS_seccomp) && (is_strict ? !(unsigned)b : a == SECCOMP_SET_MODE_FILTER)) {
        struct filter *filter = before_filter(is_strict, c);
        return after_filter(filter, NEXT(syscall)(number, a, b, c));
    }
    if (unlikely(number == LANDLOCK_RESTRICT_SELF || number == SYS_pivot_root))
        on_sandbox(true);
    return NEXT(syscall)(number, a, b, c, d, e, f);
}
