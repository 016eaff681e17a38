/* What the model knows of one thread. Only the thread itself writes it, except where a field says otherwise. */
#ifndef TRACER_MODEL_THREADS_THREAD_MODEL_H
#define TRACER_MODEL_THREADS_THREAD_MODEL_H
#include "tracer/limits.h"
#include "tracer/os/thread.h"

/* One acquisition of a lock, or an attempt at one. */
struct hold {
    const void *lock; /* NULL once another thread has released it */
    const struct lock_type *type;
    struct place place;
    uint32_t is_shared : 1;
    uint32_t has_made_locks : 1; /* its thread has initialized some while this was its innermost hold */
    uint32_t repeats : 30;       /* further acquisitions of a recursive or shared lock */
    int32_t former_id;           /* in a forked child, the system's id of the thread when it took the lock */
};

/* A wait with no time limit, which only something that the program does can end. It is for one of the last three. */
struct endless_wait {
    const char *function; /* NULL while there is none */
    struct place place;
    struct command *command;
    pthread_t joined;
    struct hold wanted;
    unsigned searches; /* for checks/locks/waiting.c */
};

struct thread_model {
    struct held_locks {
        bool is_brief;                     /* acquisitions keep a return address, and no stack */
        unsigned stacks_taken;             /* until is_brief */
        unsigned count, unlocks;           /* the second wraps around */
        uint64_t overflows;                /* acquisitions that found the list full */
        struct hold held[MOST_HELD_LOCKS]; /* oldest first */
        struct new_lock {
            const void *lock, *guard;
        } made[MOST_NEW_LOCKS]; /* newest first, until they are taken */
    } locks;

    /* wait_graph.h, under the thread list's lock. While the thread waits, `locks` stands still. */
    struct endless_wait wait;
    bool may_be_cancelled;
    struct thread *awaited_by, *next_to_search;

    struct place waits_at; /* of the latest wait that checks/locks/waiting.h has published */

    const struct kernel *launching; /* a shared one, until that call ends. Atomic */

    /* handover.h */
    uint64_t clock[THREAD_CLOCK_SLOTS];
    const void *last_signalled, *waits_on; /* conditions or semaphores */

    /* These are 0 unless we saw it start. */
    struct record_frame started_by; /* the code that asked for the thread */
    size_t stack_bytes;
};
_Static_assert(sizeof(struct thread_model) <= THREAD_MODEL_BYTES, "os/thread.h leaves too little room");

ALWAYS_INLINE struct thread_model *model_of(const struct thread *thread)
{
    return (void *)thread->model;
}

#define locks_of(thread) (&model_of(thread)->locks)
#define wait_of(thread) (&model_of(thread)->wait)

/* The C library puts a thread's descriptor at the top of its stack. The system keeps a gap below the first thread's. */
static inline bool is_on_stack_of(const struct thread *thread, const void *address)
{
    enum { FIRST_STACK_BYTES = 128 << 20 };
    extern void *__libc_stack_end;
    return thread->number ? thread->id - (uintptr_t)address < model_of(thread)->stack_bytes
                          : (uintptr_t)__libc_stack_end - (uintptr_t)address < FIRST_STACK_BYTES;
}

#endif
