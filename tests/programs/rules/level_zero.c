/* What Level Zero's drivers refuse, or only some of them accept. */
#include "../level_zero/scenario.h"

#include <math.h>

static ze_module_handle_t module;
static ze_kernel_handle_t kernel;

static void begin(void)
{
    module = own_spirv_module();
    CK(zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "twice"}, &kernel));
}

static void end(void)
{
    CK(zeKernelDestroy(kernel));
    CK(zeModuleDestroy(module));
}

static void set_pointer(uint32_t index, const void *pointer)
{
    CK(zeKernelSetArgumentValue(kernel, index, sizeof pointer, &pointer));
}

static ze_result_t record_launch(uint32_t groups)
{
    return zeCommandListAppendLaunchKernel(regular(0), kernel, &(ze_group_count_t){groups, 1, 1}, NULL, 0, NULL);
}

SCENARIO(ze_unset_argument)
{
    begin();
    set_pointer(0, a);
    if (!bug)
        set_pointer(1, b);
    REFUSED(record_launch(1)); /* ze_unset_argument */
    end();
}

SCENARIO(ze_short_pointer)
{
    begin();
    REFUSED(zeKernelSetArgumentValue(kernel, 0, bug ? 4 : 8, &a)); /* ze_short_pointer */
    end();
}

SCENARIO(ze_group_too_large)
{
    begin();
    REFUSED(zeKernelSetGroupSize(kernel, 16, bug ? 4096 : 2, 1)); /* ze_group_too_large */
    end();
}

SCENARIO(ze_plain_pointer)
{
    static char plain[BYTES];
    begin();
    set_pointer(0, bug ? (void *)plain : a);
    set_pointer(1, b);
    CK(record_launch(1)); /* ze_plain_pointer */
    end();
}

SCENARIO(ze_no_groups)
{
    begin();
    set_pointer(0, a), set_pointer(1, b);
    CK(record_launch(!bug)); /* ze_no_groups */
    end();
}

/* An index is free again once its event is destroyed, and another pool has its own. */
SCENARIO(ze_two_events_in_one_slot)
{
    const ze_event_desc_t desc = {ZE_STRUCTURE_TYPE_EVENT_DESC, .index = 3};
    ze_event_pool_handle_t other_pool = own_pool(e.ctx, 0, NULL);
    event_t first, second, other;
    CK(zeEventCreate(pool, &desc, &first));
    CK(zeEventCreate(other_pool, &desc, &other));
    if (!bug)
        CK(zeEventDestroy(first));
    CK(zeEventCreate(pool, &desc, &second)); /* ze_two_events_in_one_slot */
    if (bug)
        CK(zeEventDestroy(first));
    CK(zeEventDestroy(second) | zeEventDestroy(other) | zeEventPoolDestroy(other_pool));
}

/* The event of a list's last command tells of its end as well as a fence does. */
SCENARIO(ze_list_executed_while_pending)
{
    list_t list = regular(0);
    event_t done = new_event();
    CK(fill(list, a, NULL, done));
    CK(zeCommandListClose(list));
    CK(execute(list, NULL));
    if (!bug) {
        wait_for(done);
        CK(zeEventHostReset(done));
    }
    CK(execute(list, NULL)); /* ze_list_executed_while_pending */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

SCENARIO(ze_probe_for_extension)
{
    void *function;
    EXPECT(zeDriverGetExtensionFunctionAddress(driver, "zexNoSuchFunction", &function) != ZE_RESULT_SUCCESS);
    REFUSED(zeDriverGetExtensionFunctionAddress(driver, "zexCounterBasedEventCreate2",
                                                bug ? NULL : &function)); /* ze_probe_for_extension */
}

SCENARIO(ze_host_block_of_another_context)
{
    env other = env_open();
    unsigned char *foreign = new_block(&other);
    list_t list = immediate(0);
    CK(copy(list, a, bug ? foreign : b, NULL, NULL)); /* ze_host_block_of_another_context */
    finish(list);
    CK(zeMemFree(other.ctx, foreign));
    env_close(&other);
}

SCENARIO(ze_new_block_holds_nans)
{
    float *block;
    CK(zeMemAllocHost(e.ctx, &host_memory, BYTES, 64, (void **)&block));
    EXPECT(isnan(block[1]));
    CK(zeMemFree(e.ctx, block));
}
