/* These print what they learn, which must be the same with --deep as without xpusan. */
#include "deep.h"

static void print_memory(cl_mem memory, cl_mem parent)
{
    static const cl_mem_info queries[] = {
        CL_MEM_TYPE,           CL_MEM_FLAGS,  CL_MEM_SIZE,       CL_MEM_HOST_PTR,
        CL_MEM_MAP_COUNT,      CL_MEM_OFFSET, CL_MEM_PROPERTIES, CL_MEM_ASSOCIATED_MEMOBJECT,
        CL_MEM_REFERENCE_COUNT};
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        uint64_t value = 0;
        size_t bytes = 0;
        err = clGetMemObjectInfo(memory, queries[i], sizeof value, &value, &bytes);
        printf("%x: %d %zu %ld, ", queries[i], err, bytes, parent && value == (uintptr_t)parent ? -1 : (long)value);
    }
    puts("");
}

static void print_sub_buffer(cl_mem parent, cl_mem_flags flags, size_t offset, size_t bytes)
{
    cl_mem part =
        clCreateSubBuffer(parent, flags, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){offset, bytes}, &err);
    printf("sub-buffer %d\n", err);
    if (!part)
        return;
    print_memory(part, parent);
    print_memory(parent, NULL);
    printf("nested %d\n", !clCreateSubBuffer(part, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 4}, &err));
    CK(clReleaseMemObject(part));
}

static sem_t destroyed;

static void CL_CALLBACK note_destruction(cl_mem memory, void *expected)
{
    EXPECT(memory == expected);
    sem_post(&destroyed);
}

SCENARIO(print_queries)
{
    static const cl_mem_flags flags[] = {0, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                         CL_MEM_READ_WRITE | CL_MEM_HOST_READ_ONLY,
                                         CL_MEM_WRITE_ONLY | CL_MEM_ALLOC_HOST_PTR | CL_MEM_HOST_NO_ACCESS};
    sem_init(&destroyed, 0, 0);
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        cl_uint references = 0;
        cl_mem buffer = buffer_with(flags[i], 1000, flags[i] & CL_MEM_COPY_HOST_PTR ? result : NULL);
        CK(clGetContextInfo(e.ctx, CL_CONTEXT_REFERENCE_COUNT, sizeof references, &references, NULL));
        printf("context %u\n", i ? 0 : references); /* a driver may take its time to destroy the earlier ones */
        print_memory(buffer, NULL);
        CK(clSetMemObjectDestructorCallback(buffer, note_destruction, buffer));
        print_sub_buffer(buffer, 0, 512, 488);
        print_sub_buffer(buffer, CL_MEM_READ_WRITE, 0, 4);
        print_sub_buffer(buffer, CL_MEM_HOST_WRITE_ONLY, 0, 4);
        print_sub_buffer(buffer, 0, 512, 489);
        print_sub_buffer(buffer, 0, 1, 4);
        print_sub_buffer(buffer, 0, 0, 0);
        EXPECT(sem_trywait(&destroyed) != 0);
        CK(clReleaseMemObject(buffer));
        await(&destroyed);
    }
    clCreateBuffer(e.ctx, 0, 0, NULL, &err);
    printf("empty %d %d\n", err, !clSVMAlloc(e.ctx, 0, 0, 0));
    clCreateBuffer(e.ctx, 0, SIZE_MAX - PAGE, NULL, &err);
    printf("huge %d\n", err);
}

static void print_svm_use(cl_mem memory, const int *block)
{
    cl_bool is_svm = CL_FALSE;
    cl_mem_flags flags = 0;
    const int *host = NULL;
    size_t offset = 0;
    CK(clGetMemObjectInfo(memory, CL_MEM_USES_SVM_POINTER, sizeof is_svm, &is_svm, NULL));
    CK(clGetMemObjectInfo(memory, CL_MEM_FLAGS, sizeof flags, &flags, NULL));
    CK(clGetMemObjectInfo(memory, CL_MEM_HOST_PTR, sizeof host, &host, NULL));
    CK(clGetMemObjectInfo(memory, CL_MEM_OFFSET, sizeof offset, &offset, NULL));
    printf("svm %u, flags %lx, at %td, offset %zu\n", is_svm, flags, host ? host - block : -1, offset);
}

SCENARIO(print_buffers_over_svm)
{
    int *block = new_fine_svm();
    for (size_t bytes = BYTES; bytes >= 512; bytes /= 2) {
        cl_mem buffer = buffer_with(CL_MEM_USE_HOST_PTR, bytes, block), part = new_sub_buffer(buffer, 256, 256);
        print_svm_use(buffer, block);
        print_svm_use(part, block);
        poke_and_release(part, 1);
        poke_and_release(buffer, 2);
        printf("written %d %d, beyond %d\n", block[65], block[2], all_are(block + N / 2, N / 2, 0));
    }
    EXPECT(!clCreateBuffer(e.ctx, CL_MEM_USE_HOST_PTR, BYTES + 1, block, &err));
    printf("too large %d\n", err);
    clSVMFree(e.ctx, block);
}

static void CL_CALLBACK print_first(void *arguments)
{
    printf("native %d\n", **(int **)arguments);
}

SCENARIO(print_results)
{
    cl_command_queue queue = new_queue(&e, CL_QUEUE_PROFILING_ENABLE);
    cl_mem buffer = new_buffer(&e, 5), out = new_buffer(&e, 0), image = new_image(CL_MEM_OBJECT_IMAGE1D_BUFFER, buffer);
    cl_kernel kernel = aimed("pixel", image, out, 0);
    cl_event done, earlier;
    cl_command_type type;
    cl_ulong earlier_end, start, end;
    fill(queue, out, 0, BYTES, NULL, &earlier);
    launch(queue, kernel, 1, NULL, &done);
    CK(clWaitForEvents(1, &done));
    CK(clGetEventInfo(done, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    CK(clGetEventProfilingInfo(earlier, CL_PROFILING_COMMAND_END, sizeof end, &earlier_end, NULL));
    CK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    printf("event %x %d, pixel %d\n", type, earlier_end <= start && start <= end, buffer_is(e.q, out, 1, 5));

    int *view = clEnqueueMapBuffer(e.q, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, &err);
    printf("view %d %d\n", all_are(view, N, 5), (uintptr_t)view % 128 == 0);
    view[0] = 6;
    CK(clEnqueueUnmapMemObject(e.q, buffer, view, 0, NULL, NULL));
    CK(clEnqueueCopyBufferRect(e.q, buffer, out, (size_t[3]){0}, (size_t[3]){0}, (size_t[]){4, 1, 1}, 0, 0, 0, 0, 0,
                               NULL, NULL));
    void *argument = out;
    CK(clEnqueueNativeKernel(e.q, print_first, &argument, sizeof argument, 1, &out, (const void *[]){&argument}, 0,
                             NULL, NULL));
    CK(clFinish(e.q));
    CK(clReleaseEvent(done));
    CK(clReleaseEvent(earlier));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(image));
    CK(clReleaseMemObject(buffer));
    CK(clReleaseMemObject(out));
    CK(clReleaseCommandQueue(queue));
}

SCENARIO(image_is_made_over_a_buffer)
{
    cl_mem buffer = new_buffer(&e, 0), image = new_image(CL_MEM_OBJECT_IMAGE1D_BUFFER, buffer);
    CK(clReleaseMemObject(image) | clReleaseMemObject(buffer));
}
