// expect: queue-race
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native --default-stream=per-thread -I$CASES $SRC
// With per-thread default streams, the null stream no longer waits for blocking streams.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    cudaStream_t work = new_stream(cudaStreamDefault);
    int *data = new_buffer(0);
    stall(work);
    fill<<<1, N, 0, work>>>(data, 1);
    add<<<1, N, 0, bug ? 0 : cudaStreamLegacy>>>(data, 10); /* HERE */
    CK(cudaDeviceSynchronize());
    EXPECT(buffer_is(0, data, N, 11));
    return case_close();
}
