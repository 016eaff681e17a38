/* Handles, contexts, leaks, host functions, launches that fail, and forks. */
#include "scenario.h"

#include <sys/wait.h>

FAULTY(destroyed_stream, "use-after-release")
{
    CUdeviceptr data = new_buffer();
    OK(cuStreamDestroy(bug ? first : second));
    OK_IF_FIXED(set(first, data)); /* destroyed_stream */
}

FAULTY(destroyed_event, "use-after-release")
{
    CUevent event = new_event();
    if (bug)
        OK(cuEventDestroy(event));
    OK_IF_FIXED(cuStreamWaitEvent(first, event, 0)); /* destroyed_event */
}

FAULTY(destroyed_twice, "double-release")
{
    OK(cuStreamDestroy(first));
    OK_IF_FIXED(cuStreamDestroy(bug ? first : second)); /* destroyed_twice */
}

FAULTY(stream_of_a_destroyed_context, "use-after-release")
{
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    CUstream stream = new_stream(0);
    OK(cuCtxDestroy(other));
    OK_IF_FIXED(cuStreamSynchronize(bug ? stream : first)); /* stream_of_a_destroyed_context */
}

FAULTY(stream_from_before_a_reset, "use-after-release")
{
    OK(set(first, new_buffer()));
    OK(cuDevicePrimaryCtxReset(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(set(NULL, new_buffer()));
    OK_IF_FIXED(cuStreamSynchronize(bug ? first : NULL)); /* stream_from_before_a_reset */
}

FAULTY(event_of_another_context, "cross-context")
{
    CUevent cached = new_event();
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    CUstream stream = new_stream(0);
    OK(cuStreamWaitEvent(stream, cached, 0));
    OK_IF_FIXED(cuEventRecord(bug ? cached : new_event(), stream)); /* event_of_another_context */
}

FAULTY(launch_on_another_contexts_stream, "cross-context")
{
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    load_kernels();
    OK_IF_FIXED(fill(bug ? first : NULL, at(new_pinned(BYTES)))); /* launch_on_another_contexts_stream */
}

FAULTY(timing_across_contexts, "cross-context")
{
    CUevent cached = new_event();
    CUcontext other;
    float milliseconds;
    OK(cuEventRecord(cached, NULL));
    OK(cuEventSynchronize(cached));
    OK(cuCtxCreate(&other, NULL, 0, 0));
    CUevent end = new_event();
    OK(cuEventRecord(end, NULL));
    OK(cuEventSynchronize(end));
    OK_IF_FIXED(cuEventElapsedTime(&milliseconds, bug ? cached : end, end)); /* timing_across_contexts */
}

ONLY_HERE FAULTY(memory_of_another_device, "cross-context")
{
    CUdeviceptr data = new_buffer();
    int *pinned = new_pinned(BYTES);
    CUcontext other;
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    OK(cuCtxSetCurrent(other));
    load_kernels();
    OK(fill(NULL, at(pinned)));
    if (!bug)
        OK(cuCtxEnablePeerAccess(context, 0));
    OK(fill(NULL, data)); /* memory_of_another_device */
}

FAULTY(an_event_for_each_step, "handle-leak")
{
    CUdeviceptr data = new_buffer();
    for (int step = 0; step < 10; step++) {
        CUevent done = new_event(); /* an_event_for_each_step */
        OK(fill(first, data));
        OK(cuEventRecord(done, first));
        if (!bug)
            OK(cuEventDestroy(done));
    }
}

FAULTY(a_stream_for_each_part, "handle-leak")
{
    for (int part = 0; part < 16; part++) {
        CUstream own = new_stream(CU_STREAM_DEFAULT); /* a_stream_for_each_part */
        CUdeviceptr data = new_buffer();
        OK(fill(own, data));
        OK(cuMemFree(data));
        if (!bug)
            OK(cuStreamDestroy(own));
    }
}

FAULTY(a_buffer_for_each_step_and_a_reset, "handle-leak")
{
    for (int step = 0; step < 10; step++) {
        CUdeviceptr data = new_buffer(); /* a_buffer_for_each_step_and_a_reset */
        OK(set(first, data));
        OK(fill(first, data));
        if (!bug)
            OK(cuMemFree(data));
    }
    OK(cuDevicePrimaryCtxReset(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
}

FAULTY(staging_for_each_upload, "handle-leak")
{
    CUdeviceptr data = new_buffer();
    for (int step = 0; step < 10; step++) {
        int *staging = new_pinned(BYTES); /* staging_for_each_upload */
        OK(copy(first, data, at(staging)));
        OK(cuStreamSynchronize(first));
        if (!bug)
            OK(cuMemFreeHost(staging));
    }
}

CORRECT(layers_and_pools_stay_until_exit)
{
    enum { COUNT = 32 };
    CUdeviceptr layers[COUNT];
    CUevent timings[COUNT];
    for (int i = 0; i < COUNT; i++) {
        OK(fill(first, layers[i] = new_buffer()));
        OK(cuEventRecord(timings[i] = new_event(), first));
        new_stream(0);
    }
    for (int i = 0; i < COUNT; i++) {
        OK(set(first, layers[i]));
        OK(cuEventSynchronize(timings[i]));
    }
}

static CUresult status_in_function;

static void drop(void *staging)
{
    status_in_function = bug ? cuMemFreeHost(staging) : CUDA_ERROR_NOT_PERMITTED; /* call_in_a_host_function */
}

FAULTY(call_in_a_host_function, "blocking-in-callback")
{
    int *staging = new_pinned(BYTES);
    OK(cuLaunchHostFunc(first, drop, staging));
    OK(cuStreamSynchronize(first));
    EXPECT(status_in_function == CUDA_ERROR_NOT_PERMITTED);
    OK(copy(first, new_buffer(), at(staging)));
    OK(cuMemFreeHost(staging));
}

static pthread_mutex_t results_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t results_came = PTHREAD_COND_INITIALIZER;
static int results;
static bool signals;

static void publish(void *delay)
{
    usleep((uintptr_t)delay);
    pthread_mutex_lock(&results_lock);
    __atomic_add_fetch(&results, 1, __ATOMIC_RELAXED);
    if (signals)
        pthread_cond_signal(&results_came);
    pthread_mutex_unlock(&results_lock);
}

FAULTY(wait_under_a_host_functions_lock, "callback-lock")
{
    OK(cuLaunchHostFunc(first, publish, NULL));
    while (!__atomic_load_n(&results, __ATOMIC_RELAXED))
        usleep(1000);
    usleep(50000);
    if (!bug)
        OK(cuStreamSynchronize(first));
    pthread_mutex_lock(&results_lock);
    OK(cuStreamSynchronize(second));
    OK(cuStreamSynchronize(first)); /* wait_under_a_host_functions_lock */
    pthread_mutex_unlock(&results_lock);
}

CORRECT(wait_under_a_lock_after_the_function_has_signalled)
{
    signals = true;
    for (int round = 1; round <= 2; round++) {
        OK(cuLaunchHostFunc(first, publish, round == 1 ? (void *)20000 : NULL));
        usleep(round == 1 ? 0 : 50000);
        pthread_mutex_lock(&results_lock);
        while (results < round)
            pthread_cond_wait(&results_came, &results_lock);
        OK(cuStreamSynchronize(first));
        pthread_mutex_unlock(&results_lock);
    }
}

FAULTY(too_many_threads, "bad-launch")
{
    CUdeviceptr data = new_buffer();
    void *arguments[] = {&data};
    CUlaunchConfig config = {1, 1, 1, bug ? 4096 : N, 1, 1, .hStream = first};
    OK_IF_FIXED(cuLaunchKernelEx(&config, fill_kernel, arguments, NULL)); /* too_many_threads */
    OK(set(bug ? second : first, data));
}

static void release_at_exit(void)
{
    cuDevicePrimaryCtxRelease(0);
}

FAULTY(call_in_a_forked_child, "use-after-fork")
{
    CUcontext current;
    pid_t child = fork();
    if (child == 0) {
        if (bug)
            cuCtxGetCurrent(&current); /* call_in_a_forked_child */
        atexit(release_at_exit);
        exit(0);
    }
    EXPECT(waitpid(child, NULL, 0) == child);
}

ONLY_HERE CORRECT(an_owner_outlives_the_primary_context)
{
    CUdeviceptr data = new_buffer();
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    EXPECT(cuMemFree(data) == CUDA_ERROR_INVALID_VALUE);
}

ONLY_HERE CORRECT(calls_that_fail)
{
    CUdeviceptr data = new_buffer(), huge;
    CUgraph graph;
    OK(set(first, data));
    EXPECT(cuMemAlloc(&huge, SIZE_MAX / 2) == CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(cuStreamEndCapture(first, &graph) == CUDA_ERROR_ILLEGAL_STATE);
    EXPECT(cuMemHostUnregister(&huge) != CUDA_SUCCESS);
    OK(cuCtxSetCurrent(NULL));
    EXPECT(set(NULL, data) == CUDA_ERROR_INVALID_CONTEXT);
    OK(cuCtxSetCurrent(context));
    OK(set(first, data));
}

FAULTY(a_cache_of_sizes, "handle-leak")
{
    for (int size = 1; size <= (bug ? 12 : 2); size++)
        OK(fill(first, new_bytes(size * BYTES))); /* a_cache_of_sizes */
}

FAULTY(a_table_is_filled_early, "handle-leak")
{
    CUdeviceptr table = new_buffer();
    for (int row = 0; row < (bug ? 16 : 2); row++)
        OK(fill(first, new_buffer())); /* a_table_is_filled_early */
    for (int step = 0; step < 100; step++)
        OK(fill(first, table));
}
