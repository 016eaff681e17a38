/* Runs the command graphs that standard input describes, one step on each line:
 *
 *     OPERATION ID QUEUE FROM FROM_OFFSET TO TO_OFFSET BYTES WAIT_COUNT WAIT...
 *
 * An argument is a number of contexts. Queues take turns in them, and their buffers are all made over the same arrays.
 * After an `overlap`, another thread does the second step while the call of the first is in idle_loader.c.
 *
 * The stack of a command has as many frames of `in_graph` as its graph's number, and of `at_command` as its id. */
#include "case.h"

#include <dlfcn.h>

enum { MOST_IDS = 64, MOST_QUEUES = 8, BUFFERS = 4 };

static _Thread_local struct step {
    char operation[16];
    size_t id, queue, from, from_offset, to, to_offset, bytes;
    cl_uint wait_count;
    cl_event waits[MOST_IDS];
} step;

static env envs[MOST_QUEUES];
static size_t contexts = 1, graph = 1;
static cl_command_queue queues[MOST_QUEUES];
static cl_mem buffers[MOST_QUEUES][BUFFERS];
static char arrays[BUFFERS][BYTES];
static cl_event events[MOST_IDS];
static cl_kernel twice;
static char downloads[MOST_IDS][BYTES];
static volatile int keeps_frames;

static int is(const char *operation)
{
    return !strcmp(step.operation, operation);
}

static size_t read_number(void)
{
    char word[24];
    NEED(scanf("%23s", word) == 1);
    return strtoul(word, NULL, 10);
}

static int read_step(void)
{
    if (scanf("%15s", step.operation) != 1)
        return 0;
    size_t *fields[] = {&step.id, &step.queue, &step.from, &step.from_offset, &step.to, &step.to_offset, &step.bytes};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        *fields[i] = read_number();
    step.wait_count = read_number();
    for (cl_uint i = 0; i < step.wait_count; i++)
        step.waits[i] = events[read_number()];
    return 1;
}

static void enqueue(void)
{
    const size_t items = N;
    cl_command_queue queue = queues[step.queue];
    cl_mem from = buffers[step.queue % contexts][step.from], to = buffers[step.queue % contexts][step.to];
#define EVENTS step.wait_count, step.wait_count ? step.waits : NULL, &events[step.id]
    if (is("fill")) {
        CK(clEnqueueFillBuffer(queue, to, "x", 1, step.to_offset, step.bytes, EVENTS));
    } else if (is("copy")) {
        CK(clEnqueueCopyBuffer(queue, from, to, step.from_offset, step.to_offset, step.bytes, EVENTS));
    } else if (is("read") || is("blocking_read")) {
        CK(clEnqueueReadBuffer(queue, from, !is("read"), step.from_offset, step.bytes, downloads[step.id], EVENTS));
    } else if (is("download")) {
        CK(clEnqueueReadBuffer(queue, from, 0, step.from_offset, step.bytes, arrays[step.to] + step.to_offset, EVENTS));
    } else if (is("upload")) {
        CK(clEnqueueWriteBuffer(queue, to, 0, step.to_offset, step.bytes, arrays[step.from] + step.from_offset,
                                EVENTS));
    } else if (is("kernel")) {
        twice = twice ? twice : new_kernel(envs, "twice");
        arg_mem(twice, 0, from);
        arg_mem(twice, 1, to);
        CK(clEnqueueNDRangeKernel(queue, twice, 1, NULL, &items, NULL, EVENTS));
    } else {
        CK((is("barrier") ? clEnqueueBarrierWithWaitList : clEnqueueMarkerWithWaitList)(queue, EVENTS));
    }
    CK(clFlush(queue));
}

static __attribute__((noinline)) void at_command(size_t frames)
{
    frames > 1 ? at_command(frames - 1) : enqueue();
    keeps_frames++;
}

static __attribute__((noinline)) void in_graph(size_t frames)
{
    frames > 1 ? in_graph(frames - 1) : at_command(step.id);
    keeps_frames++;
}

static sem_t neighbour_may_begin, neighbour_has_ended;

static void *neighbour(void *unused)
{
    while (await(&neighbour_may_begin), read_step()) {
        in_graph(graph);
        sem_post(&neighbour_has_ended);
    }
    return unused;
}

static void let_neighbour_enqueue(void)
{
    sem_post(&neighbour_may_begin);
    await(&neighbour_has_ended);
}

static void CL_CALLBACK wake(cl_event event, cl_int status, void *semaphore)
{
    (void)event, (void)status;
    sem_post(semaphore);
}

static void end_graph(void)
{
    for (int i = 0; i < MOST_QUEUES && queues[i]; i++) {
        CK(clFinish(queues[i]));
        CK(clReleaseCommandQueue(queues[i]));
        queues[i] = NULL;
    }
    for (int i = 0; i < MOST_IDS; i++) {
        if (events[i])
            CK(clReleaseEvent(events[i]));
        events[i] = NULL;
    }
}

int main(int argc, char **argv)
{
    sem_t complete;
    pthread_t thread;
    CK(sem_init(&complete, 0, 0) | sem_init(&neighbour_may_begin, 0, 0) | sem_init(&neighbour_has_ended, 0, 0));
    CK(pthread_create(&thread, NULL, neighbour, NULL));
    contexts = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    NEED(contexts && contexts <= MOST_QUEUES);
    for (size_t c = 0; c < contexts; c++) {
        envs[c] = env_open();
        for (int i = 0; i < BUFFERS; i++)
            buffers[c][i] = contexts > 1
                                ? clCreateBuffer(envs[c].ctx, CL_MEM_USE_HOST_PTR, BYTES, arrays[i], &(cl_int){0})
                                : new_buffer(envs, 0);
    }
    while (read_step()) {
        env *e = &envs[step.queue % contexts];
        cl_event *event = &events[step.id];
        if (is("in_order") || is("out_of_order")) {
            queues[step.queue] = new_queue(e, is("in_order") ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        } else if (is("gate")) {
            *event = new_gate(e);
        } else if (is("open")) {
            CK(clSetUserEventStatus(*event, CL_COMPLETE));
        } else if (is("wait")) {
            CK(clWaitForEvents(1, event));
        } else if (is("poll")) {
            for (cl_int status = CL_QUEUED; status > CL_COMPLETE; sched_yield())
                CK(clGetEventInfo(*event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
        } else if (is("callback")) {
            CK(clSetEventCallback(*event, CL_COMPLETE, wake, &complete));
            await(&complete);
        } else if (is("finish")) {
            CK(clFinish(queues[step.queue]));
        } else if (is("overlap")) {
            *(void (**)(void))dlsym(RTLD_DEFAULT, "during_next_enqueue") = let_neighbour_enqueue;
        } else if (is("end")) {
            end_graph();
            graph++;
        } else {
            in_graph(graph);
        }
    }
    sem_post(&neighbour_may_begin);
    CK(pthread_join(thread, NULL));
    if (twice)
        CK(clReleaseKernel(twice));
    for (size_t c = 0; c < contexts; c++) {
        for (int i = 0; i < BUFFERS; i++)
            CK(clReleaseMemObject(buffers[c][i]));
        env_close(&envs[c]);
    }
    return case_status;
}
