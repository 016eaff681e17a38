/* Events and their pools. Callers hold the driver's lock. */
#ifndef ZE_DRIVER_EVENT_H
#define ZE_DRIVER_EVENT_H
#include "tests/ze_driver/engine.h"

/* An ordinary event is a flag. A counter-based one stands for the last command submitted to signal it. */
struct event {
    struct object object;
    struct context *context;
    bool counter_based;
    bool signalled;
    struct point point;
    ze_kernel_timestamp_data_t times;
};
extern struct object_type event_type;

void event_signal(struct event *event, ze_kernel_timestamp_data_t times);
#endif
