/* The streams over which a recording is spread. Lane 0 is borrowed from its queue, and the others are its own. */
#ifndef RUNTIME_DEVICE_LANES_H
#define RUNTIME_DEVICE_LANES_H
#include "runtime/device/stream.h"

/* Host tasks have a lane of their own, which only waits for what they follow. */
enum { DEVICE_LANES = 4, TASK_LANE = DEVICE_LANES, LANES };

struct lane {
    struct stream *stream;
    void *end; /* a marker */
    int last;  /* its last node, or -1 */
};

/* Gives a lane a stream like that of lane 0, unless it has one. */
xgraph_status lanes_open(struct lane lanes[LANES], int lane);
xgraph_status lanes_finish(const struct lane lanes[LANES], int first);
void lanes_close(struct lane lanes[LANES]);

#endif
