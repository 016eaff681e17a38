// expect: handle-leak
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// Each step makes an event to order two streams, and never destroys it.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    cudaStream_t streams[2] = { new_stream(), new_stream() };
    int *counter = new_buffer(0);

    for (int step = 0; step < 20; step++) {
        cudaEvent_t done;
        CK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming)); /* HERE */
        add<<<1, N, 0, streams[step % 2]>>>(counter, 1);
        CK(cudaEventRecord(done, streams[step % 2]));
        CK(cudaStreamWaitEvent(streams[(step + 1) % 2], done));
        if (!bug)
            CK(cudaEventDestroy(done));
    }
    EXPECT(buffer_is(streams[0], counter, N, 20));

    CK(cudaFree(counter));
    CK(cudaStreamDestroy(streams[0]));
    CK(cudaStreamDestroy(streams[1]));
    return case_close();
}
