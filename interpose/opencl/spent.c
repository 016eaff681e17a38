/* What is released once we are outside our locks and the driver's callbacks. An event, a buffer or a program may hold
 * the last reference to its queue or context, whose end can wait for the thread that is calling back. */
#include "interpose/opencl/deep.h"

struct spent {
    void (*release)(void *thing);
    void *thing;
};

static FORK_RESET struct spent_list {
    struct lock lock;
    ARRAY(struct spent) items;
} spent;

void cl_spend(void (*release)(void *thing), void *thing)
{
    lock_take(&spent.lock);
    *ARRAY_NEXT(spent.items) = (struct spent){release, thing};
    lock_drop(&spent.lock);
}

void cl_release_spent(void)
{
    if (!LOAD(spent.items.count))
        return;
    lock_take(&spent.lock);
    struct spent_list taken = {.items = spent.items};
    spent.items = (__typeof__(spent.items)){0};
    lock_drop(&spent.lock);
    struct asking asking = asking_begin();
    ARRAY_EACH (item, taken.items)
        item->release(item->thing);
    asking_end(asking);
    ARRAY_FREE(taken.items);
}

void cl_release_spent_if_safe(void)
{
    if (!driver_is_calling_back())
        cl_release_spent();
}

cl_int cl_own_event_status(cl_event event)
{
    cl_int status = CL_QUEUED;
    struct asking asking = asking_begin();
    DRIVER(clGetEventInfo)(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    asking_end(asking);
    return status;
}

void cl_release_own_event(void *event)
{
    DRIVER(clReleaseEvent)(event);
}
