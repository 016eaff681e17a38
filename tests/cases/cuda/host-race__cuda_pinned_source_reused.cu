// expect: host-race
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// An upload from page-locked memory reads its source when it runs, not when it is queued.
// The host fills in the next batch before that.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    cudaStream_t work = new_stream();
    int *staging = new_pinned(1), *batch = new_buffer(0);

    stall(work);
    CK(cudaMemcpyAsync(batch, staging, BYTES, cudaMemcpyHostToDevice, work)); /* HERE */
    if (!bug)
        CK(cudaStreamSynchronize(work));
    set_all(staging, N, 2);
    EXPECT(buffer_is(work, batch, N, 1));

    CK(cudaFreeHost(staging));
    CK(cudaFree(batch));
    CK(cudaStreamDestroy(work));
    return case_close();
}
