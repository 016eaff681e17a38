/* Loops of large transfers, for the cost of --deep. Prints nanoseconds for each megabyte that is moved.
 * usage: transfers triad|round-trips PASSES */
#include "tests/cases/own_kernel.h"

#include <time.h>

enum { ARRAY_BYTES = 16 << 20, SMALLEST_BLOCK_BYTES = 64 << 10 };

static const char source[] = "kernel void triad(global const float *a, global const float *b, global float *c)\n"
                             "{ size_t i = get_global_id(0); c[i] = a[i] + 1.75f * b[i]; }\n";

static env e;
static cl_kernel kernel;
static cl_mem sets[2][3];

static cl_mem make(cl_mem_flags flags)
{
    cl_int err;
    cl_mem buffer = clCreateBuffer(e.ctx, flags, ARRAY_BYTES, NULL, &err);
    CK(err);
    return buffer;
}

static void send_block(const cl_mem *set, const char *from, size_t bytes)
{
    for (int i = 0; i < 2; i++)
        CK(clEnqueueWriteBuffer(e.q, set[i], CL_FALSE, 0, bytes, from, 0, NULL, NULL));
    for (int i = 0; i < 3; i++)
        arg_mem(kernel, i, set[i]);
    launch(e.q, kernel, bytes / sizeof(float), NULL, NULL);
}

/* As SHOC's Triad: one array goes through two sets of buffers in blocks, and comes back in place. */
static void stream_array(char *array, size_t block_bytes)
{
    send_block(sets[0], array, block_bytes);
    for (size_t at = 0, turn = 0; at < ARRAY_BYTES; at += block_bytes, turn ^= 1) {
        CK(clEnqueueReadBuffer(e.q, sets[turn][2], CL_FALSE, 0, block_bytes, array + at, 0, NULL, NULL));
        if (at + block_bytes < ARRAY_BYTES)
            send_block(sets[!turn], array + at + block_bytes, block_bytes);
    }
    CK(clFinish(e.q));
}

/* Both return the bytes that they have moved. */
static double triad(char *array)
{
    double bytes = 0;
    for (size_t block_bytes = SMALLEST_BLOCK_BYTES; block_bytes <= ARRAY_BYTES; block_bytes *= 2) {
        stream_array(array, block_bytes);
        bytes += 3.0 * ARRAY_BYTES;
    }
    return bytes;
}

static double round_trips(char *array)
{
    enum { TRIPS = 16 };
    for (int i = 0; i < TRIPS; i++) {
        CK(clEnqueueWriteBuffer(e.q, sets[0][2], CL_FALSE, 0, ARRAY_BYTES, array, 0, NULL, NULL) | clFinish(e.q));
        CK(clEnqueueReadBuffer(e.q, sets[0][2], CL_FALSE, 0, ARRAY_BYTES, array, 0, NULL, NULL) | clFinish(e.q));
    }
    return 2.0 * TRIPS * ARRAY_BYTES;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    cl_int err;
    NEED(argc == 3);
    int is_triad = strcmp(argv[1], "triad") == 0;
    e = env_open();
    kernel = own_kernel(&e, source, "", "triad");
    for (int i = 0; i < 6; i++)
        sets[i / 3][i % 3] = make(i % 3 < 2 ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY);
    cl_mem pinned = make(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR);
    char *view = clEnqueueMapBuffer(e.q, pinned, CL_TRUE, CL_MAP_WRITE, 0, ARRAY_BYTES, 0, NULL, NULL, &err);
    char *plain = malloc(ARRAY_BYTES), *array = is_triad ? view : plain;
    NEED(view && plain);
    double bytes = 0, start = now();
    for (long pass = strtol(argv[2], NULL, 10); pass > 0; pass--)
        bytes += (is_triad ? triad : round_trips)(memset(array, 0, ARRAY_BYTES));
    printf("%.0f\n", (now() - start) / (bytes / (1 << 20)));
    free(plain);
    CK(clEnqueueUnmapMemObject(e.q, pinned, view, 0, NULL, NULL) | clReleaseMemObject(pinned));
    for (int i = 0; i < 6; i++)
        CK(clReleaseMemObject(sets[i / 3][i % 3]));
    CK(clReleaseKernel(kernel));
    env_close(&e);
    return 0;
}
