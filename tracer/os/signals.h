/* The process's signal handlers. Any thread may call this. */
#ifndef TRACER_OS_SIGNALS_H
#define TRACER_OS_SIGNALS_H
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* The kernel's own layout. Other sanitizers hook sigaction, and would keep the signal for themselves. */
struct action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Whether a signal can run the program's code while all its threads wait. A yes is remembered, so ask before a driver
 * starts too: LLVM puts its handlers ahead of the program's, and passes signals on to them. */
bool program_handles_signals(void);

#endif
