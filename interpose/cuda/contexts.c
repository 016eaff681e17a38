/* Contexts, their default streams and their peers. The driver says which context is current, so its stacks need no rows. */
#include "interpose/cuda/cuda.h"

/* Never freed, as streams point to its queues. A green context shares that of its primary context. */
struct context {
    struct object *object, *legacy_stream;
    struct queue *legacy, *whole; /* what waits for `whole` waits for every stream */
    struct map thread_streams;    /* by struct thread */
    struct map peers;             /* the objects of the contexts whose memory its kernels may use */
};

static FORK_RESET struct {
    struct lock lock;     /* also for the maps of each context */
    struct map primaries; /* by device */
    uint32_t count;
} contexts;

bool cuda_copies_are_synchronous, cuda_context_has_lapsed;

static struct context *context_of(const struct object *object)
{
    return object && object->type == &cuda_contexts ? object->as_other : NULL;
}

static void attach(struct object *object)
{
    struct context *context = arena_alloc(sizeof *context);
    *context = (struct context){object, .legacy = queue_new(true, false), .whole = queue_new(true, false)};
    queue_tie(context->legacy, context->whole);
    object_number(object);
    ADD(contexts.count, 1);
    STORE(object->as_other, context);
}

static void take_flags(unsigned flags)
{
    if (flags & CONTEXT_SYNC_MEMOPS)
        STORE(cuda_copies_are_synchronous, true);
}

static void create(struct call *call, const void *handle, unsigned flags)
{
    attach(on_create(call, &cuda_contexts, handle, cuda_driver(call), 0));
    take_flags(flags);
}

static struct object *held_context(struct call *call, const void *handle)
{
    struct object *object = object_find(call->thread, &cuda_contexts, handle);
    return object && LOAD(object->references) && LOAD(object->as_other) ? context_of(object)->object : NULL;
}

/* A context that the program did not create is its device's primary one, or a green part of that. */
static RARELY_CALLED struct object *adopt(struct call *call, const void *handle, int device)
{
    struct object *driver = cuda_driver(call);
    call_stack(call); /* not under the lock */
    lock_take(&contexts.lock);
    if (!held_context(call, handle)) {
        struct object *object = cuda_create_hidden(call, &cuda_contexts, handle, driver);
        struct context *primary = map_find(&contexts.primaries, device);
        if (primary) {
            STORE(object->as_other, primary);
        } else {
            attach(object);
            object_pin(object);
            map_add(&contexts.primaries, device, object->as_other);
        }
    }
    lock_drop(&contexts.lock);
    return held_context(call, handle);
}

struct object *cuda_current_context(struct call *call)
{
    void *handle = NULL;
    int device;
    if (CUDA_ASK(cuCtxGetCurrent, &handle) != 0 || !handle)
        return NULL;
    struct object *object = held_context(call, handle);
    if (likely(object))
        return cuda_used(object);
    return CUDA_ASK(cuCtxGetDevice, &device) == 0 ? adopt(call, handle, device) : NULL;
}

/* For a context that a call has accepted. */
static struct object *named_context(struct call *call, void *handle)
{
    struct object *object = handle ? held_context(call, handle) : cuda_current_context(call);
    if (object || !handle || CUDA_ASK(cuCtxPushCurrent_v2, handle) != 0)
        return object;
    object = cuda_current_context(call);
    CUDA_ASK(cuCtxPopCurrent_v2, &handle);
    return object;
}

struct object *cuda_green_context(struct call *call, const void *handle)
{
    void *converted = NULL;
    return CUDA_ASK(cuCtxFromGreenCtx, &converted, handle) == 0 && converted ? named_context(call, converted) : NULL;
}

void cuda_attach_stream(struct object *stream, bool is_blocking)
{
    const struct context *context = context_of(stream->parent);
    queue_attach(stream, true, false);
    queue_tie(stream->as_queue, context->whole);
    if (is_blocking)
        queue_tie(stream->as_queue, context->legacy);
}

static RARELY_CALLED struct object *create_legacy_stream(struct call *call, struct context *context)
{
    call_stack(call);
    lock_take(&contexts.lock);
    if (!context->legacy_stream) {
        struct object *stream = cuda_create_hidden(call, &cuda_legacy_streams, context, context->object);
        stream->as_queue = queue_hold(context->legacy);
        object_number(stream);
        STORE(context->legacy_stream, stream);
    }
    lock_drop(&contexts.lock);
    return context->legacy_stream;
}

/* A thread's record is reused after its end, and its stream is not. */
static struct object *thread_stream(struct call *call, struct context *context)
{
    uintptr_t thread = (uintptr_t)call->thread;
    lock_take(&contexts.lock);
    struct object *old = map_find(&context->thread_streams, thread);
    lock_drop(&contexts.lock);
    if (likely(old && old->created_by == call->thread->number))
        return old;
    cuda_backlog_enter(); /* while the old one is alive */
    const void *key = old ? old->handle : arena_alloc(1);
    struct object *stream = cuda_create_hidden(call, &cuda_thread_streams, key, context->object);
    cuda_attach_stream(stream, true);
    lock_take(&contexts.lock);
    map_remove(&context->thread_streams, thread, old);
    map_add(&context->thread_streams, thread, stream);
    lock_drop(&contexts.lock);
    return stream;
}

struct object *cuda_default_stream(struct call *call, bool per_thread)
{
    struct context *context = context_of(cuda_current_context(call));
    if (!context)
        return NULL;
    if (per_thread)
        return thread_stream(call, context);
    struct object *stream = LOAD(context->legacy_stream);
    return likely(stream) ? stream : create_legacy_stream(call, context);
}

static void on_whole_context(struct call *call, struct object *context)
{
    if (context_of(context))
        on_command(call, context, context_of(context)->whole);
}

void cuda_wait_for_context(struct call *call, struct object *context)
{
    on_whole_context(call, context);
    if (call->command)
        call->command->blocks = true;
}

bool cuda_has_several_contexts(void)
{
    return LOAD(contexts.count) > 1;
}

void cuda_other_contexts_may_be_idle(struct call *call)
{
    if (cuda_has_several_contexts())
        on_context_idle(cuda_driver(call));
}

bool cuda_may_access(const struct object *context, const struct object *owner)
{
    if (likely(context == owner) || !context_of(context) || !context_of(owner))
        return true;
    lock_take(&contexts.lock);
    bool is_peer = map_find(&context_of(context)->peers, (uintptr_t)owner);
    lock_drop(&contexts.lock);
    return is_peer;
}

static void set_peer(struct call *call, void *handle, bool is_enabled)
{
    struct context *context = context_of(cuda_current_context(call));
    struct object *peer = named_context(call, handle);
    if (!context || !peer)
        return;
    lock_take(&contexts.lock);
    map_remove(&context->peers, (uintptr_t)peer, peer);
    if (is_enabled)
        map_add(&context->peers, (uintptr_t)peer, peer);
    lock_drop(&contexts.lock);
}

struct possessions {
    const struct object *context;
    ARRAY(struct object_ref) objects;
};

static void gather(struct object *object, void *argument)
{
    struct possessions *possessions = argument;
    if (object->parent == possessions->context)
        *ARRAY_NEXT(possessions->objects) = object_ref(object);
}

/* All that it owns ends with it. A later use is a fault only if the program has asked for that end: the last release of a
 * primary context tends to come among the destructors of several libraries. */
static void clear(struct call *call, struct object *context, bool was_asked_for)
{
    struct possessions possessions = {.context = context};
    if (!context)
        return;
    if (!was_asked_for)
        STORE(cuda_context_has_lapsed, true);
    on_context_idle(context);
    check_growth(context);
    object_each_held(gather, &possessions);
    ARRAY_EACH (ref, possessions.objects) {
        struct object *object = object_if_alive(*ref);
        if (object && was_asked_for && object->type != &cuda_registered_memory)
            object_release(object, call_place(call), call->thread->number);
        else if (object)
            object_forget(object);
    }
    ARRAY_FREE(possessions.objects);
}

static struct object *primary_of(int device)
{
    lock_take(&contexts.lock);
    const struct context *primary = map_find(&contexts.primaries, device);
    lock_drop(&contexts.lock);
    return primary ? primary->object : NULL;
}

/* The runtime takes references that we do not see, so the driver has to tell. */
static void release_primary(struct call *call, int device)
{
    unsigned flags;
    int is_active = 1;
    if (CUDA_ASK(cuDevicePrimaryCtxGetState, device, &flags, &is_active) == 0 && !is_active)
        clear(call, primary_of(device), false);
}

static struct object *begin_destroying(struct call *call, const void *handle)
{
    const struct object *object = object_find(call->thread, &cuda_contexts, handle);
    return object && !object->is_borrowed ? cuda_destroy_begins(call, &cuda_contexts, handle) : NULL;
}

/* Only the driver knows whether that was the last reference. What the context owned goes unchecked from here on. */
static void detach(struct call *call, const void *handle)
{
    struct object *context = held_context(call, handle);
    clear(call, context, false);
    if (context && !context->is_borrowed)
        object_forget(context);
}

/* Unless the driver's word for the context is at hand, a wait for it stands for a wait for all. */
static void synchronized(struct call *call)
{
    if (!call->command)
        on_context_idle(cuda_driver(call));
}

static void use_event(struct call *call, struct object *context, const void *handle, bool records)
{
    on_whole_context(call, context);
    if (records)
        cuda_record_event(call, &(struct cuda_scratch){0}, handle);
    else
        cuda_wait_for_event(call, handle);
}

/* It takes no parameter, which a row cannot say. */
static int wrap_cuCtxSynchronize(void);
DEFINE_ENTRY(cuda, cuCtxSynchronize, wrap_cuCtxSynchronize, true);
NEWER_DECLARATION(cuCtxSynchronize)

/* The runtime starts most of its calls with one of the functions below, and in a host function or a forked child it gets
 * no further. Elsewhere they are only passed on, as a launch comes with a score of them. */
ALWAYS_INLINE bool may_be_refused(bool starts_work)
{
    return (current_thread && current_thread->callback_depth) || (starts_work && cuda_is_parents());
}

static RARELY_CALLED int not_permitted(const char *function, const void *caller)
{
    struct call call;
    if (cuda_call_begin(&call, function, caller))
        cuda_call_end(&call, STATUS_NOT_PERMITTED);
    return STATUS_NOT_PERMITTED;
}

#define FIRST_STEP(name, version, starts_work, parameters)                                       \
    CUDA_ROW(name, version, parameters, NO_ROLES)                                                \
    WRAPPER(cuda, NEWER, int, name##version, parameters)                                         \
    {                                                                                            \
        int (*real)(DECLARED parameters) = entry_real(&entry_##name##version, CALLER);           \
        if (unlikely(may_be_refused(starts_work)))                                               \
            return call_##name##version(real, CALLER, false, PASSED parameters);                 \
        int result = real(PASSED parameters);                                                    \
        return unlikely(result == STATUS_NOT_PERMITTED) ? not_permitted(#name, CALLER) : result; \
    }

/* clang-format off */
#define DEVICE (int) dev
#define CONTEXT (void *) ctx
#define NEW_CONTEXT ON_SUCCESS(create(&call, *pctx, flags)), ON_SUCCESS(cuda_note_unknown_imports())
#define NAMED_CONTEXT (ctx ? held_context(&call, ctx) : cuda_current_context(&call))

CUDA_CALL(cuInit, , ((unsigned) Flags), ON_SUCCESS(cuda_note_unknown_imports()))

FIRST_STEP(cuCtxGetCurrent, , true, ((void **) pctx))
FIRST_STEP(cuCtxSetCurrent, , true, (CONTEXT))
FIRST_STEP(cuCtxGetDevice, , true, ((int *) device))
FIRST_STEP(cuCtxGetDevice, _v2, true, ((int *) device, CONTEXT))
FIRST_STEP(cuCtxGetApiVersion, , true, (CONTEXT, (unsigned *) version))
FIRST_STEP(cuDevicePrimaryCtxGetState, , false, (DEVICE, (unsigned *) flags, (int *) active))

CUDA_CALL_AND_V2(cuCtxCreate, ((void **) pctx, (unsigned) flags, DEVICE), NEW_CONTEXT)
CUDA_CALL(cuCtxCreate, _v3, ((void **) pctx, (void *) paramsArray, (int) numParams, (unsigned) flags, DEVICE), NEW_CONTEXT)
CUDA_CALL(cuCtxCreate, _v4, ((void **) pctx, (void *) ctxCreateParams, (unsigned) flags, DEVICE), NEW_CONTEXT)
CUDA_CALL_AND_V2(cuCtxDestroy, (CONTEXT),
                 BEFORE_CALL(scratch.subject = held_context(&call, ctx)),
                 BEFORE_CALL(scratch.ending = begin_destroying(&call, ctx)),
                 ON_SUCCESS(clear(&call, scratch.subject, scratch.ending != NULL)),
                 AFTER_CALL(cuda_destroy_ends(&call, scratch.ending, result)))
CUDA_CALL(cuCtxDetach, , (CONTEXT), ON_SUCCESS(detach(&call, ctx)))
CUDA_CALL(cuCtxSetFlags, , ((unsigned) flags), ON_SUCCESS(take_flags(flags)))

CUDA_CALL(cuDevicePrimaryCtxRetain, , ((void **) pctx, DEVICE),
          ON_SUCCESS(adopt(&call, *pctx, dev)), ON_SUCCESS(cuda_note_unknown_imports()))
CUDA_CALL_AND_V2(cuDevicePrimaryCtxRelease, (DEVICE), ON_SUCCESS(release_primary(&call, dev)))
CUDA_CALL_AND_V2(cuDevicePrimaryCtxReset, (DEVICE), ON_SUCCESS(clear(&call, primary_of(dev), true)))
CUDA_CALL_AND_V2(cuDevicePrimaryCtxSetFlags, (DEVICE, (unsigned) flags), ON_SUCCESS(take_flags(flags)))

CUDA_CALL(cuCtxSynchronize, _v2, (CONTEXT), AWAITS_ALL_OF(NAMED_CONTEXT),
          BEFORE_CALL(cuda_wait_for_context(&call, scratch.awaited)), ON_SUCCESS(synchronized(&call)), ENDS_ROUND)
CUDA_CALL(cuCtxRecordEvent, , (CONTEXT, EVENT), BEFORE_CALL(use_event(&call, named_context(&call, ctx), hEvent, true)))
CUDA_CALL(cuCtxWaitEvent, , (CONTEXT, EVENT), BEFORE_CALL(use_event(&call, named_context(&call, ctx), hEvent, false)))
CUDA_CALL(cuGreenCtxRecordEvent, , (CONTEXT, EVENT),
          BEFORE_CALL(use_event(&call, cuda_green_context(&call, ctx), hEvent, true)))
CUDA_CALL(cuGreenCtxWaitEvent, , (CONTEXT, EVENT),
          BEFORE_CALL(use_event(&call, cuda_green_context(&call, ctx), hEvent, false)))

/* Access may be on already, through another library's call. */
CUDA_CALL(cuCtxEnablePeerAccess, , ((void *) peerContext, (unsigned) Flags),
          AFTER_CALL(result == 0 || result == STATUS_PEER_ACCESS_ALREADY_ENABLED ? set_peer(&call, peerContext, true) : (void) 0))
CUDA_CALL(cuCtxDisablePeerAccess, , ((void *) peerContext), ON_SUCCESS(set_peer(&call, peerContext, false)))
/* clang-format on */

/* The first version means the current context, as the second does with none. It ignores the argument. */
static int wrap_cuCtxSynchronize(void)
{
    return call_cuCtxSynchronize_v2(entry_real(&entry_cuCtxSynchronize, CALLER), CALLER, false, NULL);
}
