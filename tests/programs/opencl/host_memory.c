/* Host memory is one thing: plain, under a buffer, in a mapping, in SVM, and in several contexts. */
#include "two_queues.h"

#include <sys/mman.h>

static cl_mem new_pinned(const env *in)
{
    cl_mem pinned = clCreateBuffer(in->ctx, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL, &err);
    CK(err);
    return pinned;
}

/* Two staging buffers stay mapped, and each is filled while the other is uploaded. */
SCENARIO(double_buffering)
{
    begin();
    cl_mem pinned[2] = {new_pinned(&e), new_pinned(&e)};
    int *views[2] = {map(e.q, pinned[0], CL_TRUE, CL_MAP_WRITE, NULL),
                     map(e.q, pinned[1], CL_TRUE, CL_MAP_WRITE, NULL)};
    cl_event uploaded[2] = {NULL, NULL};
    for (int frame = 0; frame < 8; frame++) {
        int side = frame % 2;
        if (uploaded[side])
            bug ? CK(clReleaseEvent(uploaded[side])) : wait_and_release(uploaded[side]);
        set_all(views[side], N, frame);
        UPLOAD(second, buffer, views[side], NULL, &uploaded[side]); /* double_buffering */
    }
    for (int side = 0; side < 2; side++) {
        wait_and_release(uploaded[side]);
        unmap(e.q, pinned[side], views[side], NULL);
    }
    finish_and_end();
    CK(clReleaseMemObject(pinned[0]) | clReleaseMemObject(pinned[1]));
}

/* A mapping of one context carries data to another. */
SCENARIO(mapping_feeds_other_context)
{
    env other = env_open();
    cl_mem pinned = new_pinned(&e), target = new_buffer(&other, 0);
    for (int round = 0; round < 3; round++) {
        int *view = map(e.q, pinned, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, NULL);
        set_all(view, N, round);
        UPLOAD(other.q, target, view, NULL, NULL);
        if (!bug)
            CK(clFinish(other.q));
        unmap(e.q, pinned, view, NULL); /* mapping_feeds_other_context */
        CK(clFinish(other.q));
    }
    CK(clReleaseMemObject(pinned) | clReleaseMemObject(target));
    env_close(&other);
}

SCENARIO(upload_from_mapping_to_come)
{
    begin();
    cl_mem source = new_buffer(&e, 5);
    int *view = map(e.q, source, CL_FALSE, CL_MAP_READ, NULL);
    UPLOAD(bug ? second : e.q, buffer, view, NULL, NULL); /* upload_from_mapping_to_come */
    finish();
    unmap(e.q, source, view, NULL);
    end();
    CK(clReleaseMemObject(source));
}

/* The driver gives both the same pointer, and the second map has filled it. */
SCENARIO(two_readers_map_one_buffer)
{
    begin();
    cl_mem source = new_buffer(&e, 5);
    int *first = map(e.q, source, CL_FALSE, CL_MAP_READ, NULL);
    CK(clFlush(e.q));
    int *view = map(second, source, CL_TRUE, CL_MAP_READ, NULL);
    UPLOAD(second, buffer, view, NULL, NULL);
    unmap(second, source, view, NULL);
    unmap(e.q, source, first, NULL);
    finish_and_end();
    CK(clReleaseMemObject(source));
}

SCENARIO(unmap_under_held_back_upload)
{
    begin();
    cl_mem pinned = new_pinned(&e);
    int *view = map(e.q, pinned, CL_TRUE, CL_MAP_WRITE, NULL);
    UPLOAD(second, buffer, view, gate, NULL);
    unmap(bug ? e.q : second, pinned, view, NULL); /* unmap_under_held_back_upload */
    CK(clFinish(e.q));
    finish_and_end();
    CK(clReleaseMemObject(pinned));
}

SCENARIO(free_command_overtakes_held_back_fill)
{
    begin();
    void *block = new_svm(&e, BYTES);
    CK(clEnqueueSVMMemFill(second, block, &bug, 4, BYTES, 1, &gate, NULL));
    CK(clEnqueueSVMFree(bug ? e.q : second, 1, &block, NULL, NULL, 0, NULL,
                        NULL)); /* free_command_overtakes_held_back_fill */
    if (bug)                    /* the fill would ruin the heap */
        _exit(0);
    finish_and_end();
}

/* Each round's view, and the heap block after it, may have the address of the last. Nobody waits for an unmap. */
SCENARIO(views_and_blocks_reuse_addresses)
{
    begin();
    for (int round = 0; round < 40; round++) {
        cl_command_queue queue = round % 2 ? second : e.q, other = round % 2 ? e.q : second;
        cl_mem pinned = new_pinned(&e), target = new_buffer(&e, 0);
        int *view = map(queue, pinned, CL_TRUE, CL_MAP_WRITE, NULL);
        set_all(view, N, round);
        UPLOAD(queue, target, view, NULL, NULL);
        unmap(queue, pinned, view, NULL);
        CK(clFlush(queue));
        CK(clReleaseMemObject(pinned) | clReleaseMemObject(target));
        nap(1);
        int *block = aligned_alloc(128, BYTES);
        CK(clEnqueueReadBuffer(other, buffer, CL_TRUE, 0, BYTES, block, 0, NULL, NULL));
        free(block);
    }
    finish_and_end();
}

SCENARIO(maps_behind_one_gate)
{
    begin();
    cl_mem copy = new_buffer(&e, 0);
    for (int round = 0; round < 3; round++) {
        fill(e.q, buffer, 0, BYTES, gate, NULL);
        int *view = map(e.q, buffer, CL_FALSE, CL_MAP_READ, NULL);
        UPLOAD(e.q, copy, view, NULL, NULL);
        if (bug && round == 1)
            fill(e.q, buffer, 0, 4, NULL, NULL); /* maps_behind_one_gate */
        unmap(e.q, buffer, view, NULL);
    }
    finish_and_end();
    CK(clReleaseMemObject(copy));
}

/* The rows of the two views lie between each other. */
SCENARIO(image_tiles_mapped_side_by_side)
{
    const size_t left[3] = {0, 0, 0}, right[3] = {8, 0, 0}, size[3] = {8, 16, 1};
    size_t pitch;
    begin();
    cl_mem image = new_image(CL_MEM_OBJECT_IMAGE2D, NULL);
    void *first = clEnqueueMapImage(e.q, image, CL_FALSE, CL_MAP_WRITE, left, size, &pitch, NULL, 0, NULL, NULL, &err);
    void *view =
        clEnqueueMapImage(second, image, CL_TRUE, CL_MAP_WRITE, right, size, &pitch, NULL, 0, NULL, NULL, &err);
    CK(clEnqueueReadBufferRect(second, buffer, CL_FALSE, left, left, (size_t[]){32, 16, 1}, 0, 0, pitch, 0, view, 0,
                               NULL, NULL));
    unmap(e.q, image, first, NULL);
    unmap(second, image, view, NULL);
    finish_and_end();
    CK(clReleaseMemObject(image));
}

/* The buffers outlive their arrays, as in a cache, and the heap hands out the same address again. */
SCENARIO(wrap_reused_heap_address)
{
    cl_mem wrapped[4];
    for (int round = 0; round < 4; round++) {
        int *array = malloc(BYTES);
        wrapped[round] = wrap(&e, array);
        fill(e.q, wrapped[round - (bug && round == 3)], 0, BYTES, NULL, NULL); /* wrap_reused_heap_address */
        CK(clFinish(e.q));
        free(array);
    }
    for (int round = 0; round < 4; round++)
        CK(clReleaseMemObject(wrapped[round]));
}

SCENARIO(grow_wrapped_array)
{
    int *array = NULL;
    for (int round = 1; round < 4; round++) {
        array = realloc(array, round * 2 * BYTES); /* grow_wrapped_array */
        cl_mem wrapped = wrap(&e, array);
        fill(e.q, wrapped, 0, BYTES, NULL, NULL);
        CK(clReleaseMemObject(wrapped));
        bug &&round == 1 ? let_run(e.q) : CK(clFinish(e.q));
    }
    free(array);
}

static __attribute__((noinline)) void fill_on_stack(cl_command_queue queue)
{
    int array[N];
    cl_mem wrapped = wrap(&e, array);
    fill(queue, wrapped, 0, BYTES, NULL, NULL);
    int *view = map(queue, wrapped, CL_TRUE, CL_MAP_READ, NULL);
    EXPECT(all_are(view, N, 0x01010101));
    unmap(queue, wrapped, view, NULL);
    CK(clReleaseMemObject(wrapped));
}

/* Nothing waits for the unmap of a view that was only read. */
SCENARIO(wrap_stack_arrays)
{
    begin();
    for (int round = 0; round < 6; round++) {
        fill_on_stack(round % 2 ? second : e.q);
        EXPECT(buffer_is(round % 2 ? e.q : second, buffer, N, 0));
    }
    finish_and_end();
}

static void CL_CALLBACK free_array(cl_mem gone, void *array)
{
    (void)gone;
    free(array);
}

SCENARIO(destructor_frees_wrapped_array_and_source)
{
    int *array = calloc(1, BYTES), *source = calloc(1, BYTES);
    begin();
    cl_mem wrapped = wrap(&e, array), half = new_sub_buffer(wrapped, BYTES / 2, BYTES / 2);
    CK(clSetMemObjectDestructorCallback(wrapped, free_array, array));
    CK(clSetMemObjectDestructorCallback(wrapped, free_array, source));
    UPLOAD(e.q, wrapped, source, gate, NULL);
    fill(e.q, half, 0, 16, NULL, NULL);
    unmap(e.q, wrapped, map(e.q, wrapped, CL_FALSE, CL_MAP_WRITE, NULL), NULL);
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    CK(clReleaseMemObject(wrapped) | clReleaseMemObject(half));
    let_run(e.q);
    CK(clReleaseEvent(gate));
    end();
}

SCENARIO(two_buffers_over_one_array)
{
    begin();
    cl_mem first = wrap(&e, host), other = wrap(&e, host);
    fill(e.q, first, 0, BYTES / 2 + bug, NULL, NULL);
    fill(second, other, BYTES / 2, BYTES / 2, NULL, NULL); /* two_buffers_over_one_array */
    finish_and_end();
    CK(clReleaseMemObject(first) | clReleaseMemObject(other));
}

SCENARIO(image_and_sub_buffer_over_array)
{
    static _Alignas(4096) char array[BYTES];
    const size_t origin[3] = {0, 8 - bug, 0}, size[3] = {16, 8, 1};
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc description = {CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 16};
    env other = env_open();
    cl_mem image = clCreateImage(other.ctx, CL_MEM_USE_HOST_PTR, &format, &description, array, &err);
    cl_mem wrapped = wrap(&e, array), top = new_sub_buffer(wrapped, 0, BYTES / 2);
    fill(e.q, top, 0, BYTES / 2, NULL, NULL);
    CK(clEnqueueReadImage(other.q, image, CL_TRUE, origin, size, 0, 0, host, 0, NULL,
                          NULL)); /* image_and_sub_buffer_over_array */
    CK(clReleaseMemObject(image) | clReleaseMemObject(top) | clReleaseMemObject(wrapped));
    env_close(&other);
}

/* The specification's way to bring the two sides of such a buffer up to date. */
SCENARIO(refresh_wrapped_array)
{
    begin();
    cl_mem wrapped = wrap(&e, host);
    for (int round = 0; round < 3; round++) {
        set_all(host, N, round);
        UPLOAD(e.q, wrapped, host, NULL, NULL);
        launch_once(e.q, kernel_on("add", wrapped, NULL));
        DOWNLOAD(e.q, host, wrapped, NULL, NULL);
        CK(clFinish(e.q));
        EXPECT(host[0] == round + 1);
    }
    finish_and_end();
    CK(clReleaseMemObject(wrapped));
}

static void CL_CALLBACK open_bridge(cl_event event, cl_int status, void *bridge)
{
    (void)event;
    CK(clSetUserEventStatus(bridge, status));
}

/* An event cannot cross contexts, so its callback sets a user event of the other. Both sides are enqueued ahead. */
SCENARIO(callback_bridges_contexts)
{
    env other = env_open();
    begin();
    cl_mem target = new_buffer(&other, 0);
    cl_event bridge = new_gate(&other), filled, downloaded;
    UPLOAD(other.q, target, host, bridge, NULL);
    fill(e.q, buffer, 0, BYTES, gate, &filled);
    DOWNLOAD(e.q, host, buffer, NULL, &downloaded); /* callback_bridges_contexts */
    CK(clSetEventCallback(bug ? filled : downloaded, CL_COMPLETE, open_bridge, bridge));
    CK(clSetUserEventStatus(gate, CL_COMPLETE) | clFlush(e.q));
    EXPECT(buffer_is(other.q, target, N, 0x01010101) || bug);
    CK(clFinish(e.q));
    CK(clReleaseEvent(bridge) | clReleaseEvent(filled) | clReleaseEvent(downloaded) | clReleaseEvent(gate));
    CK(clReleaseMemObject(target));
    end();
    env_close(&other);
}

SCENARIO(mapped_svm_feeds_other_context)
{
    env other = env_open();
    cl_mem target = new_buffer(&other, 0);
    int *block = new_svm(&e, BYTES);
    CK(clEnqueueSVMMap(e.q, CL_TRUE, CL_MAP_WRITE, block, BYTES, 0, NULL, NULL));
    set_all(block, N, 3);
    UPLOAD(other.q, target, block, NULL, NULL);
    if (!bug)
        CK(clFinish(other.q));
    CK(clEnqueueSVMUnmap(e.q, block, 0, NULL, NULL)); /* mapped_svm_feeds_other_context */
    CK(clFinish(e.q) | clFinish(other.q));
    clSVMFree(e.ctx, block);
    CK(clReleaseMemObject(target));
    env_close(&other);
}

SCENARIO(mapped_svm_as_source)
{
    begin();
    int *block = new_svm(&e, BYTES);
    CK(clEnqueueSVMMap(e.q, CL_TRUE, CL_MAP_WRITE, block, BYTES, 0, NULL, NULL));
    set_all(block, N, 1);
    CK(clEnqueueWriteBuffer(e.q, buffer, !bug, 0, BYTES, block, 0, NULL, NULL)); /* mapped_svm_as_source */
    set_all(block, N, 2);
    CK(clEnqueueSVMUnmap(e.q, block, 0, NULL, NULL));
    finish_and_end();
    clSVMFree(e.ctx, block);
}

SCENARIO(migration_discards)
{
    begin();
    DOWNLOAD(e.q, host, buffer, NULL, NULL);
    CK(clEnqueueMigrateMemObjects(second, 1, &buffer, bug ? CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED : 0, 0, NULL,
                                  NULL)); /* migration_discards */
    finish_and_end();
}

static void CL_CALLBACK produce_slowly(void *unused)
{
    (void)unused;
    nap(50);
    set_all(host, N, 7);
}

SCENARIO(native_kernel_makes_source)
{
    begin();
    CK(clEnqueueNativeKernel(e.q, produce_slowly, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    UPLOAD(e.q, buffer, host, NULL, NULL);
    EXPECT(buffer_is(e.q, buffer, N, 7));
    finish_and_end();
}

SCENARIO(native_kernel_of_other_context_makes_source)
{
    env other = env_open();
    cl_event made;
    begin();
    CK(clEnqueueNativeKernel(other.q, produce_slowly, NULL, 0, 0, NULL, NULL, 0, NULL, &made));
    UPLOAD(e.q, buffer, host, gate, NULL);
    CK(clSetEventCallback(made, CL_COMPLETE, open_bridge, gate) | clFlush(other.q));
    EXPECT(buffer_is(e.q, buffer, N, 7));
    CK(clReleaseEvent(made) | clReleaseEvent(gate));
    end();
    env_close(&other);
}

/* The kernel finds the source through a pointer in memory. */
SCENARIO(kernel_makes_source_indirectly)
{
    begin();
    int *source = clSVMAlloc(e.ctx, CL_MEM_SVM_FINE_GRAIN_BUFFER, BYTES, 0);
    int **root = clSVMAlloc(e.ctx, CL_MEM_SVM_FINE_GRAIN_BUFFER, BYTES, 0);
    cl_kernel kernel = kernel_from(new_program("kernel void make(global const ulong *root)"
                                               "{ ((global int *)*root)[get_global_id(0)] = 7; }"));
    set_all(*root = source, N, 0);
    CK(clSetKernelArgSVMPointer(kernel, 0, root));
    CK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof source, &source));
    launch(e.q, kernel, N, NULL, NULL);
    UPLOAD(e.q, buffer, source, NULL, NULL);
    EXPECT(buffer_is(e.q, buffer, N, 7));
    finish_and_end();
    CK(clReleaseKernel(kernel));
    clSVMFree(e.ctx, source);
    clSVMFree(e.ctx, root);
}

SCENARIO(host_writes_beside_source)
{
    const size_t origin[3] = {0, 0, 0}, left_half[3] = {32, 16, 1};
    begin();
    CK(clEnqueueWriteBufferRect(e.q, buffer, CL_FALSE, origin, origin, left_half, 0, 0, 64, 0, host, 1, &gate,
                                NULL)); /* host_writes_beside_source */
    for (int row = 0; row < 16; row++)
        set_all(host + 16 * row + 8 - bug, 8, 1);
    finish_and_end();
}

SCENARIO(free_array_that_other_context_wraps)
{
    env other = env_open();
    int *array = calloc(1, BYTES);
    cl_mem own = wrap(&e, array), foreign = wrap(&other, array);
    DOWNLOAD(e.q, host, own, NULL, NULL);
    CK(clFinish(e.q));
    fill(other.q, foreign, 0, BYTES, NULL, NULL);
    CK(clReleaseMemObject(own) | clReleaseMemObject(foreign));
    bug ? let_run(other.q) : CK(clFinish(other.q));
    free(array); /* free_array_that_other_context_wraps */
    env_close(&other);
}

SCENARIO(release_mapped_buffer_under_upload)
{
    begin();
    cl_mem pinned = new_pinned(&e);
    UPLOAD(second, buffer, map(e.q, pinned, CL_TRUE, CL_MAP_WRITE, NULL), NULL, NULL);
    bug ? let_run(second) : CK(clFinish(second));
    CK(clReleaseMemObject(pinned)); /* release_mapped_buffer_under_upload */
    finish_and_end();
}

/* A device with memory of its own copies the array as the unmap runs. */
SCENARIO(unmap_wrapped_array_under_download)
{
    begin();
    cl_mem wrapped = wrap(&e, host);
    int *view = map(e.q, wrapped, CL_TRUE, CL_MAP_WRITE, NULL);
    DOWNLOAD(second, view, buffer, NULL, NULL);
    unmap(bug ? e.q : second, wrapped, view, NULL); /* unmap_wrapped_array_under_download */
    finish_and_end();
    CK(clReleaseMemObject(wrapped));
}

/* Both maps give one pointer, and the first unmap means the first map. */
SCENARIO(next_map_is_held_back)
{
    begin();
    int *view = map(e.q, buffer, CL_TRUE, CL_MAP_READ, NULL), *next = map(second, buffer, CL_FALSE, CL_MAP_READ, gate);
    unmap(e.q, buffer, view, NULL);
    fill(e.q, buffer, 0, BYTES, NULL, NULL);
    CK(clFinish(e.q));
    finish();
    unmap(e.q, buffer, next, NULL);
    end();
}

/* Host code that is over, in any context, cannot have changed the source. */
SCENARIO(source_changes_after_native_kernels)
{
    env other = env_open();
    begin();
    CK(clEnqueueNativeKernel(other.q, produce_slowly, NULL, 0, 0, NULL, NULL, 0, NULL, NULL) | clFinish(other.q));
    CK(clEnqueueNativeKernel(e.q, produce_slowly, NULL, 0, 0, NULL, NULL, 0, NULL, NULL) | clFinish(e.q));
    UPLOAD(e.q, buffer, host, gate, NULL); /* source_changes_after_native_kernels */
    host[bug] += bug;
    finish_and_end();
    env_close(&other);
}

SCENARIO(other_context_copies_destination)
{
    env other = env_open();
    begin();
    DOWNLOAD(e.q, host, buffer, NULL, NULL);
    bug ? let_run(e.q) : CK(clFinish(e.q));
    cl_mem copy =
        clCreateBuffer(other.ctx, CL_MEM_COPY_HOST_PTR, BYTES, host, &err); /* other_context_copies_destination */
    finish_and_end();
    CK(clReleaseMemObject(copy));
    env_close(&other);
}

SCENARIO(upload_from_ended_view)
{
    begin();
    cl_mem pinned = new_pinned(&e);
    int *view = map(e.q, pinned, CL_TRUE, CL_MAP_WRITE, NULL);
    unmap(e.q, pinned, view, NULL);
    CK(clFinish(e.q));
    view = bug ? view : map(e.q, pinned, CL_TRUE, CL_MAP_READ, NULL);
    UPLOAD(e.q, buffer, view, NULL, NULL); /* upload_from_ended_view */
    if (!bug)
        unmap(e.q, pinned, view, NULL);
    finish_and_end();
    CK(clReleaseMemObject(pinned));
}

/* The unmap is enqueued first, and waits for the upload. */
SCENARIO(upload_before_held_back_unmap)
{
    begin();
    cl_mem pinned = new_pinned(&e);
    int *view = map(e.q, pinned, CL_TRUE, CL_MAP_WRITE, NULL);
    unmap(e.q, pinned, view, gate);
    UPLOAD(second, buffer, view, NULL, NULL);
    CK(clFinish(second));
    finish_and_end();
    CK(clReleaseMemObject(pinned));
}

/* This kernel leaves its pointer alone, so that the faulty variant does no harm. */
SCENARIO(free_plain_argument)
{
    begin();
    cl_kernel kernel = kernel_from(new_program("kernel void look(global int *p, int n) { if (n) *p = n; }"));
    int *plain = malloc(BYTES);
    CK(clSetKernelArgSVMPointer(kernel, 0, plain + 1));
    arg_int(kernel, 1, 0);
    launch_once(e.q, kernel);
    if (!bug)
        CK(clFinish(e.q));
    free(plain); /* free_plain_argument */
    finish_and_end();
}

/* The download goes to one mapping of a ring buffer, and the upload after it comes from the other. That is correct too. */
SCENARIO(ring_is_mapped_twice)
{
    begin();
    int file = memfd_create("ring", 0);
    NEED(ftruncate(file, BYTES) == 0);
    void *views[2];
    for (int i = 0; i < 2; i++)
        views[i] = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    cl_mem sevens = new_buffer(&e, 7);
    DOWNLOAD(e.q, views[0], sevens, gate, NULL);
    UPLOAD(e.q, buffer, views[bug], NULL, NULL); /* ring_is_mapped_twice */
    finish();
    EXPECT(buffer_is(e.q, buffer, N, 7));
    end();
    CK(clReleaseMemObject(sevens));
}

/* As a library does that brings pages in when they are touched. */
SCENARIO(source_on_heap_is_shut_while_held_back)
{
    begin();
    size_t page = sysconf(_SC_PAGESIZE);
    void *source = aligned_alloc(page, page);
    NEED(mprotect(source, page, PROT_NONE) == 0);
    UPLOAD(e.q, buffer, source, gate, NULL);
    NEED(mprotect(source, page, PROT_READ | PROT_WRITE) == 0);
    finish_and_end();
    free(source);
}

static void *lock_pair(void *pair)
{
    pthread_mutex_t **locks = pair;
    pthread_mutex_lock(locks[0]);
    pthread_mutex_lock(locks[1]); /* mutex_in_mapping_takes_both_orders */
    pthread_mutex_unlock(locks[1]);
    pthread_mutex_unlock(locks[0]);
    return NULL;
}

static void lock_on_a_thread(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    pthread_t thread;
    NEED(pthread_create(&thread, NULL, lock_pair, (pthread_mutex_t *[]){outer, inner}) == 0);
    pthread_join(thread, NULL);
}

/* In the fixed variant each order has a mutex of its own, though the driver may put both at one address. */
SCENARIO(mutex_in_mapping_takes_both_orders)
{
    static pthread_mutex_t other = PTHREAD_MUTEX_INITIALIZER;
    for (int round = 0; round < (bug ? 1 : 100); round++) {
        cl_mem pinned = new_pinned(&e);
        pthread_mutex_t *own = (void *)map(e.q, pinned, CL_TRUE, CL_MAP_WRITE, NULL);
        *own = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        if (bug || round % 3)
            lock_on_a_thread(own, &other);
        if (bug || round % 3 == 0)
            lock_on_a_thread(&other, own);
        unmap(e.q, pinned, own, NULL);
        CK(clFinish(e.q));
        CK(clReleaseMemObject(pinned));
    }
}

SCENARIO(free_array_under_unmap_for_reading)
{
    void *array = calloc(1, BYTES);
    cl_mem wrapped = wrap(&e, array);
    unmap(e.q, wrapped, map(e.q, wrapped, CL_TRUE, CL_MAP_READ, NULL), NULL);
    let_run(e.q);
    CK(clReleaseMemObject(wrapped));
    if (!bug)
        CK(clFinish(e.q));
    free(array); /* free_array_under_unmap_for_reading */
}

SCENARIO(free_svm_under_unmap_for_reading)
{
    void *block = new_svm(&e, BYTES);
    CK(clEnqueueSVMMap(e.q, CL_TRUE, CL_MAP_READ, block, BYTES, 0, NULL, NULL));
    CK(clEnqueueSVMUnmap(e.q, block, 0, NULL, NULL));
    let_run(e.q);
    if (!bug)
        CK(clFinish(e.q));
    clSVMFree(e.ctx, block); /* free_svm_under_unmap_for_reading */
}
