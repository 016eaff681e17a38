/* Closes every lane but that of the host tasks. */
#include "runtime/device/lanes.h"

void __wrap_lanes_close(struct lane lanes[LANES])
{
    for (int i = 1; i < DEVICE_LANES; i++)
        stream_close(lanes[i].stream);
}
