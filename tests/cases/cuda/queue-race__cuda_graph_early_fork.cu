// expect: queue-race
// severity: any
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// A capture forks its side stream before the buffer is cleared, so the graph has no edge from the clearing
// to the kernel that reads it. The marked line is where the node was captured.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    cudaStream_t origin = new_stream(), side = new_stream();
    int *in = new_buffer(7), *out = new_buffer(1);
    cudaGraph_t graph;
    cudaGraphExec_t runnable;

    CK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    if (bug)
        order(origin, side);
    stall(origin);
    CK(cudaMemsetAsync(in, 0, BYTES, origin));
    if (!bug)
        order(origin, side);
    twice<<<1, N, 0, side>>>(in, out); /* HERE */
    order(side, origin);
    CK(cudaStreamEndCapture(origin, &graph));
    CK(cudaGraphInstantiate(&runnable, graph));
    CK(cudaGraphLaunch(runnable, origin));
    EXPECT(buffer_is(origin, out, N, 0));

    CK(cudaGraphExecDestroy(runnable));
    CK(cudaGraphDestroy(graph));
    CK(cudaFree(in));
    CK(cudaFree(out));
    CK(cudaStreamDestroy(origin));
    CK(cudaStreamDestroy(side));
    return case_close();
}
