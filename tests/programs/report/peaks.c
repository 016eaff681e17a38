/* Frees all that it allocates. */
#include "case.h"

static env e;

static cl_mem grown(void)
{
    return clCreateBuffer(e.ctx, CL_MEM_READ_WRITE, 1000, NULL, NULL); /* GROWN */
}

static void use_briefly(size_t bytes)
{
    CK(clReleaseMemObject(clCreateBuffer(e.ctx, CL_MEM_READ_WRITE, bytes, NULL, NULL))); /* BRIEF */
}

int main(void)
{
    cl_mem kept[2][50];
    e = env_open();
    use_briefly(700);
    for (int i = 0; i < 50; i++) {
        kept[0][i] = grown();
        use_briefly(300);
        kept[1][i] = grown();
    }
    for (int i = 0; i < 100; i++)
        CK(clReleaseMemObject(kept[i % 2][i / 2]));
    env_close(&e);
    return 0;
}
