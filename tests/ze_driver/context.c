#include "tests/ze_driver/context.h"

#include "tests/ze_driver/device.h"

struct object_type context_type = {.size = sizeof(struct context)};

ze_result_t context_status(const struct context *context)
{
    return context->lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

ze_result_t host_wait(const struct context *context, bool (*done)(const void *subject), void *subject, uint64_t timeout)
{
    retain(subject);
    ze_result_t result = await_progress(done, subject, timeout) ? context_status(context) : ZE_RESULT_NOT_READY;
    release(subject);
    return result;
}

ze_result_t zeContextCreate(ze_driver_handle_t driver, const ze_context_desc_t *desc, ze_context_handle_t *out)
{
    LOCK_SCOPE();
    TRY(check_driver(driver));
    REQUIRE(desc && out, INVALID_NULL_POINTER);
    *out = object_new(&context_type);
    return *out ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ze_result_t zeContextCreateEx(ze_driver_handle_t driver, const ze_context_desc_t *desc, uint32_t count,
                              ze_device_handle_t *devices, ze_context_handle_t *out)
{
    REQUIRE(devices || !count, INVALID_SIZE);
    for (uint32_t i = 0; i < count; i++)
        TRY(check_device(devices[i]));
    return zeContextCreate(driver, desc, out);
}

ze_result_t zeContextDestroy(ze_context_handle_t handle)
{
    LOCK_SCOPE();
    return object_destroy(handle, &context_type);
}

ze_result_t zeContextGetStatus(ze_context_handle_t handle)
{
    LOCK_SCOPE();
    RESOLVE(context, handle);
    return context_status(context);
}

/* Host memory is always coherent and resident, so the next three have only their arguments to check. */
ze_result_t zeContextSystemBarrier(ze_context_handle_t handle, ze_device_handle_t device)
{
    TRY(check_device(device));
    return zeContextGetStatus(handle);
}

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t handle, ze_device_handle_t device, void *memory,
                                        size_t size)
{
    (void)size;
    REQUIRE(memory, INVALID_NULL_POINTER);
    return zeContextSystemBarrier(handle, device);
}

ze_result_t zeContextEvictMemory(ze_context_handle_t handle, ze_device_handle_t device, void *memory, size_t size)
{
    return zeContextMakeMemoryResident(handle, device, memory, size);
}
