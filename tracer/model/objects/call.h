/* One call from the program into an API, from our wrapper's entry to its return. It lives on the wrapper's stack.
 * events/events.h says how a wrapper moves it along. */
#ifndef TRACER_MODEL_OBJECTS_CALL_H
#define TRACER_MODEL_OBJECTS_CALL_H
#include "tracer/log/stack.h"
#include "tracer/os/process.h"
#include "tracer/os/thread.h"

/* What differs between APIs. options/libraries.c has their loaders and drivers. */
struct api {
    const char *name;   /* as in the JSON */
    const char *soname; /* of the library that exports it */
    const char *(*status_name)(int status);
    const char *name_prefix; /* of the functions that dlsym gives to `bind_unknown` if they have no row; or NULL */
    void *(*bind_unknown)(const char *name, void *real);
    /* For deep/fences.c, or NULL: whether all that the queue was given has really ended within so many nanoseconds. */
    bool (*await_queue)(const void *queue, uint64_t patience);
    bool is_driver;            /* what happens inside its calls is not the program's doing */
    bool children_need_parent; /* a child does not keep its parent alive, and dies with it */
    bool release_is_final;     /* a released handle may not be used, even while children keep its object alive */
    bool events_come_first;    /* they exist before the commands that signal them, and may guard host memory */
    bool hides_stray_writes;   /* --deep has no guards around its memory */
    bool keeps_until_exit;     /* programs leave objects to the end of the process: only a place that goes on leaks */
    bool puts_work_off;        /* its roles can describe a command to a draft: see model/order/backlog.h */
    bool has_twins;            /* its adapter does --kernels */

    unsigned used_in;       /* process.generation at its last call */
    bool has_plain_ranges;  /* it has given out addresses that are no allocation */
    bool has_unknown_calls; /* the program uses an entry point that we do not know, which may create or wait */
    bool has_hidden_calls;  /* ... and we do not see when */
};

/* Every API is listed with this, for the checks at exit. */
#define LIST_API(name) static struct api *const listed_##name __attribute__((used, section("apis"))) = &(name)
extern struct api *const __start_apis[] __attribute__((visibility("hidden")));
extern struct api *const __stop_apis[] __attribute__((visibility("hidden")));

struct call {
    struct api *api;
    const char *function;
    const void *caller;
    struct thread *thread;
    struct stack *stack;     /* once somebody has asked */
    struct object *anchor;   /* its first argument that has a context: the others must have the same */
    struct command *command; /* what it submits or waits for */
    int refusal;             /* if not 0, it is not forwarded, and returns this status */
    bool unusual;            /* it is traced, is on a driver's thread, or launches a shared kernel */
    bool on_driver_thread;
    bool is_probe; /* its failure only says that the driver lacks something */
    uint64_t begin_time;
};

static inline struct stack *call_stack(struct call *call)
{
    if (!call->stack)
        call->stack = stack_capture(call->caller);
    return call->stack;
}

static inline struct place call_place(struct call *call)
{
    return place_of_stack(call_stack(call));
}

/* For calls that are too hot for a whole stack. */
static inline struct place call_brief_place(struct call *call)
{
    return unlikely(process.takes_whole_stacks) ? call_place(call) : place_of_address(call->caller);
}

#endif
