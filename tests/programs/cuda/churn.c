/* Threads that create, use and destroy everything, with no fault. It prints the least that a run added to its memory. */
#include "scenario.h"

#include <sys/resource.h>

enum { THREADS = 4, ROUNDS = 1500 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void count(void *calls)
{
    pthread_mutex_lock(&lock);
    ++*(int *)calls;
    pthread_mutex_unlock(&lock);
}

static void run_graph(CUstream stream, CUdeviceptr data)
{
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(fill(stream, data));
    OK(set(stream, data));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphExecDestroy(executable));
}

static void *work(void *unused)
{
    int calls = 0;
    OK(cuCtxSetCurrent(context));
    for (int round = 0; round < ROUNDS; round++) {
        CUstream blocking = new_stream(0), side = new_stream(CU_STREAM_NON_BLOCKING);
        CUdeviceptr data = new_buffer(), scratch;
        int *staging = new_pinned(BYTES);
        OK(copy(blocking, data, at(staging)));
        OK(fill(NULL, data));
        OK(set(CU_STREAM_PER_THREAD, data));
        order(CU_STREAM_PER_THREAD, side);
        OK(cuMemAllocAsync(&scratch, BYTES, side));
        run_graph(side, scratch);
        OK(twice(side, scratch, data));
        OK(cuMemFreeAsync(scratch, side));
        OK(cuLaunchHostFunc(side, count, &calls));
        OK(cuStreamDestroy(blocking));
        OK(cuStreamSynchronize(side));
        OK(cuStreamDestroy(side));
        staging[0] = round;
        OK(cuMemFreeHost(staging));
        OK(cuMemFree(data));
    }
    EXPECT(calls == ROUNDS);
    return unused;
}

static long kilobytes_after_a_run(void)
{
    pthread_t threads[THREADS];
    struct rusage usage;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

CORRECT(churn)
{
    long before = kilobytes_after_a_run(), least = before;
    for (int run = 0; run < 3; run++) { /* the peak also depends on how the threads happen to meet */
        long after = kilobytes_after_a_run();
        least = after - before < least ? after - before : least;
        before = after;
    }
    printf("%ld\n", least);
}
