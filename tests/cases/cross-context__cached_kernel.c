// expect: cross-context
// A cache of ready-to-run kernels is keyed by device only, so a second context
// on that device is handed the first context's kernel.
#include "case.h"

static struct entry {
    cl_device_id dev;
    cl_context ctx;
    cl_kernel k;
    cl_mem out;
} cache[2];
static int used;

static struct entry *lookup(env *e, int bug)
{
    for (int i = 0; i < used; i++)
        if (cache[i].dev == e->dev && (bug || cache[i].ctx == e->ctx))
            return &cache[i];
    struct entry *c = &cache[used++];
    *c = (struct entry){e->dev, e->ctx, new_kernel(e, "fill"), new_buffer(e, 0)};
    arg_mem(c->k, 0, c->out);
    arg_int(c->k, 1, 7);
    return c;
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    size_t n = N;
    env e[2] = {env_open(), env_open()};

    for (int i = 0; i < 2; i++) {
        cl_kernel k = lookup(&e[i], bug)->k;
        TRY(clEnqueueNDRangeKernel(e[i].q, k, 1, NULL, &n, NULL, 0, NULL, NULL)); /* HERE */
        CK(clFinish(e[i].q));
    }

    for (int i = 0; i < used; i++) {
        EXPECT(buffer_is(e[i].q, cache[i].out, N, 7));
        CK(clReleaseKernel(cache[i].k));
        CK(clReleaseMemObject(cache[i].out));
    }
    env_close(&e[0]);
    env_close(&e[1]);
    return case_status;
}
