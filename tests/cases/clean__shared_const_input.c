// expect: none
// Two unordered queues read one CL_MEM_READ_WRITE buffer, through a `global const`
// and a `constant` argument. The program is built without -cl-kernel-arg-info.
#include "case.h"

int main(void)
{
    env e = env_open();
    cl_command_queue q[2] = {e.q, new_queue(&e, 0)};
    cl_kernel k[2] = {new_kernel(&e, "twice"), new_kernel(&e, "thrice")};
    cl_mem in = new_buffer(&e, 5), out[2] = {new_buffer(&e, 0), new_buffer(&e, 0)};

    cl_event gate = new_gate(&e);
    for (int i = 0; i < 2; i++) {
        arg_mem(k[i], 0, in);
        arg_mem(k[i], 1, out[i]);
        launch(q[i], k[i], N, gate, NULL);
    }
    open_gate(gate);

    for (int i = 0; i < 2; i++) {
        EXPECT(buffer_is(q[i], out[i], N, 5 * (2 + i)));
        CK(clReleaseMemObject(out[i]));
        CK(clReleaseKernel(k[i]));
    }
    CK(clReleaseMemObject(in));
    CK(clReleaseCommandQueue(q[1]));
    env_close(&e);
    return case_status;
}
