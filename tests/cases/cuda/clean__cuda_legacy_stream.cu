// expect: none
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// No events: the legacy default stream waits for every blocking stream, and they wait for it.
// So any command on it orders two blocking streams, even one that touches other memory.
#include "cuda_case.h"

int main(void)
{
    case_open();
    cudaStream_t first = new_stream(cudaStreamDefault), second = new_stream(cudaStreamDefault);
    int *data = new_buffer(0), *unrelated = new_buffer(0);

    stall(first);
    fill<<<1, N, 0, first>>>(data, 1);
    add<<<1, N>>>(data, 10);
    stall(second);
    add<<<1, N, 0, second>>>(data, 100);
    CK(cudaMemsetAsync(unrelated, 0, BYTES));
    add<<<1, N, 0, first>>>(data, 1000);
    EXPECT(buffer_is(cudaStreamLegacy, data, N, 1111));

    CK(cudaFree(data));
    CK(cudaFree(unrelated));
    CK(cudaStreamDestroy(first));
    CK(cudaStreamDestroy(second));
    return case_close();
}
