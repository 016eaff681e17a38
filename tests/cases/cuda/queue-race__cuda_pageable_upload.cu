// expect: queue-race
// severity: any
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// cudaMemcpy from pageable memory returns once the bytes are staged, perhaps before they reach the device.
// A kernel on a non-blocking stream then reads the old ones. Small copies win this race; this one mostly loses it.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    enum { COUNT = 1024 * N };
    static int weights[COUNT];
    int bug = is_bug(argc, argv), *in;
    case_open();
    cudaStream_t work = new_stream(bug ? cudaStreamNonBlocking : cudaStreamDefault);
    int *out = new_buffer(0);
    CK(cudaMalloc(&in, sizeof weights));

    for (int round = 1; round <= 5; round++) {
        set_all(weights, COUNT, round);
        CK(cudaMemcpy(in, weights, sizeof weights, cudaMemcpyHostToDevice));
        twice<<<1, N, 0, work>>>(in + COUNT - N, out); /* HERE */
        EXPECT(buffer_is(work, out, N, 2 * round));
    }

    CK(cudaDeviceSynchronize());
    CK(cudaFree(in));
    CK(cudaFree(out));
    CK(cudaStreamDestroy(work));
    return case_close();
}
