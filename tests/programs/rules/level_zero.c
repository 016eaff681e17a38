/* What Level Zero's drivers refuse, or only some of them accept. */
#include "../level_zero/scenario.h"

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
