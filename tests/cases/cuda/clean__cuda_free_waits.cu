// expect: none
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// Gray: the text says that cudaFree "may" synchronize. It does wait for the device, so freeing the input of a
// pending kernel is safe, and the kernel's output is ready afterwards. Destroying a busy stream is legal too.
#include "cuda_case.h"

int main(void)
{
    case_open();
    cudaStream_t work = new_stream(), other = new_stream();
    int *in = new_buffer(4), *out = new_buffer(0);

    stall(work);
    twice<<<1, N, 0, work>>>(in, out);
    CK(cudaStreamDestroy(work));
    CK(cudaFree(in));
    EXPECT(buffer_is(other, out, N, 8));

    CK(cudaFree(out));
    CK(cudaStreamDestroy(other));
    return case_close();
}
