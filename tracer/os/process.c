#include "tracer/os/process.h"

#include "tracer/os/lock.h"
#include "tracer/os/system.h"

#define NOT_ROUTINE UINT_MAX

struct process process = {.generation = 1, .routine = NOT_ROUTINE, .start_folder = ""};

void process_end_now(int status)
{
    for (;;)
        system_call(SYS_exit_group, status, 0, 0, 0, 0, 0);
}

void process_stop_checking(const char *reason)
{
    if (!__atomic_exchange_n(&process.checking, false, __ATOMIC_ACQ_REL))
        return;
    STORE(process.routine, NOT_ROUTINE);
    STORE(process.cuts_short, false);
    process.tell_of_stop(reason);
}

void process_abandon_work(const char *reason)
{
    process_stop_checking(reason);
    STORE(locks_may_be_orphaned, true);
}
