/* Runs the streams, events and fills of a script on standard input, for tests/test_cuda_oracle.py. A line is an
 * operation, a stream, and two numbers. Stream 0 is the legacy one, and 1 is the thread's own.
 *
 * A report tells fills apart by their stacks, which have a frame for each part of the script and each fill so far. */
#include "scenario.h"

enum { STREAMS = 8, EVENTS = 4, BUFFERS = 3 };

static CUstream streams[STREAMS] = {NULL, CU_STREAM_PER_THREAD};
static CUevent events[EVENTS];
static CUdeviceptr buffers[BUFFERS];

/* No two fills have one size: a later equal access stands in for an earlier one. */
static void at_fill(int id, int count, CUstream stream, CUdeviceptr buffer)
{
    if (id > 1)
        at_fill(id - 1, count, stream, buffer);
    else
        OK(cuMemsetD32Async(buffer, 0, count, stream));
}

static void in_part(int part, int id, CUstream stream, CUdeviceptr buffer)
{
    if (part > 1)
        in_part(part - 1, id, stream, buffer);
    else
        at_fill(id, id, stream, buffer);
}

CORRECT(script)
{
    char operation[16];
    int stream, a, b, part = 1;
    for (int i = 0; i < EVENTS; i++)
        events[i] = new_event();
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = new_buffer();
    while (scanf("%15s %d %d %d", operation, &stream, &a, &b) == 4) { /* NOLINT: the test writes the numbers */
#define IS(name) (strcmp(operation, name) == 0)
        if (IS("create")) {
            if (streams[stream])
                OK(cuStreamDestroy(streams[stream]));
            streams[stream] = new_stream(a);
        } else if (IS("fill")) {
            in_part(part, b, streams[stream], buffers[a]);
        } else if (IS("record")) {
            OK(cuEventRecord(events[a], streams[stream]));
        } else if (IS("wait")) {
            OK(cuStreamWaitEvent(streams[stream], events[a], 0));
        } else if (IS("sync_event")) {
            OK(cuEventSynchronize(events[a]));
        } else if (IS("sync")) {
            OK(cuStreamSynchronize(streams[stream]));
        } else {
            OK(cuCtxSynchronize());
            part += IS("end");
        }
    }
}
