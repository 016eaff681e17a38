/* Preloaded behind xpusan. Prints how many reads that do not block went to mapped memory and how many
 * elsewhere, which can hang NVIDIA's driver, and how many mapped buffers were never released. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include <CL/cl.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static struct {
    cl_mem _Atomic buffer;
    char *start, *end;
} mappings[64];
static int mapping_count, reads[2];

/* A processor would get no mapped memory. */
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t room, void *value, size_t *bytes)
{
    cl_int status = NEXT(clGetDeviceInfo)(device, query, room, value, bytes);
    if (!status && value && query == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    return status;
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset,
                         size_t bytes, cl_uint count, const cl_event *waits, cl_event *event, cl_int *status)
{
    char *start = NEXT(clEnqueueMapBuffer)(queue, buffer, blocks, flags, offset, bytes, count, waits, event, status);
    mappings[mapping_count++] = (__typeof__(*mappings)){buffer, start, start + bytes};
    return start;
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes,
                           void *into, cl_uint count, const cl_event *waits, cl_event *event)
{
    int is_mapped = 0;
    for (int i = 0; i < mapping_count; i++)
        is_mapped |= mappings[i].buffer && mappings[i].start <= (char *)into && (char *)into + bytes <= mappings[i].end;
    reads[is_mapped] += !blocks;
    return NEXT(clEnqueueReadBuffer)(queue, buffer, blocks, offset, bytes, into, count, waits, event);
}

cl_int clReleaseMemObject(cl_mem buffer)
{
    for (int i = 0; i < mapping_count; i++)
        if (mappings[i].buffer == buffer)
            mappings[i].buffer = NULL;
    return NEXT(clReleaseMemObject)(buffer);
}

static int kept_count(void)
{
    int kept = 0;
    for (int i = 0; i < mapping_count; i++)
        kept += mappings[i].buffer != NULL;
    return kept;
}

__attribute__((destructor)) static void print_counts(void)
{
    for (int naps = 0; kept_count() && naps < 2000; naps++) /* the last release may come from a callback */
        usleep(10000);
    if (reads[0] + reads[1])
        printf("mapped %d, elsewhere %d, buffers %d, kept %d\n", reads[1], reads[0], mapping_count, kept_count());
}
