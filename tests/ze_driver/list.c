#include "tests/ze_driver/list.h"

#include <stdlib.h>

#include "tests/ze_driver/device.h"
#include "tests/ze_driver/event.h"

struct list {
    struct object object;
    struct context *context;
    struct engine *engine; /* NULL in a regular list */
    bool in_order, closed;
    struct command **commands;
    size_t count, capacity;
};

static void forget_commands(struct list *list)
{
    while (list->count)
        release(list->commands[--list->count]);
}

static void finalize_list(void *object)
{
    struct list *list = object;
    forget_commands(list);
    free(list->commands);
    if (list->engine)
        engine_stop(list->engine);
    release(list->context);
}

static struct object_type list_type = {.size = sizeof(struct list), .finalize = finalize_list};

static ze_result_t new_list(ze_context_handle_t handle, ze_device_handle_t device, bool in_order,
                            const ze_command_queue_desc_t *immediate, ze_command_list_handle_t *out)
{
    LOCK_SCOPE();
    RESOLVE(context, handle);
    TRY(check_device(device));
    REQUIRE(out, INVALID_NULL_POINTER);
    struct list *list = object_new(&list_type);
    REQUIRE(list, OUT_OF_HOST_MEMORY);
    list->context = retain(context);
    list->in_order = in_order;
    ze_result_t result = immediate ? engine_start(context, immediate, &list->engine) : ZE_RESULT_SUCCESS;
    if (result == ZE_RESULT_SUCCESS)
        *out = (ze_command_list_handle_t)list;
    else
        release(list);
    return result;
}

ze_result_t zeCommandListCreate(ze_context_handle_t context, ze_device_handle_t device,
                                const ze_command_list_desc_t *desc, ze_command_list_handle_t *out)
{
    REQUIRE(desc, INVALID_NULL_POINTER);
    REQUIRE(desc->commandQueueGroupOrdinal == 0, INVALID_ARGUMENT);
    return new_list(context, device, desc->flags & LIST_FLAG_IN_ORDER, NULL, out);
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t context, ze_device_handle_t device,
                                         const ze_command_queue_desc_t *desc, ze_command_list_handle_t *out)
{
    REQUIRE(desc, INVALID_NULL_POINTER);
    return new_list(context, device, desc->flags & QUEUE_FLAG_IN_ORDER, desc, out);
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t handle)
{
    LOCK_SCOPE();
    return object_destroy(handle, &list_type);
}

ze_result_t zeCommandListClose(ze_command_list_handle_t handle)
{
    LOCK_SCOPE();
    RESOLVE(list, handle);
    list->closed = !list->engine;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListReset(ze_command_list_handle_t handle)
{
    LOCK_SCOPE();
    RESOLVE(list, handle);
    forget_commands(list);
    list->closed = false;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t record(struct list *list, struct command *command)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        struct command **grown = reallocarray(list->commands, capacity, sizeof *grown);
        REQUIRE(grown, OUT_OF_HOST_MEMORY);
        list->commands = grown;
        list->capacity = capacity;
    }
    list->commands[list->count++] = retain(command);
    return ZE_RESULT_SUCCESS;
}

static bool may_signal(const struct list *list, const struct event *event)
{
    return !event || !event->counter_based || list->in_order;
}

ze_result_t list_append(ze_command_list_handle_t handle, struct command *command, command_action *action)
{
    RESOLVE(list, handle);
    REQUIRE(!list->closed && may_signal(list, command->signal), INVALID_ARGUMENT);
    command->action = action;
    if (!list->engine)
        return record(list, command);
    TRY(engine_submit(list->engine, command));
    return engine_end_submission(list->engine);
}

ze_result_t check_executable(const struct context *context, uint32_t count, const ze_command_list_handle_t *lists)
{
    REQUIRE(lists, INVALID_NULL_POINTER);
    REQUIRE(count, INVALID_SIZE);
    for (uint32_t i = 0; i < count; i++) {
        RESOLVE(list, lists[i]);
        REQUIRE(!list->engine, INVALID_COMMAND_LIST_TYPE);
        REQUIRE(list->closed && list->context == context, INVALID_ARGUMENT);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t submit_lists(struct engine *engine, uint32_t count, const ze_command_list_handle_t *lists)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct list *list = (const struct list *)lists[i];
        for (size_t k = 0; k < list->count; k++)
            TRY(engine_submit(engine, list->commands[k]));
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t submit_waits(struct engine *engine, uint32_t count, const ze_event_handle_t *waits)
{
    NEW_COMMAND(((struct ordering){NULL, count, waits}), 0, 0);
    return engine_submit(engine, command);
}

ze_result_t zeCommandListImmediateAppendCommandListsExp(ze_command_list_handle_t handle, uint32_t count,
                                                        ze_command_list_handle_t *lists, ze_event_handle_t signal,
                                                        uint32_t wait_count, ze_event_handle_t *waits)
{
    LOCK_SCOPE();
    RESOLVE(list, handle);
    NEW_COMMAND(((struct ordering){.signal = signal}), 0, 0);
    REQUIRE(list->engine && may_signal(list, command->signal), INVALID_ARGUMENT);
    TRY(check_executable(list->context, count, lists));
    TRY(submit_waits(list->engine, wait_count, waits));
    TRY(submit_lists(list->engine, count, lists));
    return list_append(handle, command, NULL);
}

ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t handle, uint64_t timeout)
{
    LOCK_SCOPE();
    RESOLVE(list, handle);
    REQUIRE(list->engine, INVALID_ARGUMENT);
    return engine_synchronize(list->engine, timeout);
}

ze_result_t zeCommandListGetDeviceHandle(ze_command_list_handle_t handle, ze_device_handle_t *device)
{
    LOCK_SCOPE();
    TRY(check_handle(handle, &list_type));
    REQUIRE(device, INVALID_NULL_POINTER);
    *device = the_device();
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListGetContextHandle(ze_command_list_handle_t handle, ze_context_handle_t *context)
{
    LOCK_SCOPE();
    RESOLVE(list, handle);
    REQUIRE(context, INVALID_NULL_POINTER);
    *context = (ze_context_handle_t)list->context;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListIsImmediate(ze_command_list_handle_t handle, ze_bool_t *immediate)
{
    LOCK_SCOPE();
    RESOLVE(list, handle);
    REQUIRE(immediate, INVALID_NULL_POINTER);
    *immediate = list->engine != NULL;
    return ZE_RESULT_SUCCESS;
}
