#ifndef RUNTIME_H
#define RUNTIME_H
#include <cuda.h>

void *driver_function(const char *name);

CUresult cudaMalloc(void **pointer, size_t bytes);
CUresult cudaMallocHost(void **pointer, size_t bytes);
CUresult cudaFree(void *pointer);
CUresult cudaMemcpyAsync(void *to, const void *from, size_t bytes, CUstream stream);
CUresult cudaMemcpyToSymbolAsync(void *to, const void *from, size_t bytes, CUstream stream);
CUresult cudaMemsetAsync_ptsz(void *to, size_t count);
CUresult cudaLaunchKernel(CUfunction kernel, unsigned threads, void **arguments, CUstream stream);

#endif
