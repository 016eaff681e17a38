#include "tracer/deep/page_trap.h"

#include "tracer/os/interruptions.h"
#include "tracer/os/system.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

enum { HANDLER_STACK_BYTES = 128 << 10, HAS_RESTORER = 0x04000000 };

/* The kernel's own layout. Other sanitizers hook sigaction, and would keep the signal for themselves. */
struct action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static struct action previous;
static void (*on_caught)(const struct fault *);

__attribute__((visibility("hidden"))) void return_from_trap(void); /* see tracer/os/arch/ */

static void handle(int number, siginfo_t *info, void *context)
{
    bool was_sent = info->si_code <= 0;
    int saved_errno = errno;
    on_caught(&(struct fault){was_sent ? 0 : (uintptr_t)info->si_addr, interrupted_instruction(context),
                              interrupted_by_write(context)});
    if (was_sent) {
        long own_process = SYSTEM(getpid), own_thread = SYSTEM(gettid);
        SYSTEM(rt_tgsigqueueinfo, own_process, own_thread, number, info);
    }
    errno = saved_errno;
}

static struct action current_action(void)
{
    struct action action = {0};
    SYSTEM(rt_sigaction, SIGSEGV, NULL, &action, sizeof action.mask);
    return action;
}

void page_trap_start(void (*caught)(const struct fault *))
{
    const struct action own = {handle, SA_SIGINFO | SA_ONSTACK | HAS_RESTORER, return_from_trap, UINT64_MAX};
    on_caught = caught;
    if (current_action().handler != handle)
        SYSTEM(rt_sigaction, SIGSEGV, &own, &previous, sizeof own.mask);
}

void page_trap_stop(void)
{
    if (current_action().handler == handle)
        SYSTEM(rt_sigaction, SIGSEGV, &previous, NULL, sizeof previous.mask);
}

static bool protect(uintptr_t begin, uintptr_t end, int protection)
{
    begin = round_up(begin, system_page_bytes());
    end &= -system_page_bytes();
    return begin < end && SYSTEM(mprotect, begin, end - begin, protection) == 0;
}

bool pages_shut(uintptr_t begin, uintptr_t end)
{
    return protect(begin, end, PROT_NONE);
}

void pages_open(uintptr_t begin, uintptr_t end)
{
    protect(begin, end, PROT_READ | PROT_WRITE);
}

void page_trap_prepare_stack(void)
{
    stack_t stack = {0};
    if (SYSTEM(sigaltstack, NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    stack = (stack_t){.ss_sp = system_map(HANDLER_STACK_BYTES), .ss_size = HANDLER_STACK_BYTES};
    if (stack.ss_sp)
        SYSTEM(sigaltstack, &stack, NULL);
}
