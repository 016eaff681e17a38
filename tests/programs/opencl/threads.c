/* Threads that share a queue, a buffer or only the heap. */
#include "two_queues.h"

#include <malloc.h>
#include <stdatomic.h>

enum { THREADS = 3, ROUNDS = 1000 };

static void in_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    begin();
    for (int i = 0; i < THREADS; i++)
        CK(pthread_create(&threads[i], NULL, work, NULL));
    for (int i = 0; i < THREADS; i++)
        CK(pthread_join(threads[i], NULL));
    finish_and_end();
}

/* Each thread holds back the shared queue until its own mapping has ended on another. */
static void *map_before_own_gate(void *unused)
{
    cl_command_queue own = new_queue(&e, 0);
    cl_mem data = new_buffer(&e, 0);
    for (int round = 0; round < ROUNDS; round++) {
        cl_event filled, unmapped = new_gate(&e);
        int *view = map(own, data, CL_TRUE, CL_MAP_WRITE, NULL);
        fill(e.q, data, 0, BYTES, unmapped, &filled);
        unmap(own, data, view, NULL);
        CK(clFinish(own));
        open_gate(unmapped);
        wait_and_release(filled);
    }
    CK(clReleaseMemObject(data) | clReleaseCommandQueue(own));
    return unused;
}

SCENARIO(threads_map_behind_their_gates)
{
    in_threads(map_before_own_gate);
}

/* PoCL loses track of equal mappings, so each thread has its own start. */
static void *read_through_mapping(void *unused)
{
    static atomic_size_t threads_begun;
    const size_t start = 4 * threads_begun++, bytes = BYTES / 2;
    cl_command_queue own = new_queue(&e, 0);
    cl_mem copy = new_buffer(&e, 0);
    for (int round = 0; round < ROUNDS; round++) {
        cl_command_queue queue = round % 2 ? own : e.q;
        int *view = clEnqueueMapBuffer(queue, buffer, round % 3 == 0, CL_MAP_READ, start, bytes, 0, NULL, NULL, NULL);
        CK(clEnqueueWriteBuffer(queue, copy, CL_FALSE, 0, bytes, view, 0, NULL, NULL));
        unmap(queue, buffer, view, NULL);
        CK(clFinish(queue));
    }
    CK(clReleaseMemObject(copy) | clReleaseCommandQueue(own));
    return unused;
}

SCENARIO(threads_read_overlapping_mappings)
{
    in_threads(read_through_mapping);
}

/* The heap hands one context's staging array, view and SVM to the others. */
static void *stage_in_own_context(void *unused)
{
    env own = env_open();
    cl_mem target = new_buffer(&own, 0);
    for (int round = 0; round < ROUNDS; round++) {
        cl_mem source = new_buffer(&own, round);
        int *array = malloc(BYTES), *view = map(own.q, source, CL_FALSE, CL_MAP_READ, NULL);
        void *block = new_svm(&own, BYTES);
        CK(clEnqueueSVMMemcpy(own.q, CL_FALSE, block, view, BYTES, 0, NULL, NULL));
        CK(clEnqueueSVMMemcpy(own.q, CL_TRUE, array, block, BYTES, 0, NULL, NULL));
        cl_mem wrapped = wrap(&own, array);
        CK(clEnqueueCopyBuffer(own.q, wrapped, target, 0, 0, BYTES, 0, NULL, NULL) | clReleaseMemObject(wrapped));
        EXPECT(buffer_is(own.q, target, N, round));
        unmap(own.q, source, view, NULL);
        CK(clEnqueueSVMFree(own.q, 1, &block, NULL, NULL, 0, NULL, NULL) | clReleaseMemObject(source) | clFlush(own.q));
        free(array);
    }
    CK(clReleaseMemObject(target));
    env_close(&own);
    return unused;
}

SCENARIO(contexts_share_only_the_heap)
{
    mallopt(M_ARENA_MAX, 1);
    in_threads(stage_in_own_context);
}

struct job {
    int *source;
    sem_t is_over;
};

static void CL_CALLBACK end_job(cl_event event, cl_int status, void *data)
{
    struct job *job = data;
    free(job->source);
    wake(event, status, &job->is_over);
}

static void *upload_jobs(void *unused)
{
    cl_mem target = new_buffer(&e, 0);
    struct job job;
    CK(sem_init(&job.is_over, 0, 0));
    for (int round = 0; round < ROUNDS; round++) {
        cl_event marker, may_start = new_gate(&e);
        job.source = calloc(1, BYTES);
        UPLOAD(e.q, target, job.source, may_start, NULL);
        CK(clEnqueueMarkerWithWaitList(e.q, 0, NULL, &marker));
        CK(clSetEventCallback(marker, CL_COMPLETE, end_job, &job) | clReleaseEvent(marker));
        open_gate(may_start);
        CK(clFlush(e.q));
        await(&job.is_over);
    }
    CK(clReleaseMemObject(target));
    return unused;
}

SCENARIO(callbacks_free_on_shared_queue)
{
    in_threads(upload_jobs);
}

/* Blocking and waiting calls of one thread overlap with the held-back commands of the others. */
static void *block_beside_gates(void *unused)
{
    cl_command_queue own = new_queue(&e, 0);
    cl_mem data = new_buffer(&e, 0);
    int array[N];
    for (int round = 0; round < ROUNDS; round++) {
        cl_event written, may_read = new_gate(&e);
        set_all(array, N, round);
        UPLOAD(own, data, array, NULL, &written);
        DOWNLOAD(e.q, array, data, may_read, NULL);
        wait_and_release(written);
        open_gate(may_read);
        round % 2 ? CK(clFinish(e.q)) : EXPECT(buffer_is(e.q, data, N, round));
    }
    CK(clReleaseMemObject(data) | clReleaseCommandQueue(own));
    return unused;
}

SCENARIO(threads_block_beside_gates)
{
    in_threads(block_beside_gates);
}
