/* Copies and fills. Whether one waits depends on where its memory is, more than on its name. */
#include "interpose/cuda/backlog.h"
#include "tracer/events/deep.h"

/* A synchronous upload from pageable memory returns once it is staged. Up to this size it has arrived by then. */
enum { LARGEST_IMMEDIATE_UPLOAD_BYTES = 64 << 10 };

/* One end of a copy. An array has no pointer. */
struct end {
    const void *pointer;
    struct region region;
    bool is_host; /* the call says so */
    struct whereabouts is;
};

static struct end linear(const void *pointer, size_t bytes, bool is_host)
{
    return (struct end){pointer, region_linear(0, bytes), .is_host = is_host};
}

static struct end array(void)
{
    return (struct end){0};
}

static void locate(struct call *call, struct end *end)
{
    end->is = end->pointer ? cuda_locate(call, end->pointer) : (struct whereabouts){IN_DEVICE_MEMORY, NULL};
    if (end->is_host && end->is.residence == IN_DEVICE_MEMORY)
        end->is.residence = IN_PINNED_MEMORY;
}

static void note_unfollowed(struct call *call, const char *what)
{
    note_unchecked(NOWHERE, NOWHERE, "%s uses %s, whose bytes were not checked for races", call->function, what);
}

/* It may write any memory, also a pending copy's source. */
static void write_unfollowed(struct call *call, const char *what)
{
    note_unfollowed(call, what);
    if (call->command)
        call->command->touches_any_memory = true;
}

/* Ranges that the program has registered or reserved may adjoin, and one copy may span them. */
static bool may_go_on_in_another(const struct end *end)
{
    const struct object *block = end->is.block;
    return (block->type == &cuda_registered_memory || block->type == &cuda_reservations) &&
           capped_sum(allocation_offset(block, end->pointer), end->region.end) > block->bytes;
}

/* Pageable memory is left out: the call has done with it when it returns. */
static void touch(struct call *call, const struct end *end, enum access_mode mode, const char *parameter)
{
    if (!end->pointer)
        note_unfollowed(call, "a CUDA array");
    else if (region_is_empty(&end->region) ||
             !cuda_check_mapped(call, end->is.block, end->pointer, &end->region, parameter))
        return;
    else if (end->is.block && !may_go_on_in_another(end))
        on_pointer_access(call, end->pointer, end->region, mode, POINTER_ALLOCATED, parameter);
    else if (end->is.residence != IN_PAGEABLE_MEMORY && end->is.residence != IN_DEVICE_MEMORY && mode == ACCESS_WRITES)
        write_unfollowed(call, "host memory that is not one allocation");
    else if (end->is.residence != IN_PAGEABLE_MEMORY)
        note_unfollowed(call,
                        "memory that is not one allocation, such as a __device__ variable or a graph's own block");
}

static bool is_on_host(const struct end *end)
{
    return end->is.residence <= IN_PINNED_MEMORY;
}

/* Only memory that belongs to a context tells its device. */
static bool may_be_between_devices(const struct end *to, const struct end *from)
{
    const struct object *owner = to->is.block ? to->is.block->parent : NULL;
    return to->is.residence == IN_DEVICE_MEMORY && from->is.residence == IN_DEVICE_MEMORY &&
           cuda_has_several_contexts() &&
           !(owner && owner->type == &cuda_contexts && from->is.block && from->is.block->parent == owner);
}

static void set_waiting(struct call *call, struct cuda_scratch *scratch, const struct end *to, const struct end *from,
                        bool is_async)
{
    struct command *command = call->command;
    bool is_within_device = to->is.residence == IN_DEVICE_MEMORY && from->is.residence == IN_DEVICE_MEMORY;
    bool is_staged = from->is.residence == IN_PAGEABLE_MEMORY && to->is.residence == IN_DEVICE_MEMORY &&
                     from->region.end > LARGEST_IMMEDIATE_UPLOAD_BYTES;
    bool always_waits = to->is.residence == IN_PAGEABLE_MEMORY || (is_on_host(to) && is_on_host(from));
    if (always_waits || (!is_async && (LOAD(cuda_copies_are_synchronous) || (!is_within_device && !is_staged))))
        command->blocks = true;
    else if (!is_async && is_staged)
        cuda_wait_for_earlier_work(call, scratch);
}

static void copy(struct call *call, struct cuda_scratch *scratch, struct end to, struct end from, bool is_async)
{
    locate(call, &to);
    locate(call, &from);
    /* On a default stream, a copy between devices is ordered with all work of both. */
    if (may_be_between_devices(&to, &from) && scratch->stream && scratch->stream->type != &cuda_streams &&
        call->command && !call->command->is_recorded) {
        on_context_idle(cuda_driver(call));
        call->command->blocks = call->command->may_time_out = is_async = true;
    }
    touch(call, &to, ACCESS_WRITES, "dst");
    touch(call, &from, ACCESS_READS, "src");
    bool is_empty = region_is_empty(&to.region) && region_is_empty(&from.region);
    if (call->command && !call->command->is_recorded && !call->refusal && !is_empty)
        set_waiting(call, scratch, &to, &from, is_async);
}

static struct end box(const void *pointer, const uint64_t origin[3], const uint64_t size[3], size_t pitch, size_t rows)
{
    const char *first = (const char *)pointer + (origin[2] * rows + origin[1]) * pitch + origin[0];
    return (struct end){first, .region = region_box((uint64_t[3]){0}, size, size[1] > 1 || size[2] > 1 ? pitch : 0,
                                                    size[2] > 1 ? capped_product(pitch, rows) : 0)};
}

static struct end end_3d(const struct cuda_side_3d *side, const uint64_t size[3])
{
    if (side->type == MEMORY_TYPE_ARRAY)
        return array();
    struct end end = box(side->type == MEMORY_TYPE_HOST ? side->host : side->device,
                         (uint64_t[]){side->x, side->y, side->z}, size, side->pitch, side->height);
    end.is_host = side->type == MEMORY_TYPE_HOST;
    return end;
}

void cuda_copy_3d(struct call *call, struct cuda_scratch *scratch, const struct cuda_copy_3d *pCopy, bool is_async)
{
    if (!array_is_readable(pCopy, 1, sizeof *pCopy))
        return;
    const uint64_t size[3] = {pCopy->width, pCopy->height, pCopy->depth};
    copy(call, scratch, end_3d(&pCopy->destination, size), end_3d(&pCopy->source, size), is_async);
}

static struct cuda_side_3d as_3d(const struct cuda_side_2d *side)
{
    return (struct cuda_side_3d){side->x, side->y, .type = side->type, side->host, side->device, .pitch = side->pitch};
}

static void copy_2d(struct call *call, struct cuda_scratch *scratch, const struct cuda_copy_2d *pCopy, bool is_async)
{
    if (array_is_readable(pCopy, 1, sizeof *pCopy))
        cuda_copy_3d(
            call, scratch,
            &(struct cuda_copy_3d){as_3d(&pCopy->source), as_3d(&pCopy->destination), pCopy->width, pCopy->height, 1},
            is_async);
}

/* A batch may read even a pageable source late, unless it promises not to. */
static void copy_in_batch(struct call *call, struct end to, struct end from, int source_order)
{
    locate(call, &to);
    locate(call, &from);
    touch(call, &to, ACCESS_WRITES, "dst");
    if (source_order != SOURCE_READ_DURING_CALL && from.is.residence == IN_PAGEABLE_MEMORY)
        on_pointer_access(call, from.pointer, from.region, ACCESS_READS, POINTER_HOST, "src");
    else if (source_order != SOURCE_READ_DURING_CALL)
        touch(call, &from, ACCESS_READS, "src");
    if (to.is.residence == IN_PAGEABLE_MEMORY && call->command && !call->command->is_recorded)
        call->command->blocks = true;
}

/* Each of the attributes holds from its index up to the next one's. */
static void copy_batch(struct call *call, const void *const *to, const void *const *from, const size_t *sizes,
                       size_t count, const struct cuda_copy_attributes *attributes, const size_t *indexes,
                       size_t attribute_count)
{
    if (!array_is_readable(to, count, sizeof *to) || !array_is_readable(from, count, sizeof *from) ||
        !array_is_readable(sizes, count, sizeof *sizes) ||
        !array_is_readable(attributes, attribute_count, sizeof *attributes) ||
        !array_is_readable(indexes, attribute_count, sizeof *indexes))
        return;
    for (size_t i = 0, attribute = 0; i < count; i++) {
        while (attribute + 1 < attribute_count && indexes[attribute + 1] <= i)
            attribute++;
        copy_in_batch(call, linear(to[i], sizes[i], false), linear(from[i], sizes[i], false),
                      attributes[attribute].source_order);
    }
}

static struct end operand(const struct cuda_operand *operand, const uint64_t size[3])
{
    return box(operand->pointer, (uint64_t[3]){0}, size, operand->row_length ? operand->row_length : size[0],
               operand->layer_height ? operand->layer_height : size[1]);
}

/* With an array, the sizes are in its elements. */
static void copy_batch_3d(struct call *call, const struct cuda_batch_copy *copies, size_t count)
{
    for (size_t i = 0; i < count && (i || array_is_readable(copies, count, sizeof *copies)); i++) {
        const struct cuda_batch_copy *one = &copies[i];
        const uint64_t size[3] = {one->width, one->height, one->depth};
        if (one->source.type == OPERAND_IS_POINTER && one->destination.type == OPERAND_IS_POINTER)
            copy_in_batch(call, operand(&one->destination, size), operand(&one->source, size), one->source_order);
        else
            write_unfollowed(call, "a CUDA array");
    }
}

void cuda_fill(struct call *call, const struct cuda_memset_node *fill, bool is_async)
{
    struct end to =
        box(fill->destination, (uint64_t[3]){0},
            (uint64_t[]){capped_product(fill->width, fill->element_bytes), fill->height, 1}, fill->pitch, 0);
    if (!to.pointer)
        return;
    locate(call, &to);
    touch(call, &to, ACCESS_WRITES, "dst");
    if (!is_async && call->command && !call->command->is_recorded)
        call->command->blocks = to.is.residence != IN_DEVICE_MEMORY || LOAD(cuda_copies_are_synchronous);
}

/* For a copy that does not wait, and with no source for such a fill. */
static void put_off(struct call *call, struct cuda_scratch *scratch, void *stream, const void *to,
                    const void *const *from, size_t bytes)
{
    if (!bytes || !cuda_backlog_is_for(call, scratch, stream) || !cuda_backlog_begin(call, scratch))
        return;
    cuda_backlog_add_operand(call, &(struct operand){to, "dst", region_linear(0, bytes), ACCESS_WRITES});
    if (from)
        cuda_backlog_add_operand(call, &(struct operand){*from, "src", region_linear(0, bytes), ACCESS_READS});
    cuda_backlog_end(call, scratch, call->function, NULL);
}

static void arrived(void *destination)
{
    callback_thread();
    destination_arrived(destination, true);
}

/* With --deep: tells the tracer when a download has really ended. */
static void follow_download(struct call *call, const struct cuda_scratch *scratch)
{
    struct command *command = call->command;
    if (likely(!process.options.deep) || !command || command->is_recorded || !command_has_destination(command))
        return;
    struct destination *destination = destination_follow(call);
    if (destination && CUDA_ASK(cuLaunchHostFunc, scratch->stream_handle, arrived, destination) != 0)
        destination_arrived(destination, false);
}

/* clang-format off */
#define TO (const void *) dst
#define FROM (const void *) src
#define BYTES (size_t) ByteCount
#define TO_ARRAY (void *) dstArray, (size_t) dstOffset
#define FROM_ARRAY (void *) srcArray, (size_t) srcOffset
#define HOST(pointer) linear(pointer, ByteCount, true)
#define DEVICE(pointer) linear(pointer, ByteCount, false)
#define UNPACKED(...) __VA_ARGS__

/* BOTH is a function and its twin that takes a stream. */
#define SYNCHRONOUS(name, version, parameters, describe) \
    CUDA_STREAM_CALL(name, version, _ptds, parameters, ON_STREAM(NULL), BEFORE_CALL(describe))
#define ASYNCHRONOUS(name, version, parameters, describe, ...) \
    CUDA_STREAM_CALL(name, version, _ptsz, (UNPACKED parameters, STREAM), ON_STREAM(hStream), BEFORE_CALL(describe), \
                     ON_SUCCESS(follow_download(&call, &scratch)) __VA_OPT__(,) __VA_ARGS__)
#define BOTH_WITH(role, name, version, async_version, parameters, function, ...) \
    SYNCHRONOUS(name, version, parameters, function(__VA_ARGS__, false)) \
    ASYNCHRONOUS(name##Async, async_version, parameters, function(__VA_ARGS__, true), role)
#define BOTH(...) BOTH_WITH(NO_ROLES, __VA_ARGS__)
#define MAY_BE_PUT_OFF(from, bytes) AT_FIRST(put_off(&call, &scratch, hStream, dst, from, bytes))
#define COPIES(name, version, parameters, to, from) BOTH(name, version, version, parameters, copy, &call, &scratch, to, from)
#define COPIES_ON_DEVICE(name, version) \
    BOTH_WITH(MAY_BE_PUT_OFF(&src, ByteCount), name, version, version, (TO, FROM, BYTES), copy, &call, &scratch, \
              DEVICE(dst), DEVICE(src))

COPIES_ON_DEVICE(cuMemcpy, )
COPIES_ON_DEVICE(cuMemcpyDtoD, _v2)
COPIES(cuMemcpyHtoD, _v2, (TO, FROM, BYTES), DEVICE(dst), HOST(src))
COPIES(cuMemcpyDtoH, _v2, (TO, FROM, BYTES), HOST(dst), DEVICE(src))
COPIES(cuMemcpyPeer, , (TO, (void *) dstContext, FROM, (void *) srcContext, BYTES), DEVICE(dst), DEVICE(src))
COPIES(cuMemcpyHtoA, _v2, (TO_ARRAY, FROM, BYTES), array(), HOST(src))
COPIES(cuMemcpyAtoH, _v2, (TO, FROM_ARRAY, BYTES), HOST(dst), array())
SYNCHRONOUS(cuMemcpyDtoA, _v2, (TO_ARRAY, FROM, BYTES), copy(&call, &scratch, array(), DEVICE(src), false))
SYNCHRONOUS(cuMemcpyAtoD, _v2, (TO, FROM_ARRAY, BYTES), copy(&call, &scratch, DEVICE(dst), array(), false))
SYNCHRONOUS(cuMemcpyAtoA, _v2, (TO_ARRAY, FROM_ARRAY, BYTES), copy(&call, &scratch, array(), array(), false))

#define COPY_2D (const struct cuda_copy_2d *) pCopy
#define COPY_3D (const struct cuda_copy_3d *) pCopy
BOTH(cuMemcpy2D, _v2, _v2, (COPY_2D), copy_2d, &call, &scratch, pCopy)
SYNCHRONOUS(cuMemcpy2DUnaligned, _v2, (COPY_2D), copy_2d(&call, &scratch, pCopy, false))
BOTH(cuMemcpy3D, _v2, _v2, (COPY_3D), cuda_copy_3d, &call, &scratch, pCopy)
BOTH(cuMemcpy3DPeer, , , (COPY_3D), cuda_copy_3d, &call, &scratch, pCopy)

#define ATTRIBUTES (const struct cuda_copy_attributes *) attrs
#define BATCH (const void *const *) dsts, (const void *const *) srcs, (const size_t *) sizes, (size_t) count, ATTRIBUTES, \
    (const size_t *) attrsIdxs, (size_t) numAttrs
#define COPIES_BATCH copy_batch(&call, dsts, srcs, sizes, count, attrs, attrsIdxs, numAttrs)
#define OPERATIONS (const struct cuda_batch_copy *) opList
#define FLAGS (unsigned long long) flags
ASYNCHRONOUS(cuMemcpyBatchAsync, , (BATCH, (size_t *) failIdx), COPIES_BATCH)
ASYNCHRONOUS(cuMemcpyBatchAsync, _v2, (BATCH), COPIES_BATCH)
ASYNCHRONOUS(cuMemcpyWithAttributesAsync, , (TO, FROM, BYTES, ATTRIBUTES),
             copy_batch(&call, &dst, &src, &ByteCount, 1, attrs, &(size_t){0}, 1))
ASYNCHRONOUS(cuMemcpy3DBatchAsync, , ((size_t) numOps, OPERATIONS, (size_t *) failIdx, FLAGS),
             copy_batch_3d(&call, opList, numOps))
ASYNCHRONOUS(cuMemcpy3DBatchAsync, _v2, ((size_t) numOps, OPERATIONS, FLAGS), copy_batch_3d(&call, opList, numOps))
ASYNCHRONOUS(cuMemcpy3DWithAttributesAsync, , (OPERATIONS, FLAGS), copy_batch_3d(&call, opList, 1))

#define FILLS(bits, Value) \
    BOTH_WITH(MAY_BE_PUT_OFF(NULL, capped_product(N, sizeof value)), cuMemsetD##bits, _v2, , (TO, (Value) value, (size_t) N), \
              cuda_fill, &call, &(struct cuda_memset_node){dst, 0, value, sizeof value, N, 1}) \
    BOTH(cuMemsetD2D##bits, _v2, , (TO, (size_t) dstPitch, (Value) value, (size_t) Width, (size_t) Height), cuda_fill, \
         &call, &(struct cuda_memset_node){dst, dstPitch, value, sizeof value, Width, Height})
FILLS(8, uint8_t)
FILLS(16, uint16_t)
FILLS(32, uint32_t)

#define UNREAD_RANGES write_unfollowed(&call, "ranges that xpusan does not read")
#define RANGES (void *) dptrs, (size_t *) sizes, (size_t) count
ASYNCHRONOUS(cuMemDiscardBatchAsync, , (RANGES, FLAGS), UNREAD_RANGES)
ASYNCHRONOUS(cuMemDiscardAndPrefetchBatchAsync, ,
             (RANGES, (void *) prefetchLocs, (size_t *) prefetchLocIdxs, (size_t) numPrefetchLocs, FLAGS),
             UNREAD_RANGES)
ASYNCHRONOUS(cuMemBatchDecompressAsync, , ((void *) paramsArray, (size_t) count, (unsigned) flags, (size_t *) errorIndex),
             UNREAD_RANGES)
ASYNCHRONOUS(cuFabricCpyBatchAsync, , ((size_t) numOps, (void *) opList, FLAGS), UNREAD_RANGES)
/* clang-format on */
