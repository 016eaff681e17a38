// expect: none
// Unordered writers that never overlap: kernels on two adjacent sub-buffers, and
// transfers to two halves of another buffer (legal by the text since October 2024).
#include "case.h"

int main(void)
{
    cl_int err;
    int src[N];
    env e = env_open();
    cl_command_queue q[2] = {e.q, new_queue(&e, 0)};
    cl_kernel k = new_kernel(&e, "fill");
    cl_mem parent = new_buffer(&e, 0), plain = new_buffer(&e, 0), half[2];
    set_all(src, N, 4);

    cl_event gate = new_gate(&e);
    for (int i = 0; i < 2; i++) {
        cl_buffer_region r = {i * (BYTES / 2), BYTES / 2};
        half[i] = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &r, &err);
        CK(err);
        arg_mem(k, 0, half[i]);
        arg_int(k, 1, 3);
        launch(q[i], k, N / 2, gate, NULL);
        CK(clEnqueueWriteBuffer(q[i], plain, CL_FALSE, r.origin, r.size, src, 0, NULL, NULL));
    }
    open_gate(gate);
    CK(clFinish(q[0]));
    CK(clFinish(q[1]));

    EXPECT(buffer_is(e.q, parent, N, 3));
    EXPECT(buffer_is(e.q, plain, N, 4));
    CK(clReleaseMemObject(parent)); /* before its children: legal */
    CK(clReleaseMemObject(half[0]));
    CK(clReleaseMemObject(half[1]));
    CK(clReleaseMemObject(plain));
    CK(clReleaseKernel(k));
    CK(clReleaseCommandQueue(q[1]));
    env_close(&e);
    return case_status;
}
