#include "tracer/os/lock.h"

#include "tracer/os/system.h"

#include <time.h>

enum { SPINS = 100, YIELDS = 20, NAPS_BEFORE_BREAKING_IN = 2000, NAP_NANOSECONDS = 100000 };

THREAD_LOCAL unsigned open_sections;
bool locks_may_be_orphaned;

/* Waiters poll, so that dropping a lock is a plain store. They end up sleeping, so that a holder of lower
 * priority gets to run. */
void lock_wait(struct lock *lock)
{
    for (uint64_t round = 0; LOAD(lock->held) || !lock_try(lock); round++) {
        if (round > NAPS_BEFORE_BREAKING_IN && LOAD(locks_may_be_orphaned)) {
            section_begin();
            return;
        }
        if (round < SPINS)
            cpu_pause();
        else if (round < SPINS + YIELDS)
            SYSTEM(sched_yield);
        else
            SYSTEM(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS});
    }
}
