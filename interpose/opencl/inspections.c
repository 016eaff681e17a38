/* Puts the copies that an inspection needs before and after a launch, in the program's own queue. Each waits for the
 * one before, so that they keep their order in an out-of-order queue too. Nothing here waits for that queue. */
#include "interpose/opencl/deep.h"
#include "tracer/checks/describe.h"
#include "tracer/deep/inspection.h"
#include "tracer/model/order/event.h"

#include <string.h>

struct cl_launch {
    struct inspection *inspection;
    struct cl_pinned_pool *pool;
    cl_command_queue queue;
    cl_event own;    /* the launch's */
    cl_event *chain; /* of all our commands and the launch, in order. PoCL crashes if one fails that nobody holds */
    uint32_t chain_length, chain_capacity;
    cl_event *wanted;   /* where the program wants an event, or NULL */
    bool is_gated;      /* it waits for a user event */
    cl_uint wait_count; /* of the program's */
    cl_event waits[];   /* those, and room for the last of the chain */
};

/* What the program's event must answer in place of our copy. */
struct stand_in {
    cl_command_type type;
    cl_event profiled; /* NULL in a queue with no profiling */
};

static size_t launch_bytes(cl_uint wait_count)
{
    return sizeof(struct cl_launch) + (wait_count + (size_t)1) * sizeof(cl_event);
}

static cl_event last_of(const struct cl_launch *launch)
{
    return launch->chain_length ? launch->chain[launch->chain_length - 1] : NULL;
}

static void extend(struct cl_launch *launch, cl_event event)
{
    launch->chain = arena_grow(launch->chain, sizeof event, launch->chain_length, &launch->chain_capacity);
    launch->chain[launch->chain_length++] = event;
}

/* Some drivers run a command although the one that it waits for has failed. */
static bool has_arrived(void *data)
{
    const struct cl_launch *launch = data;
    cl_int status = CL_COMPLETE;
    struct asking asking = asking_begin();
    for (uint32_t i = 0; i < launch->chain_length && status == CL_COMPLETE; i++)
        if (DRIVER(clGetEventInfo)(launch->chain[i], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL))
            status = CL_QUEUED;
    asking_end(asking);
    return status == CL_COMPLETE;
}

static void release_event(cl_event event)
{
    if (!event)
        return;
    struct asking asking = asking_begin();
    DRIVER(clReleaseEvent)(event);
    asking_end(asking);
}

static void end(void *data)
{
    struct cl_launch *launch = data;
    for (uint32_t i = 0; i < launch->chain_length; i++)
        release_event(launch->chain[i]);
    cl_drop_pinned_pool(launch->pool);
    arena_free(launch->chain, launch->chain_capacity * sizeof *launch->chain);
    arena_free(launch, launch_bytes(launch->wait_count));
}

static const struct inspector inspector = {has_arrived, end, cl_lend_pinned, cl_take_back_pinned};

static void CL_CALLBACK arrived(cl_event event, cl_int status, void *data)
{
    struct cl_launch *launch = data;
    (void)event;
    callback_thread();
    on_inspection_arrived(launch->inspection, status == CL_COMPLETE && has_arrived(launch));
}

struct wait_list {
    cl_uint count;
    const cl_event *events;
};

static struct wait_list next_waits(struct cl_launch *launch, bool with_programs)
{
    cl_uint skipped = with_programs ? 0 : launch->wait_count;
    cl_uint count = launch->wait_count - skipped + (launch->chain_length != 0);
    launch->waits[launch->wait_count] = last_of(launch);
    return (struct wait_list){count, count ? launch->waits + skipped : NULL};
}

static cl_int copy_block(cl_command_queue queue, const struct sample *sample, void *into, struct wait_list waits,
                         cl_event *done)
{
    char *device = (char *)sample->root->handle + sample->offset;
    usm_copy_function *copier =
        sample->root->type == &cl_usm ? cl_usm_copier(sample->root->context) : DRIVER(clEnqueueSVMMemcpy);
    return copier ? copier(queue, CL_FALSE, into ? into : device, into ? (void *)device : guard_pattern, sample->bytes,
                           waits.count, waits.events, done)
                  : CL_INVALID_OPERATION;
}

static cl_int copy_buffer(cl_command_queue queue, const struct sample *sample, void *into, struct wait_list waits,
                          cl_event *done)
{
    cl_mem whole = cl_whole_buffer(sample->root), buffer = whole ? whole : (cl_mem)sample->root->handle;
    size_t offset = sample->offset + (whole ? GUARD_BYTES : 0);
    if (into)
        return DRIVER(clEnqueueReadBuffer)(queue, buffer, CL_FALSE, offset, sample->bytes, into, waits.count,
                                           waits.events, done);
    return DRIVER(clEnqueueWriteBuffer)(queue, buffer, CL_FALSE, offset, sample->bytes, guard_pattern, waits.count,
                                        waits.events, done);
}

/* With nothing to read into, it writes the pattern. */
static bool copy(struct cl_launch *launch, const struct sample *sample, void *into, bool after_programs_waits)
{
    cl_event done = NULL;
    if ((object_is_allocation(sample->root) ? copy_block : copy_buffer)(
            launch->queue, sample, into, next_waits(launch, after_programs_waits), &done) != CL_SUCCESS)
        return false;
    extend(launch, done);
    return true;
}

static bool is_gated(struct call *call, const cl_event *waits, cl_uint count)
{
    for (cl_uint i = 0; i < count; i++)
        if (event_is_blocked(live_object(call, &cl_events, waits[i])))
            return true;
    return false;
}

/* The guards are written anew for each launch, so it is never blamed for what came before. Behind a user event they
 * are written at once: if the launch were refused, they would hold the queue up in its place. */
static void copy_before(struct cl_launch *launch)
{
    LIST_EACH (struct sample, sample, launch->inspection->samples, in_inspection)
        if (sample->kind == SAMPLE_GUARD)
            sample->is_taken = copy(launch, sample, NULL, !launch->is_gated);
    LIST_EACH (struct sample, sample, launch->inspection->samples, in_inspection)
        if (sample->kind != SAMPLE_GUARD)
            sample->is_taken = copy(launch, sample, sample->before, true);
}

/* Intel's runtime fails only the commands that wait for a failed user event directly, so these do too. */
static void copy_after(struct cl_launch *launch)
{
    const struct origin *origin = &launch->inspection->origin;
    LIST_EACH (struct sample, sample, launch->inspection->samples, in_inspection)
        if (!(sample->is_taken = sample->is_taken && copy(launch, sample, sample->after, launch->is_gated)))
            note_unchecked(origin->place, NOWHERE,
                           "%s: the driver refused to copy an argument, so it is not checked for stray writes",
                           command_name(origin).text);
    /* A later launch behind the same user event has had its guards written already. */
    LIST_EACH (struct sample, sample, launch->inspection->samples, in_inspection)
        if (launch->is_gated && sample->kind == SAMPLE_GUARD)
            copy(launch, sample, NULL, true);
}

struct cl_launch *cl_before_launch(struct call *call, cl_command_queue queue, cl_uint *wait_count,
                                   const cl_event **waits, cl_event **event)
{
    cl_uint count = *wait_count;
    if (!call->command || ((count || *waits) && !array_is_readable(*waits, count, sizeof **waits)))
        return NULL;
    struct inspection *inspection = on_inspect(call, &inspector, cl_data_of(call->anchor)->device_count == 1);
    if (!inspection)
        return NULL;
    struct cl_launch *launch = inspection->data = arena_alloc(launch_bytes(count));
    *launch = (struct cl_launch){.inspection = inspection,
                                 .pool = cl_hold_pinned_pool(call->anchor->context),
                                 .queue = queue,
                                 .wanted = *event,
                                 .is_gated = is_gated(call, *waits, count),
                                 .wait_count = count};
    if (count)
        memcpy(launch->waits, *waits, count * sizeof **waits);
    struct asking asking = asking_begin();
    copy_before(launch);
    asking_end(asking);
    struct wait_list list = next_waits(launch, true);
    *wait_count = list.count;
    *waits = list.events;
    *event = &launch->own;
    return launch;
}

/* The program may free an allocation at once, which would not wait for our copies as a buffer does. */
static void abandon(struct cl_launch *launch)
{
    bool uses_allocation = false;
    LIST_EACH (struct sample, sample, launch->inspection->samples, in_inspection) {
        uses_allocation |= sample->is_taken && object_is_allocation(sample->root);
        sample->is_taken = false;
    }
    const struct domain *domain = launch->inspection->command->domain;
    if (uses_allocation && !LOAD(domain->order.blocked_count) && !launch->is_gated && !current_thread->callback_depth)
        DRIVER(clWaitForEvents)(1, &launch->chain[launch->chain_length - 1]);
}

void cl_after_launch(struct cl_launch *launch, bool succeeded, cl_event **event)
{
    struct asking asking = asking_begin();
    *event = launch->wanted;
    if (succeeded) {
        extend(launch, launch->own);
        copy_after(launch);
        if (launch->wanted)
            DRIVER(clRetainEvent)(*launch->wanted = last_of(launch));
    } else {
        abandon(launch);
    }
    /* If the driver will not tell us when the copies have ended, their memory is never freed. */
    if (launch->chain_length)
        DRIVER(clSetEventCallback)(last_of(launch), CL_COMPLETE, arrived, launch);
    else
        on_inspection_arrived(launch->inspection, false);
    asking_end(asking);
}

void cl_attach_launch(const struct cl_launch *launch, struct object *event, cl_command_type type)
{
    if (!event || event->handle == launch->own)
        return;
    struct stand_in *stand_in = event->as_event.adapter_data = arena_alloc(sizeof *stand_in);
    cl_command_queue_properties properties = 0;
    struct asking asking = asking_begin();
    stand_in->type = type;
    DRIVER(clGetCommandQueueInfo)(launch->queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    if (properties & CL_QUEUE_PROFILING_ENABLE)
        DRIVER(clRetainEvent)(stand_in->profiled = launch->own);
    asking_end(asking);
}

void cl_correct_event_info(const struct object *event, cl_event_info query, void *value)
{
    const struct stand_in *stand_in = event ? event->as_event.adapter_data : NULL;
    if (stand_in && value && query == CL_EVENT_COMMAND_TYPE)
        *(cl_command_type *)value = stand_in->type;
}

void cl_correct_profiling_info(const struct object *event, cl_profiling_info query, void *value)
{
    const struct stand_in *stand_in = event ? event->as_event.adapter_data : NULL;
    if (!stand_in || !stand_in->profiled || !value)
        return;
    struct asking asking = asking_begin();
    DRIVER(clGetEventProfilingInfo)(stand_in->profiled, query, sizeof(cl_ulong), value, NULL);
    asking_end(asking);
}

void cl_event_died(struct object *event)
{
    struct stand_in *stand_in = event->as_event.adapter_data;
    event_died(event);
    if (likely(!stand_in))
        return;
    event->as_event.adapter_data = NULL;
    release_event(stand_in->profiled);
    arena_free(stand_in, sizeof *stand_in);
}
