/* A random program, by the seed in SEED, that mostly launches kernels on one queue. It has races. Each step has a stack
 * of its own, so that no finding is folded into another. */
#include "scenario.h"

enum { QUEUES = 2, KERNELS = 3, BUFFERS = 4, STEP_BITS = 10, NOTHING = -1 };

static cl_command_queue queues[QUEUES];
static cl_kernel kernels[KERNELS];
static cl_mem buffers[BUFFERS];
static int given[KERNELS][2];
static cl_event last;
static unsigned seed, queue, refusals;

static unsigned below(unsigned count)
{
    return rand_r(&seed) % count;
}

static void give(unsigned kernel, unsigned index)
{
    given[kernel][index] = (int)below(BUFFERS);
    arg_mem(kernels[kernel], index, buffers[given[kernel][index]]);
}

static void launch_one(void)
{
    const unsigned kernel = below(KERNELS);
    const size_t items = 8, group = below(20) ? 8 : 3;
    cl_event event = NULL;
    for (unsigned index = 0; index < 2; index++)
        if (given[kernel][index] == NOTHING || !below(4))
            give(kernel, index);
    refusals += clEnqueueNDRangeKernel(queues[queue], kernels[kernel], 1, NULL, &items, &group, 0, NULL,
                                       below(2) ? &event : NULL) != CL_SUCCESS;
    if (!event)
        return;
    CK(clReleaseEvent(last));
    last = event;
}

static void replace_buffer(unsigned buffer)
{
    CK(clReleaseMemObject(buffers[buffer]));
    buffers[buffer] = new_buffer(&e, 0);
    for (unsigned i = 0; i < 2 * KERNELS; i++)
        if (given[i / 2][i % 2] == (int)buffer)
            given[i / 2][i % 2] = NOTHING;
}

static void launch_beside_a_mapping(cl_mem buffer)
{
    void *view = clEnqueueMapBuffer(queues[queue], buffer, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, NULL);
    for (int i = 0; i < 3; i++)
        launch_one();
    CK(clEnqueueUnmapMemObject(queues[queue], buffer, view, 0, NULL, NULL));
}

static void step(void)
{
    static char bytes[BYTES];
    const unsigned buffer = below(BUFFERS), choice = below(40);
    if (choice < 2)
        fill(queues[queue = 1 - queue], buffers[buffer], 0, BYTES, NULL, NULL);
    else if (choice < 5)
        CK(clFinish(queues[0]) | clFinish(queues[1]));
    else if (choice < 7)
        CK(clWaitForEvents(1, &last));
    else if (choice == 7)
        CK(clEnqueueReadBuffer(queues[below(QUEUES)], buffers[buffer], CL_TRUE, 0, BYTES, bytes, 0, NULL, NULL));
    else if (choice == 8)
        replace_buffer(buffer);
    else if (choice == 9)
        launch_beside_a_mapping(buffers[buffer]);
    else
        launch_one();
    CK(clFlush(queues[0]) | clFlush(queues[1]));
}

static void step_under(unsigned path, unsigned bits)
{
    if (!bits)
        step();
    else if (path & 1)
        step_under((path - 1) / 2, bits - 1);
    else
        step_under(path / 2, bits - 1);
}

SCENARIO(random_bursts)
{
    const char *chosen = getenv("SEED");
    seed = chosen ? strtoul(chosen, NULL, 10) : 0;
    for (unsigned i = 0; i < QUEUES; i++)
        queues[i] = new_queue(&e, 0);
    for (unsigned i = 0; i < KERNELS; i++)
        kernels[i] = new_kernel(&e, "twice"), given[i][0] = given[i][1] = NOTHING;
    for (unsigned i = 0; i < BUFFERS; i++)
        buffers[i] = new_buffer(&e, 0);
    fill(queues[0], buffers[0], 0, BYTES, NULL, &last);
    for (unsigned path = 0; path < 1 << STEP_BITS; path++)
        step_under(path, STEP_BITS);
    for (unsigned i = 0; i < QUEUES; i++)
        CK(clFinish(queues[i]) | clReleaseCommandQueue(queues[i]));
    for (unsigned i = 0; i < KERNELS; i++)
        CK(clReleaseKernel(kernels[i]));
    for (unsigned i = 0; i < BUFFERS; i++)
        CK(clReleaseMemObject(buffers[i]));
    CK(clReleaseEvent(last));
    printf("%u refusals\n", refusals);
}
