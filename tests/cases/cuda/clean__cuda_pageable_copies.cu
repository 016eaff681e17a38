// expect: none
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// Gray: the text says only that such copies "might be synchronous", but drivers do this and programs count on it.
// An "async" upload from pageable memory has taken its bytes when it returns, and a download has delivered them.
#include "cuda_case.h"

int main(void)
{
    int got[N], *temporary = (int *)malloc(BYTES);
    case_open();
    cudaStream_t work = new_stream(), other = new_stream();
    int *data = new_buffer(0);
    set_all(temporary, N, 3);

    stall(work);
    CK(cudaMemcpyAsync(data, temporary, BYTES, cudaMemcpyHostToDevice, work));
    set_all(temporary, N, -1);
    free(temporary);
    add<<<1, N, 0, work>>>(data, 1);
    CK(cudaMemcpyAsync(got, data, BYTES, cudaMemcpyDeviceToHost, work));
    EXPECT(all_are(got, N, 4));
    add<<<1, N, 0, other>>>(data, 1); /* the download has completed `work` */
    EXPECT(buffer_is(other, data, N, 5));

    CK(cudaFree(data));
    CK(cudaStreamDestroy(work));
    CK(cudaStreamDestroy(other));
    return case_close();
}
