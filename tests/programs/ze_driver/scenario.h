/* What the test driver's own test programs share. Each runs the scenario that its first argument names. */
#ifndef ZE_DRIVER_SCENARIO_H
#define ZE_DRIVER_SCENARIO_H
#include "ze_case.h"

#define FAILS(call, error) EXPECT((call) == ZE_RESULT_ERROR_##error)
#define PENDING(call) EXPECT((call) == ZE_RESULT_NOT_READY)
#define SCENARIO(name) \
    {                  \
#name, name    \
    }

enum { A_WHILE_NS = 20 * 1000 * 1000 };

struct scenario {
    const char *name;
    void (*run)(env *e);
};

/* The table ends with a zeroed entry. Scenarios leave their objects to the end of the process. */
static inline int run_scenario(const struct scenario *scenario, int argc, char **argv)
{
    while (argc > 1 && scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    if (argc < 2 || !scenario->name) {
        fprintf(stderr, "no such scenario\n");
        return 2;
    }
    env e = env_open();
    scenario->run(&e);
    return case_status;
}

static inline ze_command_list_handle_t new_regular_list(const env *e, uint32_t flags)
{
    ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .flags = flags};
    ze_command_list_handle_t list;
    CK(zeCommandListCreate(e->ctx, e->dev, &desc, &list));
    return list;
}

static inline ze_command_list_handle_t new_immediate_list(const env *e, ze_command_queue_mode_t mode, uint32_t flags)
{
    ze_command_queue_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .mode = mode, .flags = flags};
    ze_command_list_handle_t list;
    CK(zeCommandListCreateImmediate(e->ctx, e->dev, &desc, &list));
    return list;
}

static inline ze_command_queue_handle_t new_queue(const env *e)
{
    ze_command_queue_handle_t queue;
    CK(zeCommandQueueCreate(e->ctx, e->dev, &async_queue, &queue));
    return queue;
}

static inline void *new_device_memory(const env *e, size_t size, size_t alignment)
{
    const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *memory;
    CK(zeMemAllocDevice(e->ctx, &desc, size, alignment, e->dev, &memory));
    return memory;
}

/* Fills BYTES bytes. Both events may be NULL. */
static inline ze_result_t fill(ze_command_list_handle_t list, void *memory, char value, ze_event_handle_t after,
                               ze_event_handle_t done)
{
    return zeCommandListAppendMemoryFill(list, memory, &value, 1, BYTES, done, after ? 1 : 0, after ? &after : NULL);
}

static inline void finish(const env *e, ze_command_list_handle_t immediate)
{
    flag done = new_flag(e);
    CK(zeCommandListAppendBarrier(immediate, done.event, 0, NULL));
    await(done);
    drop(done);
}
#endif
