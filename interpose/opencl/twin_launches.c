/* A launch becomes four commands in the program's queue: a fill of the scratch buffer, the twin, a read of its results,
 * and a read that clears a flag. The program's event is that of the last. Nothing here waits for that queue.
 *
 * The flag tells of the end without the driver's help. With a callback, NVIDIA's driver would hold the event on a thread
 * of its own, which may deadlock as pinned_memory.c describes. A query can block on PoCL and rusticl for as long as one
 * of the program's callbacks runs. */
#include "interpose/opencl/twins.h"

#include <string.h>

enum { FILL, TWIN, READ, FLAG, COMMANDS };

struct cl_geometry {
    cl_uint dimensions;
    const size_t *offset, *size, *group_size;
};

struct cl_diversion {
    struct call *call;
    void (*real)(void);
    cl_kernel kernel;
    cl_int status; /* of the twin's launch */
    cl_event own;  /* the twin's, with a reference */
};

struct twin_launch {
    struct watch *watch;
    struct cl_scratch_buffer *scratch;
    struct cl_pinned_pool *pool;
    struct loan loan;
    void *results; /* from the arena, where there is no loan */
    uint64_t result_bytes;
    cl_event events[COMMANDS]; /* PoCL crashes if one fails that nobody holds */
    int last;                  /* that was enqueued, or -1 */
};

static uint64_t pending_result_bytes; /* atomic */

static void release(void *data)
{
    struct twin_launch *launch = data;
    for (int i = 0; i < COMMANDS; i++)
        if (launch->events[i])
            cl_release_own_event(launch->events[i]);
    if (launch->scratch)
        cl_drop_scratch(launch->scratch);
    if (launch->loan.memory)
        cl_take_back_pinned(launch->loan);
    cl_drop_pinned_pool(launch->pool);
    arena_free(launch->results, launch->result_bytes);
    ADD(pending_result_bytes, -launch->result_bytes);
    arena_free(launch, sizeof *launch);
}

static void let_go(void *launch)
{
    cl_spend(release, launch);
    cl_release_spent_if_safe();
}

static bool ask_if_ended(void *data)
{
    const struct twin_launch *launch = data;
    return !driver_is_calling_back() && cl_own_event_status(launch->events[launch->last]) <= CL_COMPLETE;
}

static bool take_memory(struct twin_launch *launch, struct call *call)
{
    struct watch *watch = launch->watch;
    struct object *context = call->anchor->context;
    ADD(pending_result_bytes, launch->result_bytes = watch->result_bytes + sizeof *watch->is_running);
    launch->loan = cl_lend_pinned(context, launch->result_bytes);
    launch->results = launch->loan.memory ? NULL : arena_try_alloc(launch->result_bytes);
    watch->results = launch->loan.memory ? (void *)launch->loan.memory : launch->results;
    if (!watch->results)
        return false;
    watch->is_running = (uint8_t *)watch->results + watch->result_bytes;
    watch->results->is_missing = *watch->is_running = true;
    return (launch->scratch = cl_take_scratch(context, call->command, watch->scratch_bytes));
}

static int set_argument(void *instance, uint32_t index, size_t size, const void *value)
{
    return DRIVER(clSetKernelArg)(instance, index, size, value);
}

static cl_int pass(const struct kept *kept, cl_kernel instance, struct watch *watch)
{
    if (kept->is_setting)
        return ((__typeof__(clSetKernelExecInfo) *)kept->set)(instance, kept->key, kept->size, kept->bytes);
    watch_see_argument(watch, kept, kept->set ? NULL : &cl_mems);
    return kept->set
               ? ((__typeof__(clSetKernelArgSVMPointer) *)kept->set)(instance, kept->key, *(void *const *)kept->bytes)
               : set_argument(instance, kept->key, kept->size, kept->bytes);
}

static bool pass_all(const struct object *kernel, cl_kernel instance, struct watch *watch)
{
    kept_list list = kernel_copy_kept(kernel);
    uint32_t passed = 0;
    bool is_taken = true;
    ARRAY_EACH (kept, list) {
        is_taken &= pass(kept, instance, watch) == CL_SUCCESS;
        passed += !kept->is_setting;
    }
    kept_list_free(&list);
    return is_taken && passed == watch->count;
}

/* Intel's runtime fails only the commands that wait for a failed user event directly, so the reads do too. */
static cl_int enqueue(struct twin_launch *launch, cl_kernel instance, cl_command_queue queue,
                      struct cl_geometry geometry, cl_uint wait_count, const cl_event *program_waits)
{
    static const cl_ulong zero;
    const struct watch *watch = launch->watch;
    cl_mem scratch = cl_scratch_handle(launch->scratch);
    cl_int status = DRIVER(clEnqueueFillBuffer)(queue, scratch, &zero, sizeof zero, 0, watch->scratch_bytes, 0, NULL,
                                                &launch->events[FILL]);
    if (status)
        return status;
    size_t bytes = (wait_count + (size_t)1) * sizeof(cl_event);
    cl_event *waits = arena_alloc(bytes);
    if (wait_count)
        memcpy((void *)waits, (const void *)program_waits, wait_count * sizeof(cl_event));
    waits[wait_count] = launch->events[FILL];
    status = DRIVER(clEnqueueNDRangeKernel)(queue, instance, geometry.dimensions, geometry.offset, geometry.size,
                                            geometry.group_size, wait_count + 1, waits, &launch->events[TWIN]);
    waits[wait_count] = launch->events[TWIN];
    if (!status)
        status = DRIVER(clEnqueueReadBuffer)(queue, scratch, CL_FALSE, 0, watch->result_bytes, watch->results,
                                             wait_count + 1, waits, &launch->events[READ]);
    waits[wait_count] = launch->events[READ];
    if (!status)
        status = DRIVER(clEnqueueReadBuffer)(queue, scratch, CL_FALSE, offsetof(struct xs_report, is_missing),
                                             sizeof *watch->is_running, watch->is_running, wait_count + 1, waits,
                                             &launch->events[FLAG]);
    arena_free((void *)waits, bytes);
    return status;
}

static bool plan(struct twin_launch *launch, struct call *call, const struct cl_twin *twin, cl_kernel instance,
                 struct cl_geometry geometry)
{
    struct watch *watch = launch->watch;
    watch->dimensions = geometry.dimensions;
    for (cl_uint axis = 0; axis < geometry.dimensions; axis++) {
        watch->global_offset[axis] = geometry.offset ? geometry.offset[axis] : 0;
        watch->global_size[axis] = geometry.size[axis];
    }
    if (!instance || !pass_all(object_recall(call->command->kernel), instance, watch))
        return false;
    uint64_t most_results = MOST_RESULT_BYTES;
    watch_plan(watch, (struct watch_room){
                          cl_scratch_room(call->anchor->context, call->command, twin->room.scratch_bytes),
                          most_results - smaller(LOAD(pending_result_bytes), most_results), twin->room.local_bytes});
    return take_memory(launch, call) &&
           watch_pass_arguments(watch, cl_scratch_handle(launch->scratch), set_argument, instance);
}

/* Returns the last command that was enqueued, or -1. */
static int launch_instance(struct twin_launch *launch, struct call *call, struct cl_twin *twin, cl_command_queue queue,
                           struct cl_geometry geometry, cl_uint wait_count, const cl_event *waits, cl_int *status)
{
    cl_kernel instance = cl_borrow_twin(twin);
    *status = plan(launch, call, twin, instance, geometry)
                  ? enqueue(launch, instance, queue, geometry, wait_count, waits)
                  : CL_INVALID_KERNEL_ARGS;
    cl_return_twin(twin, instance);
    if (launch->scratch)
        cl_scratch_is_enqueued(launch->scratch, LOAD(call->command->queue->in_order));
    int last = FLAG;
    while (last >= 0 && !launch->events[last])
        last--;
    return last;
}

/* The driver refuses the others, or has nothing to run. */
static bool is_plain(struct cl_geometry geometry, cl_uint wait_count, const cl_event *waits)
{
    if (geometry.dimensions - 1 >= 3 || !geometry.size || !wait_count != !waits ||
        (wait_count && !array_is_readable((const void *)waits, wait_count, sizeof(cl_event))))
        return false;
    for (cl_uint axis = 0; axis < geometry.dimensions; axis++)
        if (!geometry.size[axis])
            return false;
    return true;
}

static struct cl_twin *twin_to_launch(struct call *call, cl_command_queue queue)
{
    const struct object *kernel = call->command ? object_recall(call->command->kernel) : NULL;
    cl_device_id device = NULL;
    if (!kernel || !call->command->origin.signature || kernel->context != call->anchor->context) {
        note_unchecked(NOWHERE, NOWHERE, "a kernel whose queue or program is not known was not checked inside");
        return NULL;
    }
    DRIVER(clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&device, NULL);
    return cl_twin_for(call->command->origin.signature, kernel->context, device);
}

/* False if the kernel is to run as it is. */
static bool launch_twin(struct cl_diversion *outcome, cl_command_queue queue, struct cl_geometry geometry,
                        cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    struct call *call = outcome->call;
    struct cl_twin *twin = is_plain(geometry, wait_count, waits) ? twin_to_launch(call, queue) : NULL;
    if (!twin)
        return false;
    struct twin_launch *launch = arena_alloc(sizeof *launch);
    struct watch *watch = watch_new(call->command, twin->reply, twin->description);
    *launch = (struct twin_launch){.watch = watch, .pool = cl_hold_pinned_pool(call->anchor->context)};
    int last = launch->last = launch_instance(launch, call, twin, queue, geometry, wait_count, waits, &outcome->status);
    if (last < 0) {
        release(launch);
        watch_discard(watch);
        return false;
    }
    if (event && last >= TWIN)
        DRIVER(clRetainEvent)(*event = launch->events[last]);
    if (last >= TWIN)
        DRIVER(clRetainEvent)(outcome->own = launch->events[TWIN]);
    watch->let_go = let_go;
    watch->ask_if_ended = ask_if_ended;
    watch->data = launch;
    watch_begin(watch, last == FLAG ? call->command : NULL);
    return last >= TWIN;
}

struct cl_diversion *cl_divert_launch(struct call *call, void (*real)(void), cl_kernel kernel)
{
    struct cl_diversion *diversion = arena_alloc(sizeof *diversion);
    *diversion = (struct cl_diversion){.call = call, .real = real, .kernel = kernel};
    cl_release_spent_if_safe();
    return diversion;
}

cl_int cl_diverted_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel stand_in, cl_uint dimensions,
                                          const size_t *offset, const size_t *size, const size_t *group_size,
                                          cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    struct cl_diversion *diversion = (struct cl_diversion *)stand_in;
    struct asking asking = asking_begin();
    bool is_launched = launch_twin(diversion, queue, (struct cl_geometry){dimensions, offset, size, group_size},
                                   wait_count, waits, event);
    asking_end(asking);
    return is_launched ? CL_SUCCESS
                       : ((__typeof__(clEnqueueNDRangeKernel) *)diversion->real)(
                             queue, diversion->kernel, dimensions, offset, size, group_size, wait_count, waits, event);
}

cl_int cl_diverted_clEnqueueTask(cl_command_queue queue, cl_kernel stand_in, cl_uint wait_count, const cl_event *waits,
                                 cl_event *event)
{
    static const size_t one = 1;
    struct cl_diversion *diversion = (struct cl_diversion *)stand_in;
    struct asking asking = asking_begin();
    bool is_launched =
        launch_twin(diversion, queue, (struct cl_geometry){1, NULL, &one, &one}, wait_count, waits, event);
    asking_end(asking);
    return is_launched
               ? CL_SUCCESS
               : ((__typeof__(clEnqueueTask) *)diversion->real)(queue, diversion->kernel, wait_count, waits, event);
}

void cl_end_diversion(struct cl_diversion *diversion, bool succeeded, const cl_event *event, cl_command_type type)
{
    struct call *call = diversion->call;
    if (succeeded && diversion->status) {
        const char *name = opencl.status_name(diversion->status);
        note_no_twin(call->command->origin.signature,
                     name_printf("the driver does not launch its twin: %s", name ? name : "it gives no reason").text);
    }
    if (diversion->own) {
        cl_stand_in(call, event ? live_object(call, &cl_events, *event) : NULL, diversion->own, type);
        cl_spend(cl_release_own_event, diversion->own);
    }
    arena_free(diversion, sizeof *diversion);
    cl_release_spent_if_safe();
}
