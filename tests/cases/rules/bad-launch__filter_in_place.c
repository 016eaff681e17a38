// expect: bad-launch
// severity: warning
// One image is given to a filter both as its read_only input and as its write_only output.
#include "own_kernel.h"

static const char source[] =
    "kernel void blend(read_only image2d_t in, write_only image2d_t out)\n"
    "{\n"
    "    const sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    write_imagef(out, at, read_imagef(in, edge, at - (int2)(1, 0)) + read_imagef(in, edge, at));\n"
    "}\n";

enum { SIDE = 16, VALUES = SIDE * SIDE * 4 };

static cl_mem new_image(const env *e, float *pixels)
{
    cl_int err;
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = SIDE, .image_height = SIDE};
    cl_mem image = clCreateImage(e->ctx, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, &format, &desc, pixels, &err);
    CK(err);
    return image;
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv), wrong = 0;
    const size_t origin[3] = {0}, whole[3] = {SIDE, SIDE, 1};
    float pixels[VALUES];
    for (int i = 0; i < VALUES; i++)
        pixels[i] = 1;
    env e = env_open();
    cl_kernel k = own_kernel(&e, source, "", "blend");
    cl_mem in = new_image(&e, pixels), spare = new_image(&e, pixels), out = bug ? in : spare;
    arg_mem(k, 0, in);
    arg_mem(k, 1, out);
    CK(clEnqueueNDRangeKernel(e.q, k, 2, NULL, whole, NULL, 0, NULL, NULL)); /* HERE */
    CK(clEnqueueReadImage(e.q, out, CL_TRUE, origin, whole, 0, 0, pixels, 0, NULL, NULL));
    for (int i = 0; i < VALUES; i++)
        wrong += pixels[i] != 2;
    EXPECT(wrong == 0);
    CK(clReleaseMemObject(in));
    CK(clReleaseMemObject(spare));
    CK(clReleaseKernel(k));
    env_close(&e);
    return case_status;
}
