/* Images and samplers. */
#include "idle.h"

static const ze_image_desc_t image_desc = {.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                                           .type = ZE_IMAGE_TYPE_2D,
                                           .format.layout = ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8,
                                           .width = 16,
                                           .height = 16};

static ze_image_handle_t own_image(void)
{
    ze_image_handle_t image;
    CK(zeImageCreate(e.ctx, e.dev, &image_desc, &image));
    return image;
}

static ze_sampler_handle_t own_sampler(void)
{
    ze_sampler_handle_t sampler;
    CK(zeSamplerCreate(e.ctx, e.dev, &(ze_sampler_desc_t){.stype = ZE_STRUCTURE_TYPE_SAMPLER_DESC}, &sampler));
    return sampler;
}

SCENARIO(leak_image_view)
{
    ze_image_handle_t image = own_image(), views[2];
    CK(zeImageViewCreateExp(e.ctx, e.dev, &image_desc, image, &views[0])); /* leak_image_view */
    CK(NEWER(zeImageViewCreateExt, e.ctx, e.dev, &image_desc, image, &views[1]));
    CK(zeImageDestroy(image));
    CK(zeImageDestroy(views[1]));
    if (!bug)
        CK(zeImageDestroy(views[0]));
}

SCENARIO(dead_image)
{
    ze_image_handle_t image = own_image();
    if (bug)
        CK(zeImageDestroy(image));
    REFUSED(zeContextMakeImageResident(e.ctx, e.dev, image)); /* dead_image */
    REFUSED(zeContextEvictImage(e.ctx, e.dev, image));
    REFUSED(zeImageGetMemoryPropertiesExp(image, (void *)answer));
    REFUSED(zeImageGetAllocPropertiesExt(e.ctx, image, (void *)answer));
    REFUSED(NEWER(zeImageGetDeviceOffsetExp, image, answer));
    CK(NEWER(zeMemGetPitchFor2dImage, e.ctx, e.dev, (size_t)16, (size_t)16, 4, answer));
    if (!bug)
        CK(zeImageDestroy(image));
}

/* Each of the six is refused if the first image is dead. */
static void copy_in_every_way(ze_image_handle_t first, ze_image_handle_t second, void *memory)
{
    list_t list = immediate(QUEUE_IN_ORDER);
    REFUSED(zeCommandListAppendImageCopy(list, first, second, NULL, 0, NULL)); /* copy_of_dead_image */
    REFUSED(zeCommandListAppendImageCopyRegion(list, second, first, NULL, NULL, NULL, 0, NULL));
    REFUSED(zeCommandListAppendImageCopyFromMemory(list, first, a, NULL, NULL, 0, NULL));
    REFUSED(zeCommandListAppendImageCopyFromMemoryExt(list, first, a, NULL, 0, 0, NULL, 0, NULL));
    REFUSED(zeCommandListAppendImageCopyToMemory(list, memory, first, NULL, NULL, 0, NULL));
    REFUSED(zeCommandListAppendImageCopyToMemoryExt(list, memory, first, NULL, 0, 0, NULL, 0, NULL));
    finish(list);
}

SCENARIO(copy_of_dead_image)
{
    ze_image_handle_t first = own_image(), second = own_image();
    unsigned char *block = own_device_block(e.ctx);
    if (bug)
        CK(zeImageDestroy(first));
    copy_in_every_way(first, second, block);
    if (!bug) {
        CK(copy(e.list, b, block, NULL, NULL)); /* which the image has filled */
        finish(e.list);
        CK(zeImageDestroy(first));
    }
    CK(zeImageDestroy(second) | zeMemFree(e.ctx, block));
}

SCENARIO(free_destination_of_image_copy)
{
    ze_image_handle_t image = own_image();
    unsigned char *block = own_device_block(e.ctx);
    CK(zeCommandListAppendImageCopyToMemory(e.list, block, image, NULL, NULL, 0, NULL));
    if (!bug)
        finish(e.list);
    CK(zeMemFree(e.ctx, block)); /* free_destination_of_image_copy */
    finish(e.list);
    CK(zeImageDestroy(image));
}

SCENARIO(leak_sampler)
{
    ze_sampler_handle_t sampler = own_sampler(); /* leak_sampler */
    if (!bug)
        CK(zeSamplerDestroy(sampler));
}

SCENARIO(dead_sampler_as_argument)
{
    ze_image_handle_t image = own_image();
    ze_sampler_handle_t sampler = own_sampler();
    open_kernel("every_kind");
    CK(zeKernelSetArgumentValue(kernel, 2, sizeof image, &image));
    CK(zeKernelSetArgumentValue(kernel, 4, sizeof sampler, &sampler));
    if (bug)
        CK(zeSamplerDestroy(sampler));
    REFUSED(zeCommandListAppendLaunchKernel(e.list, kernel, &one_group, NULL, 0, NULL)); /* dead_sampler_as_argument */
    finish(e.list);
    if (!bug)
        CK(zeSamplerDestroy(sampler));
    CK(zeImageDestroy(image));
    close_kernel();
}

SCENARIO(dead_image_among_arguments)
{
    ze_image_handle_t source = own_image(), target = own_image();
    ze_sampler_handle_t sampler = own_sampler();
    size_t local_bytes = 64;
    long number = 1;
    void *arguments[] = {&a, &local_bytes, &source, &target, &sampler, &number, &b};
    open_kernel("every_kind");
    if (bug)
        CK(zeImageDestroy(target));
    REFUSED(NEWER(zeCommandListAppendLaunchKernelWithArguments, e.list, kernel, one_group, one_group, arguments, NULL,
                  NULL, 0, NULL)); /* dead_image_among_arguments */
    finish(e.list);
    if (!bug)
        CK(zeImageDestroy(target));
    CK(zeImageDestroy(source) | zeSamplerDestroy(sampler));
    close_kernel();
}

SCENARIO(destroy_image_in_use)
{
    ze_image_handle_t image = own_image(), view;
    CK(zeImageViewCreateExp(e.ctx, e.dev, &image_desc, image, &view));
    CK(zeCommandListAppendImageCopyToMemory(e.list, a, view, NULL, NULL, 0, NULL));
    if (!bug)
        finish(e.list);
    CK(zeImageDestroy(view)); /* destroy_image_in_use */
    finish(e.list);
    CK(zeImageDestroy(image));
}

SCENARIO(dead_image_in_recorded_list)
{
    ze_image_handle_t image = own_image();
    list_t list = regular(0);
    CK(zeCommandListAppendImageCopyFromMemory(list, image, a, NULL, NULL, 0, NULL) | zeCommandListClose(list));
    if (bug)
        CK(zeImageDestroy(image));
    REFUSED(execute(list, NULL)); /* dead_image_in_recorded_list */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    if (!bug)
        CK(zeImageDestroy(image));
}

/* The depth is 0, as in the specification's example. */
SCENARIO(race_between_tiles)
{
    ze_image_handle_t image = own_image();
    const ze_image_region_t left = {0, 0, 0, 8, 16, 0}, right = {bug ? 7 : 8, 0, 0, 8, 16, 0};
    CK(zeCommandListAppendImageCopyFromMemory(e.list, image, a, &left, NULL, 0, NULL));
    CK(zeCommandListAppendImageCopyToMemory(e.list, b, image, &right, NULL, 0, NULL)); /* race_between_tiles */
    finish(e.list);
    CK(zeImageDestroy(image));
}

SCENARIO(rows_leave_allocation)
{
    ze_image_handle_t image = own_image();
    const ze_image_region_t half = {0, 0, 0, 16, 8, 1};
    CK(zeCommandListAppendImageCopyToMemoryExt(e.list, a + 64 + bug, image, &half, 128, 0, NULL, 0,
                                               NULL)); /* rows_leave_allocation */
    finish(e.list);
    CK(zeImageDestroy(image));
}

static void launch_with(list_t list, ze_image_handle_t source, ze_sampler_handle_t sampler)
{
    open_kernel("every_kind");
    CK(zeKernelSetArgumentValue(kernel, 2, sizeof source, &source));
    CK(zeKernelSetArgumentValue(kernel, 4, sizeof sampler, &sampler));
    CK(zeCommandListAppendLaunchKernel(list, kernel, &one_group, NULL, 0, NULL));
}

SCENARIO(upload_races_with_kernel)
{
    ze_image_handle_t image = own_image();
    launch_with(e.list, image, NULL);
    CK(zeCommandListAppendImageCopyToMemory(e.list, b, image, NULL, NULL, 0, NULL));
    if (!bug)
        barrier(e.list);
    CK(zeCommandListAppendImageCopyFromMemory(e.list, image, a, NULL, NULL, 0, NULL)); /* upload_races_with_kernel */
    finish(e.list);
    CK(zeImageDestroy(image));
    close_kernel();
}

SCENARIO(destroy_sampler_of_executing_list)
{
    ze_sampler_handle_t sampler = own_sampler();
    list_t list = regular(0);
    launch_with(list, NULL, sampler);
    CK(zeCommandListClose(list) | execute(list, NULL));
    if (!bug)
        CK(zeCommandQueueSynchronize(queue, FOREVER));
    CK(zeSamplerDestroy(sampler)); /* destroy_sampler_of_executing_list */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    close_kernel();
}
