// expect: handle-leak
// A wrapper retains a buffer whose creation already gave it a reference, and
// later releases only once.
#include "case.h"

typedef struct {
    cl_mem mem;
} array;

static array array_new(env *e, int bug)
{
    cl_int err;
    array a;
    a.mem = clCreateBuffer(e->ctx, CL_MEM_READ_WRITE, BYTES, NULL, &err); /* HERE */
    CK(err);
    if (bug)
        CK(clRetainMemObject(a.mem));
    return a;
}

static void array_drop(array *a)
{
    CK(clReleaseMemObject(a->mem));
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv), v = 4;
    env e = env_open();
    array a = array_new(&e, bug);

    CK(clEnqueueFillBuffer(e.q, a.mem, &v, sizeof v, 0, BYTES, 0, NULL, NULL));
    EXPECT(buffer_is(e.q, a.mem, N, v));

    array_drop(&a);
    env_close(&e);
    return case_status;
}
