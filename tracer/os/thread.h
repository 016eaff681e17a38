/* What we keep for each thread. Only the thread itself writes its own, except where a field says otherwise.
 * The structs are reused but never freed, so a stale pointer stays readable. */
#ifndef TRACER_OS_THREAD_H
#define TRACER_OS_THREAD_H
#include "tracer/os/arena.h"
#include "tracer/os/list.h"
#include "tracer/os/lock.h"
#include "tracer/os/map.h"
#include "tracer/os/place.h"
#include "tracer/os/unwind.h"

#include <pthread.h>

enum {
    THREAD_CACHED_WALKS = 1024,
    THREAD_CACHED_OBJECTS = 256,
    THREAD_CACHED_ALLOCATIONS = 16,
    THREAD_CACHED_AREAS = 64,
    THREAD_SPARE_HOLDS = 64,
    THREAD_CALLBACK_DEPTH = 8
};
enum { THREAD_ARRAY_PAGES = 1024, THREAD_MODEL_BYTES = 2048 };

/* A callback into the program that is running on this thread. */
struct callback_frame {
    struct callback *callback;
    const char *run_by;       /* the forwarded call that it interrupts, or NULL on a driver's thread */
    const void *stack_marker; /* tells when an exception or longjmp has left it */
};

struct thread {
    /* While set, what happens on this thread is the driver's doing or our own, and is not checked. */
    bool in_driver;
    bool born_in_driver;
    bool was_seen_late;    /* it may have taken locks before */
    bool asking_driver;    /* the forwarded call is one of our own */
    bool paused_for_fork;  /* we have set in_driver */
    const char *forwarded; /* the call that the driver is working on */
    int number;            /* shown as T0, T1, ... */
    pthread_t id;
    int system_id; /* 0 until it runs */

    uintptr_t readable_low, readable_high; /* stack pages that the unwinder has tried */
    bool is_capturing;                     /* a signal handler must then leave `walks` alone */
    unsigned walks_passed;
    uint32_t uncounted_launches;
    struct object *cached_objects[THREAD_CACHED_OBJECTS];
    const void *cached_handles[THREAD_CACHED_OBJECTS]; /* theirs, which spare a read of an old record */
    struct allocation *cached_allocations[THREAD_CACHED_ALLOCATIONS], *nearby_allocations[THREAD_CACHED_AREAS];
    const void *being_freed; /* the device allocation that the forwarded call frees */
    struct callback_frame callbacks[THREAD_CALLBACK_DEPTH];
    unsigned callback_depth;
    struct record_wait *wait_record;
    _Alignas(uint64_t) char model[THREAD_MODEL_BYTES]; /* model/threads/thread_model.h */

    void *(*start)(void *);
    void *start_argument;
    struct link link;

    /* These outlive the thread, for the next owner. */
    struct arena_cache arena;
    struct command *spare_draft;
    struct storage *spare_holds[THREAD_SPARE_HOLDS]; /* see model/order/command.c */
    uintptr_t array_page_ends[THREAD_ARRAY_PAGES];   /* pages that have held readable arrays of the program's */
    struct cached_walk walks[THREAD_CACHED_WALKS];
    struct map mixed_stacks; /* of the adapter that adds another language's frames */
    uintptr_t mixed_epoch;
};

extern THREAD_LOCAL struct thread *current_thread;

/* The threads that have not ended. */
extern struct thread_list {
    struct lock lock;
    struct list live;
    bool program_has_threads; /* it has started one itself, whether or not that has ended */
} thread_list;

/* For a thread that the caller is about to create. It gets attached on that thread, or else discarded. */
struct thread *thread_prepare(void);
void thread_attach(struct thread *thread);
void thread_discard(struct thread *thread);

/* For a thread whose creation we did not see. */
struct thread *thread_adopt(void);

static inline struct thread *thread_self(void)
{
    return likely(current_thread) ? current_thread : thread_adopt();
}

/* The C library still frees memory after a thread's last destructor. A record that it got then would never end. */
bool thread_has_ended(void);

/* `ending` runs on each thread that ends, after its other destructors. */
void threads_start(void (*ending)(struct thread *));
void threads_after_fork(void);

#endif
