/* A signal handler that has interrupted us or a driver may jump away, and leave that work half done.
 * <setjmp.h> is left out, as it renames these functions in a fortified build. */
#include "interpose/described/hooks.h"
#include "interpose/symbols.h"
#include "tracer/os/process.h"
#include "tracer/os/thread.h"

/* A driver may jump within itself, also while we ask it something under a lock. If a jump out of it is missed
 * here, the thread's next call, its end or its exit shows it. */
static bool abandons_work(const void *caller)
{
    const struct thread *thread = current_thread;
    if (!thread || !LOAD(process.checking))
        return interrupts_own_work();
    if (interrupts_own_work())
        return !thread->asking_driver;
    return thread->in_driver && !thread->born_in_driver && unwind_is_in_handler_over_own_call(caller);
}

#define JUMP_HOOK(name)                                                                          \
    EXPORTED __attribute__((noreturn)) void name(void *target, int value);                       \
    EXPORTED void name(void *target, int value)                                                  \
    {                                                                                            \
        if (abandons_work(CALLER))                                                               \
            process_abandon_work("a signal handler jumped out of xpusan or of a driver's call"); \
        described_calls_abandon();                                                               \
        NEXT(name)(target, value);                                                               \
        __builtin_unreachable();                                                                 \
    }

JUMP_HOOK(longjmp)
JUMP_HOOK(_longjmp)
JUMP_HOOK(siglongjmp)
JUMP_HOOK(__longjmp_chk)
