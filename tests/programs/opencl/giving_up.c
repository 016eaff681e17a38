/* Something that xpusan cannot follow, and then a fault that it must still find. */
#include "two_queues.h"

static void race_in(const env *in)
{
    cl_command_queue other = new_queue(in, 0);
    cl_mem target = new_buffer(in, 0);
    fill(in->q, target, 0, BYTES, NULL, NULL);
    fill(bug ? other : in->q, target, 0, BYTES, NULL, NULL);
    CK(clFinish(other) | clFinish(in->q));
    CK(clReleaseMemObject(target) | clReleaseCommandQueue(other));
}

/* The program takes back a queue that it had released, and learns through it that a download is over. */
static void wait_through_released_queue(cl_event after)
{
    cl_event done;
    cl_command_queue queue = new_queue(&e, 0);
    int *array = malloc(BYTES);
    DOWNLOAD(queue, array, buffer, NULL, &done);
    fill(second, buffer, 0, BYTES, after ? after : done, NULL);
    CK(clReleaseCommandQueue(queue));
    CK(clGetEventInfo(done, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL));
    CK(clFinish(queue) | clReleaseEvent(done));
    free(array);
}

SCENARIO(race_after_lost_order)
{
    begin();
    wait_through_released_queue(NULL);
    finish();
    race_in(&e); /* race_after_lost_order */
    end();
}

SCENARIO(race_beside_context_with_lost_order)
{
    env other = env_open();
    begin();
    wait_through_released_queue(gate);
    race_in(&other); /* race_beside_context_with_lost_order */
    finish_and_end();
    env_close(&other);
}

/* Columns of one buffer all overlap by range, and share no byte. */
SCENARIO(race_beside_crowded_buffer)
{
    enum { COLUMNS = 4200 };
    static char column[2];
    cl_command_queue queue = new_queue(&e, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem table = clCreateBuffer(e.ctx, 0, 2 * COLUMNS, NULL, &err);
    for (size_t x = 0; x < COLUMNS; x++)
        CK(clEnqueueWriteBufferRect(queue, table, CL_FALSE, (size_t[]){x, 0, 0}, (size_t[3]){0}, (size_t[]){1, 2, 1},
                                    COLUMNS, 0, 0, 0, column, 0, NULL, NULL));
    race_in(&e); /* race_beside_crowded_buffer */
    CK(clFinish(queue) | clReleaseCommandQueue(queue) | clReleaseMemObject(table));
}
