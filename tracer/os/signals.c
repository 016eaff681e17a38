#include "tracer/os/signals.h"

#include "tracer/options/libraries.h"
#include "tracer/os/module.h"
#include "tracer/os/system.h"

static bool is_programs(const void *handler)
{
    return !module_at_is(handler, LIBRARY_RUNTIME | LIBRARY_CLEANS_UP_AT_SIGNALS);
}

bool program_handles_signals(void)
{
    static const uint64_t crashes =
        1 << SIGILL | 1 << SIGTRAP | 1 << SIGABRT | 1 << SIGBUS | 1 << SIGFPE | 1 << SIGSEGV | 1U << SIGSYS;
    static bool has_handler;
    for (int number = 1; number < NSIG && !LOAD(has_handler); number++) {
        struct action action = {0};
        if (number > SIGSYS ? number >= SIGRTMIN : !(crashes >> number & 1)) /* those between are the C library's */
            SYSTEM(rt_sigaction, number, NULL, &action, sizeof action.mask);
        if ((uintptr_t)action.handler > (uintptr_t)SIG_IGN && is_programs(action.handler))
            STORE(has_handler, true);
    }
    return LOAD(has_handler);
}
