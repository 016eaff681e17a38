/* The CUDA adapter's types, the shapes of its rows, and the roles that several of its tables use.
 *
 * A stream may wait for another context's event, and all contexts share one range of addresses. So to the model the
 * whole driver is one context, with one domain. A CUcontext is an ordinary object, and the parent of what it owns. */
#ifndef INTERPOSE_CUDA_CUDA_H
#define INTERPOSE_CUDA_CUDA_H
#include "interpose/cuda/driver_api.h"
#include "interpose/table.h"

extern struct api cuda;
extern struct object_type cuda_drivers, cuda_contexts, cuda_streams, cuda_legacy_streams, cuda_thread_streams,
    cuda_events, cuda_marks, cuda_memory, cuda_pinned_memory, cuda_registered_memory, cuda_ipc_memory,
    cuda_reservations, cuda_mappings, cuda_pools, cuda_graphs, cuda_executables;

/* What a call has to do with the backlog: see backlog.h. */
enum backlog_part { BACKLOG_UNDECIDED, BACKLOG_HAS_IT, BACKLOG_IS_UNAFFECTED, BACKLOG_IS_PAUSED, BACKLOG_IS_AWAITED };

/* What a row's roles hand each other. */
struct cuda_scratch {
    enum backlog_part backlog;
    bool per_thread;                 /* the null stream is the thread's own */
    void *stream_handle;             /* never null */
    struct object *stream;           /* if it is known */
    struct object *subject, *ending; /* the second is pinned while the call that destroys it is under way */
    struct object *awaited;          /* the stream or context for all of whose work the call waits */
    struct command *wait;            /* for the stream's earlier work, before the call's own command */
    struct callback *callback;
    const void *graph, *last_node; /* of the capture that the stream is in */
};

/* A row gives one function to all the symbols that differ only in their suffixes, and reports name it without them. */
#define CUDA_ROW(name, version, parameters, ...)                                                           \
    static int call_##name##version(int (*real)(DECLARED parameters), const void *caller, bool per_thread, \
                                    DECLARED parameters)                                                   \
    {                                                                                                      \
        struct call call;                                                                                  \
        if (!cuda_call_begin(&call, #name, caller))                                                        \
            return real(PASSED parameters);                                                                \
        __attribute__((unused)) struct cuda_scratch scratch = {.per_thread = per_thread};                  \
        int result = 0;                                                                                    \
        RUN_ROLES(FIRST, __VA_ARGS__);                                                                     \
        if (scratch.backlog == BACKLOG_UNDECIDED)                                                          \
            cuda_backlog_pause(&scratch);                                                                  \
        if (scratch.backlog != BACKLOG_HAS_IT)                                                             \
            RUN_ROLES(BEFORE, __VA_ARGS__);                                                                \
        result = call.refusal;                                                                             \
        if (scratch.backlog == BACKLOG_HAS_IT || cuda_call_forward(&call)) {                               \
            result = real(PASSED parameters);                                                              \
            call_returned(&call);                                                                          \
        }                                                                                                  \
        RUN_ROLES(result == 0 ? SUCCEEDED : FAILED, __VA_ARGS__);                                          \
        if (scratch.backlog >= BACKLOG_IS_PAUSED || (scratch.backlog == BACKLOG_HAS_IT && result))         \
            cuda_backlog_call_ends(&call, &scratch, result);                                               \
        else                                                                                               \
            cuda_call_end(&call, result);                                                                  \
        return result;                                                                                     \
    }
#define CUDA_SYMBOL(symbol, row, per_thread, parameters)                                               \
    WRAPPER(cuda, NEWER, int, symbol, parameters)                                                      \
    {                                                                                                  \
        return call_##row(entry_real(&entry_##symbol, CALLER), CALLER, per_thread, PASSED parameters); \
    }

/* `version` is empty, or such as _v2. `suffix` is _ptsz or _ptds, for the twin with a per-thread default stream. */
#define CUDA_CALL(name, version, parameters, ...)    \
    CUDA_ROW(name, version, parameters, __VA_ARGS__) \
    CUDA_SYMBOL(name##version, name##version, false, parameters)
#define CUDA_STREAM_CALL(name, version, suffix, parameters, ...) \
    CUDA_CALL(name, version, parameters, __VA_ARGS__)            \
    CUDA_SYMBOL(name##version##suffix, name##version, true, parameters)

/* For a function whose _v2 takes the same parameters. */
#define CUDA_CALL_AND_V2(name, parameters, ...) \
    CUDA_CALL(name, , parameters, __VA_ARGS__)  \
    CUDA_SYMBOL(name##_v2, name, false, parameters)
#define CUDA_STREAM_CALL_AND_V2(name, parameters, ...)       \
    CUDA_STREAM_CALL(name, , _ptsz, parameters, __VA_ARGS__) \
    CUDA_SYMBOL(name##_v2, name, false, parameters)          \
    CUDA_SYMBOL(name##_v2_ptsz, name, true, parameters)

/* Our own call of the driver. Each argument must have its parameter's size. It is -1 if the driver lacks the function. */
#define CUDA_ASK(function, ...)                                  \
    (__extension__({                                             \
        static int (*asked)(void *, ...);                        \
        if (unlikely(!LOAD(asked)))                              \
            STORE(asked, api_function(&cuda, #function));        \
        struct asking asking = asking_begin();                   \
        int answer = LOAD(asked)(FIRST_AS_POINTER(__VA_ARGS__)); \
        asking_end(asking);                                      \
        answer;                                                  \
    }))
#define FIRST_AS_POINTER(first, ...) (void *)(uintptr_t)(first)__VA_OPT__(, ) __VA_ARGS__

/* CUDA's rows have one more phase, in which the model may lack the backlog. */
#define FIRST (FAILED + 1)
#define AT_FIRST(expression) (phase == FIRST ? (void)(expression) : (void)0)
#define AFTER_CALL(expression) (phase == SUCCEEDED || phase == FAILED ? (void)(expression) : (void)0)
#define STREAM (void *)hStream
#define EVENT (void *)hEvent

/* types.c */

/* Whether this is a forked child that has yet to call the driver that its parent started. */
static inline bool cuda_is_parents(void)
{
    unsigned used_in = LOAD(cuda.used_in);
    return unlikely(used_in != process.generation) && used_in;
}

bool cuda_call_begin(struct call *call, const char *function, const void *caller);
bool cuda_call_forward(struct call *call);

/* The driver's word that a call came from a function of the program's that we gave no trampoline, as in a graph. */
void cuda_call_not_permitted(struct call *call);

ALWAYS_INLINE void cuda_call_end(struct call *call, int status)
{
    if (unlikely(status == STATUS_NOT_PERMITTED))
        cuda_call_not_permitted(call);
    call_end(call, status == 0, status == STATUS_NOT_READY || status == STATUS_DEINITIALIZED ? 0 : status);
}

/* The object that stands for the driver: every other one's `context`. */
struct object *cuda_driver(struct call *call);

/* Of ours, for which the program has no handle. */
struct object *cuda_create_hidden(struct call *call, struct object_type *type, const void *key, struct object *parent);

/* For the rule about leaks. Returns the object, which may be NULL. */
struct object *cuda_used(struct object *object);
#define ENDS_ROUND ON_SUCCESS(count_launch(call.thread))

/* A handle is released before the call, and taken back if the driver keeps it. */
struct object *cuda_destroy_begins(struct call *call, const struct object_type *type, const void *handle);
void cuda_destroy_ends(struct call *call, struct object *object, int status);
#define CREATES(type, handle, parent) ON_SUCCESS(scratch.subject = on_create(&call, &(type), handle, parent, 0))
#define DESTROYS(type, handle)                                                 \
    BEFORE_CALL(scratch.ending = cuda_destroy_begins(&call, &(type), handle)), \
        AFTER_CALL(cuda_destroy_ends(&call, scratch.ending, result))
#define SUBJECT(type, handle) BEFORE_CALL(scratch.subject = cuda_used(on_use(&call, &(type), handle, #handle)))

/* backlog.c. The first brings the model up to date. It stays so between the other two, but for a backlog that the call
 * waits for. */
void cuda_backlog_enter(void);
void cuda_backlog_pause(struct cuda_scratch *scratch);
void cuda_backlog_call_ends(struct call *call, const struct cuda_scratch *scratch, int status);
#define AWAITS_ALL_OF(object) AT_FIRST(scratch.awaited = (object))
#define LEAVES_MODEL_ALONE AT_FIRST(scratch.backlog = BACKLOG_IS_UNAFFECTED)

/* contexts.c. A context's object is NULL if the thread has none. */

struct object *cuda_current_context(struct call *call);
struct object *cuda_green_context(struct call *call, const void *handle);
struct object *cuda_default_stream(struct call *call, bool per_thread);
void cuda_attach_stream(struct object *stream, bool is_blocking);
bool cuda_has_several_contexts(void);
bool cuda_may_access(const struct object *context, const struct object *owner);

/* Begins a wait for all streams of a context. The second is for a call that may have waited for other contexts too. */
void cuda_wait_for_context(struct call *call, struct object *context);
void cuda_other_contexts_may_be_idle(struct call *call);

/* The documentation leaves open whether the call waits for the device. */
#define MAY_WAIT ON_SUCCESS(on_context_idle(cuda_driver(&call)))

/* The program has asked that no copy or fill which looks synchronous returns early. Atomic. */
extern bool cuda_copies_are_synchronous;

/* A context has ended with its last reference, and its memory may still have owners that do not know. Atomic. */
extern bool cuda_context_has_lapsed;

/* streams.c */

/* Only the first look of a call counts. Returns scratch->stream. */
struct object *cuda_find_stream(struct call *call, struct cuda_scratch *scratch, void *stream);

/* Begins a command on the stream. With the second it is a draft if the stream is being captured. */
void cuda_begin_command(struct call *call, struct cuda_scratch *scratch, void *stream);
void cuda_begin_work(struct call *call, struct cuda_scratch *scratch, void *stream);
void cuda_end_work(struct call *call, struct cuda_scratch *scratch, bool succeeded);
#define ON_STREAM(stream) \
    BEFORE_CALL(cuda_begin_work(&call, &scratch, stream)), AFTER_CALL(cuda_end_work(&call, &scratch, result == 0))

/* In a capture, the call makes no node, or one that is left to its type to describe. */
#define IS_NO_NODE_IF(condition) BEFORE_CALL((condition) && (scratch.graph = NULL))

/* The call returns once the stream's earlier work is complete, but not its own. */
void cuda_wait_for_earlier_work(struct call *call, struct cuda_scratch *scratch);

void cuda_record_event(struct call *call, const struct cuda_scratch *scratch, const void *event);
void cuda_wait_for_event(struct call *call, const void *event);

/* An event of ours, which stands for the last command that was given it. */
struct object *cuda_create_mark(struct call *call, const void *key);

/* memory.c */

enum residence { IN_PAGEABLE_MEMORY, IN_PINNED_MEMORY, IN_MANAGED_MEMORY, IN_DEVICE_MEMORY };
struct whereabouts {
    enum residence residence;
    struct object *block; /* live or freed; NULL if we did not see it allocated */
};
extern uintptr_t cuda_lowest_address; /* of any allocation so far. Atomic */
struct whereabouts cuda_locate(struct call *call, const void *pointer);

/* mappings.c. The first gives a released mapping in the first row of the region, or at the pointer if that is empty.
 * The second reports one in a region that is not empty, and then returns false. `memory` is the pointer's allocation, and may be NULL. */
struct object *cuda_unmapped(const struct object *memory, const void *pointer, const struct region *region);
bool cuda_check_mapped(struct call *call, const struct object *memory, const void *pointer, const struct region *region,
                       const char *parameter);
void cuda_forget_unmapped(const void *pointer, uint64_t bytes);

/* copies.c. These describe the call's command. */
void cuda_copy_3d(struct call *call, struct cuda_scratch *scratch, const struct cuda_copy_3d *copy, bool is_async);
void cuda_fill(struct call *call, const struct cuda_memset_node *fill, bool is_async);

/* captures.c. The first says whether the stream is being captured, and then begins a draft. */
bool cuda_capture_begins_work(struct call *call, struct cuda_scratch *scratch);
void cuda_capture_ends_work(struct call *call, const struct cuda_scratch *scratch);
extern uint32_t cuda_open_captures; /* atomic */

/* graphs.c and executables.c */
void cuda_graph_died(struct object *graph);
void cuda_executable_died(struct object *executable);

/* lookup.c and harmless.c */
void *cuda_bind_unknown(const char *name, void *real);
void cuda_note_unknown_imports(void);
bool cuda_is_harmless(const char *name);

#endif
