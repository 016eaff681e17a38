/* The part of a thread's record that is about the program's locks. model/held_locks.h works on it. */
#ifndef TRACER_OS_THREAD_LOCKS_H
#define TRACER_OS_THREAD_LOCKS_H
#include "tracer/os/place.h"

enum { MOST_HELD_LOCKS = 48, CLOCK_SLOTS = 32 };

/* One acquisition of a lock, or an attempt at one. */
struct hold {
    const void *lock; /* NULL once another thread has released it */
    uint64_t life;    /* tells this lock from earlier ones at its address */
    const struct lock_type *type;
    struct place place;
    uint32_t is_shared : 1;
    uint32_t repeats : 31; /* further acquisitions of a recursive or shared lock */
    int32_t former_id;     /* in a forked child, the system's id of the thread when it took the lock */
};

struct thread_locks {
    bool is_brief;         /* acquisitions keep a return address, and no stack */
    bool paused_for_fork;  /* we have set in_driver */
    unsigned stacks_taken; /* until is_brief */
    unsigned count;
    uint64_t overflows; /* acquisitions that found the list full */
    uint64_t lives_begun, new_chains;
    struct hold held[MOST_HELD_LOCKS]; /* oldest first */

    /* Guarded by the thread list's lock. While `wanted.lock` is set, `held` stands still. */
    struct hold wanted;
    const char *wanted_in; /* the function */
    struct thread *reached_from, *next_to_search;

    uint64_t clock[CLOCK_SLOTS]; /* model/handover.h */
};

#endif
