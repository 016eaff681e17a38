// expect: none
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// Captured commands do not run, so they cannot race with a stream that writes their input meanwhile.
// The graph forks and joins. Launches of one executable graph are ordered, even on two streams.
#include "cuda_case.h"

int main(void)
{
    case_open();
    cudaStream_t origin = new_stream(), side = new_stream(), loader = new_stream();
    int *in = new_buffer(0), *left = new_buffer(0), *right = new_buffer(0);
    cudaGraph_t graph;
    cudaGraphExec_t runnable;

    stall(loader);
    fill<<<1, N, 0, loader>>>(in, 5);
    CK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    add<<<1, N, 0, origin>>>(in, 1);
    order(origin, side);
    twice<<<1, N, 0, origin>>>(in, left);
    twice<<<1, N, 0, side>>>(in, right);
    order(side, origin);
    twice<<<1, N, 0, origin>>>(right, in);
    CK(cudaStreamEndCapture(origin, &graph));
    CK(cudaGraphInstantiate(&runnable, graph));
    CK(cudaGraphDestroy(graph));

    CK(cudaGraphLaunch(runnable, loader));
    CK(cudaGraphLaunch(runnable, side));
    EXPECT(buffer_is(side, in, N, 100));
    EXPECT(buffer_is(side, left, N, 50));

    CK(cudaGraphExecDestroy(runnable));
    for (int *p : { in, left, right })
        CK(cudaFree(p));
    for (cudaStream_t stream : { origin, side, loader })
        CK(cudaStreamDestroy(stream));
    return case_close();
}
