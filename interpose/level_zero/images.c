/* Images, samplers, and the commands that copy pixels. */
#include "interpose/level_zero/lists.h"

/* By ze_image_format_layout_t. The later ones are for video, and most of those have planes. */
static const uint8_t pixel_bytes[] = {1, 2, 4, 2, 4, 4, 8, 8, 16, 4, 4, 2, 2, 2};

/* A view has no `desc`. It shares its pixels, as an image with an extension may. Drivers differ on an array's layers. */
static void create_image(struct call *call, ze_image_handle_t handle, struct object *context,
                         const ze_image_desc_t *desc)
{
    if (!desc || desc->pNext || desc->miplevels || (size_t)desc->format.layout >= COUNT_OF(pixel_bytes) ||
        (desc->type != ZE_IMAGE_TYPE_1D && desc->type != ZE_IMAGE_TYPE_2D && desc->type != ZE_IMAGE_TYPE_3D)) {
        on_create(call, &ze_images, handle, context, 0);
        note_unchecked(call_place(call), NOWHERE,
                       "%s makes a view, an array or another special image: its pixels, and the memory that they are "
                       "copied to and from, are not checked for races or bounds",
                       call->function);
        return;
    }
    struct image_layout layout = {pixel_bytes[desc->format.layout],
                                  {desc->width, desc->type == ZE_IMAGE_TYPE_1D ? 1 : larger(desc->height, 1),
                                   desc->type == ZE_IMAGE_TYPE_3D ? larger(desc->depth, 1) : 1},
                                  0,
                                  0,
                                  false};
    layout.row_pitch = layout.extent[0] * layout.element_bytes;
    layout.slice_pitch = layout.row_pitch * layout.extent[1];
    struct object *image = on_create(call, &ze_images, handle, context, layout.slice_pitch * layout.extent[2]);
    memory_attach(image, ACCESS_MAY_WRITE, false);
    memory_set_layout(image, &layout);
}

/* What is copied: the bytes of a row, the rows and the slices. All are 0 if that is not known. */
struct pixels {
    uint64_t size[3];
};

static struct pixels access_image(struct call *call, ze_image_handle_t handle, const ze_image_region_t *region,
                                  enum access_mode mode, const char *parameter)
{
    struct object *image = on_use(call, &ze_images, handle, parameter);
    const struct image_layout *layout = image ? image->as_memory.layout : NULL;
    if (!layout || (region && !array_is_readable(region, 1, sizeof *region))) {
        on_need(call, image, parameter);
        if (call->command && mode == ACCESS_WRITES) /* it may be made over an allocation */
            call->command->touches_any_memory = true;
        return (struct pixels){0};
    }
    const ze_image_region_t part =
        region ? *region : (ze_image_region_t){0, 0, 0, layout->extent[0], layout->extent[1], layout->extent[2]};
    /* A dimension that the image lacks is ignored, and programs give it 0 or 1. */
    const uint64_t size[3] = {part.width, layout->extent[1] > 1 ? part.height : 1,
                              layout->extent[2] > 1 ? part.depth : 1};
    on_image_access(call, image, (uint64_t[]){part.originX, part.originY, part.originZ}, size, mode, parameter);
    return (struct pixels){{size[0] * layout->element_bytes, size[1], size[2]}};
}

static void access_memory(struct call *call, const void *pointer, struct pixels pixels, uint32_t row_pitch,
                          uint32_t slice_pitch, enum access_mode mode, const char *parameter)
{
    struct region region = region_box((uint64_t[3]){0}, pixels.size, row_pitch, pixels.size[2] > 1 ? slice_pitch : 0);
    if (region_is_empty(&region))
        ze_access_from(call, pointer, mode, parameter);
    else
        on_pointer_access(call, pointer, region, mode, POINTER_ANY, parameter);
}

#define PIXELS(mode, image, region) access_image(&call, image, region, ACCESS_##mode, #image)
#define COPIES_IMAGES(to, from) \
    APPENDS, BEFORE_CALL((PIXELS(WRITES, hDstImage, to), PIXELS(READS, hSrcImage, from))), EVENTS
#define COPIES(pixels, mode, pointer, ...) \
    APPENDS, BEFORE_CALL(access_memory(&call, pointer, pixels, __VA_ARGS__, ACCESS_##mode, #pointer)), EVENTS
#define COPIES_TO_MEMORY(...) COPIES(PIXELS(READS, hSrcImage, pSrcRegion), WRITES, dstptr, __VA_ARGS__)
#define COPIES_FROM_MEMORY(...) COPIES(PIXELS(WRITES, hDstImage, pDstRegion), READS, srcptr, __VA_ARGS__)

/* clang-format off */
#define IMAGE (ze_image_handle_t) hImage
ZE_NEEDS_NO_CHECK(zeImageGetProperties);
ZE_CALL(EXPORT, zeImageCreate, (CONTEXT, DEVICE, (const ze_image_desc_t *) desc, (ze_image_handle_t *) phImage),
        IN_CONTEXT, DESCRIBED_BY(desc), ON_SUCCESS(create_image(&call, *phImage, scratch.subject, desc)))
#define CREATES_VIEW(linkage, name) \
    ZE_CALL(linkage, name, (CONTEXT, DEVICE, (const ze_image_desc_t *) desc, IMAGE, (ze_image_handle_t *) phImageView), \
            IN_CONTEXT, USES(ze_images, hImage), DESCRIBED_BY(desc), \
            ON_SUCCESS(create_image(&call, *phImageView, scratch.subject, NULL)))
CREATES_VIEW(EXPORT, zeImageViewCreateExp)
CREATES_VIEW(NEWER, zeImageViewCreateExt)
ZE_CALL(EXPORT, zeImageDestroy, ((ze_image_handle_t) hImage), FREES(ze_images, hImage))
ZE_CALL(EXPORT, zeImageGetMemoryPropertiesExp, (IMAGE, (ze_image_memory_properties_exp_t *) pMemoryProperties),
        USES(ze_images, hImage))
ZE_CALL(EXPORT, zeImageGetAllocPropertiesExt,
        (CONTEXT, IMAGE, (ze_image_allocation_ext_properties_t *) pImageAllocProperties),
        IN_CONTEXT, USES(ze_images, hImage))
ZE_CALL(NEWER, zeImageGetDeviceOffsetExp, (IMAGE, (uint64_t *) pDeviceOffset), USES(ze_images, hImage))
ZE_CALL(EXPORT, zeContextMakeImageResident, (CONTEXT, DEVICE, IMAGE), IN_CONTEXT, USES(ze_images, hImage))
ZE_CALL(EXPORT, zeContextEvictImage, (CONTEXT, DEVICE, IMAGE), IN_CONTEXT, USES(ze_images, hImage))

ZE_CALL(EXPORT, zeSamplerCreate, (CONTEXT, DEVICE, (const ze_sampler_desc_t *) desc, (ze_sampler_handle_t *) phSampler),
        IN_CONTEXT, DESCRIBED_BY(desc), CREATES(ze_samplers, phSampler))
ZE_CALL(EXPORT, zeSamplerDestroy, ((ze_sampler_handle_t) hSampler), FREES(ze_samplers, hSampler))

#define TWO_IMAGES LIST, (ze_image_handle_t) hDstImage, (ze_image_handle_t) hSrcImage
#define TO_MEMORY LIST, (void *) dstptr, (ze_image_handle_t) hSrcImage, (const ze_image_region_t *) pSrcRegion
#define FROM_MEMORY LIST, (ze_image_handle_t) hDstImage, (const void *) srcptr, (const ze_image_region_t *) pDstRegion
#define PITCHES (uint32_t) rowPitch, (uint32_t) slicePitch
ZE_CALL(EXPORT, zeCommandListAppendImageCopy, (TWO_IMAGES, EVENT_PARAMETERS), COPIES_IMAGES(NULL, NULL))
ZE_CALL(EXPORT, zeCommandListAppendImageCopyRegion,
        (TWO_IMAGES, (const ze_image_region_t *) pDstRegion, (const ze_image_region_t *) pSrcRegion, EVENT_PARAMETERS),
        COPIES_IMAGES(pDstRegion, pSrcRegion))
ZE_CALL(EXPORT, zeCommandListAppendImageCopyToMemory, (TO_MEMORY, EVENT_PARAMETERS), COPIES_TO_MEMORY(0, 0))
ZE_CALL(EXPORT, zeCommandListAppendImageCopyToMemoryExt, (TO_MEMORY, PITCHES, EVENT_PARAMETERS),
        COPIES_TO_MEMORY(rowPitch, slicePitch))
ZE_CALL(EXPORT, zeCommandListAppendImageCopyFromMemory, (FROM_MEMORY, EVENT_PARAMETERS), COPIES_FROM_MEMORY(0, 0))
ZE_CALL(EXPORT, zeCommandListAppendImageCopyFromMemoryExt, (FROM_MEMORY, PITCHES, EVENT_PARAMETERS),
        COPIES_FROM_MEMORY(rowPitch, slicePitch))
/* clang-format on */
