/* Graphs, captured and explicit, and their updates. */
#include "scenario.h"

#include <semaphore.h>

static void begin_capture(CUstream stream)
{
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraph end_capture(CUstream stream)
{
    CUgraph graph;
    OK(cuStreamEndCapture(stream, &graph));
    return graph;
}

static CUgraph new_graph(void)
{
    CUgraph graph;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUgraphExec instance_of(CUgraph graph)
{
    CUgraphExec executable;
    OK(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

static CUgraphExec in_place_of(CUgraph graph)
{
    CUgraphExec executable = instance_of(graph);
    OK(cuGraphDestroy(graph));
    return executable;
}

#define FILL_OF(data) (&(CUDA_MEMSET_NODE_PARAMS){data, 0, 7, sizeof(int), N, 1})

static CUgraphNode add_fill(CUgraph graph, CUgraphNode after, CUdeviceptr data)
{
    CUgraphNode node;
    OK(cuGraphAddMemsetNode(&node, graph, after ? &after : NULL, after != NULL, FILL_OF(data), context));
    return node;
}

static CUgraph graph_that_fills(CUdeviceptr data)
{
    begin_capture(first);
    OK(set(first, data));
    return end_capture(first);
}

FAULTY(early_fork, "queue-race")
{
    CUdeviceptr in = new_buffer(), out = new_buffer();
    begin_capture(first);
    if (bug)
        order(first, second);
    OK(set(first, in));
    if (!bug)
        order(first, second);
    OK(copy(second, out, in)); /* early_fork */
    order(second, first);
    OK(cuGraphLaunch(in_place_of(end_capture(first)), first));
}

CORRECT(captured_work_does_not_run)
{
    CUdeviceptr data = new_buffer();
    OK(set(second, data));
    CUgraphExec executable = in_place_of(graph_that_fills(data));
    OK(cuGraphLaunch(executable, second));
    OK(cuGraphLaunch(executable, first));
    OK(cuGraphLaunch(executable, second));
    OK(cuGraphExecDestroy(executable));
}

FAULTY(launch_beside_a_stream, "queue-race")
{
    CUdeviceptr data = new_buffer();
    OK(cuGraphLaunch(in_place_of(graph_that_fills(data)), new_stream(0)));
    OK(set(bug ? second : NULL, data)); /* launch_beside_a_stream */
}

FAULTY(two_instances, "queue-race")
{
    CUgraph graph = graph_that_fills(new_buffer());
    OK(cuGraphLaunch(instance_of(graph), first));
    OK(cuGraphLaunch(instance_of(graph), bug ? second : first)); /* two_instances */
}

FAULTY(a_capture_on_the_threads_own_stream, "queue-race")
{
    CUdeviceptr data = new_buffer();
    begin_capture(CU_STREAM_PER_THREAD);
    OK(set(CU_STREAM_PER_THREAD, data));
    CUgraphExec executable = in_place_of(end_capture(CU_STREAM_PER_THREAD));
    OK(set(first, data));
    OK(cuGraphLaunch(executable, bug ? second : first)); /* a_capture_on_the_threads_own_stream */
}

FAULTY(an_edge_added_later, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUgraph graph = new_graph();
    CUgraphNode later = add_fill(graph, NULL, data), between;
    CUgraphNode earlier = add_fill(graph, NULL, data); /* an_edge_added_later */
    OK(cuGraphAddEmptyNode(&between, graph, &earlier, 1));
    if (!bug)
        OK(cuGraphAddDependencies(graph, &between, &later, NULL, 1));
    OK(cuGraphLaunch(in_place_of(graph), first));
}

FAULTY(a_clone_is_changed, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUgraph graph = new_graph(), clone;
    CUgraphNode node = add_fill(graph, NULL, new_buffer()), twin;
    add_fill(graph, NULL, data);
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphNodeFindInClone(&twin, node, clone));
    OK(cuGraphMemsetNodeSetParams(bug ? twin : node, FILL_OF(data))); /* a_clone_is_changed */
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(in_place_of(clone), first));
}

FAULTY(a_child_graph, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUgraph graph = new_graph(), child = graph_that_fills(data);
    CUgraphNode before = add_fill(graph, NULL, data), node;
    OK(cuGraphAddChildGraphNode(&node, graph, &before, 1, child));
    OK(cuGraphDestroy(child));
    add_fill(graph, bug ? before : node, data); /* a_child_graph */
    OK(cuGraphLaunch(in_place_of(graph), first));
}

CORRECT(a_child_graph_is_changed_in_place)
{
    CUdeviceptr data = new_buffer();
    CUgraph graph = new_graph(), child = graph_that_fills(data);
    CUgraphNode node, inner;
    OK(cuGraphAddChildGraphNode(&node, graph, NULL, 0, child));
    OK(cuGraphDestroy(child));
    OK(cuGraphChildGraphNodeGetGraph(node, &child));
    OK(cuGraphGetNodes(child, &inner, &(size_t){1}));
    OK(cuGraphMemsetNodeSetParams(inner, FILL_OF(new_buffer())));
    OK(cuMemFree(data));
    OK(cuGraphLaunch(in_place_of(graph), first));
}

FAULTY(a_freed_address, "use-after-release")
{
    CUdeviceptr data = new_buffer();
    CUgraphExec executable = in_place_of(graph_that_fills(data));
    CUgraphExecUpdateResultInfo result;
    OK(cuGraphLaunch(executable, first));
    OK(cuMemFree(data));
    data = new_buffer();
    if (!bug)
        OK(cuGraphExecUpdate(executable, graph_that_fills(data), &result));
    OK_IF_FIXED(cuGraphLaunch(executable, first)); /* a_freed_address */
}

ONLY_HERE FAULTY(memory_is_registered_anew, "use-after-release")
{
    int *staging = memset(aligned_alloc(4096, 4096), 0, 4096);
    CUdeviceptr data = new_buffer();
    OK(cuMemHostRegister(staging, 4096, 0));
    begin_capture(first);
    OK(copy(first, data, at(staging)));
    CUgraphExec executable = in_place_of(end_capture(first));
    OK(cuGraphLaunch(executable, first));
    OK(cuMemHostUnregister(staging));
    if (!bug)
        OK(cuMemHostRegister(staging, 4096, 0));
    OK_IF_FIXED(cuGraphLaunch(executable, first)); /* memory_is_registered_anew */
}

FAULTY(a_kernels_freed_argument, "use-after-release")
{
    CUdeviceptr data = new_buffer(), old = data;
    CUDA_KERNEL_NODE_PARAMS kernel = {fill_kernel, 1, 1, 1, N, 1, 1, .kernelParams = (void *[]){&data}};
    CUgraph graph = new_graph();
    CUgraphNode node;
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, &kernel));
    CUgraphExec executable = instance_of(graph);
    data = new_buffer();
    if (!bug)
        OK(cuGraphExecKernelNodeSetParams(executable, node, &kernel));
    OK(cuMemFree(old));
    OK_IF_FIXED(cuGraphLaunch(executable, first)); /* a_kernels_freed_argument */
}

FAULTY(an_update_makes_a_race, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUgraph graph = new_graph();
    CUgraphNode node = add_fill(graph, NULL, new_buffer());
    add_fill(graph, NULL, data);
    CUgraphExec executable = instance_of(graph);
    OK(cuGraphLaunch(executable, first));
    OK(cuGraphExecMemsetNodeSetParams(executable, node, FILL_OF(data), context)); /* an_update_makes_a_race */
    OK(cuGraphNodeSetEnabled(executable, node, bug));
    OK(cuGraphLaunch(executable, first));
}

CORRECT(a_node_is_set_after_an_update)
{
    CUdeviceptr data = new_buffer();
    CUgraph graph = new_graph();
    CUgraphNode node = add_fill(graph, NULL, new_buffer());
    CUgraphExec executable = instance_of(graph);
    CUgraphExecUpdateResultInfo result;
    OK(cuGraphExecUpdate(executable, graph_that_fills(data), &result));
    OK(cuGraphExecMemsetNodeSetParams(executable, node, FILL_OF(new_buffer()), context));
    OK(cuMemFree(data));
    OK(cuGraphLaunch(executable, first));
}

FAULTY(external_events, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUevent ready = new_event(), done = new_event();
    begin_capture(first);
    OK(cuStreamWaitEvent(first, ready, CU_EVENT_WAIT_EXTERNAL));
    OK(set(first, data)); /* external_events */
    OK(cuEventRecordWithFlags(done, first, CU_EVENT_RECORD_EXTERNAL));
    CUgraphExec executable = in_place_of(end_capture(first));
    for (int round = 0; round < 3; round++) {
        OK(set(second, data));
        if (!bug || round < 2)
            OK(cuEventRecord(ready, second));
        OK(cuGraphLaunch(executable, first));
        OK(cuStreamWaitEvent(second, done, 0));
    }
}

FAULTY(a_graphs_source_is_reused, "host-race")
{
    CUdeviceptr data = new_buffer();
    int *staging = new_pinned(BYTES);
    begin_capture(first);
    OK(copy(first, data, at(staging))); /* a_graphs_source_is_reused */
    OK(fill(first, data));
    CUgraphExec executable = in_place_of(end_capture(first));
    for (int round = 1; round < 3; round++) {
        staging[0] = round;
        OK(cuGraphLaunch(executable, first));
        if (!bug)
            OK(cuStreamSynchronize(first));
    }
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

CORRECT(a_host_node_tells_the_host)
{
    CUdeviceptr data = new_buffer();
    int *staging = new_pinned(BYTES);
    static sem_t done;
    sem_init(&done, 0, 0);
    begin_capture(first);
    OK(copy(first, data, at(staging)));
    OK(cuLaunchHostFunc(first, post, &done));
    CUgraphExec executable = in_place_of(end_capture(first));
    for (int round = 0; round < 3; round++) {
        staging[0] = round;
        OK(cuGraphLaunch(executable, first));
        sem_wait(&done);
        OK(set(second, data));
        order(second, first);
    }
}

static void prepare(void *staging)
{
    usleep(20000);
    ++*(int *)staging;
}

CORRECT(a_host_node_fills_a_later_source)
{
    CUdeviceptr data = new_buffer();
    int *staging = new_pinned(BYTES);
    begin_capture(first);
    OK(cuLaunchHostFunc(first, prepare, staging));
    OK(cuGraphLaunch(in_place_of(end_capture(first)), first));
    OK(copy(first, data, at(staging)));
}

static void ask_for_context(void *current)
{
    if (bug)
        cuCtxGetCurrent(current); /* call_in_a_host_node */
}

FAULTY(call_in_a_host_node, "blocking-in-callback")
{
    static CUcontext current;
    begin_capture(first);
    OK(cuLaunchHostFunc(first, ask_for_context, &current));
    OK(cuGraphLaunch(in_place_of(end_capture(first)), first));
}

FAULTY(after_an_invalidated_capture, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUgraph graph;
    begin_capture(first);
    order(first, second);
    OK(set(first, data));
    OK(set(second, data));
    EXPECT(cuStreamSynchronize(first) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT(set(second, data) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT(cuStreamEndCapture(first, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    OK(cuGraphLaunch(in_place_of(graph_that_fills(data)), first));
    OK(set(bug ? second : first, data)); /* after_an_invalidated_capture */
}

FAULTY(a_destroyed_executable, "use-after-release")
{
    CUgraphExec executable = in_place_of(graph_that_fills(new_buffer()));
    if (bug)
        OK(cuGraphExecDestroy(executable));
    OK_IF_FIXED(cuGraphLaunch(executable, first)); /* a_destroyed_executable */
}

FAULTY(an_executable_for_each_step, "handle-leak")
{
    CUgraph graph = graph_that_fills(new_buffer());
    for (int step = 0; step < 10; step++) {
        CUgraphExec executable = instance_of(graph); /* an_executable_for_each_step */
        OK(cuGraphLaunch(executable, first));
        if (!bug)
            OK(cuGraphExecDestroy(executable));
    }
}

/* A kernel that is given host memory may wait there for the source to be filled. */
ONLY_HERE FAULTY(source_behind_a_node_that_polls, "host-race")
{
    int *source = new_pinned(BYTES), *flag = new_pinned(BYTES);
    CUdeviceptr data = new_buffer();
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(fill(first, bug ? data : at(flag)));
    OK(cuStreamEndCapture(first, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, first));
    OK(copy(first, data, at(source))); /* source_behind_a_node_that_polls */
    source[0] = 1;
    flag[0] = 1;
    OK(cuStreamSynchronize(first));
}

/* It goes on for longer than a freed block is remembered. */
CORRECT(captured_again_only_if_the_address_differs)
{
    CUgraphExec step = NULL;
    CUdeviceptr captured = 0, data;
    for (int round = 0; round < 2000; round++) {
        OK(cuMemAllocAsync(&data, BYTES, first));
        if (data != captured && step)
            OK(cuGraphExecDestroy(step));
        if (data != captured)
            step = in_place_of(graph_that_fills(captured = data));
        OK(cuGraphLaunch(step, first));
        OK(cuMemFreeAsync(data, first));
    }
}

static sem_t has_run, may_run;

static void say_so(void *unused)
{
    sem_post(&has_run);
}

enum { WAKE_UPS = 2000 };

static void *fill_after_each_launch(void *data)
{
    OK(cuCtxSetCurrent(context));
    for (int round = 0; round < WAKE_UPS; round++) {
        sem_wait(&has_run);
        OK(set(second, at(data)));
        OK(cuStreamSynchronize(second));
        sem_post(&may_run);
    }
    return NULL;
}

/* The node may run before the launch has returned. */
CORRECT(a_host_node_wakes_another_thread)
{
    CUdeviceptr data = new_buffer();
    pthread_t thread;
    begin_capture(first);
    OK(set(first, data));
    OK(cuLaunchHostFunc(first, say_so, NULL));
    CUgraphExec step = in_place_of(end_capture(first));
    pthread_create(&thread, NULL, fill_after_each_launch, (void *)data);
    for (int round = 0; round < WAKE_UPS; round++) {
        OK(set(first, data));
        OK(cuGraphLaunch(step, first));
        sem_wait(&may_run);
    }
    pthread_join(thread, NULL);
}

enum { SAVED_BYTES = 1 << 16 };

static void save(void *bytes)
{
    FILE *file = tmpfile();
    EXPECT(write(fileno(file), bytes, SAVED_BYTES) == SAVED_BYTES);
    fclose(file);
}

CORRECT(a_host_node_saves_an_earlier_download)
{
    CUdeviceptr data = new_bytes(SAVED_BYTES);
    int *result = new_pinned(SAVED_BYTES);
    begin_capture(first);
    OK(cuLaunchHostFunc(first, save, result));
    CUgraphExec step = in_place_of(end_capture(first));
    for (int round = 0; round < 30; round++) {
        OK(cuMemcpyAsync(at(result), data, SAVED_BYTES, first));
        OK(cuGraphLaunch(step, first));
        OK(cuStreamSynchronize(first));
    }
}

CORRECT(a_user_objects_destructor_tells_of_the_end)
{
    CUdeviceptr data = new_buffer();
    int *staging = new_pinned(BYTES);
    CUuserObject owner;
    begin_capture(first);
    OK(copy(first, data, at(staging)));
    CUgraph graph = end_capture(first);
    OK(cuUserObjectCreate(&owner, staging, say_so, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE));
    CUgraphExec upload = in_place_of(graph);
    OK(cuGraphLaunch(upload, first));
    OK(cuGraphExecDestroy(upload));
    sem_wait(&has_run);
    staging[0] = 1;
    OK(set(second, data));
}

FAULTY(nodes_race_ahead_of_a_host_node, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUgraph graph = new_graph();
    CUgraphNode fills[2] = {add_fill(graph, NULL, data)}, host;
    fills[1] = add_fill(graph, bug ? NULL : fills[0], data); /* nodes_race_ahead_of_a_host_node */
    OK(cuGraphAddHostNode(&host, graph, fills, 2, &(CUDA_HOST_NODE_PARAMS){say_so, NULL}));
    OK(cuGraphLaunch(in_place_of(graph), first));
}
