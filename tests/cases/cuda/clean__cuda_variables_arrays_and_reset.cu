// expect: none
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// Memory that no call allocates, a graph's own block, an array, and a reset that leaves objects behind.
#include "cuda_case.h"

__device__ int table[N];
__managed__ int total[N];

int main(void)
{
    int values[N], *scratch;
    set_all(values, N, 3);
    for (int round = 0; round < 2; round++) {
        cudaStream_t work = new_stream();
        cudaArray_t array;
        cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
        cudaGraph_t graph;
        cudaGraphExec_t runnable;
        CK(cudaFree(new_buffer(0)));
        int *out = new_buffer(0);
        CK(cudaMemcpyToSymbolAsync(table, values, BYTES, 0, cudaMemcpyHostToDevice, work));
        CK(cudaMemcpyFromSymbolAsync(out, table, BYTES, 0, cudaMemcpyDeviceToDevice, work));
        CK(cudaMallocArray(&array, &format, N, 1));
        CK(cudaMemcpy2DToArrayAsync(array, 0, 0, out, BYTES, BYTES, 1, cudaMemcpyDeviceToDevice, work));
        CK(cudaStreamBeginCapture(work, cudaStreamCaptureModeGlobal));
        CK(cudaMallocAsync(&scratch, BYTES, work));
        twice<<<1, N, 0, work>>>(out, scratch);
        CK(cudaMemcpyAsync(out, scratch, BYTES, cudaMemcpyDeviceToDevice, work));
        CK(cudaFreeAsync(scratch, work));
        CK(cudaStreamEndCapture(work, &graph));
        CK(cudaGraphInstantiate(&runnable, graph));
        CK(cudaGraphLaunch(runnable, work));
        CK(cudaGraphLaunch(runnable, work));
        EXPECT(buffer_is(work, out, N, 12));
        CK(cudaMemcpyToSymbol(total, values, BYTES));
        CK(cudaFreeArray(array));
        CK(cudaDeviceReset());
    }
    return case_status;
}
