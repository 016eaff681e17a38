/* Entry points and flags from after version 1.4. They are looked up, because older loaders lack them. */
#include <dlfcn.h>

#include "scenario.h"

enum { QUEUE_IN_ORDER = 1 << 1, LIST_IN_ORDER = 1 << 3, GPU = 1 << 0, NPU = 1 << 1 };
enum { COUNTER_BASED_POOL = 0x20014, DRIVER_TYPE = 0x20021, COUNTER_BASED_EVENT = 0x2003a };

struct desc {
    uint32_t stype;
    const void *next;
    uint32_t flags, signal, wait;
};

/* From the loader if it has the function, and else from the driver. */
static void *look_up(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    ze_driver_handle_t driver;
    CK(zeDriverGet(&(uint32_t){1}, &driver));
    if (!function)
        CK(zeDriverGetExtensionFunctionAddress(driver, name, &function));
    return function;
}

static ze_result_t host_synchronize(ze_command_list_handle_t list, uint64_t timeout)
{
    return ((__typeof__(host_synchronize) *)look_up("zeCommandListHostSynchronize"))(list, timeout);
}

static ze_result_t append_lists(ze_command_list_handle_t immediate, uint32_t count, ze_command_list_handle_t *lists,
                                ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t *waits)
{
    __typeof__(append_lists) *function = look_up("zeCommandListImmediateAppendCommandListsExp");
    return function(immediate, count, lists, signal, wait_count, waits);
}

static ze_command_list_handle_t new_in_order_list(const env *e)
{
    return new_immediate_list(e, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, QUEUE_IN_ORDER);
}

static ze_event_handle_t new_counter_based_event(const env *e)
{
    const struct desc counter_based = {.stype = COUNTER_BASED_POOL, .flags = 3};
    const ze_event_pool_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .pNext = &counter_based, .count = 1};
    flag f;
    CK(zeEventPoolCreate(e->ctx, &desc, 0, NULL, &f.pool));
    CK(zeEventCreate(f.pool, &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC}, &f.event));
    return f.event;
}

static void an_immediate_list_runs_regular_ones(env *e)
{
    unsigned char *in = new_block(e), *out = new_block(e);
    flag gate = new_flag(e), done = new_flag(e);
    ze_command_list_handle_t list = new_regular_list(e, LIST_IN_ORDER);
    CK(fill(list, in, 4, NULL, NULL));
    CK(zeCommandListAppendMemoryCopy(list, out, in, BYTES, NULL, 0, NULL));
    CK(zeCommandListClose(list));
    CK(append_lists(e->list, 1, &list, done.event, 1, &gate.event));
    PENDING(host_synchronize(e->list, A_WHILE_NS));
    EXPECT(in[0] == 0);
    CK(zeEventHostSignal(gate.event));
    CK(host_synchronize(e->list, UINT64_MAX));
    CK(zeEventQueryStatus(done.event));
    EXPECT(out[BYTES - 1] == 4);
}

static void a_waiter_keeps_the_counter_based_signal_that_it_was_given(env *e)
{
    ze_event_handle_t event = new_counter_based_event(e);
    ze_command_list_handle_t first = new_in_order_list(e), second = new_in_order_list(e);
    flag gate = new_flag(e);
    CK(zeCommandListAppendBarrier(first, event, 1, &gate.event));
    CK(zeCommandListAppendWaitOnEvents(e->list, 1, &event));
    PENDING(zeEventQueryStatus(event));
    CK(zeCommandListAppendSignalEvent(second, event));
    CK(zeEventHostSynchronize(event, UINT64_MAX));
    PENDING(host_synchronize(e->list, A_WHILE_NS));
    CK(zeEventHostSignal(gate.event));
    CK(host_synchronize(e->list, UINT64_MAX));
    FAILS(zeEventHostReset(event), UNSUPPORTED_FEATURE);
    FAILS(zeCommandListAppendSignalEvent(e->list, event), INVALID_ARGUMENT);
}

static void a_replay_renews_a_counter_based_event(env *e)
{
    ze_event_handle_t event = new_counter_based_event(e);
    ze_command_list_handle_t list = new_regular_list(e, LIST_IN_ORDER);
    ze_command_queue_handle_t queue = new_queue(e);
    flag gate = new_flag(e);
    CK(zeCommandListAppendBarrier(list, event, 1, &gate.event));
    CK(zeCommandListClose(list));
    for (int round = 0; round < 3; round++) {
        CK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
        PENDING(zeEventQueryStatus(event));
        CK(zeEventHostSignal(gate.event));
        CK(zeEventHostSynchronize(event, UINT64_MAX));
        CK(zeEventHostReset(gate.event));
    }
}

static void only_current_loaders_init_drivers_by_type(env *e)
{
    ze_result_t (*init_drivers)(uint32_t *, ze_driver_handle_t *, struct desc *) = look_up("zeInitDrivers");
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    uint32_t count = 1;
    CK(init_drivers(&count, &driver, &(struct desc){.stype = DRIVER_TYPE, .flags = GPU | NPU}));
    CK(zeDeviceGet(driver, &count, &device));
    EXPECT(count == 1 && device == e->dev);
}

static void only_current_loaders_make_an_event_with_no_pool(env *e)
{
    ze_result_t (*create)(ze_context_handle_t, ze_device_handle_t, struct desc *, ze_event_handle_t *) =
        look_up("zeEventCounterBasedCreate");
    unsigned char *block = new_block(e);
    ze_event_handle_t event;
    CK(create(e->ctx, e->dev, &(struct desc){.stype = COUNTER_BASED_EVENT, .flags = 1}, &event));
    CK(fill(new_in_order_list(e), block, 6, NULL, event));
    CK(zeEventHostSynchronize(event, UINT64_MAX));
    EXPECT(block[BYTES - 1] == 6);
}

static void only_current_loaders_describe_a_list(env *e)
{
    ze_result_t (*get_context)(void *, ze_context_handle_t *) = look_up("zeCommandListGetContextHandle");
    ze_result_t (*get_device)(void *, ze_device_handle_t *) = look_up("zeCommandListGetDeviceHandle");
    ze_result_t (*is_immediate)(void *, ze_bool_t *) = look_up("zeCommandListIsImmediate");
    env found;
    ze_bool_t immediate;
    CK(get_context(e->list, &found.ctx));
    CK(get_device(e->list, &found.dev));
    CK(is_immediate(e->list, &immediate));
    EXPECT(found.ctx == e->ctx && found.dev == e->dev && immediate);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(an_immediate_list_runs_regular_ones),
        SCENARIO(a_waiter_keeps_the_counter_based_signal_that_it_was_given),
        SCENARIO(a_replay_renews_a_counter_based_event),
        SCENARIO(only_current_loaders_init_drivers_by_type),
        SCENARIO(only_current_loaders_make_an_event_with_no_pool),
        SCENARIO(only_current_loaders_describe_a_list),
        {0},
    };
    return run_scenario(scenarios, argc, argv);
}
