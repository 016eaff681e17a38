/* Programs of many small scenarios, run as PROGRAM NAME bug|fixed. A comment with the scenario's name marks the
 * line that its finding must show. */
#ifndef OPENCL_SCENARIO_H
#define OPENCL_SCENARIO_H
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "case.h"

struct scenario {
    const char *name;
    void (*run)(void);
};

static env e;
static int bug;
static cl_int err;

#define SCENARIO(name)                                                                                      \
    static void name(void);                                                                                 \
    static const struct scenario listed_##name __attribute__((used, section("scenarios"))) = {#name, name}; \
    static void name(void)

/* The call must fail in the faulty variant, and only there. */
#define REFUSED(call, status) EXPECT((call) == (bug ? (status) : CL_SUCCESS))

static inline void fill(cl_command_queue queue, cl_mem memory, size_t offset, size_t bytes, cl_event after,
                        cl_event *done)
{
    const char pattern = 1;
    CK(clEnqueueFillBuffer(queue, memory, &pattern, 1, offset, bytes, after != NULL, after ? &after : NULL, done));
}

static inline cl_mem new_image(cl_mem_object_type type, cl_mem buffer)
{
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc description = {type, .image_width = 16, .image_height = 16, .buffer = buffer};
    cl_mem image = clCreateImage(e.ctx, CL_MEM_READ_WRITE, &format, &description, NULL, &err);
    CK(err);
    return image;
}

static inline cl_mem new_sub_buffer(cl_mem parent, size_t offset, size_t bytes)
{
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){offset, bytes}, &err);
    CK(err);
    return part;
}

static inline cl_program new_program(const char *source)
{
    cl_program program = clCreateProgramWithSource(e.ctx, 1, &source, NULL, &err);
    CK(err);
    return program;
}

static inline void *extension(const char *name)
{
    cl_platform_id platform;
    CK(clGetPlatformIDs(1, &platform, NULL));
    void *function = clGetExtensionFunctionAddressForPlatform(platform, name);
    NEED(function);
    return function;
}
#define EXTENSION(name) ((name##_fn)extension(#name))

int main(int argc, char **argv)
{
    extern const struct scenario __start_scenarios[], __stop_scenarios[];
    const struct scenario *scenario = __start_scenarios;
    bug = is_bug(argc - 1, argv + 1);
    while (scenario < __stop_scenarios && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    NEED(scenario < __stop_scenarios);
    e = env_open();
    scenario->run();
    env_close(&e);
    return case_status;
}

#endif
