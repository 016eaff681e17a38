/* Executable graphs: their updates, and their launches, which replay a recording of the plan. */
#include "interpose/cuda/graphs.h"

struct executable {
    struct lock lock;
    struct plan *plan;           /* NULL if the driver did not tell */
    struct recording *recording; /* of the plan, unless it `is_stale` */
    struct object *last_launch;  /* a mark: launches of one executable run one after another */
    bool is_stale, may_have_disabled;
    bool is_in_doubt; /* a node has changed, and we do not know which */
};

enum { NO_LABEL = UINT32_MAX };

static void instantiate(struct call *call, const void *handle, const void *graph)
{
    struct executable *executable = arena_alloc(sizeof *executable);
    struct object *object = on_create(call, &cuda_executables, handle, cuda_driver(call), 0);
    executable->plan = plan_of(call, graph);
    executable->recording = recording_new(object, false);
    executable->last_launch = cuda_create_mark(call, executable);
    executable->is_stale = true;
    object->as_other = executable;
}

void cuda_executable_died(struct object *object)
{
    struct executable *executable = object->as_other;
    plan_free(executable->plan);
    recording_free(executable->recording);
    object_forget(executable->last_launch);
    arena_free(executable, sizeof *executable);
}

static struct step *step_of(const struct executable *executable, const void *node)
{
    if (executable->plan)
        ARRAY_EACH (step, executable->plan->steps)
            if (step->node == node)
                return step;
    return NULL;
}

static void note_doubt(struct call *call)
{
    note_unchecked(call_place(call), NOWHERE,
                   "%s changes a node that xpusan cannot match with the graph's, so its launches went unchecked",
                   call->function);
}

/* Takes `work`. */
static void set_work(struct call *call, const struct object *object, const void *node, struct work *work)
{
    struct executable *executable = object ? object->as_other : NULL;
    struct step *step = NULL;
    if (executable) {
        lock_take(&executable->lock);
        step = work ? step_of(executable, node) : NULL;
        if (step) {
            struct work *old = step->work;
            step->work = work;
            work = old;
        }
        executable->is_stale = true;
        executable->is_in_doubt |= !step;
        lock_drop(&executable->lock);
    }
    if (!step)
        note_doubt(call);
    work_drop(work);
}

/* The other types of node are known by their type alone, which no update changes. */
static void set_any_work(struct call *call, const struct object *object, const void *handle,
                         const struct cuda_node *node)
{
    if (node->type <= GRAPH_EVENT_RECORD && node->type != GRAPH_HOST)
        set_work(call, object, handle, node_work(call, node));
}

static void enable(struct call *call, const struct object *object, const void *node, bool is_enabled)
{
    struct executable *executable = object ? object->as_other : NULL;
    if (!executable)
        return;
    lock_take(&executable->lock);
    struct step *step = step_of(executable, node);
    if (step)
        step->is_disabled = !is_enabled;
    executable->is_stale = true;
    executable->is_in_doubt |= !step;
    executable->may_have_disabled |= !is_enabled;
    lock_drop(&executable->lock);
    if (!step)
        note_doubt(call);
}

/* Nodes that are disabled stay so, and only the driver knows which of the new graph's those are. */
static void update(struct call *call, const struct object *object, const void *graph)
{
    struct executable *executable = object ? object->as_other : NULL;
    if (!executable)
        return;
    struct plan *plan = plan_of(call, graph);
    lock_take(&executable->lock);
    struct plan *old = executable->plan;
    executable->plan = plan;
    executable->is_stale = true;
    bool is_in_doubt = executable->is_in_doubt = executable->may_have_disabled;
    lock_drop(&executable->lock);
    if (is_in_doubt)
        note_doubt(call);
    plan_free(old);
}

/* The block that the program may have put on purpose where a touch's freed one was, or NULL. It chooses the address of
 * what it reserves or registers, and a loop may see that its allocation has given the same block again. */
static struct object *replacement_in(const struct touch *touch)
{
    const struct object *old = object_recall(touch->object);
    if (likely(!touch->object.object || (old && !LOAD(old->dead))))
        return NULL;
    struct object *now = allocation_find(current_thread, (const void *)touch->region.begin, false);
    if (!now || !LOAD(now->references))
        return NULL;
    if (!old)
        return now;
    bool is_placed = old->type == &cuda_reservations || old->type == &cuda_registered_memory;
    bool is_repeated = now->site == old->site && now->handle == old->handle && now->bytes == old->bytes;
    return now->type == old->type && (is_placed || is_repeated) ? now : NULL;
}

/* Says whether its memory is known. The domain's lock guards the touch, which several executables may share. */
static bool follow_replacement(struct touch *touch)
{
    struct object *now = replacement_in(touch);
    if (now && now->as_memory.offset == touch->object_begin && touch->region.end <= touch->object_begin + now->bytes)
        touch->object = object_lasting_ref(now);
    return !now || object_if_alive(touch->object);
}

/* Through host memory, the program may hold a kernel back while it fills a later copy's source. */
static bool may_poll_host(const struct work *work, const struct touch *touch)
{
    struct object *memory = work->signature ? object_if_alive(touch->object) : NULL;
    return memory && memory_storage(memory)->is_on_host;
}

/* Each item's label is its index. */
static uint32_t record_work(struct recording *recording, struct work *work)
{
    struct command *command = draft_begin(recording->domain, NULL);
    command->origin.api = &cuda;
    command->origin.function = work ? work->function : "an empty node";
    command->origin.place = work ? work->place : NOWHERE;
    if (work) {
        command->origin.signature = signature_hold(work->signature);
        command->origin.event = work->signals;
        command->kernel = work->kernel;
        command->touches_any_memory = work->touches_any_memory;
        command->waits_for_unknown = work->waits_for_unknown;
        command->tells_unseen = work->tells_unseen;
        if (object_if_alive(work->awaits))
            command_add_wait(command, work->awaits);
        for (uint32_t i = 0; i < work->touch_count; i++) {
            bool is_known = follow_replacement(&work->touches[i]);
            if (is_known)
                *draft_add_touch(command, NULL) = work->touches[i];
            command->touches_any_memory |= !is_known || may_poll_host(work, &work->touches[i]);
        }
    }
    uint32_t label = recording->items.count;
    recording_add(recording, command, label)->may_outlive_event = true;
    return label;
}

/* Its first steps wait for `after`. A child graph lies between two empty items. */
static void record_plan(struct recording *recording, const struct plan *plan, uint32_t after)
{
    uint32_t *labels = arena_alloc((plan->steps.count + 1) * sizeof *labels);
    for (uint32_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = &plan->steps.at[i];
        const struct plan *child = step->work ? step->work->child : NULL;
        uint32_t first = labels[i] = record_work(recording, step->is_disabled || child ? NULL : step->work);
        PART_EACH (edge, step->edges)
            recording_add_edge(recording, labels[plan->edges.at[edge]]);
        if (!step->edges.count && after != NO_LABEL)
            recording_add_edge(recording, after);
        if (!child)
            continue;
        record_plan(recording, child, first);
        labels[i] = record_work(recording, NULL);
        for (uint32_t inner = first; inner < labels[i]; inner++)
            recording_add_edge(recording, inner);
    }
    arena_free(labels, (plan->steps.count + 1) * sizeof *labels);
}

/* Whether it names something that is gone, and that the driver does not mind. Counts its memory as used. */
static bool has_outlived_parts(struct recording *recording)
{
    ARRAY_EACH (wait, recording->waits)
        if (!object_if_alive(*wait))
            return true;
    ARRAY_EACH (touch, recording->touches)
        if (!cuda_used(object_if_alive(touch->object)) && replacement_in(touch))
            return true;
    return false;
}

static void launch(struct call *call, const struct object *object)
{
    struct executable *executable = object ? object->as_other : NULL;
    struct command *command = call->command;
    if (!command || command->is_recorded)
        return;
    if (!executable || !executable->plan || executable->is_in_doubt) {
        command->waits_for_unknown = command->touches_any_memory = true;
        command_note_telling(command, "launches a graph whose nodes are not known");
        return;
    }
    struct recording *recording = executable->recording;
    lock_take(&executable->lock);
    if (has_outlived_parts(recording) || executable->is_stale) {
        recording_clear(recording);
        domain_lock(recording->domain);
        record_plan(recording, executable->plan, NO_LABEL);
        domain_unlock(recording->domain);
        executable->is_stale = has_outlived_parts(recording);
    }
    lock_drop(&executable->lock);
    command_add_wait(command, object_ref(executable->last_launch));
    on_signal(call, executable->last_launch);
    on_replay(call, recording, STATUS_INVALID_VALUE);
}

struct destructor {
    void (*function)(void *);
    void *data;
    struct object *driver;
};

/* It runs once the launches that held its object are complete, and we do not know which those are. */
static void run_destructor(void *data)
{
    struct destructor destructor = *(struct destructor *)data;
    if (LOAD(process.checking) && !cuda_is_parents()) {
        callback_thread();
        arena_free(data, sizeof destructor);
        cuda_backlog_enter();
        on_context_idle(destructor.driver);
    }
    destructor.function(destructor.data);
}

static void follow_destructor(struct call *call, void **function, void **data)
{
    if (!*function)
        return;
    struct destructor *destructor = arena_alloc(sizeof *destructor);
    *destructor = (struct destructor){(void (*)(void *))(*function), *data, cuda_driver(call)};
    *function = (void *)run_destructor;
    *data = destructor;
}

/* clang-format off */
#define NEW_EXECUTABLE (void **) phGraphExec, GRAPH
#define INSTANTIATES SUBJECT(cuda_graphs, hGraph), ON_SUCCESS(instantiate(&call, *phGraphExec, hGraph))
#define EXECUTABLE (void *) hGraphExec
#define OF_EXECUTABLE SUBJECT(cuda_executables, hGraphExec)
#define SETS(work) OF_EXECUTABLE, ON_SUCCESS(set_work(&call, scratch.subject, hNode, work))
#define SETS_IT SETS(work_end(&call))
#define UPDATES SUBJECT(cuda_graphs, hGraph), OF_EXECUTABLE, ON_SUCCESS(update(&call, scratch.subject, hGraph))

CUDA_CALL_AND_V2(cuGraphInstantiate, (NEW_EXECUTABLE, (void *) phErrorNode, (char *) logBuffer, (size_t) bufferSize),
                 INSTANTIATES)
CUDA_CALL(cuGraphInstantiateWithFlags, , (NEW_EXECUTABLE, (unsigned long long) flags), INSTANTIATES)
CUDA_STREAM_CALL(cuGraphInstantiateWithParams, , _ptsz, (NEW_EXECUTABLE, (void *) instantiateParams), INSTANTIATES)
CUDA_CALL(cuGraphExecDestroy, , (EXECUTABLE), DESTROYS(cuda_executables, hGraphExec))

CUDA_STREAM_CALL(cuGraphUpload, , _ptsz, (EXECUTABLE, STREAM), ON_STREAM(hStream), IS_NO_NODE_IF(true), OF_EXECUTABLE)
CUDA_STREAM_CALL(cuGraphLaunch, , _ptsz, (EXECUTABLE, STREAM), ON_STREAM(hStream), IS_NO_NODE_IF(true), OF_EXECUTABLE,
                 BEFORE_CALL(launch(&call, scratch.subject)))

CUDA_CALL(cuGraphExecUpdate, , (EXECUTABLE, GRAPH, (void *) hErrorNode_out, (void *) updateResult_out), UPDATES)
CUDA_CALL(cuGraphExecUpdate, _v2, (EXECUTABLE, GRAPH, (void *) resultInfo), UPDATES)
CUDA_CALL(cuGraphExecKernelNodeSetParams, , (EXECUTABLE, NODE, KERNEL_NODE), LAUNCHES(1), SETS_IT)
CUDA_CALL(cuGraphExecKernelNodeSetParams, _v2, (EXECUTABLE, NODE, KERNEL_NODE), LAUNCHES(2), SETS_IT)
CUDA_CALL(cuGraphExecMemcpyNodeSetParams, , (EXECUTABLE, NODE, COPY_NODE, (void *) ctx), COPIES, SETS_IT)
CUDA_CALL(cuGraphExecMemsetNodeSetParams, , (EXECUTABLE, NODE, FILL_NODE, (void *) ctx), FILLS, SETS_IT)
CUDA_CALL(cuGraphExecEventRecordNodeSetEvent, , (EXECUTABLE, NODE, EVENT), RECORDS, SETS_IT)
CUDA_CALL(cuGraphExecEventWaitNodeSetEvent, , (EXECUTABLE, NODE, EVENT), AWAITS, SETS_IT)
CUDA_CALL(cuGraphExecChildGraphNodeSetParams, , (EXECUTABLE, NODE, (void *) childGraph),
          SUBJECT(cuda_graphs, childGraph), SETS(work_of_child(&call, childGraph)))
CUDA_CALL(cuGraphExecNodeSetParams, , (EXECUTABLE, NODE, ANY_NODE), DESCRIBES(node_is(&call, nodeParams)), OF_EXECUTABLE,
          ON_SUCCESS(set_any_work(&call, scratch.subject, hNode, nodeParams)))
CUDA_CALL(cuGraphNodeSetEnabled, , (EXECUTABLE, NODE, (unsigned) isEnabled), OF_EXECUTABLE,
          ON_SUCCESS(enable(&call, scratch.subject, hNode, isEnabled)))

CUDA_CALL(cuUserObjectCreate, ,
          ((void **) object_out, (void *) ptr, (void *) destroy, (unsigned) initialRefcount, (unsigned) flags),
          BEFORE_CALL(follow_destructor(&call, &destroy, &ptr)),
          ON_FAILURE(arena_free(destroy ? ptr : NULL, sizeof(struct destructor))))
/* clang-format on */
