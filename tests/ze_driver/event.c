#include "tests/ze_driver/event.h"

#include "tests/ze_driver/device.h"

struct pool {
    struct object object;
    struct context *context;
    uint32_t capacity;
    bool counter_based;
};

static void finalize_pool(void *object)
{
    release(((struct pool *)object)->context);
}

static void finalize_event(void *object)
{
    struct event *event = object;
    point_set(&event->point, (struct point){0});
    release(event->context);
}

static struct object_type pool_type = {.size = sizeof(struct pool), .finalize = finalize_pool};
struct object_type event_type = {.size = sizeof(struct event), .finalize = finalize_event};

ze_result_t zeEventPoolCreate(ze_context_handle_t handle, const ze_event_pool_desc_t *desc, uint32_t device_count,
                              ze_device_handle_t *devices, ze_event_pool_handle_t *out)
{
    LOCK_SCOPE();
    RESOLVE(context, handle);
    REQUIRE(desc && out, INVALID_NULL_POINTER);
    REQUIRE(desc->count && (devices || !device_count), INVALID_SIZE);
    struct pool *pool = object_new(&pool_type);
    REQUIRE(pool, OUT_OF_HOST_MEMORY);
    pool->context = retain(context);
    pool->capacity = desc->count;
    pool->counter_based = find_extension(desc->pNext, STRUCTURE_COUNTER_BASED_POOL);
    *out = (ze_event_pool_handle_t)pool;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolDestroy(ze_event_pool_handle_t handle)
{
    LOCK_SCOPE();
    return object_destroy(handle, &pool_type);
}

static ze_result_t new_event(struct context *context, bool counter_based, ze_event_handle_t *out)
{
    struct event *event = object_new(&event_type);
    REQUIRE(event, OUT_OF_HOST_MEMORY);
    event->context = retain(context);
    event->counter_based = counter_based;
    *out = (ze_event_handle_t)event;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventCreate(ze_event_pool_handle_t handle, const ze_event_desc_t *desc, ze_event_handle_t *out)
{
    LOCK_SCOPE();
    RESOLVE(pool, handle);
    REQUIRE(desc && out, INVALID_NULL_POINTER);
    REQUIRE(desc->index < pool->capacity, INVALID_ARGUMENT);
    return new_event(pool->context, pool->counter_based, out);
}

ze_result_t create_counter_based_event(ze_context_handle_t handle, ze_device_handle_t device, const void *desc,
                                       ze_event_handle_t *out)
{
    LOCK_SCOPE();
    RESOLVE(context, handle);
    TRY(check_device(device));
    REQUIRE(desc && out, INVALID_NULL_POINTER);
    return new_event(context, true, out);
}

ze_result_t zeEventDestroy(ze_event_handle_t handle)
{
    LOCK_SCOPE();
    return object_destroy(handle, &event_type);
}

void event_signal(struct event *event, ze_kernel_timestamp_data_t times)
{
    event->signalled = true;
    event->times = times;
    announce_progress();
}

ze_result_t zeEventHostSignal(ze_event_handle_t handle)
{
    LOCK_SCOPE();
    RESOLVE(event, handle);
    REQUIRE(!event->counter_based, UNSUPPORTED_FEATURE);
    uint64_t now = clock_now();
    event_signal(event, (ze_kernel_timestamp_data_t){now, now});
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventHostReset(ze_event_handle_t handle)
{
    LOCK_SCOPE();
    RESOLVE(event, handle);
    REQUIRE(!event->counter_based, UNSUPPORTED_FEATURE);
    event->signalled = false;
    return ZE_RESULT_SUCCESS;
}

static bool is_complete(const void *object)
{
    const struct event *event = object;
    return event->counter_based ? point_reached(event->point) : event->signalled;
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t handle, uint64_t timeout)
{
    LOCK_SCOPE();
    RESOLVE(event, handle);
    return host_wait(event->context, is_complete, event, timeout);
}

ze_result_t zeEventQueryStatus(ze_event_handle_t handle)
{
    return zeEventHostSynchronize(handle, 0);
}

ze_result_t zeEventQueryKernelTimestamp(ze_event_handle_t handle, ze_kernel_timestamp_result_t *out)
{
    LOCK_SCOPE();
    RESOLVE(event, handle);
    REQUIRE(out, INVALID_NULL_POINTER);
    if (!is_complete(event))
        return ZE_RESULT_NOT_READY;
    out->global = out->context = event->times;
    return ZE_RESULT_SUCCESS;
}
