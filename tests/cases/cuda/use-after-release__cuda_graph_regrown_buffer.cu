// expect: use-after-release
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// A graph keeps the addresses that it captured, and no reference. The workspace is replaced, and the old graph
// is launched again. The driver often returns the same address, so only a generation tells the two blocks apart.
#include "cuda_case.h"

static cudaGraphExec_t capture_fill(cudaStream_t stream, int *workspace)
{
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    fill<<<1, N, 0, stream>>>(workspace, 8);
    CK(cudaStreamEndCapture(stream, &graph));
    CK(cudaGraphInstantiate(&runnable, graph));
    CK(cudaGraphDestroy(graph));
    return runnable;
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    cudaStream_t work = new_stream();
    int *workspace = new_buffer(0), *replacement = new_buffer(0);
    cudaGraphExec_t step = capture_fill(work, workspace);
    CK(cudaGraphLaunch(step, work));
    CK(cudaStreamSynchronize(work));

    CK(cudaFree(workspace));
    workspace = replacement;
    int *bystander = new_buffer(1);
    if (!bug) {
        CK(cudaGraphExecDestroy(step));
        step = capture_fill(work, workspace);
    }
    TRY(cudaGraphLaunch(step, work)); /* HERE */
    EXPECT(buffer_is(work, workspace, N, 8));
    EXPECT(buffer_is(work, bystander, N, 1));

    CK(cudaGraphExecDestroy(step));
    CK(cudaFree(workspace));
    CK(cudaFree(bystander));
    CK(cudaStreamDestroy(work));
    return case_close();
}
