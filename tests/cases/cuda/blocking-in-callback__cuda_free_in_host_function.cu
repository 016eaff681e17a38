// expect: blocking-in-callback
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// A host function frees the staging buffer of the upload before it. Host functions may make no CUDA call at all.
#include "cuda_case.h"

static void CUDART_CB drop_staging(void *staging)
{
    TRY(cudaFreeHost(staging)); /* HERE */
}

static void CUDART_CB mark_done(void *done) { *(std::atomic<int> *)done = 1; }

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    cudaStream_t work = new_stream();
    int *staging = new_pinned(5), *batch = new_buffer(0);
    std::atomic<int> done(0);

    CK(cudaMemcpyAsync(batch, staging, BYTES, cudaMemcpyHostToDevice, work));
    CK(bug ? cudaLaunchHostFunc(work, drop_staging, staging) : cudaLaunchHostFunc(work, mark_done, &done));
    EXPECT(buffer_is(work, batch, N, 5));

    if (done || case_status == 2)
        CK(cudaFreeHost(staging));
    CK(cudaFree(batch));
    CK(cudaStreamDestroy(work));
    return case_close();
}
