/* Streams, events and host functions. */
#include "interpose/cuda/cuda.h"
#include "tracer/options/libraries.h"
#include "tracer/os/module.h"

struct object *cuda_find_stream(struct call *call, struct cuda_scratch *scratch, void *handle)
{
    if (scratch->stream_handle)
        return scratch->stream;
    handle = scratch->stream_handle = handle ? handle : scratch->per_thread ? PER_THREAD_STREAM : LEGACY_STREAM;
    struct object *stream = handle == LEGACY_STREAM || handle == PER_THREAD_STREAM
                                ? cuda_default_stream(call, handle == PER_THREAD_STREAM)
                                : object_find(call->thread, &cuda_streams, handle);
    return scratch->stream = cuda_used(on_use_object(call, stream, "the stream", NOWHERE));
}

void cuda_begin_command(struct call *call, struct cuda_scratch *scratch, void *stream)
{
    cuda_find_stream(call, scratch, stream);
    if (scratch->stream)
        on_command(call, scratch->stream, scratch->stream->as_queue);
}

void cuda_begin_work(struct call *call, struct cuda_scratch *scratch, void *stream)
{
    cuda_find_stream(call, scratch, stream);
    if (scratch->stream && (likely(!LOAD(cuda_open_captures)) || !cuda_capture_begins_work(call, scratch)))
        on_command(call, scratch->stream, scratch->stream->as_queue);
}

void cuda_wait_for_earlier_work(struct call *call, struct cuda_scratch *scratch)
{
    struct command *own = call->command;
    on_command(call, scratch->stream, scratch->stream->as_queue);
    call->command->blocks = true;
    command_before_forward(call);
    scratch->wait = call->command;
    call->command = own;
}

void cuda_end_work(struct call *call, struct cuda_scratch *scratch, bool succeeded)
{
    if (unlikely(scratch->wait)) {
        struct command *own = call->command;
        call->command = scratch->wait;
        command_after_return(call, succeeded);
        call->command = own;
    }
    if (unlikely(!scratch->stream) && succeeded)
        on_order_lost(call, cuda_driver(call), "uses a stream whose creation was not seen", false);
    if (unlikely(scratch->graph) && succeeded)
        cuda_capture_ends_work(call, scratch);
}

static void create_stream(struct call *call, const void *handle, struct object *context, unsigned flags)
{
    if (context)
        cuda_attach_stream(on_create(call, &cuda_streams, handle, context, 0), !(flags & STREAM_NON_BLOCKING));
    else
        on_reveal(call, &cuda_streams, handle);
}

/* It stands for no work until it is recorded. */
static struct object *as_event(struct object *event, enum event_kind kind)
{
    event->as_event.state = EVENT_SIGNALLED;
    event->as_event.kind = kind;
    return event;
}

static void create_event(struct call *call, const void *handle, enum event_kind kind)
{
    struct object *context = cuda_current_context(call);
    as_event(on_create(call, &cuda_events, handle, context ? context : cuda_driver(call), 0), kind);
}

struct object *cuda_create_mark(struct call *call, const void *key)
{
    return as_event(cuda_create_hidden(call, &cuda_marks, key, cuda_driver(call)), EVENT_RENEWING);
}

static struct object *use_event(struct call *call, const void *handle)
{
    return cuda_used(on_use(call, &cuda_events, handle, "the event"));
}

void cuda_record_event(struct call *call, const struct cuda_scratch *scratch, const void *handle)
{
    struct object *event = use_event(call, handle);
    if (!event || !call->command)
        return;
    if (scratch->stream && !call->command->is_recorded && event->as_event.kind != EVENT_FOREIGN &&
        event->parent->type == &cuda_contexts)
        check_same_parent(call, event, scratch->stream, "the event");
    on_signal(call, event);
}

void cuda_wait_for_event(struct call *call, const void *handle)
{
    struct object *event = use_event(call, handle);
    if (call->command && event)
        command_add_wait(call->command, object_ref(event));
    else if (call->command)
        call->command->waits_for_unknown = true;
}

/* An event that we do not follow may stand for any work. */
static void seen_complete(struct call *call, const void *handle)
{
    struct object *event = live_object(call, &cuda_events, handle);
    if (event && LOAD(event->as_event.kind) != EVENT_FOREIGN)
        on_seen_complete(event);
    else
        on_context_idle(cuda_driver(call));
}

static void compare_contexts(struct call *call, const void *start_handle, const void *end_handle)
{
    struct object *start = live_object(call, &cuda_events, start_handle),
                  *end = live_object(call, &cuda_events, end_handle);
    if (start && end && start->parent->type == end->parent->type)
        check_same_parent(call, end, start, "the end");
}

/* Programs poll, so only an answer of "done" costs a command. */
static void stream_seen_idle(struct call *call, const struct cuda_scratch *scratch)
{
    if (!scratch->stream) {
        on_context_idle(cuda_driver(call));
        return;
    }
    on_command(call, scratch->stream, scratch->stream->as_queue);
    call->command->blocks = call->command->may_time_out = true;
    command_before_forward(call);
}

static const struct callback_kind host_function = {"a host function", TRIGGER_WORK, .must_not_call = true,
                                                   .holds_up_queue = true};

void cuda_call_not_permitted(struct call *call)
{
    const struct stack *stack = call_stack(call)->native;
    for (uint32_t i = 0; i < stack->depth && !call->thread->callback_depth; i++) {
        if (library_serves(module_frame_path(stack->frames[i]), cuda.name, LIBRARY_LOADER)) {
            report_call_in_callback(call, &host_function);
            return;
        }
    }
}

static void run_host_function(void *data)
{
    struct callback *callback = data;
    struct callback_entry entry;
    callback_enter(callback, &entry);
    ((void (*)(void *))callback->function)(callback->user_data);
    callback_leave(callback, &entry);
}

static void run_stream_callback(void *stream, int status, void *data)
{
    struct callback *callback = data;
    struct callback_entry entry;
    callback_enter(callback, &entry);
    ((void (*)(void *, int, void *))callback->function)(stream, status, callback->user_data);
    callback_leave(callback, &entry);
}

/* A graph gives its functions back to whoever asks, so a captured one stays as it is. */
static void put_trampoline(struct call *call, struct cuda_scratch *scratch, void **function, void **data, void *own)
{
    if (!call->command || call->command->is_recorded || !*function)
        return;
    call->command->touches_any_memory = true;
    *data = call->command->runs = scratch->callback =
        on_callback(call, &host_function, (void (*)(void))(*function), *data, NULL);
    *function = own;
}

/* clang-format off */
#define NEW_STREAM(context) ON_SUCCESS(create_stream(&call, *phStream, context, flags))
#define USES_EVENT(event) BEFORE_CALL(use_event(&call, event))
#define RECORDS(flags) ON_STREAM(hStream), IS_NO_NODE_IF(!((flags) & EVENT_IS_EXTERNAL)), \
    BEFORE_CALL(cuda_record_event(&call, &scratch, hEvent))
#define RUNS(trampoline) ON_STREAM(hStream), IS_NO_NODE_IF(true), \
    BEFORE_CALL(put_trampoline(&call, &scratch, &fn, &userData, (void *) (trampoline))), \
    ON_FAILURE(callback_discard(scratch.callback))

CUDA_CALL(cuStreamCreate, , ((void **) phStream, (unsigned) flags), NEW_STREAM(cuda_current_context(&call)))
CUDA_CALL(cuStreamCreateWithPriority, , ((void **) phStream, (unsigned) flags, (int) priority),
          NEW_STREAM(cuda_current_context(&call)))
CUDA_CALL(cuGreenCtxStreamCreate, , ((void **) phStream, (void *) greenCtx, (unsigned) flags, (int) priority),
          NEW_STREAM(cuda_green_context(&call, greenCtx)))
CUDA_CALL_AND_V2(cuStreamDestroy, (STREAM), DESTROYS(cuda_streams, hStream))

CUDA_STREAM_CALL(cuStreamSynchronize, , _ptsz, (STREAM), AWAITS_ALL_OF(cuda_find_stream(&call, &scratch, hStream)),
                 BEFORE_CALL(cuda_begin_command(&call, &scratch, hStream)), COMMAND_HAS(blocks, true), ENDS_ROUND,
                 AFTER_CALL(cuda_end_work(&call, &scratch, result == 0)))
CUDA_STREAM_CALL(cuStreamQuery, , _ptsz, (STREAM),
                 BEFORE_CALL(cuda_find_stream(&call, &scratch, hStream)), ON_SUCCESS(stream_seen_idle(&call, &scratch)))
CUDA_STREAM_CALL(cuStreamWaitEvent, , _ptsz, (STREAM, EVENT, (unsigned) Flags),
                 ON_STREAM(hStream), IS_NO_NODE_IF(!(Flags & EVENT_IS_EXTERNAL)),
                 BEFORE_CALL(cuda_wait_for_event(&call, hEvent)))

CUDA_STREAM_CALL(cuLaunchHostFunc, , _ptsz, (STREAM, (void *) fn, (void *) userData), RUNS(run_host_function))
CUDA_STREAM_CALL(cuLaunchHostFunc, _v2, _ptsz, (STREAM, (void *) fn, (void *) userData, (unsigned) syncMode),
                 RUNS(run_host_function))
CUDA_STREAM_CALL(cuStreamAddCallback, , _ptsz, (STREAM, (void *) fn, (void *) userData, (unsigned) flags),
                 RUNS(run_stream_callback))

CUDA_CALL(cuEventCreate, , ((void **) phEvent, (unsigned) Flags), ON_SUCCESS(create_event(&call, *phEvent, EVENT_RENEWING)))
CUDA_CALL_AND_V2(cuEventDestroy, (EVENT), DESTROYS(cuda_events, hEvent))
CUDA_STREAM_CALL(cuEventRecord, , _ptsz, (EVENT, STREAM), RECORDS(0))
CUDA_STREAM_CALL(cuEventRecordWithFlags, , _ptsz, (EVENT, STREAM, (unsigned) flags), RECORDS(flags))
CUDA_CALL(cuEventQuery, , (EVENT), USES_EVENT(hEvent), ON_SUCCESS(seen_complete(&call, hEvent)))
CUDA_CALL(cuEventSynchronize, , (EVENT),
          BEFORE_CALL(on_command(&call, cuda_driver(&call), NULL)), BEFORE_CALL(cuda_wait_for_event(&call, hEvent)),
          ENDS_ROUND)
CUDA_CALL_AND_V2(cuEventElapsedTime, ((float *) pMilliseconds, (void *) hStart, (void *) hEnd),
                 USES_EVENT(hStart), USES_EVENT(hEnd),
                 ON_SUCCESS(seen_complete(&call, hStart)), ON_SUCCESS(seen_complete(&call, hEnd)),
                 ON_FAILURE(result == STATUS_INVALID_HANDLE ? compare_contexts(&call, hStart, hEnd) : (void) 0))

CUDA_CALL(cuIpcGetEventHandle, , ((void *) pHandle, EVENT), USES_EVENT(hEvent),
          ON_SUCCESS(on_event_shared(&call, OBJECT(cuda_events, hEvent), "shares an event with other processes")))
CUDA_CALL(cuIpcOpenEventHandle, , ((void **) phEvent, (struct cuda_ipc_handle) handle),
          ON_SUCCESS(create_event(&call, *phEvent, EVENT_FOREIGN)))

/* This makes an event of another API's fence. */
CUDA_CALL(cuEventCreateFromEGLSync, , ((void **) phEvent, (void *) eglSync, (unsigned) flags),
          ON_SUCCESS(create_event(&call, *phEvent, EVENT_FOREIGN)))
/* clang-format on */
