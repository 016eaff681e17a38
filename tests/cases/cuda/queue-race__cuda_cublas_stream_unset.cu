// expect: queue-race
// severity: any
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC -lcublas
// The input is uploaded on a non-blocking stream, but the cuBLAS handle still launches on the default stream.
// The library's kernel gets its pointers inside a structure.
#include <cublas_v2.h>

#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    cudaStream_t work = new_stream();
    float *source = (float *)new_pinned(0), *x = (float *)new_buffer(0), three = 3, first;
    cublasHandle_t blas;
    CK(cublasCreate(&blas));
    CK(cublasSscal(blas, N, &three, x, 1)); /* loads the kernel */
    CK(cudaDeviceSynchronize());
    for (int i = 0; i < N; i++)
        source[i] = 2;

    stall(work);
    CK(cudaMemcpyAsync(x, source, BYTES, cudaMemcpyHostToDevice, work));
    if (!bug)
        CK(cublasSetStream(blas, work));
    CK(cublasSscal(blas, N, &three, x, 1)); /* HERE */
    CK(cudaDeviceSynchronize());
    CK(cudaMemcpy(&first, x, sizeof first, cudaMemcpyDeviceToHost));
    EXPECT(first == 6);

    CK(cublasDestroy(blas));
    CK(cudaFreeHost(source));
    CK(cudaFree(x));
    CK(cudaStreamDestroy(work));
    return case_close();
}
