// expect: host-race
// needs: nvidia-smi
// options: --deep
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// The host reads the destination of a download after waiting for an event that was recorded before the download.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    enum { PAGES = 4 * 4096 };
    int bug = is_bug(argc, argv), *counts, *result;
    case_open();
    cudaStream_t work = new_stream();
    cudaEvent_t done = new_event();
    CK(cudaMalloc(&counts, PAGES));
    CK(cudaMallocHost(&result, PAGES));
    memset(result, 0, PAGES);

    CK(cudaMemsetAsync(counts, 0xff, PAGES, work));
    CK(cudaEventRecord(done, work));
    stall(work);
    CK(cudaMemcpyAsync(result, counts, PAGES, cudaMemcpyDeviceToHost, work)); /* HERE */
    if (!bug)
        CK(cudaEventRecord(done, work));
    CK(cudaEventSynchronize(done));
    EXPECT(result[PAGES / sizeof(int) / 2] == -1);

    CK(cudaStreamSynchronize(work));
    CK(cudaFreeHost(result));
    CK(cudaFree(counts));
    CK(cudaEventDestroy(done));
    CK(cudaStreamDestroy(work));
    return case_close();
}
