/* Launches shift(out, by) over 256 ints. usage: ze_shift MODULE immediate|regular BY */
#include "ze_case.h"

static void run_regular(const env *e, ze_kernel_handle_t kernel, const ze_group_count_t *groups)
{
    ze_command_queue_handle_t queue;
    ze_command_list_handle_t list;
    CK(zeCommandQueueCreate(e->ctx, e->dev, &async_queue, &queue));
    CK(zeCommandListCreate(e->ctx, e->dev, &(ze_command_list_desc_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC},
                           &list));
    CK(zeCommandListAppendLaunchKernel(list, kernel, groups, NULL, 0, NULL));
    CK(zeCommandListClose(list));
    for (int turn = 0; turn < 2; turn++) {
        CK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
        CK(zeCommandQueueSynchronize(queue, UINT64_MAX));
    }
    CK(zeCommandListDestroy(list));
    CK(zeCommandQueueDestroy(queue));
}

int main(int argc, char **argv)
{
    static uint8_t code[1 << 16];
    FILE *file = argc == 4 ? fopen(argv[1], "r") : NULL;
    if (!file)
        return 2;
    ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                             .format = ZE_MODULE_FORMAT_IL_SPIRV,
                             .inputSize = fread(code, 1, sizeof code, file),
                             .pInputModule = code};
    fclose(file);
    env e = env_open();
    ze_module_handle_t module;
    ze_kernel_handle_t kernel;
    const ze_group_count_t groups = {4, 1, 1};
    int by = atoi(argv[3]), *out = (int *)new_block(&e);
    CK(zeModuleCreate(e.ctx, e.dev, &desc, &module, NULL));
    CK(zeKernelCreate(module, &(ze_kernel_desc_t){.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "shift"},
                      &kernel));
    CK(zeKernelSetGroupSize(kernel, 64, 1, 1));
    CK(zeKernelSetArgumentValue(kernel, 0, sizeof out, (void *)&out));
    CK(zeKernelSetArgumentValue(kernel, 1, sizeof by, &by));
    if (strcmp(argv[2], "regular") == 0) {
        run_regular(&e, kernel, &groups);
    } else {
        flag done = new_flag(&e);
        CK(zeCommandListAppendLaunchKernel(e.list, kernel, &groups, done.event, 0, NULL));
        await(done);
        drop(done);
    }
    EXPECT(out[0] == !by && out[255] == 1);
    CK(zeKernelDestroy(kernel));
    CK(zeModuleDestroy(module));
    CK(zeMemFree(e.ctx, out));
    env_close(&e);
    return case_status;
}
