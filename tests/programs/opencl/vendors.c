/* Functions that no packaged driver has. These scenarios run on idle_loader.c. */
#include "scenario.h"

/* Both take arguments of the types that they have here. The second is for a function that gives a handle. */
#define CALL(name, ...) ((cl_int(*)())extension(#name))(__VA_ARGS__)
#define MAKE(name, ...) ((void *(*)())extension(#name))(__VA_ARGS__, &err)

static const size_t bytes = BYTES;

static cl_int use_pipe(const char *function, cl_bool blocks, void *memory, cl_event *done)
{
    return ((cl_int(*)())extension(function))(e.q, NULL, "pipe", blocks, memory, bytes, 0, NULL, done);
}

SCENARIO(free_destination_of_pipe_read)
{
    void *memory = malloc(BYTES);
    CK(use_pipe("clEnqueueReadHostPipeINTEL", !bug, memory, NULL));
    free(memory); /* free_destination_of_pipe_read */
}

SCENARIO(change_source_of_pipe_write)
{
    static char source[BYTES];
    cl_event done;
    CK(use_pipe("clEnqueueWriteHostPipeINTEL", CL_FALSE, source, &done)); /* change_source_of_pipe_write */
    source[0] = bug;
    CK(clWaitForEvents(1, &done));
    CK(clReleaseEvent(done));
}

/* The library tells no format, as for an image with planes. */
SCENARIO(free_destination_of_planar_image)
{
    const size_t origin[3] = {0}, size[3] = {16, 16, 1};
    void *memory = malloc(BYTES);
    cl_mem image = clCreateImage(e.ctx, 0, NULL, NULL, NULL, &err);
    cl_mem buffer = clCreateBuffer(e.ctx, 0, BYTES, NULL, &err);
    CK(clEnqueueCopyImageToBuffer(e.q, image, buffer, origin, size, 0, 0, NULL, NULL));
    CK(clEnqueueReadBuffer(e.q, buffer, CL_TRUE, 16, 16, memory, 0, NULL, NULL));
    CK(clEnqueueReadImage(e.q, image, !bug, origin, size, 0, 0, memory, 0, NULL, NULL));
    free(memory); /* free_destination_of_planar_image */
    CK(clReleaseMemObject(image) | clReleaseMemObject(buffer));
}

SCENARIO(free_beside_indirect_access)
{
    void *memory = malloc(BYTES);
    CK(clSetKernelExecInfo(NULL, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, sizeof(cl_bool), &(cl_bool){CL_TRUE}));
    CK(use_pipe("clEnqueueReadHostPipeINTEL", !bug, memory, NULL));
    free(memory); /* free_beside_indirect_access */
}

enum { SEMAPHORE_TYPE = 0x203D, SEMAPHORE_DEVICES = 0x2053, SEMAPHORE_SYNC_FD = 0x2058, INVALID_SEMAPHORE = -1142 };

static void *new_semaphore(int is_imported)
{
    const cl_properties properties[] = {
        SEMAPHORE_TYPE, 1, SEMAPHORE_DEVICES, 16, 0, is_imported ? SEMAPHORE_SYNC_FD : 0, 3, 0};
    return MAKE(clCreateSemaphoreWithPropertiesKHR, e.ctx, properties);
}

SCENARIO(reimport_dead_semaphore)
{
    void *semaphore = new_semaphore(1);
    if (bug)
        CK(CALL(clReleaseSemaphoreKHR, semaphore));
    REFUSED(CALL(clReImportSemaphoreSyncFdKHR, semaphore, NULL, 3), INVALID_SEMAPHORE); /* reimport_dead_semaphore */
    if (!bug)
        CK(CALL(clReleaseSemaphoreKHR, semaphore));
}

SCENARIO(free_unless_semaphore_tells)
{
    void *semaphore = new_semaphore(!bug), *memory = malloc(BYTES);
    CK(use_pipe("clEnqueueReadHostPipeINTEL", CL_FALSE, memory, NULL));
    CK(CALL(clEnqueueSignalSemaphoresKHR, e.q, 1, &semaphore, NULL, 0, NULL, NULL));
    free(memory); /* free_unless_semaphore_tells */
    CK(CALL(clReleaseSemaphoreKHR, semaphore));
}

/* OpenGL waits for the first fill before it draws, and the second fill waits for the drawing. */
SCENARIO(race_unless_opengl_orders)
{
    cl_command_queue other = new_queue(&e, 0);
    cl_mem shared = clCreateBuffer(e.ctx, CL_MEM_READ_WRITE, BYTES, NULL, &err);
    fill(e.q, shared, 0, BYTES, NULL, NULL);
    if (!bug)
        CK(CALL(clEnqueueReleaseGLObjects, e.q, 1, &shared, 0, NULL, NULL));
    const char pattern = 2;
    CK(clEnqueueFillBuffer(other, shared, &pattern, 1, 0, BYTES, 0, NULL, NULL)); /* race_unless_opengl_orders */
    CK(clFinish(e.q) | clFinish(other) | clReleaseMemObject(shared) | clReleaseCommandQueue(other));
}

/* The owner of a video surface waits by itself. That of external memory needs a semaphore. */
SCENARIO(free_unless_video_waits)
{
    void *memory = malloc(BYTES);
    cl_mem shared = clCreateBuffer(e.ctx, CL_MEM_COPY_HOST_PTR, BYTES, memory, &err);
    CK(clEnqueueReadBuffer(e.q, shared, CL_FALSE, 0, BYTES, memory, 0, NULL, NULL));
    CK(bug ? CALL(clEnqueueReleaseExternalMemObjectsKHR, e.q, 1, &shared, 0, NULL, NULL)
           : CALL(clEnqueueReleaseVA_APIMediaSurfacesINTEL, e.q, 1, &shared, 0, NULL, NULL));
    free(memory); /* free_unless_video_waits */
    CK(clReleaseMemObject(shared));
}

/* The cancelled command no longer waits for its event. */
SCENARIO(wait_unless_cancelled)
{
    cl_event never = clCreateUserEvent(e.ctx, &err), done;
    CK(clEnqueueMarkerWithWaitList(e.q, 1, &never, &done));
    if (!bug)
        CK(CALL(clCancelCommandsIMG, &done, (size_t)1));
    CK(clFinish(e.q)); /* wait_unless_cancelled */
    CK(clReleaseEvent(done) | clReleaseEvent(never));
}

SCENARIO(hint_for_dead_context)
{
    cl_context context = clCreateContext(NULL, 1, &e.dev, NULL, NULL, &err);
    if (bug)
        CK(clReleaseContext(context));
    REFUSED(CALL(clSetPerfHintQCOM, context, 0), CL_INVALID_CONTEXT); /* hint_for_dead_context */
    if (!bug)
        CK(clReleaseContext(context));
}

cl_int suggest_size(cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *,
                    size_t *) __asm__("clGetKernelSuggestedLocalWorkSize");

SCENARIO(suggestion_for_dead_queue)
{
    cl_command_queue queue = new_queue(&e, 0);
    if (bug)
        CK(clReleaseCommandQueue(queue));
    REFUSED(suggest_size(queue, NULL, 1, NULL, NULL, NULL), CL_INVALID_COMMAND_QUEUE); /* suggestion_for_dead_queue */
    if (!bug)
        CK(clReleaseCommandQueue(queue));
}

static void *new_unified_block(void)
{
    return MAKE(clSVMAllocWithPropertiesKHR, e.ctx, NULL, 0, bytes);
}

static cl_int free_unified_block(void *block)
{
    return CALL(clSVMFreeWithPropertiesKHR, e.ctx, NULL, (cl_bitfield)0, block);
}

SCENARIO(leak_unified_block)
{
    void *block = new_unified_block(); /* leak_unified_block */
    CK(CALL(clGetSVMSuggestedTypeIndexKHR, e.ctx, (cl_bitfield)0, (cl_bitfield)0, NULL, bytes, NULL));
    CK(CALL(clGetSVMPointerInfoKHR, e.ctx, NULL, block, 0, (size_t)0, NULL, NULL));
    if (!bug)
        CK(free_unified_block(block));
}

SCENARIO(freed_address_becomes_a_variable)
{
    void *address = new_unified_block();
    CK(free_unified_block(address));
    if (!bug)
        CK(CALL(clGetDeviceGlobalVariablePointerINTEL, NULL, NULL, "variable", NULL, &address));
    REFUSED(use_pipe("clEnqueueReadHostPipeINTEL", CL_TRUE, address, NULL),
            CL_INVALID_VALUE); /* freed_address_becomes_a_variable */
}
