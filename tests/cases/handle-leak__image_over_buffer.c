// expect: handle-leak
// Each call looks at a buffer through a 1D image made over it, and never releases the
// image. It has no storage of its own, but it is an object, and it keeps the buffer alive.
#include "case.h"

static void check_as_pixels(env *e, cl_mem buf, int v, int bug)
{
    cl_int err;
    cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = N / 4, .buffer = buf};
    cl_mem image = clCreateImage(e->ctx, CL_MEM_READ_ONLY, &format, &desc, NULL, &err); /* HERE */
    CK(err);

    int got[N];
    size_t origin[3] = {0, 0, 0}, region[3] = {desc.image_width, 1, 1};
    CK(clEnqueueReadImage(e->q, image, CL_TRUE, origin, region, 0, 0, got, 0, NULL, NULL));
    EXPECT(all_are(got, N, v));
    if (!bug)
        CK(clReleaseMemObject(image));
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    cl_mem buf = new_buffer(&e, 11);

    for (int i = 0; i < 3; i++)
        check_as_pixels(&e, buf, 11, bug);

    CK(clReleaseMemObject(buf));
    env_close(&e);
    return case_status;
}
