/* Modules and launches. The second argument is kernels.cl as SPIR-V. */
#include "scenario.h"

enum { CELLS = BYTES / sizeof(int), GROUP = 64 };
static const ze_group_count_t all_cells = {CELLS / GROUP, 1, 1};
static uint8_t spirv[1 << 16];
static size_t spirv_size;

static ze_result_t create_module(const env *e, ze_module_format_t format, const uint8_t *input, size_t size,
                                 ze_module_handle_t *module)
{
    const ze_module_desc_t desc = {ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, format, size, input, "-ze-opt-level=2", NULL};
    ze_module_build_log_handle_t log;
    char text[1024];
    ze_result_t result = zeModuleCreate(e->ctx, e->dev, &desc, module, &log);
    CK(zeModuleBuildLogGetString(log, &(size_t){sizeof text}, text));
    CK(zeModuleBuildLogDestroy(log));
    puts(text);
    return result;
}

static ze_module_handle_t new_module(const env *e)
{
    ze_module_handle_t module;
    CK(create_module(e, ZE_MODULE_FORMAT_IL_SPIRV, spirv, spirv_size, &module));
    return module;
}

static ze_kernel_handle_t new_kernel(ze_module_handle_t module, const char *name)
{
    ze_kernel_handle_t kernel;
    CK(zeKernelCreate(module, &(ze_kernel_desc_t){.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name},
                      &kernel));
    return kernel;
}

static ze_kernel_handle_t set_add(ze_kernel_handle_t add, int *cells, int amount)
{
    CK(zeKernelSetGroupSize(add, GROUP, 1, 1));
    CK(zeKernelSetArgumentValue(add, 0, sizeof cells, &cells));
    CK(zeKernelSetArgumentValue(add, 1, sizeof amount, &amount));
    return add;
}

static int *new_ramp(const env *e)
{
    int *cells = (int *)new_block(e);
    for (int i = 0; i < CELLS; i++)
        cells[i] = i;
    return cells;
}

static void a_launch_keeps_the_arguments_it_was_appended_with(env *e)
{
    int *cells = new_ramp(e);
    ze_kernel_handle_t add = new_kernel(new_module(e), "add");
    ze_command_list_handle_t list = new_regular_list(e, 0);
    ze_command_queue_handle_t queue = new_queue(e);
    CK(zeCommandListAppendLaunchKernel(list, set_add(add, cells, 1), &all_cells, NULL, 0, NULL));
    CK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    CK(zeCommandListAppendLaunchKernel(list, set_add(add, cells + 3, 10), &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL));
    CK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    CK(zeCommandListClose(list));
    set_add(add, NULL, 0);
    for (int round = 0; round < 1000; round++)
        CK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CK(zeCommandQueueSynchronize(queue, UINT64_MAX));
    for (int i = 0; i < CELLS; i++)
        EXPECT(cells[i] == i + (i >= 3 && i < 3 + GROUP ? 11000 : 1000));
}

static void one_kernel_runs_on_two_lists_at_once(env *e)
{
    int *cells[] = {new_ramp(e), new_ramp(e)};
    ze_command_list_handle_t lists[] = {e->list, new_immediate_list(e, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, 0)};
    ze_kernel_handle_t add = new_kernel(new_module(e), "add");
    for (int i = 0; i < 1000; i++) {
        CK(zeCommandListAppendLaunchKernel(lists[i % 2], set_add(add, cells[i % 2], 1 + i % 2), &all_cells, NULL, 0,
                                           NULL));
        CK(zeCommandListAppendBarrier(lists[i % 2], NULL, 0, NULL));
    }
    finish(e, lists[0]);
    finish(e, lists[1]);
    EXPECT(cells[0][7] == 507 && cells[1][7] == 1007);
}

static void every_kind_of_argument_arrives(env *e)
{
    const struct {
        char unused;
        long slope, intercept;
    } line = {0, 2, 100};
    const int vector[4] = {0, 0, 1000}, *in = new_ramp(e) + 1;
    int *out = (int *)new_device_memory(e, BYTES, 0) + 1, result[4];
    ze_kernel_handle_t mixed = new_kernel(new_module(e), "mixed");
    CK(zeKernelSetArgumentValue(mixed, 0, sizeof out, &out));
    CK(zeKernelSetArgumentValue(mixed, 1, sizeof in, &in));
    CK(zeKernelSetArgumentValue(mixed, 2, sizeof line, &line));
    CK(zeKernelSetArgumentValue(mixed, 3, sizeof vector, vector));
    CK(zeKernelSetArgumentValue(mixed, 4, sizeof(void *), NULL));
    CK(zeCommandListAppendLaunchKernel(e->list, mixed, &(ze_group_count_t){4, 1, 1}, NULL, 0, NULL));
    CK(zeCommandListAppendBarrier(e->list, NULL, 0, NULL));
    CK(zeCommandListAppendMemoryCopy(e->list, result, out, sizeof result, NULL, 0, NULL));
    finish(e, e->list);
    EXPECT(result[0] == 1102 && result[3] == 1108);
}

static void groups_share_local_memory(env *e)
{
    int *cells = new_ramp(e);
    uint32_t size[3];
    ze_kernel_handle_t turn = new_kernel(new_module(e), "turn_tiles");
    FAILS(zeKernelSetGroupSize(turn, 8, 2, 1), INVALID_GROUP_SIZE_DIMENSION);
    CK(zeKernelSuggestGroupSize(turn, 16, 16, 1, &size[0], &size[1], &size[2]));
    CK(zeKernelSetGroupSize(turn, size[0], size[1], size[2]));
    CK(zeKernelSetArgumentValue(turn, 0, sizeof cells, &cells));
    CK(zeKernelSetArgumentValue(turn, 1, 16 * sizeof(int), NULL));
    CK(zeCommandListAppendLaunchKernel(e->list, turn, &(ze_group_count_t){4, 4, 1}, NULL, 0, NULL));
    finish(e, e->list);
    for (int y = 0; y < 16; y++)
        for (int x = 0; x < 16; x++)
            EXPECT(cells[16 * y + x] == 16 * (y / 4 * 4 + 3 - x % 4) + x / 4 * 4 + 3 - y % 4);
}

static void an_indirect_launch_reads_its_groups_when_it_runs(env *e)
{
    int *cells = (int *)new_block(e);
    ze_group_count_t *groups = (ze_group_count_t *)new_block(e);
    flag gate = new_flag(e);
    ze_kernel_handle_t add = set_add(new_kernel(new_module(e), "add"), cells, 1);
    CK(zeKernelSetGlobalOffsetExp(add, 1, 0, 0));
    CK(zeCommandListAppendLaunchKernelIndirect(e->list, add, groups, NULL, 1, &gate.event));
    *groups = (ze_group_count_t){1, 1, 1};
    CK(zeEventHostSignal(gate.event));
    finish(e, e->list);
    EXPECT(!cells[0] && cells[1] && cells[GROUP] && !cells[GROUP + 1]);
}

static void a_native_binary_runs_even_once_destroyed(env *e)
{
    static uint8_t native[sizeof spirv];
    size_t size = sizeof native;
    int *cells = new_ramp(e);
    flag gate = new_flag(e);
    ze_module_handle_t module;
    CK(zeModuleGetNativeBinary(new_module(e), &size, native));
    CK(create_module(e, ZE_MODULE_FORMAT_NATIVE, native, size, &module));
    ze_kernel_handle_t add = set_add(new_kernel(module, "add"), cells, 5);
    CK(zeCommandListAppendLaunchKernel(e->list, add, &all_cells, NULL, 1, &gate.event));
    CK(zeModuleDestroy(module));
    CK(zeKernelDestroy(add));
    CK(zeEventHostSignal(gate.event));
    finish(e, e->list);
    EXPECT(cells[CELLS - 1] == CELLS + 4);
}

static void misused_modules_and_kernels_are_refused(env *e)
{
    ze_module_handle_t module;
    FAILS(create_module(e, ZE_MODULE_FORMAT_IL_SPIRV, spirv, spirv_size - 1, &module), MODULE_BUILD_FAILURE);
    FAILS(create_module(e, ZE_MODULE_FORMAT_NATIVE, spirv + 4, spirv_size - 4, &module), INVALID_NATIVE_BINARY);
    module = new_module(e);
    uint32_t count = 0;
    CK(zeModuleGetKernelNames(module, &count, NULL));
    EXPECT(count == 3);
    ze_kernel_handle_t add;
    FAILS(zeKernelCreate(module, &(ze_kernel_desc_t){.pKernelName = "absent"}, &add), INVALID_KERNEL_NAME);
    add = new_kernel(module, "add");
    FAILS(zeKernelSetArgumentValue(add, 2, sizeof count, &count), INVALID_KERNEL_ARGUMENT_INDEX);
    FAILS(zeKernelSetArgumentValue(add, 1, sizeof add, &add), INVALID_KERNEL_ARGUMENT_SIZE);
    FAILS(zeKernelSetGroupSize(add, 1 << 16, 1 << 16, 1), INVALID_GROUP_SIZE_DIMENSION);
    FAILS(zeCommandListAppendLaunchKernel(e->list, add, &all_cells, NULL, 0, NULL), INVALID_ARGUMENT);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(a_launch_keeps_the_arguments_it_was_appended_with),
        SCENARIO(one_kernel_runs_on_two_lists_at_once),
        SCENARIO(every_kind_of_argument_arrives),
        SCENARIO(groups_share_local_memory),
        SCENARIO(an_indirect_launch_reads_its_groups_when_it_runs),
        SCENARIO(a_native_binary_runs_even_once_destroyed),
        SCENARIO(misused_modules_and_kernels_are_refused),
        {0},
    };
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!file)
        return 2;
    spirv_size = fread(spirv, 1, sizeof spirv, file);
    fclose(file);
    return run_scenario(scenarios, argc, argv);
}
