/* Copies, and each kind of memory. */
#include "scenario.h"

FAULTY(pinned_source_reused, "host-race")
{
    CUdeviceptr data = new_buffer();
    int *staging = new_pinned(BYTES);
    OK(fill(first, data));
    OK(cuMemcpyHtoDAsync(data, staging, BYTES, first)); /* pinned_source_reused */
    if (!bug)
        OK(cuStreamSynchronize(first));
    staging[0] = 1;
}

FAULTY(registered_source_reused, "host-race")
{
    int *staging = aligned_alloc(4096, 4096);
    OK(cuMemHostRegister(memset(staging, 0, 4096), 4096, 0));
    OK(copy(first, new_buffer(), at(staging))); /* registered_source_reused */
    if (!bug)
        OK(cuStreamSynchronize(first));
    staging[0] = 1;
    OK(cuMemHostUnregister(staging));
    free(staging);
}

DEEP FAULTY(result_read_early, "host-race")
{
    enum { PAGES = 4 * 4096 };
    CUdeviceptr data = new_bytes(PAGES);
    volatile int *result = new_pinned(PAGES);
    OK(cuMemsetD32Async(data, 7, PAGES / sizeof(int), first));
    OK(cuMemcpyAsync((CUdeviceptr)result, data, PAGES, first)); /* result_read_early */
    OK(cuStreamSynchronize(bug ? second : first));
    EXPECT(result[PAGES / sizeof(int) / 2] == 7 || bug);
}

CORRECT(pageable_memory_is_done_with)
{
    CUdeviceptr data = new_buffer();
    int *temporary = calloc(N, sizeof(int)), got[N];
    temporary[0] = 3;
    OK(copy(first, data, at(temporary)));
    temporary[0] = 4;
    free(temporary);
    OK(copy(first, at(got), data));
    EXPECT(got[0] == 3);
    OK(set(second, data));
}

CORRECT(the_device_writes_a_source)
{
    CUdeviceptr data = new_buffer();
    int *staging = new_pinned(BYTES);
    OK(fill(first, at(staging)));
    OK(copy(first, data, at(staging)));
    OK(set(first, data));
    OK(copy(first, at(staging), data));
    OK(copy(first, data, at(staging)));
}

FAULTY(registered_memory_freed, "free-in-flight")
{
    int *staging = aligned_alloc(4096, 4096);
    OK(cuMemHostRegister(memset(staging, 0, 4096), 4096, 0));
    OK(copy(first, new_buffer(), at(staging)));
    if (!bug)
        OK(cuStreamSynchronize(first));
    free(staging); /* registered_memory_freed */
}

FAULTY(freed_on_another_stream, "free-in-flight")
{
    CUdeviceptr scratch, out = new_buffer();
    OK(cuMemAllocAsync(&scratch, BYTES, first));
    order(first, second);
    OK(copy(second, out, scratch));
    if (!bug)
        order(second, first);
    OK(cuMemFreeAsync(scratch, first)); /* freed_on_another_stream */
}

FAULTY(a_pools_block_is_freed_at_once, "free-in-flight")
{
    CUdeviceptr scratch;
    OK(cuMemAllocAsync(&scratch, BYTES, first));
    OK(set(first, scratch));
    if (!bug)
        OK(cuStreamSynchronize(first));
    OK(cuMemFree(scratch)); /* a_pools_block_is_freed_at_once */
}

FAULTY(used_before_it_is_allocated, "queue-race")
{
    CUdeviceptr scratch;
    OK(cuMemAllocAsync(&scratch, BYTES, first));
    if (!bug)
        order(first, second);
    OK(set(second, scratch)); /* used_before_it_is_allocated */
}

CORRECT(addresses_are_reused_in_stream_order)
{
    CUdeviceptr out[] = {new_buffer(), new_buffer()}, scratch;
    for (int i = 0; i < 40; i++) {
        CUstream stream = i % 2 ? first : second;
        OK(cuMemAllocAsync(&scratch, BYTES, stream));
        OK(fill(stream, scratch));
        OK(copy(stream, out[i % 2], scratch));
        OK(cuMemFreeAsync(scratch, stream));
    }
}

CORRECT(frees_that_wait)
{
    CUdeviceptr data = new_buffer(), managed;
    int *staging = new_pinned(BYTES);
    OK(cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
    OK(copy(first, data, at(staging)));
    OK(cuMemFreeHost(staging));
    OK(copy(second, managed, data));
    OK(cuMemFree(managed));
    OK(fill(first, data));
    OK(cuMemFree(data));
}

FAULTY(copy_to_freed_memory, "use-after-release")
{
    CUdeviceptr data = new_buffer(), other = new_buffer();
    OK(cuMemFree(bug ? data : other));
    OK_IF_FIXED(set(first, data + (bug ? 4 : 0))); /* copy_to_freed_memory */
}

FAULTY(used_after_a_free_in_stream_order, "use-after-release")
{
    CUdeviceptr scratch;
    OK(cuMemAllocAsync(&scratch, BYTES, first));
    if (bug)
        OK(cuMemFreeAsync(scratch, first));
    OK_IF_FIXED(set(first, scratch)); /* used_after_a_free_in_stream_order */
}

CORRECT(a_variable_gets_a_freed_address)
{
    CUdeviceptr variable;
    size_t bytes;
    OK(cuMemFree(new_buffer()));
    load_kernels();
    OK(cuModuleGetGlobal(&variable, &bytes, module, "variable"));
    OK(set(first, variable));
}

FAULTY(freed_twice, "double-release")
{
    CUdeviceptr data = new_buffer();
    OK(cuMemFree(data));
    OK_IF_FIXED(cuMemFree(bug ? data : 0)); /* freed_twice */
}

FAULTY(freed_twice_in_stream_order, "double-release")
{
    CUdeviceptr scratch;
    OK(cuMemAllocAsync(&scratch, BYTES, first));
    if (bug)
        OK(cuMemFreeAsync(scratch, first));
    OK_IF_FIXED(cuMemFreeAsync(scratch, first)); /* freed_twice_in_stream_order */
}

FAULTY(inner_pointer_freed, "invalid-free")
{
    OK_IF_FIXED(cuMemFree(new_buffer() + (bug ? 16 : 0))); /* inner_pointer_freed */
}

FAULTY(heap_memory_given_to_the_driver, "invalid-free")
{
    static int plain[N];
    OK_IF_FIXED(cuMemFreeHost(bug ? plain : new_pinned(BYTES))); /* heap_memory_given_to_the_driver */
}

FAULTY(device_memory_freed_as_pinned, "invalid-free")
{
    CUdeviceptr data = new_buffer();
    OK_IF_FIXED(bug ? cuMemFreeHost((void *)data) : cuMemFree(data)); /* device_memory_freed_as_pinned */
}

FAULTY(pinned_memory_given_to_free, "invalid-free")
{
    int *staging = new_pinned(BYTES);
    if (bug)
        free(staging); /* pinned_memory_given_to_free */
    else
        OK(cuMemFreeHost(staging));
}

FAULTY(copy_past_the_end, "out-of-bounds")
{
    OK_IF_FIXED(copy(first, new_buffer() + (bug ? 4 : 0), new_buffer())); /* copy_past_the_end */
}

/* Columns of a matrix of 16 x 16 ints. */
FAULTY(columns, "queue-race")
{
    CUdeviceptr matrix = new_buffer();
    OK(cuMemsetD2D32Async(matrix, 64, 0, 8, 16, first));
    CUDA_MEMCPY2D box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = matrix,
                         .srcXInBytes = bug ? 28 : 32,
                         .srcPitch = 64,
                         .dstMemoryType = CU_MEMORYTYPE_HOST,
                         .dstHost = new_pinned(BYTES),
                         .dstPitch = 32,
                         .WidthInBytes = 32,
                         .Height = 16};
    OK(cuMemcpy2DAsync(&box, second)); /* columns */
}

FAULTY(a_slice_too_many, "out-of-bounds")
{
    CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = new_buffer(),
                         .srcPitch = 64,
                         .srcHeight = 4,
                         .srcZ = bug ? 3 : 2,
                         .srcY = 1,
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = new_buffer(),
                         .dstPitch = 64,
                         .dstHeight = 4,
                         .WidthInBytes = 64,
                         .Height = 3,
                         .Depth = 2};
    OK_IF_FIXED(cuMemcpy3DAsync(&box, first)); /* a_slice_too_many */
}

FAULTY(a_batch_reads_pageable_memory_late, "host-race")
{
    static int sources[2][N];
    CUdeviceptr to[] = {new_buffer(), new_buffer()}, from[] = {at(sources[0]), at(sources[1])};
    CUmemcpyAttributes orders[] = {{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL},
                                   {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}};
    size_t sizes[] = {BYTES, BYTES}, indexes[] = {0, 1};
    OK(cuMemcpyBatchAsync(to, from, sizes, 2, orders, indexes, 2, first)); /* a_batch_reads_pageable_memory_late */
    sources[bug][0] = 1;
}

enum { CHUNK = 2 << 20 };

static void map_chunk(CUdeviceptr address)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, {0}}};
    CUmemGenericAllocationHandle physical;
    OK(cuMemCreate(&physical, CHUNK, &properties, 0));
    OK(cuMemMap(address, CHUNK, 0, physical, 0));
    OK(cuMemRelease(physical));
    OK(cuMemSetAccess(address, CHUNK, &(CUmemAccessDesc){properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
}

static CUdeviceptr two_chunks(void)
{
    CUdeviceptr range;
    OK(cuMemAddressReserve(&range, 2L * CHUNK, 0, 0, 0));
    map_chunk(range);
    map_chunk(range + CHUNK);
    return range;
}

FAULTY(virtual_memory, "queue-race")
{
    CUdeviceptr range = two_chunks();
    OK(set(first, range + CHUNK - BYTES / 2));
    OK(set(second, range + CHUNK + (bug ? 0 : BYTES / 2))); /* virtual_memory */
    OK(cuCtxSynchronize());
    OK(cuMemUnmap(range, 2L * CHUNK));
    OK(cuMemAddressFree(range, 2L * CHUNK));
}

FAULTY(fill_into_an_unmapped_part, "use-after-release")
{
    CUdeviceptr range = two_chunks();
    OK(cuMemUnmap(range + CHUNK, CHUNK));
    OK(set(first, range + CHUNK - BYTES));
    OK_IF_FIXED(set(first, range + CHUNK - (bug ? BYTES / 2 : BYTES))); /* fill_into_an_unmapped_part */
}

FAULTY(launch_on_unmapped_memory, "use-after-release")
{
    CUdeviceptr range = two_chunks();
    OK(cuMemUnmap(range, 2L * CHUNK));
    map_chunk(range + (bug ? CHUNK : 0));
    OK_IF_FIXED(fill(first, range)); /* launch_on_unmapped_memory */
}

ONLY_HERE FAULTY(a_closed_mapping, "use-after-release")
{
    CUipcMemHandle handle;
    CUdeviceptr mapping;
    OK(cuIpcGetMemHandle(&handle, new_buffer()));
    OK(cuIpcOpenMemHandle(&mapping, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    if (bug)
        OK(cuIpcCloseMemHandle(mapping));
    OK_IF_FIXED(set(first, mapping)); /* a_closed_mapping */
}

/* The kernel may find the address in memory. Here the host stands in for it. */
ONLY_HERE FAULTY(source_that_a_kernel_can_reach, "host-race")
{
    int *source = new_pinned(BYTES);
    CUdeviceptr data = new_buffer(), address;
    OK(cuMemHostGetDevicePointer(&address, source, 0));
    OK(copy(first, data, at(source))); /* source_that_a_kernel_can_reach */
    OK(bug ? set(first, data) : fill(first, data));
    source[0] = 1;
    OK(cuStreamSynchronize(first));
}

/* A kernel that is given host memory may wait there for the source to be filled. */
ONLY_HERE FAULTY(source_behind_a_kernel_that_polls, "host-race")
{
    int *source = new_pinned(BYTES), *flag = new_pinned(BYTES);
    CUdeviceptr data = new_buffer();
    OK(fill(first, bug ? data : at(flag)));
    OK(copy(first, data, at(source))); /* source_behind_a_kernel_that_polls */
    source[0] = 1;
    flag[0] = 1;
    OK(cuStreamSynchronize(first));
}

FAULTY(registered_pages_hold_other_blocks, "free-in-flight")
{
    const uintptr_t page = sysconf(_SC_PAGESIZE);
    static char *neighbour, *source;
    do {
        neighbour = malloc(200);
        source = calloc(1, BYTES);
    } while ((uintptr_t)neighbour / page != (uintptr_t)source / page);
    char *begin = source - (uintptr_t)source % page;
    OK(cuMemHostRegister(begin, (source + BYTES - begin + page - 1) / page * page, 0));
    OK(cuMemcpyHtoDAsync(new_buffer(), source, BYTES, first));
    free(bug ? source : neighbour); /* registered_pages_hold_other_blocks */
    OK(cuStreamSynchronize(first));
    OK(cuMemHostUnregister(begin));
}
