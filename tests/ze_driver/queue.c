/* Command queues and their fences. */
#include "tests/ze_driver/device.h"
#include "tests/ze_driver/list.h"

struct queue {
    struct object object;
    struct context *context;
    struct engine *engine;
};

struct fence {
    struct object object;
    struct queue *queue;
    bool armed; /* it is signalled once `point` is reached */
    struct point point;
};

static void finalize_queue(void *object)
{
    struct queue *queue = object;
    if (queue->engine)
        engine_stop(queue->engine);
    release(queue->context);
}

static void finalize_fence(void *object)
{
    struct fence *fence = object;
    point_set(&fence->point, (struct point){0});
    release(fence->queue);
}

static struct object_type queue_type = {.size = sizeof(struct queue), .finalize = finalize_queue};
static struct object_type fence_type = {.size = sizeof(struct fence), .finalize = finalize_fence};

ze_result_t zeCommandQueueCreate(ze_context_handle_t handle, ze_device_handle_t device,
                                 const ze_command_queue_desc_t *desc, ze_command_queue_handle_t *out)
{
    LOCK_SCOPE();
    RESOLVE(context, handle);
    TRY(check_device(device));
    REQUIRE(desc && out, INVALID_NULL_POINTER);
    struct queue *queue = object_new(&queue_type);
    REQUIRE(queue, OUT_OF_HOST_MEMORY);
    queue->context = retain(context);
    ze_result_t result = engine_start(context, desc, &queue->engine);
    if (result == ZE_RESULT_SUCCESS)
        *out = (ze_command_queue_handle_t)queue;
    else
        release(queue);
    return result;
}

ze_result_t zeCommandQueueDestroy(ze_command_queue_handle_t handle)
{
    LOCK_SCOPE();
    return object_destroy(handle, &queue_type);
}

ze_result_t zeCommandQueueExecuteCommandLists(ze_command_queue_handle_t handle, uint32_t count,
                                              ze_command_list_handle_t *lists, ze_fence_handle_t fence_handle)
{
    LOCK_SCOPE();
    RESOLVE(queue, handle);
    struct fence *fence = (struct fence *)fence_handle;
    if (fence) {
        TRY(check_handle(fence, &fence_type));
        REQUIRE(fence->queue == queue, INVALID_SYNCHRONIZATION_OBJECT);
    }
    TRY(check_executable(queue->context, count, lists));
    TRY(submit_lists(queue->engine, count, lists));
    if (fence) {
        fence->armed = true;
        point_set(&fence->point, engine_end(queue->engine));
        announce_progress(); /* the lists may be empty */
    }
    return engine_end_submission(queue->engine);
}

ze_result_t zeCommandQueueSynchronize(ze_command_queue_handle_t handle, uint64_t timeout)
{
    LOCK_SCOPE();
    RESOLVE(queue, handle);
    return engine_synchronize(queue->engine, timeout);
}

ze_result_t zeFenceCreate(ze_command_queue_handle_t handle, const ze_fence_desc_t *desc, ze_fence_handle_t *out)
{
    LOCK_SCOPE();
    RESOLVE(queue, handle);
    REQUIRE(desc && out, INVALID_NULL_POINTER);
    struct fence *fence = object_new(&fence_type);
    REQUIRE(fence, OUT_OF_HOST_MEMORY);
    fence->queue = retain(queue);
    fence->armed = desc->flags & ZE_FENCE_FLAG_SIGNALED;
    *out = (ze_fence_handle_t)fence;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeFenceDestroy(ze_fence_handle_t handle)
{
    LOCK_SCOPE();
    return object_destroy(handle, &fence_type);
}

static bool is_signalled(const void *object)
{
    const struct fence *fence = object;
    return fence->armed && point_reached(fence->point);
}

ze_result_t zeFenceHostSynchronize(ze_fence_handle_t handle, uint64_t timeout)
{
    LOCK_SCOPE();
    RESOLVE(fence, handle);
    return host_wait(fence->queue->context, is_signalled, fence, timeout);
}

ze_result_t zeFenceQueryStatus(ze_fence_handle_t handle)
{
    return zeFenceHostSynchronize(handle, 0);
}

/* An execution that is still pending will signal the fence all the same. */
ze_result_t zeFenceReset(ze_fence_handle_t handle)
{
    LOCK_SCOPE();
    RESOLVE(fence, handle);
    if (is_signalled(fence))
        fence->armed = false;
    return ZE_RESULT_SUCCESS;
}
