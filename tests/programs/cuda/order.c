/* What orders two streams, and what does not. */
#include "scenario.h"

#include <semaphore.h>

FAULTY(two_streams, "queue-race")
{
    CUdeviceptr data = new_buffer(), out = new_buffer();
    OK(set(first, data));
    if (!bug)
        order(first, second);
    OK(copy(second, out, data)); /* two_streams */
}

FAULTY(two_kernels, "queue-race")
{
    CUdeviceptr data = new_buffer(), out = new_buffer();
    OK(fill(first, data));
    if (!bug)
        order(first, second);
    OK(twice(second, data, out)); /* two_kernels */
}

FAULTY(event_recorded_after_the_wait, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUevent done = new_event();
    OK(set(first, data));
    if (!bug)
        OK(cuEventRecord(done, first));
    OK(cuStreamWaitEvent(second, done, 0));
    OK(cuEventRecord(done, first));
    OK(set(second, data)); /* event_recorded_after_the_wait */
}

FAULTY(legacy_stream_and_non_blocking, "queue-race")
{
    CUdeviceptr data = new_buffer();
    OK(cuMemsetD32(data, 0, N));
    OK(set(bug ? first : new_stream(0), data)); /* legacy_stream_and_non_blocking */
}

FAULTY(two_blocking_streams, "queue-race")
{
    CUdeviceptr data = new_buffer(), unrelated = new_buffer();
    CUstream one = new_stream(0), other = new_stream(0);
    OK(set(one, data));
    OK(cuStreamDestroy(one));
    if (!bug)
        OK(set(NULL, unrelated));
    OK(set(other, data)); /* two_blocking_streams */
}

static void *set_on_own_stream(void *data)
{
    OK(cuCtxSetCurrent(context));
    OK(set(bug ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY, at(data))); /* per_thread_streams */
    return NULL;
}

FAULTY(per_thread_streams, "queue-race")
{
    CUdeviceptr data = new_buffer();
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, set_on_own_stream, (void *)data);
        pthread_join(thread, NULL);
    }
}

CUresult cuMemsetD32Async_ptsz(CUdeviceptr to, unsigned value, size_t count, CUstream stream);

FAULTY(null_stream_of_a_per_thread_build, "queue-race")
{
    CUdeviceptr data = new_buffer();
    OK(set(new_stream(0), data));
    OK(cuMemsetD32Async_ptsz(data, 0, N, bug ? NULL : CU_STREAM_LEGACY)); /* null_stream_of_a_per_thread_build */
}

FAULTY(device_to_device_copy_does_not_wait, "queue-race")
{
    CUdeviceptr data = new_buffer();
    OK(cuMemcpy(data, bug ? new_buffer() : at(new_pinned(BYTES)), BYTES));
    OK(set(first, data)); /* device_to_device_copy_does_not_wait */
}

FAULTY(large_pageable_upload, "queue-race")
{
    static char weights[1 << 20];
    CUdeviceptr data = new_bytes(sizeof weights), earlier = new_buffer();
    OK(set(NULL, earlier));
    OK(cuMemcpyHtoD(data, weights, bug ? sizeof weights : BYTES));
    OK(set(first, earlier));
    OK(set(first, data)); /* large_pageable_upload */
}

CORRECT(every_wait_of_the_host)
{
    CUdeviceptr data = new_buffer();
    CUevent start = new_event(), done = new_event();
    int pageable[N];
    float milliseconds;
    OK(cuEventRecord(start, first));
    for (int way = 0; way < 9; way++) {
        CUdeviceptr other = new_buffer();
        OK(set(first, data));
        OK(cuEventRecord(done, first));
        while (way == 0   ? cuStreamSynchronize(first)
               : way == 1 ? cuStreamQuery(first)
               : way == 2 ? cuEventSynchronize(done)
               : way == 3 ? cuEventQuery(done)
               : way == 4 ? cuEventElapsedTime(&milliseconds, start, done)
               : way == 5 ? cuCtxSynchronize()
               : way == 6 ? cuCtxSynchronize_v2(context)
               : way == 7 ? copy(first, at(pageable), other)
                          : cuMemFree(other))
            continue;
        OK(set(second, data));
        OK(cuStreamSynchronize(second));
        if (way < 8)
            OK(cuMemFree(other));
    }
}

FAULTY(wait_for_the_legacy_stream, "queue-race")
{
    CUdeviceptr data = new_buffer();
    OK(set(bug ? first : new_stream(0), data));
    OK(cuStreamSynchronize(NULL));
    OK(set(second, data)); /* wait_for_the_legacy_stream */
}

FAULTY(free_of_null_does_not_wait, "queue-race")
{
    CUdeviceptr data = new_buffer(), other = new_buffer();
    OK(set(first, data));
    OK(cuMemFree(bug ? 0 : other));
    OK(set(second, data)); /* free_of_null_does_not_wait */
}

CORRECT(events_of_a_whole_context)
{
    CUdeviceptr data = new_buffer();
    CUevent event = new_event();
    OK(set(first, data));
    OK(cuCtxRecordEvent(context, event));
    OK(cuStreamWaitEvent(second, event, 0));
    OK(set(second, data));
    OK(cuEventRecord(event, second));
    OK(cuCtxWaitEvent(context, event));
    OK(set(first, data));
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

static void post_with_status(CUstream stream, CUresult status, void *semaphore)
{
    EXPECT(stream == first && status == CUDA_SUCCESS);
    sem_post(semaphore);
}

CORRECT(a_host_function_tells_the_host)
{
    CUdeviceptr data = new_buffer();
    int *staging = new_pinned(BYTES);
    static sem_t done;
    sem_init(&done, 0, 0);
    for (int i = 0; i < 20; i++) {
        staging[0] = i;
        OK(copy(first, data, at(staging)));
        OK(i % 2 ? cuLaunchHostFunc(first, post, &done) : cuStreamAddCallback(first, post_with_status, &done, 0));
        sem_wait(&done);
        OK(set(second, data));
        order(second, first);
    }
}

static void prepare(void *staging)
{
    usleep(10000);
    ++*(int *)staging;
}

CORRECT(a_host_function_fills_a_source)
{
    int *staging = new_pinned(BYTES);
    OK(cuLaunchHostFunc(first, prepare, staging));
    OK(copy(first, new_buffer(), at(staging)));
    OK(cuLaunchHostFunc(first, prepare, staging));
}

FAULTY(wait_for_a_value, "queue-race")
{
    CUdeviceptr data = new_buffer(), flag = new_buffer();
    OK(cuMemsetD32(flag, 0, N));
    OK(cuCtxSynchronize());
    if (!bug)
        OK(set(first, data));
    OK(cuStreamWriteValue32(first, flag, 1, 0));
    if (bug)
        OK(set(first, data));
    OK(cuMemsetD32Async(flag + sizeof(int), 0, 1, first));
    OK(cuStreamWaitValue32(second, flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
    OK(set(second, data)); /* wait_for_a_value */
}

static void reset_and_set_by_a_fill(CUdeviceptr flag, CUdeviceptr data)
{
    OK(cuMemsetD32Async(flag, 0, 1, second));
    order(second, first);
    OK(set(first, data));
    OK(cuMemsetD32Async(flag, 1, 1, first));
    OK(cuStreamWaitValue32(second, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(set(second, data));
}

CORRECT(a_flag_is_used_again_after_a_streams_wait)
{
    CUdeviceptr flag = new_buffer();
    OK(cuMemsetD32(flag, 0, N));
    OK(cuCtxSynchronize());
    OK(cuStreamWriteValue32(first, flag, 1, 0));
    OK(cuStreamWaitValue32(second, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    reset_and_set_by_a_fill(flag, new_buffer());
}

CORRECT(a_flag_is_used_again_after_the_hosts_wait)
{
    CUdeviceptr flag = new_buffer();
    OK(cuStreamWriteValue32(first, flag, 1, 0));
    OK(cuStreamSynchronize(first));
    reset_and_set_by_a_fill(flag, new_buffer());
}

CORRECT(a_flag_is_used_again_with_no_wait)
{
    CUdeviceptr flag = new_buffer();
    OK(cuStreamWriteValue32(second, flag, 1, 0));
    reset_and_set_by_a_fill(flag, new_buffer());
}

static void *hand_over_by_flags(void *unused)
{
    OK(cuCtxSetCurrent(context));
    CUstream producer = new_stream(CU_STREAM_NON_BLOCKING), consumer = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr flags = new_buffer(), data = new_buffer();
    OK(cuMemsetD32Async(flags, 0, N, producer));
    order(producer, consumer);
    for (unsigned round = 1; round < 5000; round++) {
        CUdeviceptr flag = flags + round % N * sizeof round;
        OK(set(producer, data));
        OK(cuStreamWriteValue32(producer, flag, round, 0));
        OK(cuStreamWaitValue32(consumer, flag, round, CU_STREAM_WAIT_VALUE_GEQ));
        OK(set(consumer, data));
        order(consumer, producer);
    }
    return unused;
}

ONLY_HERE CORRECT(threads_have_flags_of_their_own)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, hand_over_by_flags, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

FAULTY(a_flag_is_polled_by_copies, "queue-race")
{
    CUdeviceptr flag = new_buffer(), data = new_buffer();
    OK(cuMemsetD32Async(flag, 0, 1, second));
    OK(cuStreamSynchronize(second));
    OK(set(first, data));
    OK(cuStreamWriteValue32(first, flag, 1, 0));
    for (int value = 0; !value; OK(cuStreamSynchronize(second)))
        OK(cuMemcpyAsync(at(&value), flag, sizeof value, second));
    OK(set(bug ? second : first, data)); /* a_flag_is_polled_by_copies */
}

CORRECT(a_download_is_saved_once_a_flag_follows_it)
{
    enum { SAVED_BYTES = 1 << 16 };
    CUdeviceptr data = new_bytes(SAVED_BYTES);
    int *result = new_pinned(SAVED_BYTES);
    volatile int *flag = new_pinned(sizeof *flag);
    OK(set(first, data));
    OK(cuMemcpyAsync(at(result), data, SAVED_BYTES, first));
    OK(cuMemcpyAsync((CUdeviceptr)flag, data, sizeof *flag, first));
    while (!*flag)
        continue;
    EXPECT(write(fileno(tmpfile()), result, SAVED_BYTES) == SAVED_BYTES);
}

DEEP FAULTY(another_streams_flag_tells_nothing, "host-race")
{
    enum { LARGE = 1 << 16 };
    CUdeviceptr data = new_bytes(LARGE), flag = new_buffer();
    volatile int *result = new_pinned(LARGE);
    OK(cuMemcpyAsync((CUdeviceptr)result, data, LARGE, first)); /* another_streams_flag_tells_nothing */
    OK(cuStreamWriteValue32(second, flag, 1, 0));
    if (!bug)
        OK(cuStreamSynchronize(first));
    (void)result[LARGE / 8];
}

CORRECT(values_in_pinned_memory)
{
    CUdeviceptr data = new_buffer();
    int *staging = new_pinned(BYTES);
    volatile int *flags = new_pinned(BYTES);
    OK(cuStreamWaitValue32(first, (CUdeviceptr)&flags[0], 1, CU_STREAM_WAIT_VALUE_GEQ));
    OK(copy(first, data, at(staging)));
    OK(cuStreamWriteValue32(first, (CUdeviceptr)&flags[1], 1, 0));
    staging[0] = 1;
    __atomic_store_n(&flags[0], 1, __ATOMIC_RELEASE);
    while (!flags[1])
        continue;
    staging[0] = 2;
    OK(set(second, data));
}

CORRECT(a_stream_writes_a_value_into_a_source)
{
    CUdeviceptr data = new_buffer();
    int *staging = new_pinned(BYTES);
    OK(cuMemsetD32Async(new_bytes(64 << 20), 0, 16 << 20, first));
    OK(cuStreamWriteValue32(first, at(staging), 1, 0));
    OK(copy(first, data, at(staging)));
}

ONLY_HERE CORRECT(events_that_processes_share)
{
    CUdeviceptr data = new_buffer();
    CUevent ours = new_event(), theirs;
    CUipcEventHandle handle;
    OK(cuIpcGetEventHandle(&handle, ours));
    OK(cuIpcOpenEventHandle(&theirs, handle));
    OK(set(first, data));
    OK(cuEventRecord(ours, first));
    OK(cuStreamWaitEvent(second, theirs, 0));
    OK(set(second, data));
}

FAULTY(two_contexts, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUevent done = new_event();
    CUcontext other;
    OK(set(first, data));
    OK(cuEventRecord(done, first));
    OK(cuCtxCreate(&other, NULL, 0, 0));
    CUstream stream = new_stream(0);
    if (!bug)
        OK(cuStreamWaitEvent(stream, done, 0));
    OK(copy(stream, new_buffer(), data)); /* two_contexts */
}

FAULTY(wait_for_another_context, "queue-race")
{
    CUdeviceptr data = new_buffer();
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    OK(cuCtxSetCurrent(context));
    OK(set(first, data));
    OK(cuCtxSynchronize_v2(bug ? other : context));
    OK(set(second, data)); /* wait_for_another_context */
}

ONLY_HERE CORRECT(a_download_outlasts_a_call_that_may_have_waited)
{
    CUdeviceptr data = new_buffer(), large = new_bytes(64 << 20);
    int *staging = new_pinned(BYTES);
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 1));
    CUdeviceptr far = new_buffer(), further = new_buffer();
    OK(set(first, data));
    OK(cuMemsetD32Async(large, 0, 16 << 20, first));
    OK(copy(first, at(staging), data));
    OK(copy(NULL, far, large));
    OK(copy(first, further, at(staging)));
}

ONLY_HERE CORRECT(a_copy_between_devices_waits_for_both)
{
    CUdeviceptr data = new_buffer();
    CUcontext other;
    OK(set(NULL, data));
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    OK(cuCtxSetCurrent(other));
    OK(cuMemcpyPeer(new_buffer(), other, data, context, BYTES));
    OK(cuCtxSetCurrent(context));
    OK(set(NULL, data));
}

static bool gate_is_open;

static void hold_at_gate(void *unused)
{
    (void)unused;
    while (!__atomic_load_n(&gate_is_open, __ATOMIC_ACQUIRE))
        usleep(1000);
}

static void *fill_beside_the_wait(void *data)
{
    OK(cuCtxSetCurrent(context));
    usleep(50000);
    OK(set(second, at(data) + (bug ? 0 : BYTES))); /* work_that_another_thread_waits_for */
    __atomic_store_n(&gate_is_open, true, __ATOMIC_RELEASE);
    return NULL;
}

FAULTY(work_that_another_thread_waits_for, "queue-race")
{
    CUdeviceptr data = new_bytes(2 * BYTES);
    pthread_t thread;
    OK(cuLaunchHostFunc(first, hold_at_gate, NULL));
    OK(set(first, data));
    pthread_create(&thread, NULL, fill_beside_the_wait, (void *)data);
    OK(cuStreamSynchronize(first));
    pthread_join(thread, NULL);
    if (!bug)
        OK(set(second, data));
}

FAULTY(first_of_a_long_run, "queue-race")
{
    CUdeviceptr data = new_buffer(), other = new_buffer();
    OK(fill(first, data)); /* first_of_a_long_run */
    for (int i = 0; i < 40000; i++)
        OK(fill(first, other));
    OK(cuStreamSynchronize(bug ? second : first));
    OK(set(second, data));
}

/* The second kernel may get the handle of the first, and has other arguments. */
FAULTY(kernels_of_two_libraries, "queue-race")
{
    CUdeviceptr in = new_buffer(), out = new_buffer();
    for (int round = 0; round < 2; round++) {
        CUlibrary library;
        CUkernel kernel;
        void *arguments[] = {&in, &out};
        OK(cuLibraryLoadData(&library, kernels, NULL, NULL, 0, NULL, NULL, 0));
        OK(cuLibraryGetKernel(&kernel, library, round ? "twice" : "fill"));
        for (int i = 0; i < 3; i++)
            OK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, N, 1, 1, 0, first, arguments, NULL));
        OK(set(bug && round ? second : first, out)); /* kernels_of_two_libraries */
        OK(cuLibraryUnload(library));
    }
}
