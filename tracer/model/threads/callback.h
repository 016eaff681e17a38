/* Functions of the program that a driver will call. Any thread may call this. */
#ifndef TRACER_MODEL_THREADS_CALLBACK_H
#define TRACER_MODEL_THREADS_CALLBACK_H
#include "tracer/model/objects/object.h"

enum callback_trigger {
    TRIGGER_EVENT,       /* once, when its event gets far enough */
    TRIGGER_DESTRUCTION, /* once, after its object has died */
    TRIGGER_WORK,        /* once, when the work that its call started is done or begins */
    TRIGGER_NOTICE,      /* any number of times */
};

struct callback_kind {
    const char *description; /* "an event callback" */
    enum callback_trigger trigger;
    bool must_not_block;
    bool must_not_call;  /* its API at all */
    bool holds_up_queue; /* every wait for its queue waits for it */
};

struct callback {
    const struct callback_kind *kind;
    struct api *api;
    void (*function)(void);
    void *user_data;
    const char *registered_with;
    struct place registered;
    int thread;
    unsigned generation;
    uint32_t holders; /* atomic */
    bool is_running, is_retired;
    bool was_left;    /* by a jump, an exception or a switch of coroutines */
    bool has_created; /* for an adapter whose callback is handed an object that its call creates */
    struct object_ref object;
    bool pins_object;        /* the driver hands it to the function, so it stays usable */
    struct command *after;   /* a probe: when the function runs, all that this waits for is complete */
    struct command *command; /* the one that it is, if it holds up its queue */
    struct storage *storage; /* when the function runs, no command uses this any more */
    struct link link;
    struct {
        struct link with_object;
        struct exposure *exposures;
        struct queue *queue; /* and the serial, of its event's command */
        uint64_t serial;
        bool was_awaited;
    } locks; /* for checks/locks/callback_locks.c */
};

/* The callbacks that have yet to run or to return, other than notices. */
extern struct callback_list {
    struct lock lock;
    struct list outstanding;
} callback_list;

/* How many callbacks the calling thread is inside, after dropping those that an exception or longjmp has left. */
unsigned callback_depth(struct thread *thread);

/* The first still counts one that was left while the stack is deeper than it was then. This walks the stack to tell. */
unsigned callback_depth_exactly(struct thread *thread, const void *caller);

/* Whether one is running, or needs nothing more from the program to run. Call these under the list's lock. */
bool callback_can_run(const struct callback *callback);
bool callback_any_can_run(void);

#endif
