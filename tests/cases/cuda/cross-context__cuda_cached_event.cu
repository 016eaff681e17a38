// expect: cross-context
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC -lcuda
// An event is cached for the process, and recorded on a stream of another context. With several GPUs this is
// a forgotten cudaSetDevice; a second context shows it on one.
#include <cuda.h>

#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    CUdevice device;
    CUcontext second;
    case_open();
    cudaEvent_t cached = new_event();

    CK(cuDeviceGet(&device, 0));
    CK(cuCtxCreate(&second, NULL, 0, device));
    cudaStream_t work = new_stream();
    cudaEvent_t own = new_event();
    TRY(cudaEventRecord(bug ? cached : own, work)); /* HERE */
    CK(cudaStreamSynchronize(work));

    CK(cudaEventDestroy(own));
    CK(cudaStreamDestroy(work));
    CK(cuCtxDestroy(second));
    CK(cudaEventDestroy(cached));
    return case_close();
}
