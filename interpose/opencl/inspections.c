/* Puts the copies that an inspection needs before and after a launch, in the program's own queue. Each waits for the
 * one before, so that they keep their order in an out-of-order queue too. Nothing here waits for that queue. */
#include "interpose/opencl/deep.h"
#include "tracer/os/array.h"

#include <string.h>

struct cl_launch {
    struct inspection *inspection;
    struct cl_pinned_pool *pool; /* until the copies are back */
    cl_command_queue queue;
    cl_event own;          /* the launch's */
    ARRAY(cl_event) chain; /* of the launch and our commands. PoCL crashes if one fails that nobody holds */
    cl_event *wanted;      /* where the program wants an event, or NULL */
    bool is_refused;
    bool has_failed;      /* atomic, as is the next */
    uint32_t notices_due; /* from the driver */
    cl_uint wait_count;   /* of the program's */
    cl_event waits[];     /* those, and room for the last of the chain */
};

/* What the program's event must answer in place of our copy. */
struct stand_in {
    cl_command_type type;
    cl_event own; /* the launch's, in a queue with profiling, or if the kernel may be waiting for the host */
};

static size_t launch_bytes(cl_uint wait_count)
{
    return sizeof(struct cl_launch) + (wait_count + (size_t)1) * sizeof(cl_event);
}

static cl_event last_of(const struct cl_launch *launch)
{
    return launch->chain.count ? launch->chain.at[launch->chain.count - 1] : NULL;
}

/* Some drivers run a command although the one that it waits for has failed. */
static bool has_arrived(void *data)
{
    const struct cl_launch *launch = data;
    for (uint32_t i = 0; i < launch->chain.count; i++)
        if (cl_own_event_status(launch->chain.at[i]) != CL_COMPLETE)
            return false;
    return true;
}

static void release_event(cl_event event)
{
    if (!event)
        return;
    struct asking asking = asking_begin();
    DRIVER(clReleaseEvent)(event);
    asking_end(asking);
}

static void drop_pool(void *pool)
{
    cl_drop_pinned_pool(pool);
}

static void spend(struct cl_launch *launch, bool events, bool pool)
{
    while (events && launch->chain.count)
        cl_spend(cl_release_own_event, launch->chain.at[--launch->chain.count]);
    if (pool && launch->pool) {
        cl_spend(drop_pool, launch->pool);
        launch->pool = NULL;
    }
    cl_release_spent_if_safe();
}

/* Copies may outlast a launch that was refused or cancelled, so their events are held until the driver's notice. */
static void let_go(void *data, bool copies_are_back)
{
    struct cl_launch *launch = data;
    spend(launch, !launch->is_refused && !launch->inspection->is_cancelled, copies_are_back);
}

static void end(void *data)
{
    struct cl_launch *launch = data;
    spend(launch, true, true);
    ARRAY_FREE(launch->chain);
    arena_free(launch, launch_bytes(launch->wait_count));
}

static const struct inspector inspector = {has_arrived, let_go, end, cl_lend_pinned, cl_take_back_pinned};

static void CL_CALLBACK notice(cl_event event, cl_int status, void *data)
{
    struct cl_launch *launch = data;
    (void)event;
    if (status != CL_COMPLETE)
        STORE(launch->has_failed, true);
    if (ADD(launch->notices_due, -1))
        return;
    callback_thread();
    on_inspection_arrived(launch->inspection, !LOAD(launch->has_failed));
}

/* A failure among the program's events need not spread to the end of the chain. If the driver will not tell us when the
 * copies have ended, their memory is never freed. */
static void ask_for_notices(struct cl_launch *launch)
{
    uint32_t count = launch->wait_count ? launch->chain.count : launch->chain.count != 0;
    launch->notices_due = count + 1;
    for (uint32_t i = launch->chain.count - count; i < launch->chain.count; i++)
        DRIVER(clSetEventCallback)(launch->chain.at[i], CL_COMPLETE, notice, launch);
    notice(NULL, CL_COMPLETE, launch);
}

struct wait_list {
    cl_uint count;
    const cl_event *events;
};

static struct wait_list next_waits(struct cl_launch *launch, bool with_programs)
{
    cl_uint skipped = with_programs ? 0 : launch->wait_count;
    cl_uint count = launch->wait_count - skipped + (launch->chain.count != 0);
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
    *ARRAY_NEXT(launch->chain) = done;
    return true;
}

/* The guards are written anew for each launch, so it is never blamed for what came before. Behind a user event they
 * are written at once: if the launch were refused, they would hold the queue up in its place. That is too early where
 * the host may write meanwhile. */
static void copy_before(struct cl_launch *launch)
{
    bool is_blocked = launch->inspection->is_blocked;
    LIST_EACH (struct sample, sample, launch->inspection->samples, in_inspection)
        if (sample->kind == SAMPLE_GUARD && !sample->host_may_write)
            sample->is_taken = copy(launch, sample, NULL, !is_blocked);
    LIST_EACH (struct sample, sample, launch->inspection->samples, in_inspection)
        if (sample->kind != SAMPLE_GUARD || sample->host_may_write)
            sample->is_taken = copy(launch, sample, sample->before, true);
}

/* Intel's runtime fails only the commands that wait for a failed user event directly, so these do too. */
static void copy_after(struct cl_launch *launch)
{
    bool is_blocked = launch->inspection->is_blocked;
    LIST_EACH (struct sample, sample, launch->inspection->samples, in_inspection)
        if (!sample->is_taken || !copy(launch, sample, sample->after, is_blocked))
            on_copy_refused(sample);
    /* A later launch behind the same user event has had its guards written already. */
    LIST_EACH (struct sample, sample, launch->inspection->samples, in_inspection)
        if (is_blocked && sample->kind == SAMPLE_GUARD)
            copy(launch, sample, NULL, true);
}

struct cl_launch *cl_before_launch(struct call *call, cl_command_queue queue, cl_uint *wait_count,
                                   const cl_event **waits, cl_event **event)
{
    cl_uint count = *wait_count;
    cl_release_spent();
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
                                 .wait_count = count};
    if (count)
        memcpy(launch->waits, *waits, count * sizeof **waits);
    fences_open_for(call->command);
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
    launch->is_refused = true;
    if (uses_allocation && inspection_may_wait(launch->inspection))
        DRIVER(clWaitForEvents)(1, (cl_event[]){last_of(launch)});
}

void cl_after_launch(struct cl_launch *launch, bool succeeded, cl_event **event)
{
    struct asking asking = asking_begin();
    *event = launch->wanted;
    if (succeeded) {
        *ARRAY_NEXT(launch->chain) = launch->own;
        copy_after(launch);
        if (launch->wanted)
            DRIVER(clRetainEvent)(*launch->wanted = last_of(launch));
    } else {
        abandon(launch);
    }
    ask_for_notices(launch);
    asking_end(asking);
}

void cl_stand_in(const struct call *call, struct object *event, cl_event own, cl_command_type type)
{
    if (!event || event->handle == own)
        return;
    struct stand_in *stand_in = event->as_event.adapter_data;
    stand_in = event->as_event.adapter_data = stand_in ? stand_in : arena_alloc(sizeof *stand_in);
    cl_command_queue queue = (cl_command_queue)call->anchor->handle;
    cl_command_queue_properties properties = 0;
    release_event(stand_in->own);
    struct asking asking = asking_begin();
    stand_in->type = type;
    DRIVER(clGetCommandQueueInfo)(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    if ((properties & CL_QUEUE_PROFILING_ENABLE) || call->command->touches_host || call->command->touches_any_memory)
        DRIVER(clRetainEvent)(stand_in->own = own);
    asking_end(asking);
}

void cl_attach_launch(const struct call *call, const struct cl_launch *launch, struct object *event,
                      cl_command_type type)
{
    cl_stand_in(call, event, launch->own, type);
}

void cl_correct_event_info(const struct object *event, cl_event_info query, void *value)
{
    const struct stand_in *stand_in = event ? event->as_event.adapter_data : NULL;
    if (stand_in && value && query == CL_EVENT_COMMAND_TYPE)
        *(cl_command_type *)value = stand_in->type;
    if (!stand_in || !stand_in->own || !value || query != CL_EVENT_COMMAND_EXECUTION_STATUS)
        return;
    cl_int *status = value, own = *status > CL_RUNNING ? cl_own_event_status(stand_in->own) : CL_QUEUED;
    if (own == CL_RUNNING || own == CL_COMPLETE)
        *status = CL_RUNNING;
}

void cl_correct_profiling_info(const struct object *event, cl_profiling_info query, void *value)
{
    const struct stand_in *stand_in = event ? event->as_event.adapter_data : NULL;
    if (!stand_in || !stand_in->own || !value)
        return;
    struct asking asking = asking_begin();
    DRIVER(clGetEventProfilingInfo)(stand_in->own, query, sizeof(cl_ulong), value, NULL);
    asking_end(asking);
}

void cl_event_died(struct object *event)
{
    struct stand_in *stand_in = event->as_event.adapter_data;
    event_died(event);
    if (likely(!stand_in))
        return;
    event->as_event.adapter_data = NULL;
    release_event(stand_in->own);
    arena_free(stand_in, sizeof *stand_in);
}
