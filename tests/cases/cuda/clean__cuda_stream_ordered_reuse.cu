// expect: none
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// Blocks are freed in stream order while their kernels are pending, and the pool hands the same addresses out again,
// also to another stream. Any ordering that this needs is the driver's own.
#include "cuda_case.h"

int main(void)
{
    case_open();
    cudaStream_t streams[2] = { new_stream(), new_stream() };
    int *out[4] = { new_buffer(0), new_buffer(0), new_buffer(0), new_buffer(0) };

    stall(streams[0]);
    for (int i = 0; i < 4; i++) {
        cudaStream_t stream = streams[i / 2];
        int *scratch;
        CK(cudaMallocAsync(&scratch, BYTES, stream));
        fill<<<1, N, 0, stream>>>(scratch, i + 1);
        twice<<<1, N, 0, stream>>>(scratch, out[i]);
        CK(cudaFreeAsync(scratch, stream));
    }
    for (int i = 0; i < 4; i++)
        EXPECT(buffer_is(streams[i / 2], out[i], N, 2 * (i + 1)));

    for (int *p : out)
        CK(cudaFree(p));
    CK(cudaStreamDestroy(streams[0]));
    CK(cudaStreamDestroy(streams[1]));
    return case_close();
}
