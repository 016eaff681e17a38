// expect: queue-race
// needs: nvidia-smi
// severity: any
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// A kernel on one stream produces a buffer and a kernel on another consumes it, with no event between them.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    cudaStream_t producer = new_stream(), consumer = new_stream();
    int *mid = new_buffer(0), *out = new_buffer(0);

    stall(producer);
    fill<<<1, N, 0, producer>>>(mid, 5);
    if (!bug)
        order(producer, consumer);
    twice<<<1, N, 0, consumer>>>(mid, out); /* HERE */
    EXPECT(buffer_is(consumer, out, N, 10));

    CK(cudaDeviceSynchronize());
    CK(cudaFree(mid));
    CK(cudaFree(out));
    CK(cudaStreamDestroy(producer));
    CK(cudaStreamDestroy(consumer));
    return case_close();
}
