/* The hook on pthread_once, and so on std::call_once. Its control is a lock that is held while the routine runs. */
#include "interpose/system/mutexes.h"
#include "tracer/os/other_tools.h"

#include <unwind.h>

enum { RUNNING = 1, DONE = 2 };

static int owner_of(const void *control)
{
    return LOAD(*(const int *)control) & RUNNING ? LOCK_OWNER_UNKNOWN : LOCK_IS_FREE;
}

static const struct lock_type type = {"pthread", "once flag", "O", RELOCK_HANGS, .is_once = true, .owner = owner_of};

struct attempt {
    struct lock_call call;
    void (*routine)(void);
};

static THREAD_LOCAL struct attempt *latest_attempt;

static void leave_innermost(void)
{
    struct thread *thread = current_thread;
    for (unsigned i = thread ? locks_of(thread)->count : 0; i-- > 0;) {
        if (locks_of(thread)->held[i].type == &type) {
            held_remove(thread, &locks_of(thread)->held[i]);
            return;
        }
    }
}

/* The unwinder calls this when an exception or a cancellation passes run_unwindably. A cleanup attribute would do the
 * same, but needs libgcc. */
static __attribute__((used)) _Unwind_Reason_Code leave_by_unwinding(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        leave_innermost();
    return _URC_CONTINUE_UNWIND;
}

static __attribute__((noinline)) void run_unwindably(void (*routine)(void))
{
    __asm__ volatile(".cfi_personality 0x1b, leave_by_unwinding"); /* 0x1b: relative, in 32 bits */
    routine();
    leave_innermost();
}

static void run_routine(void)
{
    struct attempt *attempt = latest_attempt;
    on_lock_wait_ends(&attempt->call);
    on_lock_attempted(&attempt->call, 0);
    run_unwindably(attempt->routine);
    on_initialized(&attempt->call);
}

static __attribute__((noinline)) int run_checked(pthread_once_t *control, void (*routine)(void), struct called called)
{
    struct attempt attempt = {.routine = routine};
    if (!lock_call_begin(&attempt.call, &type, control, called.function, called.caller))
        return NEXT(pthread_once)(control, routine);
    if (LOAD(*control) & RUNNING)
        on_lock_blocks(&attempt.call);
    struct attempt *interrupted = latest_attempt; /* by a signal handler */
    latest_attempt = &attempt;
    int error = NEXT(pthread_once)(control, run_routine);
    latest_attempt = interrupted;
    on_lock_wait_ends(&attempt.call);
    return error;
}

/* A static CUDA runtime asks six times for each launch. Only another tool needs to hear of one that is done. */
ALWAYS_INLINE int once(pthread_once_t *control, void (*routine)(void), struct called called)
{
    if (unlikely(!(LOAD(*control) & DONE)))
        return run_checked(control, routine, called);
    return unlikely(other_tools.valgrind || other_tools.sanitizer) ? NEXT(pthread_once)(control, routine) : 0;
}

int run_once(pthread_once_t *control, void (*routine)(void), struct called called)
{
    return once(control, routine, called);
}

EXPORTED int pthread_once(pthread_once_t *control, void (*routine)(void))
{
    return once(control, routine, CALLED);
}
