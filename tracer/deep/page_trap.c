#include "tracer/deep/page_trap.h"

#include "tracer/options/libraries.h"
#include "tracer/os/interruptions.h"
#include "tracer/os/module.h"
#include "tracer/os/signals.h"
#include "tracer/os/system.h"
#include "tracer/os/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

enum { HANDLER_STACK_BYTES = 128 << 10, HAS_RESTORER = 0x04000000 };

static struct action previous;
static struct trap_user *users; /* atomic */
static unsigned starts;         /* atomic */
static FORK_RESET struct lock lock;

__attribute__((visibility("hidden"))) void return_from_trap(void); /* see tracer/os/arch/ */

static void set_action(const struct action *action, struct action *old)
{
    SYSTEM(rt_sigaction, SIGSEGV, action, old, sizeof action->mask);
}

/* The fault happens again, with the handler that was there before us. If that one has come while ours was in place, it
 * may pass the fault back for ever. */
static void pass_on(const struct fault *fault)
{
    static THREAD_LOCAL struct {
        uintptr_t address;
        unsigned starts;
    } last;
    for (const struct trap_user *user = LOAD(users); user; user = user->next)
        user->give_up();
    bool has_come_back = fault->address == last.address && LOAD(starts) == last.starts;
    last.address = fault->address;
    last.starts = LOAD(starts);
    if (has_come_back)
        set_action(&(struct action){0}, NULL);
    else
        page_trap_stop(NULL);
}

static void handle(int number, siginfo_t *info, void *context)
{
    bool was_sent = info->si_code <= 0;
    int saved_errno = errno;
    const struct fault fault = {was_sent ? 0 : (uintptr_t)info->si_addr, interrupted_instruction(context),
                                interrupted_by_write(context)};
    const struct trap_user *user = LOAD(users);
    while (user && !user->caught(&fault))
        user = user->next;
    if (!user)
        pass_on(&fault);
    if (was_sent) {
        long own_process = SYSTEM(getpid), own_thread = SYSTEM(gettid);
        SYSTEM(rt_tgsigqueueinfo, own_process, own_thread, number, info);
    }
    errno = saved_errno;
}

static bool is_in_place(void)
{
    struct action action = {0};
    set_action(NULL, &action);
    return action.handler == handle;
}

void page_trap_start(struct trap_user *user)
{
    const struct action own = {handle, SA_SIGINFO | SA_ONSTACK | HAS_RESTORER, return_from_trap, UINT64_MAX};
    lock_take(&lock);
    struct trap_user **place = &users;
    while (*place && *place != user)
        place = &(*place)->next;
    STORE(*place, user);
    user->is_active = true;
    ADD(starts, 1);
    if (!is_in_place())
        set_action(&own, &previous);
    lock_drop(&lock);
}

void page_trap_stop(struct trap_user *user)
{
    lock_take(&lock);
    if (user)
        user->is_active = false;
    for (user = users; user && !user->is_active;)
        user = user->next;
    if (!user && is_in_place())
        set_action(&previous, NULL);
    lock_drop(&lock);
}

bool fault_is_the_programs(const struct fault *fault)
{
    return current_thread && !current_thread->in_driver && !module_is_ours(fault->instruction) &&
           !library_is(module_file_name((const void *)fault->instruction), LIBRARY_SCANS_MEMORY);
}

static bool protect(uintptr_t begin, uintptr_t end, int protection)
{
    begin = round_up(begin, system_page_bytes());
    end &= -system_page_bytes();
    return begin < end && SYSTEM(mprotect, begin, end - begin, protection) == 0;
}

bool pages_shut(uintptr_t begin, uintptr_t end, bool may_read)
{
    return protect(begin, end, may_read ? PROT_READ : PROT_NONE);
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
