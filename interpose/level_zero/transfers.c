/* The commands that copy, fill and advise. */
#include "interpose/level_zero/lists.h"

/* A depth of 0 means two dimensions. A pitch of 0 is no default, as it is in OpenCL: all rows are then the same. */
static struct region box(const ze_copy_region_t *region, uint32_t pitch, uint32_t slice_pitch)
{
    if (!array_is_readable(region, 1, sizeof *region))
        return region_linear(0, 0);
    bool has_slices = region->depth && slice_pitch;
    const uint64_t origin[3] = {region->originX, pitch ? region->originY : 0, has_slices ? region->originZ : 0};
    const uint64_t size[3] = {region->width, pitch ? region->height : smaller(region->height, 1),
                              has_slices ? region->depth : 1};
    return region_box(origin, size, pitch, has_slices ? slice_pitch : 0);
}

void ze_access_from(struct call *call, const void *pointer, enum access_mode mode, const char *parameter)
{
    on_pointer_bytes(call, pointer, 1, ACCESS_KEEPS, parameter);
    if (mode != ACCESS_WRITES || !call->command || call->refusal)
        return;
    call->command->touches_any_memory = true;
    on_unseen_writes(allocation_find(call->thread, pointer, false));
}

/* The device reads the offsets when the command runs, so an allocation need not hold them yet. */
static void write_timestamps(struct call *call, void *results, const size_t *offsets, uint32_t count)
{
    const size_t bytes = sizeof(ze_kernel_timestamp_result_t);
    if (!offsets) {
        on_pointer_access(call, results, region_linear(0, count * bytes), ACCESS_WRITES, POINTER_ANY, "dstptr");
    } else if (!allocation_find(call->thread, offsets, false) && array_is_readable(offsets, count, sizeof *offsets)) {
        for (uint32_t i = 0; i < count; i++)
            on_pointer_access(call, results, region_linear(offsets[i], bytes), ACCESS_WRITES, POINTER_ANY, "dstptr");
    } else if (count && call->command) {
        on_pointer_bytes(call, offsets, 1, ACCESS_KEEPS, "pOffsets");
        ze_access_from(call, results, ACCESS_WRITES, "dstptr");
        note_unchecked(call_place(call), NOWHERE, "the bytes that %s reads and writes went unchecked", call->function);
    }
}

/* It is meant to differ from the list's, so it is only checked for a use after release. */
static void use_source_context(struct call *call, ze_context_handle_t handle)
{
    struct object *context = object_find(call->thread, &ze_contexts, handle);
    if (context && !LOAD(context->references))
        check_unreferenced_use(call, context, "hContextSrc", NOWHERE);
}

#define REGION(mode, pointer, region) \
    BEFORE_CALL(on_pointer_access(&call, pointer, region, ACCESS_##mode, POINTER_ANY, #pointer))
#define BYTES(mode, pointer, size) BEFORE_CALL(on_pointer_bytes(&call, pointer, size, ACCESS_##mode, #pointer))
#define COPIES APPENDS, BYTES(READS, srcptr, size), BYTES(WRITES, dstptr, size), EVENTS
#define FILLS APPENDS, BYTES(WRITES, ptr, size), EVENTS

/* A hint has no event, so a program cannot be expected to wait for it. */
#define HINTS \
    SUBJECT(ze_lists, hCommandList), HAS_LIST_TO_ITSELF, BEFORE_CALL(on_use_pointer(&call, ptr, POINTER_HOST, "ptr"))

/* clang-format off */
#define COPY_PARAMETERS LIST, (void *) dstptr, (const void *) srcptr, (size_t) size
#define FILL_PARAMETERS LIST, (void *) ptr, (const void *) pattern, (size_t) pattern_size, (size_t) size
ZE_CALL(EXPORT, zeCommandListAppendMemoryCopy, (COPY_PARAMETERS, EVENT_PARAMETERS), COPIES)
ZE_CALL(NEWER, zeCommandListAppendMemoryCopyWithParameters, (COPY_PARAMETERS, (const void *) pNext, EVENT_PARAMETERS),
        COPIES, EXTENDED_BY(pNext))
ZE_CALL(EXPORT, zeCommandListAppendMemoryFill, (FILL_PARAMETERS, EVENT_PARAMETERS), FILLS)
ZE_CALL(NEWER, zeCommandListAppendMemoryFillWithParameters, (FILL_PARAMETERS, (const void *) pNext, EVENT_PARAMETERS),
        FILLS, EXTENDED_BY(pNext))
ZE_CALL(NEWER, zeRTASBuilderCommandListAppendCopyExt, (COPY_PARAMETERS, EVENT_PARAMETERS), COPIES)
ZE_CALL(EXPORT, zeCommandListAppendMemoryCopyRegion,
        (LIST, (void *) dstptr, (const ze_copy_region_t *) dstRegion, (uint32_t) dstPitch, (uint32_t) dstSlicePitch,
         (const void *) srcptr, (const ze_copy_region_t *) srcRegion, (uint32_t) srcPitch, (uint32_t) srcSlicePitch,
         EVENT_PARAMETERS),
        APPENDS, REGION(READS, srcptr, box(srcRegion, srcPitch, srcSlicePitch)),
        REGION(WRITES, dstptr, box(dstRegion, dstPitch, dstSlicePitch)), EVENTS)
ZE_CALL(EXPORT, zeCommandListAppendMemoryCopyFromContext,
        (LIST, (void *) dstptr, (ze_context_handle_t) hContextSrc, (const void *) srcptr, (size_t) size, EVENT_PARAMETERS),
        APPENDS, BEFORE_CALL(use_source_context(&call, hContextSrc)),
        BEFORE_CALL(on_pointer_access(&call, srcptr, region_linear(0, size), ACCESS_READS, POINTER_HOST, "srcptr")),
        BYTES(WRITES, dstptr, size), EVENTS)
ZE_CALL(EXPORT, zeCommandListAppendMemoryPrefetch, (LIST, (const void *) ptr, (size_t) size), HINTS)
ZE_CALL(EXPORT, zeCommandListAppendMemAdvise,
        (LIST, DEVICE, (const void *) ptr, (size_t) size, (ze_memory_advice_t) advice), HINTS)

/* A timestamp marks the end of what came before it. */
ZE_CALL(EXPORT, zeCommandListAppendWriteGlobalTimestamp, (LIST, (uint64_t *) dstptr, EVENT_PARAMETERS),
        APPENDS, COMMAND_HAS(waits_for_queue, true), BYTES(WRITES, dstptr, sizeof *dstptr), EVENTS)
ZE_CALL(EXPORT, zeCommandListAppendQueryKernelTimestamps,
        (LIST, (uint32_t) numEvents, (ze_event_handle_t *) phEvents, (void *) dstptr, (const size_t *) pOffsets,
         EVENT_PARAMETERS),
        APPENDS, USES_EACH(ze_events, phEvents, numEvents),
        BEFORE_CALL(write_timestamps(&call, dstptr, pOffsets, numEvents)), EVENTS)
/* clang-format on */
