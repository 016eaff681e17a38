// expect: free-in-flight
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// cudaFreeAsync is ordered only on its own stream. Another stream still has to read the block,
// and the pool gives it to the next allocation.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv), *scratch, *next;
    case_open();
    cudaStream_t owner = new_stream(), reader = new_stream();
    int *out = new_buffer(0);

    CK(cudaMallocAsync(&scratch, BYTES, owner));
    fill<<<1, N, 0, owner>>>(scratch, 3);
    order(owner, reader);
    stall(reader);
    twice<<<1, N, 0, reader>>>(scratch, out);
    if (!bug)
        order(reader, owner);
    CK(cudaFreeAsync(scratch, owner)); /* HERE */
    CK(cudaMallocAsync(&next, BYTES, owner));
    fill<<<1, N, 0, owner>>>(next, 50);
    EXPECT(buffer_is(reader, out, N, 6));

    CK(cudaFreeAsync(next, owner));
    CK(cudaDeviceSynchronize());
    CK(cudaFree(out));
    CK(cudaStreamDestroy(owner));
    CK(cudaStreamDestroy(reader));
    return case_close();
}
