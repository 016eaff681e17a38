// expect: blocking-in-callback
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// A captured host function waits for its own stream.
#include "cuda_case.h"

static int bug;

static void CUDART_CB finish(void *stream)
{
    if (bug)
        TRY(cudaStreamSynchronize((cudaStream_t)stream)); /* HERE */
}

int main(int argc, char **argv)
{
    bug = is_bug(argc, argv);
    cudaStream_t work = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CK(cudaStreamBeginCapture(work, cudaStreamCaptureModeGlobal));
    CK(cudaLaunchHostFunc(work, finish, work));
    CK(cudaStreamEndCapture(work, &graph));
    CK(cudaGraphInstantiate(&runnable, graph));
    CK(cudaGraphLaunch(runnable, work));
    return case_close();
}
