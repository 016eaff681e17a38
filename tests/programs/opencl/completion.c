/* The ways in which a program learns that a command is over, and numbers that look like handles. */
#include "two_queues.h"

#include <sched.h>

static cl_int status_of(cl_event event)
{
    cl_int status;
    CK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

static void CL_CALLBACK await_semaphore(void *semaphore)
{
    await(*(sem_t **)semaphore);
}

/* On an out-of-order queue, a running command vouches only for what it waits for. */
SCENARIO(later_command_calls_back_as_it_starts)
{
    sem_t started, may_end, *argument = &may_end;
    cl_event downloaded, later;
    sem_init(&started, 0, 0);
    sem_init(&may_end, 0, 0);
    begin();
    cl_command_queue queue = new_queue(&e, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    int *array = malloc(BYTES);
    DOWNLOAD(queue, array, buffer, NULL, &downloaded);
    let_run(queue);
    CK(clEnqueueNativeKernel(queue, await_semaphore, &argument, sizeof argument, 0, NULL, NULL, 2 - bug,
                             (cl_event[]){gate, downloaded}, &later));
    CK(clSetEventCallback(later, CL_RUNNING, wake, &started));
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    await(&started);
    free(array); /* later_command_calls_back_as_it_starts */
    sem_post(&may_end);
    wait_and_release(later);
    wait_and_release(downloaded);
    CK(clReleaseCommandQueue(queue) | clReleaseEvent(gate));
    end();
}

SCENARIO(poll_of_marker_on_other_queue)
{
    cl_event downloaded, marker;
    begin();
    int *array = malloc(BYTES);
    DOWNLOAD(e.q, array, buffer, NULL, &downloaded);
    let_run(e.q);
    CK(clEnqueueMarkerWithWaitList(second, !bug, bug ? NULL : &downloaded, &marker) | clFlush(second));
    while (status_of(marker) > CL_COMPLETE)
        sched_yield();
    free(array); /* poll_of_marker_on_other_queue */
    CK(clReleaseEvent(downloaded) | clReleaseEvent(marker));
    finish_and_end();
}

static void CL_CALLBACK free_argument(void *argument)
{
    free(*(void **)argument);
}

SCENARIO(native_kernel_frees_source)
{
    begin();
    void *array = calloc(1, BYTES);
    UPLOAD(e.q, buffer, array, NULL, NULL); /* native_kernel_frees_source */
    let_run(e.q);
    CK(clEnqueueNativeKernel(bug ? second : e.q, free_argument, &array, sizeof array, 0, NULL, NULL, 0, NULL, NULL));
    CK(clFinish(second));
    finish_and_end();
}

static void CL_CALLBACK post_when_gone(void *gone, void *semaphore)
{
    (void)gone;
    sem_post(semaphore);
}

static void release_and_await(cl_mem memory)
{
    sem_t gone;
    sem_init(&gone, 0, 0);
    CK(clSetMemObjectDestructorCallback(memory, (void (*)(cl_mem, void *))post_when_gone, &gone));
    CK(clReleaseMemObject(memory));
    await(&gone);
}

SCENARIO(destructor_of_later_commands_buffer)
{
    begin();
    int *array = malloc(BYTES);
    cl_mem token = new_buffer(&e, 0);
    DOWNLOAD(e.q, array, buffer, NULL, NULL);
    let_run(e.q);
    fill(bug ? second : e.q, token, 0, 4, NULL, NULL);
    release_and_await(token);
    free(array); /* destructor_of_later_commands_buffer */
    finish_and_end();
}

/* A sub-buffer keeps its buffer. */
SCENARIO(destructor_of_buffer_under_sub_buffer)
{
    begin();
    int *block = new_svm(&e, BYTES);
    cl_mem over = wrap(&e, block), half = new_sub_buffer(over, 0, BYTES / 2);
    fill(e.q, half, 0, BYTES / 2, NULL, NULL);
    CK(clFlush(e.q) | clReleaseMemObject(half));
    release_and_await(over);
    clSVMFree(e.ctx, block);
    finish_and_end();
}

/* Other commands may still use the SVM. */
SCENARIO(destructor_of_buffer_over_svm)
{
    begin();
    int *block = new_svm(&e, BYTES);
    cl_mem over = wrap(&e, block);
    CK(clEnqueueSVMMemFill(bug ? second : e.q, block, &bug, 4, BYTES / 2, 0, NULL, NULL));
    fill(e.q, over, BYTES / 2, BYTES / 2, NULL, NULL);
    let_run(second);
    release_and_await(over);
    clSVMFree(e.ctx, block); /* destructor_of_buffer_over_svm */
    finish_and_end();
}

SCENARIO(destructor_of_context)
{
    sem_t gone;
    sem_init(&gone, 0, 0);
    env other = env_open();
    int *array = calloc(1, BYTES);
    cl_mem target = new_buffer(&other, 0);
    CK(clSetContextDestructorCallback(other.ctx, (void (*)(cl_context, void *))post_when_gone, &gone));
    UPLOAD(other.q, target, array, NULL, NULL);
    let_run(other.q);
    CK(clReleaseMemObject(target) | clReleaseCommandQueue(other.q) | clReleaseContext(other.ctx));
    await(&gone);
    free(array);
}

enum flag_route { BY_ARGUMENT, BY_BUFFER, BY_POINTER_IN_MEMORY, BY_CLONE, BY_FILL, BY_COPY };

/* The host polls a flag that a later command raises, and then frees the destination of a download. */
static void free_after_flag(enum flag_route route)
{
    const cl_svm_mem_flags with_atomics = CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
    static const int one = 1;
    begin();
    int *flag = clSVMAlloc(e.ctx, with_atomics, BYTES, 0), *array = malloc(BYTES);
    cl_mem over = route == BY_BUFFER ? wrap(&e, flag) : NULL, raised = new_buffer(&e, 1);
    cl_kernel kernel = kernel_from(new_program("kernel void up(global int *flag, ulong other)"
                                               "{ atomic_xchg(flag ? flag : (global int *)other, 1); }"));
    *flag = 0;
    CK(over ? clSetKernelArg(kernel, 0, sizeof over, &over)
            : clSetKernelArgSVMPointer(kernel, 0, route == BY_ARGUMENT ? flag : NULL));
    CK(clSetKernelArg(kernel, 1, sizeof flag, &flag));
    if (route == BY_POINTER_IN_MEMORY || route == BY_CLONE)
        CK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof flag, &flag));
    if (route == BY_CLONE) {
        cl_kernel original = kernel;
        kernel = clCloneKernel(original, &err);
        CK(err | clReleaseKernel(original));
    }
    DOWNLOAD(bug ? second : e.q, array, buffer, NULL, NULL);
    let_run(second);
    if (route == BY_FILL)
        CK(clEnqueueSVMMemFill(e.q, flag, &one, sizeof one, sizeof one, 0, NULL, NULL));
    else if (route == BY_COPY)
        CK(clEnqueueReadBuffer(e.q, raised, CL_FALSE, 0, sizeof one, flag, 0, NULL, NULL));
    else
        launch(e.q, kernel, 1, NULL, NULL);
    CK(clFlush(e.q));
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE))
        sched_yield();
    free(array);
    finish_and_end();
    CK(clReleaseKernel(kernel) | clReleaseMemObject(raised) | (over ? clReleaseMemObject(over) : 0));
    clSVMFree(e.ctx, flag);
}

SCENARIO(flag_as_argument)
{
    free_after_flag(BY_ARGUMENT); /* flag_as_argument */
}

SCENARIO(flag_under_buffer)
{
    free_after_flag(BY_BUFFER); /* flag_under_buffer */
}

SCENARIO(flag_by_pointer_in_memory)
{
    free_after_flag(BY_POINTER_IN_MEMORY); /* flag_by_pointer_in_memory */
}

SCENARIO(flag_of_cloned_kernel)
{
    free_after_flag(BY_CLONE); /* flag_of_cloned_kernel */
}

SCENARIO(flag_by_fill)
{
    free_after_flag(BY_FILL); /* flag_by_fill */
}

SCENARIO(flag_by_download)
{
    free_after_flag(BY_COPY); /* flag_by_download */
}

/* The kernel tells when it has read its input, which the host cannot see. */
SCENARIO(flag_for_own_input)
{
    begin();
    int *flag = clSVMAlloc(e.ctx, CL_MEM_SVM_FINE_GRAIN_BUFFER | (bug ? 0 : CL_MEM_SVM_ATOMICS), BYTES, 0);
    cl_mem input = new_buffer(&e, 1);
    cl_kernel kernel =
        kernel_from(new_program("kernel void up(global int *flag, global const int *in) { atomic_xchg(flag, *in); }"));
    *flag = 0;
    CK(clSetKernelArgSVMPointer(kernel, 0, flag));
    arg_mem(kernel, 1, input);
    launch(e.q, kernel, 1, NULL, NULL);
    CK(clFlush(e.q));
    while (!bug && !__atomic_load_n(flag, __ATOMIC_ACQUIRE))
        sched_yield();
    fill(second, input, 0, BYTES, NULL, NULL); /* flag_for_own_input */
    finish_and_end();
    CK(clReleaseKernel(kernel) | clReleaseMemObject(input));
    clSVMFree(e.ctx, flag);
}

/* --deep shuts the pages of a destination until the program has seen the download complete. */
SCENARIO(deep_read_after_flag)
{
    enum { PAGE = 4096 };
    static _Alignas(PAGE) volatile char page[PAGE];
    static const int one = 1;
    begin();
    int *flag = clSVMAlloc(e.ctx, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, sizeof one, 0);
    cl_mem source = clCreateBuffer(e.ctx, CL_MEM_COPY_HOST_PTR, PAGE, (void *)page, &err);
    *flag = 0;
    CK(clEnqueueReadBuffer(bug ? second : e.q, source, CL_FALSE, 0, PAGE, (void *)page, 0, NULL, NULL));
    CK(clEnqueueSVMMemFill(e.q, flag, &one, sizeof one, sizeof one, 0, NULL, NULL) | clFlush(e.q));
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE))
        sched_yield();
    EXPECT(page[0] == 0);
    finish_and_end();
    CK(clReleaseMemObject(source));
    clSVMFree(e.ctx, flag);
}

/* The map never happens, so nothing is left to unmap. */
SCENARIO(map_behind_failed_gate)
{
    begin();
    map(second, buffer, CL_FALSE, CL_MAP_WRITE, gate);
    CK(clSetUserEventStatus(gate, -1) | clReleaseEvent(gate));
    fill(e.q, buffer, 0, BYTES, NULL, NULL);
    CK(clFinish(e.q));
    end();
}

/* A command fails with the first of its gates. What waits for the other one is still held back. */
SCENARIO(one_of_two_gates_fails)
{
    cl_event failed;
    begin();
    cl_command_queue third = new_queue(&e, 0);
    cl_event cancel = new_gate(&e);
    CK(clEnqueueMarkerWithWaitList(third, 2, (cl_event[]){cancel, gate}, &failed));
    fill(second, buffer, 0, BYTES, gate, NULL);
    CK(clSetUserEventStatus(cancel, -1));
    for (int polls = 0; polls < 100 && status_of(failed) > CL_COMPLETE; polls++)
        nap(1);
    fill(e.q, buffer, 0, BYTES, NULL, NULL);
    CK(clFinish(e.q));
    finish_and_end();
    CK(clReleaseEvent(cancel) | clReleaseEvent(failed) | clReleaseCommandQueue(third));
}

/* In the faulty variant the last argument is a buffer, and otherwise a number. */
static cl_kernel new_tagged_kernel(int is_from_binary, cl_mem tag)
{
    cl_program program = new_program(bug ? "kernel void note(global int *out, global const int *in) { *out = *in; }"
                                         : "kernel void note(global int *out, ulong tag) { *out = 1; }");
    if (is_from_binary) {
        size_t bytes;
        CK(clBuildProgram(program, 1, &e.dev, "", NULL, NULL));
        CK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL));
        unsigned char *binary = malloc(bytes);
        CK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) | clReleaseProgram(program));
        program = clCreateProgramWithBinary(e.ctx, 1, &e.dev, &bytes, (const unsigned char **)&binary, NULL, &err);
        free(binary);
    }
    cl_kernel kernel = kernel_from(program);
    arg_mem(kernel, 0, buffer);
    arg_mem(kernel, 1, tag);
    return kernel;
}

enum tag_fate { WRITTEN, MAPPED, RELEASED, RELEASED_BEFORE, FOREIGN, ARRAY_FREED, ARRAY_FREED_LATER, SVM_FREED_LATER };

static void launch_with_tag(enum tag_fate fate)
{
    env other = env_open();
    begin();
    void *array = calloc(1, BYTES), *block = new_svm(&e, BYTES), *view = NULL;
    cl_mem tag = wrap(fate == FOREIGN ? &other : &e, fate == SVM_FREED_LATER ? block : array);
    if (fate == RELEASED_BEFORE && !bug)
        CK(clReleaseMemObject(tag));
    cl_kernel kernel = new_tagged_kernel(getenv("FROM_BINARY") != NULL, tag);
    if (fate == WRITTEN)
        fill(second, tag, 0, BYTES, NULL, NULL);
    if (fate == MAPPED)
        view = map(e.q, tag, CL_TRUE, CL_MAP_WRITE, NULL);
    if (fate == RELEASED || (fate == RELEASED_BEFORE && bug))
        CK(clReleaseMemObject(tag));
    if (fate == ARRAY_FREED)
        free(array);
    cl_int status = clEnqueueTask(e.q, kernel, 0, NULL, NULL);
    EXPECT(bug || status == CL_SUCCESS);
    let_run(e.q);
    if (fate == ARRAY_FREED_LATER)
        free(array);
    if (fate == SVM_FREED_LATER)
        clSVMFree(e.ctx, block);
    if (view)
        unmap(e.q, tag, view, NULL);
    finish_and_end();
    CK(clReleaseKernel(kernel) | (fate == RELEASED || fate == RELEASED_BEFORE ? 0 : clReleaseMemObject(tag)));
    if (fate != ARRAY_FREED && fate != ARRAY_FREED_LATER)
        free(array);
    if (fate != SVM_FREED_LATER)
        clSVMFree(e.ctx, block);
    env_close(&other);
}

SCENARIO(tag_is_written)
{
    launch_with_tag(WRITTEN); /* tag_is_written */
}

SCENARIO(tag_is_mapped)
{
    launch_with_tag(MAPPED); /* tag_is_mapped */
}

SCENARIO(tag_is_released)
{
    launch_with_tag(RELEASED); /* tag_is_released */
}

SCENARIO(tag_was_released)
{
    launch_with_tag(RELEASED_BEFORE); /* tag_was_released */
}

SCENARIO(tag_is_foreign)
{
    launch_with_tag(FOREIGN); /* tag_is_foreign */
}

SCENARIO(tag_has_lost_its_array)
{
    launch_with_tag(ARRAY_FREED); /* tag_has_lost_its_array */
}

SCENARIO(tag_loses_its_array)
{
    launch_with_tag(ARRAY_FREED_LATER); /* tag_loses_its_array */
}

SCENARIO(tag_loses_its_svm)
{
    launch_with_tag(SVM_FREED_LATER); /* tag_loses_its_svm */
}
