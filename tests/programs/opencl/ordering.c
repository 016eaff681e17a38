/* Races, frees in flight, mappings, ranges and endless waits. */
#include "two_queues.h"

#include <stdint.h>
#include <sys/mman.h>

SCENARIO(race_sub_buffer_and_parent)
{
    begin();
    cl_mem half = new_sub_buffer(buffer, BYTES / 2, BYTES / 2);
    fill(e.q, half, 0, 16, NULL, NULL);
    fill(second, buffer, 0, BYTES / 2 + bug, NULL, NULL); /* race_sub_buffer_and_parent */
    finish_and_end();
    CK(clReleaseMemObject(half));
}

SCENARIO(race_rectangles)
{
    const size_t left[3] = {0, 0, 0}, right[3] = {16 - bug, 0, 0}, size[3] = {16, 8, 1};
    begin();
    CK(clEnqueueWriteBufferRect(e.q, buffer, CL_FALSE, left, left, size, 32, 0, 0, 0, host, 0, NULL, NULL));
    CK(clEnqueueWriteBufferRect(second, buffer, CL_FALSE, right, left, size, 32, 0, 0, 0, host, 0, NULL,
                                NULL)); /* race_rectangles */
    finish_and_end();
}

SCENARIO(race_image_tiles)
{
    const size_t top[3] = {0, 0, 0}, bottom[3] = {8 - bug, 8 - bug, 0}, size[3] = {8, 8, 1};
    begin();
    cl_mem image = new_image(CL_MEM_OBJECT_IMAGE2D, NULL);
    CK(clEnqueueWriteImage(e.q, image, CL_FALSE, top, size, 0, 0, host, 0, NULL, NULL));
    CK(clEnqueueCopyImageToBuffer(second, image, buffer, bottom, size, 0, 0, NULL, NULL)); /* race_image_tiles */
    finish_and_end();
    CK(clReleaseMemObject(image));
}

SCENARIO(race_image_over_buffer)
{
    const size_t origin[3] = {8, 0, 0}, size[3] = {8, 1, 1};
    begin();
    cl_mem image = new_image(CL_MEM_OBJECT_IMAGE1D_BUFFER, buffer);
    fill(e.q, buffer, 0, 32 + bug, NULL, NULL);
    CK(clEnqueueReadImage(second, image, CL_TRUE, origin, size, 0, 0, host, 0, NULL,
                          NULL)); /* race_image_over_buffer */
    finish_and_end();
    CK(clReleaseMemObject(image));
}

SCENARIO(race_interior_svm_pointers)
{
    begin();
    int *block = new_svm(&e, BYTES);
    CK(clEnqueueSVMMemFill(e.q, block + 8, &bug, 4, 32, 0, NULL, NULL));
    CK(clEnqueueSVMMemcpy(second, CL_FALSE, host, block + 16 - bug, 32, 0, NULL,
                          NULL)); /* race_interior_svm_pointers */
    finish_and_end();
    clSVMFree(e.ctx, block);
}

SCENARIO(race_on_host_array)
{
    begin();
    CK(clEnqueueReadBuffer(e.q, buffer, CL_FALSE, 0, 64, host, 0, NULL, NULL));
    CK(clEnqueueWriteBuffer(bug ? second : e.q, buffer, CL_FALSE, 64, 64, host, 0, NULL,
                            NULL)); /* race_on_host_array */
    finish_and_end();
}

SCENARIO(race_whole_upload_and_const_argument)
{
    begin();
    cl_mem out = new_buffer(&e, 0);
    fill(second, buffer, 0, BYTES, NULL, NULL);
    launch_once(bug ? e.q : second, kernel_on("twice", buffer, out)); /* race_whole_upload_and_const_argument */
    finish_and_end();
    CK(clReleaseMemObject(out));
}

static cl_program made_from_binary(cl_program program)
{
    size_t bytes;
    CK(clBuildProgram(program, 1, &e.dev, "", NULL, NULL));
    CK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL));
    unsigned char *binary = malloc(bytes);
    CK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    CK(clReleaseProgram(program));
    program = clCreateProgramWithBinary(e.ctx, 1, &e.dev, &bytes, (const unsigned char **)&binary, NULL, NULL);
    free(binary);
    return program;
}

/* $BODY is the kernel's. In the fixed variant, `uses_a` is 0. */
SCENARIO(refill_beside_kernel)
{
    char source[1024];
    snprintf(source, sizeof source,
             "#define PICK(x, y) (uses_a ? x : y)\n"
             "int either(global const int *x, global const int *y, int first) { return first ? *x : *y; }"
             "kernel void show(global const int *a, global const int *b, global int *out, int uses_a, int n)"
             "{ int i = get_global_id(0); %s; }",
             getenv("BODY"));
    begin();
    cl_kernel kernel = kernel_from(getenv("FROM_BINARY") ? made_from_binary(new_program(source)) : new_program(source));
    cl_mem b = new_buffer(&e, 0), out = new_buffer(&e, 0);
    arg_mem(kernel, 0, buffer), arg_mem(kernel, 1, b), arg_mem(kernel, 2, out);
    arg_int(kernel, 3, 1); /* the next takes the short cut, if it can */
    arg_int(kernel, 3, bug), arg_int(kernel, 4, N);
    UPLOAD(second, buffer, host, NULL, NULL);
    launch_once(e.q, kernel);
    finish_and_end();
    CK(clReleaseMemObject(b) | clReleaseMemObject(out));
}

/* The fixed variant is a launch that does no work, by what $EMPTY names. The first launch opens the short cut. */
SCENARIO(refill_beside_empty_launch)
{
    const char *how = bug ? "" : getenv("EMPTY");
    NEED(how);
    struct {
        cl_int unused, count;
    } sizes = {0, N / 4};
    size_t items = N, offset = 0;
    begin();
    cl_kernel kernel =
        kernel_from(new_program("struct sizes { int unused, count; };"
                                "kernel void show(global const int *a, global int *out, struct sizes sizes)"
                                "{ int i = get_global_id(0); if (i < 4u * sizes.count) out[i] = a[i]; }"));
    cl_mem out = new_buffer(&e, 0);
    arg_mem(kernel, 0, buffer), arg_mem(kernel, 1, out);
    CK(clSetKernelArg(kernel, 2, sizeof sizes, &sizes));
    CK(clEnqueueNDRangeKernel(e.q, kernel, 1, &offset, &items, NULL, 0, NULL, NULL));
    CK(clFinish(e.q));
    CK(clEnqueueMarkerWithWaitList(e.q, 0, NULL, NULL));
    sizes.count = strcmp(how, "member") != 0 ? N / 4 : 0;
    if (strcmp(how, "overflow") == 0)
        sizes.count = 1 << 30;
    items = strcmp(how, "size") != 0 ? N : 0;
    offset = strcmp(how, "offset") != 0 ? 0 : N;
    CK(clSetKernelArg(kernel, 2, sizeof sizes, &sizes));
    CK(clEnqueueNDRangeKernel(e.q, kernel, 1, &offset, &items, NULL, 0, NULL, NULL));
    UPLOAD(second, buffer, host, NULL, NULL);
    finish_and_end();
    CK(clReleaseMemObject(out) | clReleaseKernel(kernel));
}

SCENARIO(race_half_upload_and_kernel)
{
    begin();
    fill(second, buffer, BYTES / 2, BYTES / 2, NULL, NULL);
    launch_once(bug ? e.q : second, kernel_on("fill", buffer, NULL)); /* race_half_upload_and_kernel */
    finish_and_end();
}

SCENARIO(race_write_only_buffer_and_download)
{
    begin();
    cl_mem out = clCreateBuffer(e.ctx, CL_MEM_WRITE_ONLY, BYTES, NULL, NULL);
    launch_once(e.q, kernel_on("fill", out, NULL));
    CK(clEnqueueReadBuffer(bug ? second : e.q, out, CL_TRUE, 0, BYTES, host, 0, NULL,
                           NULL)); /* race_write_only_buffer_and_download */
    finish_and_end();
    CK(clReleaseMemObject(out));
}

SCENARIO(race_in_linked_program)
{
    begin();
    cl_program parts[2] = {new_program("int one(void) { return 1; }"),
                           new_program("int one(void); kernel void reads(global const int *in) {}"
                                       "kernel void writes(global int *out) { *out = one(); }")};
    for (int i = 0; i < 2; i++)
        CK(clCompileProgram(parts[i], 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    cl_program whole = clLinkProgram(e.ctx, 0, NULL, "", 2, parts, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(whole, bug ? "writes" : "reads", NULL);
    arg_mem(kernel, 0, buffer);
    launch(e.q, kernel, 1, NULL, NULL);
    launch_once(second, kernel); /* race_in_linked_program */
    finish_and_end();
    for (int i = 0; i < 3; i++)
        CK(clReleaseProgram(i < 2 ? parts[i] : whole));
}

SCENARIO(race_marker_holds_nothing_back)
{
    begin();
    cl_command_queue queue = new_queue(&e, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    fill(queue, buffer, 0, 16, NULL, NULL);
    CK(bug ? clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL) : clEnqueueBarrier(queue));
    fill(queue, buffer, 8, 16, NULL, NULL); /* race_marker_holds_nothing_back */
    CK(clFinish(queue));
    CK(clReleaseCommandQueue(queue));
    finish_and_end();
}

SCENARIO(race_with_released_queue)
{
    cl_command_queue own = new_queue(&e, 0);
    cl_mem buffer = new_buffer(&e, 0);
    cl_event first;
    fill(own, buffer, 0, 16, NULL, &first);
    CK(clReleaseCommandQueue(own));
    fill(e.q, buffer, 8, 16, bug ? NULL : first, NULL); /* race_with_released_queue */
    CK(clWaitForEvents(1, &first) | clFinish(e.q));
    CK(clReleaseEvent(first) | clReleaseMemObject(buffer));
}

SCENARIO(race_after_failed_enqueue)
{
    begin();
    cl_event done;
    fill(e.q, buffer, 0, 16, NULL, &done);
    if (bug)
        EXPECT(clEnqueueFillBuffer(second, buffer, NULL, 1, 0, 16, 1, &done, NULL) != CL_SUCCESS);
    else
        fill(second, buffer, 0, 16, done, NULL);
    fill(second, buffer, 8, 16, NULL, NULL); /* race_after_failed_enqueue */
    CK(clReleaseEvent(done));
    finish_and_end();
}

SCENARIO(race_unless_callback_was_awaited)
{
    sem_t complete;
    sem_init(&complete, 0, 0);
    begin();
    cl_event done;
    fill(e.q, buffer, 0, 16, NULL, &done);
    CK(clFlush(e.q));
    if (!bug) {
        CK(clSetEventCallback(done, CL_COMPLETE, wake, &complete));
        await(&complete);
    }
    fill(second, buffer, 8, 16, NULL, NULL); /* race_unless_callback_was_awaited */
    CK(clReleaseEvent(done));
    finish_and_end();
}

SCENARIO(pointers_into_one_block)
{
    begin();
    int *block = new_svm(&e, BYTES);
    cl_kernel kernel = new_kernel(&e, "fill");
    arg_int(kernel, 1, 1);
    for (int i = 0; i < 2; i++) {
        CK(clSetKernelArgSVMPointer(kernel, 0, block + i * N / 2));
        launch(i ? second : e.q, kernel, N / 2, NULL, NULL);
    }
    finish_and_end();
    CK(clReleaseKernel(kernel));
    clSVMFree(e.ctx, block);
}

/* Prints what the program can see of its build, after a check has needed the qualifiers. */
SCENARIO(qualifiers_stay_hidden)
{
    begin();
    cl_mem out[2] = {new_buffer(&e, 0), new_buffer(&e, 0)};
    cl_kernel kernel = kernel_on("twice", buffer, out[0]);
    launch(e.q, kernel, N, NULL, NULL);
    arg_mem(kernel, 1, out[1]);
    launch(second, kernel, N, NULL, NULL);
    finish_and_end();
    char text[64] = "";
    cl_program program;
    printf("%d\n", clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, sizeof text, text, NULL));
    CK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL));
    CK(clGetProgramBuildInfo(program, e.dev, CL_PROGRAM_BUILD_OPTIONS, sizeof text, text, NULL));
    printf("'%s'\n", text);
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(out[0]));
    CK(clReleaseMemObject(out[1]));
}

SCENARIO(source_reused_for_next_upload)
{
    begin();
    for (int i = 0; i < 3; i++) {
        host[N / 3] = i;
        CK(clEnqueueWriteBuffer(e.q, buffer, !bug, 0, BYTES, host, 0, NULL, NULL)); /* source_reused_for_next_upload */
    }
    finish_and_end();
}

SCENARIO(source_changed_before_download)
{
    begin();
    CK(clEnqueueWriteBuffer(e.q, buffer, !bug, 0, BYTES, host, 0, NULL, NULL)); /* source_changed_before_download */
    host[1]++;
    CK(clEnqueueReadBuffer(e.q, buffer, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
    finish_and_end();
}

SCENARIO(source_large)
{
    enum { LARGE = 1 << 20 };
    static char array[LARGE];
    cl_mem large = clCreateBuffer(e.ctx, 0, LARGE, NULL, NULL);
    CK(clEnqueueWriteBuffer(e.q, large, !bug, 0, LARGE, array, 0, NULL, NULL)); /* source_large */
    memset(array + LARGE / 2, 1, LARGE / 16);
    CK(clReleaseMemObject(large));
}

SCENARIO(source_is_pinned_mapping)
{
    begin();
    cl_mem pinned = clCreateBuffer(e.ctx, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL, NULL);
    int *view = clEnqueueMapBuffer(e.q, pinned, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, NULL);
    view[0] = 1;
    CK(clEnqueueWriteBuffer(e.q, buffer, !bug, 0, BYTES, view, 0, NULL, NULL)); /* source_is_pinned_mapping */
    view[0] = 2;
    finish_and_end();
    CK(clEnqueueUnmapMemObject(e.q, pinned, view, 0, NULL, NULL));
    CK(clReleaseMemObject(pinned));
}

static void CL_CALLBACK change_host(void *arguments)
{
    host[0] = *(int *)arguments;
}

/* Commands, not the host, change these sources, and in order. */
SCENARIO(source_changed_by_later_commands)
{
    int value = 9;
    begin();
    CK(clEnqueueWriteBuffer(e.q, buffer, CL_FALSE, 0, BYTES, host, 0, NULL, NULL));
    fill(e.q, buffer, 0, BYTES, NULL, NULL);
    CK(clEnqueueReadBuffer(e.q, buffer, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
    CK(clEnqueueWriteBuffer(e.q, buffer, CL_FALSE, 0, BYTES, host, 1, &gate, NULL));
    CK(clEnqueueNativeKernel(e.q, change_host, &value, sizeof value, 0, NULL, NULL, 0, NULL, NULL));
    finish_and_end();
    EXPECT(host[0] == value);
}

SCENARIO(free_by_realloc)
{
    begin();
    char *array = calloc(2, BYTES);
    CK(clEnqueueReadBuffer(e.q, buffer, !bug, 0, BYTES, array + 64, 0, NULL, NULL));
    char *shorter = realloc(array, 2 * BYTES - 8); /* free_by_realloc */
    finish_and_end();
    free(shorter ? shorter : array);
}

SCENARIO(free_by_munmap)
{
    begin();
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CK(clEnqueueWriteBuffer(e.q, buffer, CL_FALSE, 0, BYTES, pages, 0, NULL, NULL));
    CK(clFlush(e.q));
    nap(200);                                 /* so that the driver does not crash */
    munmap(bug ? pages : pages + 4096, 4096); /* free_by_munmap */
    finish_and_end();
}

SCENARIO(free_by_unordered_command)
{
    begin();
    void *block = new_svm(&e, BYTES);
    CK(clEnqueueSVMMemFill(e.q, block, &bug, 4, BYTES, 0, NULL, NULL));
    CK(clFlush(e.q));
    nap(50);
    CK(clEnqueueSVMFree(bug ? second : e.q, 1, &block, NULL, NULL, 0, NULL, NULL)); /* free_by_unordered_command */
    finish_and_end();
}

static void CL_CALLBACK free_each(cl_command_queue queue, cl_uint count, void **pointers, void *unused)
{
    (void)queue, (void)unused;
    while (count)
        clSVMFree(e.ctx, pointers[--count]);
}

SCENARIO(free_in_function_of_command)
{
    begin();
    void *block = new_svm(&e, BYTES);
    CK(clEnqueueSVMMemFill(e.q, block, &bug, 4, BYTES, 1, &gate, NULL));
    CK(clEnqueueSVMFree(e.q, 1, &block, free_each, NULL, 0, NULL, NULL));
    finish_and_end();
}

SCENARIO(free_after_failed_gate)
{
    begin();
    void *array = calloc(1, BYTES);
    CK(clEnqueueWriteBuffer(second, buffer, CL_FALSE, 0, BYTES, array, 1, &gate, NULL));
    CK(clSetUserEventStatus(gate, -1));
    free(array);
    CK(clReleaseEvent(gate));
    end();
}

SCENARIO(map_for_reading_then_fill)
{
    begin();
    void *view = clEnqueueMapBuffer(e.q, buffer, CL_TRUE, CL_MAP_READ, 0, 64, 0, NULL, NULL, NULL);
    CK(clEnqueueReadBuffer(e.q, buffer, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
    fill(e.q, buffer, 64 - bug, 64, NULL, NULL); /* map_for_reading_then_fill */
    CK(clEnqueueUnmapMemObject(e.q, buffer, view, 0, NULL, NULL));
    finish_and_end();
}

SCENARIO(map_still_there_when_gate_opens)
{
    begin();
    void *view = clEnqueueMapBuffer(e.q, buffer, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, NULL);
    fill(second, buffer, 0, BYTES, gate, NULL); /* map_still_there_when_gate_opens */
    if (bug)
        finish();
    CK(clEnqueueUnmapMemObject(e.q, buffer, view, 0, NULL, NULL));
    CK(clFinish(e.q));
    if (!bug)
        finish();
    end();
}

SCENARIO(map_svm_and_launch)
{
    int *block = new_svm(&e, BYTES);
    cl_kernel kernel = new_kernel(&e, "fill");
    CK(clSetKernelArgSVMPointer(kernel, 0, block));
    arg_int(kernel, 1, 1);
    CK(clEnqueueSVMMap(e.q, CL_TRUE, CL_MAP_WRITE, block, BYTES, 0, NULL, NULL));
    if (!bug)
        CK(clEnqueueSVMUnmap(e.q, block, 0, NULL, NULL));
    launch_once(e.q, kernel); /* map_svm_and_launch */
    CK(clFinish(e.q));
    clSVMFree(e.ctx, block);
}

SCENARIO(range_overflows)
{
    begin();
    const size_t origin[3] = {0, bug ? SIZE_MAX / 16 : 1, 0}, zero[3] = {0}, size[3] = {16, 2, 1};
    clEnqueueReadBufferRect(e.q, buffer, CL_TRUE, origin, zero, size, 32, 0, 0, 0, host, 0,
                            (cl_event *)(bug ? host : NULL), NULL); /* range_overflows */
    finish_and_end();
}

SCENARIO(range_leaves_sub_buffer)
{
    begin();
    cl_mem half = new_sub_buffer(buffer, 0, BYTES / 2);
    clEnqueueReadBuffer(e.q, half, CL_TRUE, bug, BYTES / 2, host, 0, NULL, NULL); /* range_leaves_sub_buffer */
    CK(clReleaseMemObject(half));
    finish_and_end();
}

static void *open_gate_late(void *unused)
{
    nap(100);
    if (!bug)
        CK(clSetUserEventStatus(gate, CL_COMPLETE));
    return unused;
}

SCENARIO(wait_for_thread_that_ends)
{
    pthread_t thread;
    gate = new_gate(&e);
    CK(pthread_create(&thread, NULL, open_gate_late, NULL));
    CK(clWaitForEvents(1, &gate)); /* wait_for_thread_that_ends */
    CK(pthread_join(thread, NULL));
    CK(clReleaseEvent(gate));
}

static void *read_behind_gate(void *unused)
{
    CK(clEnqueueReadBuffer(second, buffer, CL_TRUE, 0, BYTES, host, 1, &gate, NULL)); /* wait_while_joined */
    return unused;
}

SCENARIO(wait_while_joined)
{
    pthread_t thread;
    begin();
    CK(pthread_create(&thread, NULL, read_behind_gate, NULL));
    nap(50);
    if (!bug)
        CK(clSetUserEventStatus(gate, CL_COMPLETE));
    CK(pthread_join(thread, NULL));
    CK(clReleaseEvent(gate));
    end();
}

static void *sleep_on(void *unused)
{
    for (;;)
        pause();
    return unused;
}

SCENARIO(wait_for_released_event)
{
    pthread_t thread;
    CK(pthread_create(&thread, NULL, sleep_on, NULL));
    begin();
    fill(e.q, buffer, 0, BYTES, gate, NULL);
    if (!bug)
        CK(clSetUserEventStatus(gate, CL_COMPLETE));
    CK(clReleaseEvent(gate));
    CK(clFinish(e.q)); /* wait_for_released_event */
    end();
}

static void CL_CALLBACK sleep_in_queue(void *unused)
{
    (void)unused;
    nap(100);
}

static void CL_CALLBACK open_gate_now(cl_event event, cl_int status, void *unused)
{
    (void)event, (void)status, (void)unused;
    if (!bug)
        CK(clSetUserEventStatus(gate, CL_COMPLETE));
}

SCENARIO(wait_for_callback_to_come)
{
    cl_event slept;
    gate = new_gate(&e);
    CK(clEnqueueNativeKernel(e.q, sleep_in_queue, NULL, 0, 0, NULL, NULL, 0, NULL, &slept));
    CK(clSetEventCallback(slept, CL_COMPLETE, open_gate_now, NULL));
    CK(clFlush(e.q));
    CK(clWaitForEvents(1, &gate)); /* wait_for_callback_to_come */
    CK(clReleaseEvent(slept));
    CK(clReleaseEvent(gate));
}

SCENARIO(poll_without_flush)
{
    cl_event slept;
    CK(clEnqueueNativeKernel(e.q, sleep_in_queue, NULL, 0, 0, NULL, NULL, 0, NULL, &slept));
    if (!bug)
        CK(clFlush(e.q));
    for (cl_int status = CL_QUEUED; status > CL_COMPLETE; nap(1))
        CK(clGetEventInfo(slept, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                          NULL)); /* poll_without_flush */
    CK(clReleaseEvent(slept));
}

SCENARIO(kernel_reads_blank_buffer)
{
    begin();
    cl_mem blank = clCreateBuffer(e.ctx, 0, BYTES, NULL, NULL);
    if (!bug)
        fill(e.q, blank, 0, BYTES / 2, NULL, NULL);
    launch_once(e.q, kernel_on("twice", blank, buffer)); /* kernel_reads_blank_buffer */
    finish_and_end();
    CK(clReleaseMemObject(blank));
}

static void CL_CALLBACK read_back(cl_mem gone, void *ran)
{
    (void)gone;
    CK(clEnqueueReadBuffer(second, buffer, bug, 0, BYTES, host, 0, NULL, NULL)); /* block_in_destructor */
    sem_post(ran);
}

SCENARIO(block_in_destructor)
{
    sem_t ran;
    sem_init(&ran, 0, 0);
    begin();
    cl_mem doomed = new_buffer(&e, 0);
    CK(clSetMemObjectDestructorCallback(doomed, read_back, &ran));
    CK(clReleaseMemObject(doomed));
    await(&ran);
    finish_and_end();
}

static long resident_kilobytes(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    NEED(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(strchr(line, ' '), NULL, 10) * 4;
}

/* Prints by how many kilobytes the last nine tenths of a long run grow. */
SCENARIO(long_run)
{
    enum { ROUNDS = 100000 };
    long early = 0;
    begin();
    for (int i = 0; i < ROUNDS; i++) {
        cl_event filled;
        fill(e.q, buffer, i % 512, 16, NULL, &filled);
        CK(clEnqueueReadBuffer(second, buffer, i % 100 == 0, 768, 16, host, 1, &filled, NULL));
        CK(clReleaseEvent(filled));
        if (i == ROUNDS / 10)
            early = resident_kilobytes();
    }
    printf("%ld\n", resident_kilobytes() - early);
    finish_and_end();
}
