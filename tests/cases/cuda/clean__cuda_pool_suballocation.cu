// expect: none
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// One cudaMalloc is cut into blocks. Two streams work on interleaved blocks, and share one that both only read.
// One kernel gets its pointers in a structure, whose unused slot still points at the other stream's block.
#include "cuda_case.h"

struct job { const int *in; int *out[2]; int outputs; };

__global__ void spread(job j)
{
    for (int i = 0; i < j.outputs; i++)
        j.out[i][threadIdx.x] = j.in[threadIdx.x] + 1;
}

int main(void)
{
    int *pool;
    case_open();
    cudaStream_t streams[2] = { new_stream(), new_stream() };
    CK(cudaMalloc(&pool, 5 * BYTES));
    fill<<<1, N>>>(pool, 3);
    CK(cudaDeviceSynchronize());

    for (int i = 0; i < 2; i++) {
        int *mid = pool + (1 + i) * N, *out = pool + (3 + i) * N, *stale = pool + (2 - i) * N;
        spread<<<1, N, 0, streams[i]>>>(job{ pool, { mid, stale }, 1 });
        twice<<<1, N, 0, streams[i]>>>(mid, out);
    }
    for (int i = 0; i < 2; i++) {
        EXPECT(buffer_is(streams[i], pool + (3 + i) * N, N, 8));
        CK(cudaStreamDestroy(streams[i]));
    }
    CK(cudaFree(pool));
    return case_close();
}
