#include "runtime/device/lanes.h"

xgraph_status lanes_open(struct lane lanes[LANES], int lane)
{
    if (lanes[lane].stream)
        return XGRAPH_OK;
    struct stream *stream = NULL;
    xgraph_status status = stream_open(lanes[0].stream->device, lanes[0].stream->flags, &stream);
    if (status)
        stream_close(stream);
    else
        lanes[lane].stream = stream;
    return status;
}

xgraph_status lanes_finish(const struct lane lanes[LANES], int first)
{
    xgraph_status status = XGRAPH_OK;
    for (int i = first; i < LANES; i++)
        if (lanes[i].stream)
            status = latest_failure(status, lanes[i].stream->device->driver->finish(lanes[i].stream->native));
    return status;
}

void lanes_close(struct lane lanes[LANES])
{
    for (int i = 1; i < LANES; i++)
        stream_close(lanes[i].stream);
}
