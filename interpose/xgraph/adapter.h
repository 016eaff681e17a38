/* The xgraph adapter's types, the shapes of its rows, and what its tables share. */
#ifndef INTERPOSE_XGRAPH_ADAPTER_H
#define INTERPOSE_XGRAPH_ADAPTER_H
#include "interpose/table.h"
#include "runtime/core/traced.h"
#include "tracer/events/annotations.h"
#include "tracer/events/recordings.h"

extern struct api xgraph;
extern struct object_type xg_pools, xg_contexts, xg_queues, xg_tensors, xg_graphs, xg_partitions, xg_executables,
    xg_recordings;

/* Memory comes from the program's xgraph_allocate, or is the library's own. It is a range of addresses on the CPU,
 * and otherwise a bare handle, whose ranges and commands the driver's adapter follows. */
extern struct object_type xg_memory, xg_device_memory, xg_own_memory, xg_own_device_memory;

struct xg_context_data {
    bool is_cpu;
    struct object_ref pool;
};

struct xg_tensor_data {
    const xgraph_desc *borrowed;
    const void *pointer;
    struct object_ref memory;
    struct storage *array;    /* in place of that, for the program's own memory on the CPU */
    struct place imported_at; /* nowhere if the memory is its own */
};

static inline const struct xg_context_data *xg_context_of(const struct object *object)
{
    return object && object->context ? object->context->as_context.adapter_data : NULL;
}

static inline bool xg_is_on_cpu(const struct object *object)
{
    return xg_context_of(object) && xg_context_of(object)->is_cpu;
}

/* libxgraph calls its own exports. These tell the inner wrappers what an outer one on this thread has seen to. */
extern THREAD_LOCAL struct xg_outer_call {
    bool hides_calls;         /* it runs none of the program's code, so every call is the library's own */
    bool is_for_memory;       /* the next call for memory is the program's */
    const void *kept;         /* the library keeps this handle usable, though the program may have destroyed it */
    struct object *allocated; /* by the library, most recently */
} xg_outer;

#define XG_REAL(name)                                              \
    ({                                                             \
        static struct entry *entry;                                \
        if (!LOAD(entry))                                          \
            STORE(entry, entry_find(&xgraph, #name));              \
        (__typeof__(name) *)entry_real(LOAD(entry), call->caller); \
    })

static inline size_t xg_tensor_bytes(const struct call *call, const xgraph_tensor *tensor)
{
    return XG_REAL(xgraph_desc_bytes)(XG_REAL(xgraph_tensor_desc)(tensor));
}

struct object *xg_use(struct call *call, const struct object_type *type, const void *handle, const char *parameter);

/* memory.c: also checks what the tensor borrows and imports. */
void xg_use_tensor(struct call *call, const xgraph_tensor *handle, const char *parameter);

/* queues.c: for a call in which the library waits, or would on a device. CPU commands have run by then. */
void xg_wait_first(struct call *call, struct object *queue);

/* recordings.c: these do nothing unless the queue is recording. */
void xg_record(struct call *call, struct object *queue, xgraph_tensor *const *read, size_t read_count,
               xgraph_tensor *const *written, size_t written_count, const void *host, size_t bytes);
void xg_abandon_recording(struct object *queue);

/* What a row's roles hand each other. */
struct xg_scratch {
    struct object *subject, *memory;
    bool has_entered;
};

#define XG_BODY(name, forward, refuse, status, ...)                 \
    DECLARE_CALL(name);                                             \
    if (xg_outer.hides_calls || !IS_CHECKED(xgraph, name)) {        \
        forward;                                                    \
    } else {                                                        \
        __attribute__((unused)) struct xg_scratch scratch = {0};    \
        struct xg_outer_call outer = xg_outer;                      \
        RUN_ROLES(BEFORE, __VA_ARGS__);                             \
        if (call_forward(&call)) {                                  \
            forward;                                                \
            call_returned(&call);                                   \
        } else {                                                    \
            refuse;                                                 \
        }                                                           \
        xg_outer.hides_calls = xg_outer.is_for_memory = false;      \
        xg_outer.kept = outer.kept;                                 \
        RUN_ROLES((status) == 0 ? SUCCEEDED : FAILED, __VA_ARGS__); \
        call_end(&call, (status) == 0, status);                     \
    }

/* A function that returns a status, one that returns a value, which is zero when it is refused, and one with neither. */
#define XG_CALL(name, parameters, ...)                                                                         \
    WRAPPER(xgraph, EXPORT, xgraph_status, name, parameters)                                                   \
    {                                                                                                          \
        xgraph_status result = XGRAPH_OK;                                                                      \
        XG_BODY(name, result = real(PASSED parameters), result = XGRAPH_INVALID_ARGUMENT, result, __VA_ARGS__) \
        return result;                                                                                         \
    }
#define XG_VALUE(Result, name, parameters, ...)                                             \
    WRAPPER(xgraph, EXPORT, Result, name, parameters)                                       \
    {                                                                                       \
        Result result = {0};                                                                \
        XG_BODY(name, result = real(PASSED parameters), (void)0, call.refusal, __VA_ARGS__) \
        return result;                                                                      \
    }
#define XG_VOID(name, parameters, ...)                                             \
    WRAPPER(xgraph, EXPORT, void, name, parameters)                                \
    {                                                                              \
        XG_BODY(name, real(PASSED parameters), (void)0, call.refusal, __VA_ARGS__) \
    }

#define AFTER_CALL(expression) (phase != BEFORE ? (void)(expression) : (void)0)

/* The call is about this object, which later roles find in scratch.subject. */
#define SUBJECT(type, handle) BEFORE_CALL(scratch.subject = xg_use(&call, &(type), handle, #handle))
#define TAKES(type, handle) BEFORE_CALL(xg_use(&call, &(type), handle, #handle))
#define CREATES(type, place) ON_SUCCESS(on_create(&call, &(type), *(place), scratch.subject, 0))
#define HIDES_CALLS BEFORE_CALL(xg_outer.hides_calls = true)

/* The subject belongs to one thread at a time. A job that this thread steals meanwhile may use it. */
extern const struct use_rule xg_one_thread;
#define ON_ONE_THREAD(handle)                                                                                          \
    BEFORE_CALL(                                                                                                       \
        (scratch.has_entered = scratch.subject) &&                                                                     \
        (instance_enter_for_call(&call, handle, scratch.subject, scratch.subject->type->noun, &xg_one_thread), true)), \
        AFTER_CALL(scratch.has_entered ? instance_leave_for_call(&call, handle) : (void)0)
#define QUEUE(queue) SUBJECT(xg_queues, queue), ON_ONE_THREAD(queue)

#endif
