/* Programs of many small scenarios, run as PROGRAM NAME bug|fixed [KERNELS.spv]. A comment with the scenario's name
 * marks the line that its finding must show. What a helper here makes is destroyed after the scenario. */
#ifndef LEVEL_ZERO_SCENARIO_H
#define LEVEL_ZERO_SCENARIO_H
#include "ze_case.h"

#include <dlfcn.h>

enum { QUEUE_IN_ORDER = 1 << 1, LIST_IN_ORDER = 1 << 3, COUNTER_BASED_POOL = 0x20014, MOST_MADE = 16 };
#define FOREVER UINT64_MAX

typedef ze_command_list_handle_t list_t;
typedef ze_event_handle_t event_t;

struct scenario {
    const char *name;
    void (*run)(void);
};

static env e;
static int bug;
static const char *module_path;
static ze_driver_handle_t driver;
static ze_command_queue_handle_t queue;
static ze_event_pool_handle_t pool;
static unsigned char *a, *b, *c; /* BYTES of host memory each */

static struct {
    list_t lists[MOST_MADE];
    event_t events[MOST_MADE];
    unsigned list_count, event_count;
} made;

#define SCENARIO(name)                                                                                      \
    static void name(void);                                                                                 \
    static const struct scenario listed_##name __attribute__((used, section("scenarios"))) = {#name, name}; \
    static void name(void)

/* The call must fail in the faulty variant, and only there. */
#define REFUSED(call) EXPECT(((call) != ZE_RESULT_SUCCESS) == bug)

static inline list_t own_immediate(ze_command_queue_mode_t mode, uint32_t flags)
{
    const ze_command_queue_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .mode = mode, .flags = flags};
    list_t list;
    CK(zeCommandListCreateImmediate(e.ctx, e.dev, &desc, &list));
    return list;
}

static inline list_t own_regular(uint32_t flags)
{
    const ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .flags = flags};
    list_t list;
    CK(zeCommandListCreate(e.ctx, e.dev, &desc, &list));
    return list;
}

static inline event_t own_event(ze_event_pool_handle_t from)
{
    static uint32_t index;
    event_t event;
    CK(zeEventCreate(
        from,
        &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .index = index++, .signal = ZE_EVENT_SCOPE_FLAG_HOST},
        &event));
    return event;
}

static inline ze_event_pool_handle_t own_pool(ze_context_handle_t context, uint32_t flags, const void *extension)
{
    const ze_event_pool_desc_t desc = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, extension,
                                       flags | ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 2 * MOST_MADE};
    ze_event_pool_handle_t result;
    CK(zeEventPoolCreate(context, &desc, 0, NULL, &result));
    return result;
}

static inline unsigned char *own_device_block(ze_context_handle_t context)
{
    const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *block;
    CK(zeMemAllocDevice(context, &desc, BYTES, 64, e.dev, &block));
    return block;
}

static inline ze_fence_handle_t own_fence(ze_command_queue_handle_t of)
{
    ze_fence_handle_t fence;
    CK(zeFenceCreate(of, &(ze_fence_desc_t){.stype = ZE_STRUCTURE_TYPE_FENCE_DESC}, &fence));
    return fence;
}

static inline ze_module_handle_t own_module(ze_module_format_t format, const uint8_t *bytes, size_t size)
{
    const ze_module_desc_t desc = {ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, format, size, bytes, "", NULL};
    ze_module_handle_t result;
    CK(zeModuleCreate(e.ctx, e.dev, &desc, &result, NULL));
    return result;
}

static inline ze_module_handle_t own_spirv_module(void)
{
    static uint8_t spirv[1 << 16];
    FILE *file = fopen(module_path, "rb");
    if (!file)
        exit(2);
    size_t size = fread(spirv, 1, sizeof spirv, file);
    fclose(file);
    ze_module_handle_t result = own_module(ZE_MODULE_FORMAT_IL_SPIRV, spirv, size);
    memset(spirv, 0, sizeof spirv);
    return result;
}

static inline list_t immediate(uint32_t flags)
{
    return made.lists[made.list_count++] = own_immediate(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, flags);
}

static inline list_t regular(uint32_t flags)
{
    return made.lists[made.list_count++] = own_regular(flags);
}

static inline event_t new_event(void)
{
    return made.events[made.event_count++] = own_event(pool);
}

/* In these two, both events may be NULL. */
static inline ze_result_t fill(list_t list, void *memory, event_t after, event_t done)
{
    return zeCommandListAppendMemoryFill(list, memory, &(char){1}, 1, BYTES, done, !!after, after ? &after : NULL);
}

static inline ze_result_t copy(list_t list, void *to, const void *from, event_t after, event_t done)
{
    return zeCommandListAppendMemoryCopy(list, to, from, BYTES, done, !!after, after ? &after : NULL);
}

static inline void barrier(list_t list)
{
    CK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
}

static inline void wait_for(event_t event)
{
    CK(zeEventHostSynchronize(event, FOREVER));
}

static inline void finish(list_t list)
{
    event_t done = new_event();
    CK(zeCommandListAppendBarrier(list, done, 0, NULL));
    wait_for(done);
}

static inline ze_result_t execute(list_t list, ze_fence_handle_t fence)
{
    return zeCommandQueueExecuteCommandLists(queue, 1, &list, fence);
}

static inline void run(list_t list)
{
    CK(zeCommandListClose(list));
    CK(execute(list, NULL));
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

static inline void *extension(const char *name)
{
    void *function;
    CK(zeDriverGetExtensionFunctionAddress(driver, name, &function));
    return function;
}

/* A function from after version 1.4: the loader's if it has one, and else the driver's. */
static inline void *newer(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    return function ? function : extension(name);
}

int main(int argc, char **argv)
{
    extern const struct scenario __start_scenarios[], __stop_scenarios[];
    const struct scenario *scenario = __start_scenarios;
    while (argc > 2 && scenario < __stop_scenarios && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    if (argc < 3 || scenario == __stop_scenarios)
        return 2;
    bug = is_bug(2, argv + 1);
    module_path = argv[3];
    e = env_open();
    CK(zeDriverGet(&(uint32_t){1}, &driver));
    CK(zeCommandQueueCreate(e.ctx, e.dev, &async_queue, &queue));
    pool = own_pool(e.ctx, 0, NULL);
    a = new_block(&e), b = new_block(&e), c = new_block(&e);
    scenario->run();
    while (made.list_count)
        CK(zeCommandListDestroy(made.lists[--made.list_count]));
    while (made.event_count)
        CK(zeEventDestroy(made.events[--made.event_count]));
    CK(zeMemFree(e.ctx, a) | zeMemFree(e.ctx, b) | zeMemFree(e.ctx, c));
    CK(zeEventPoolDestroy(pool));
    CK(zeCommandQueueDestroy(queue));
    env_close(&e);
    return case_status;
}

#endif
