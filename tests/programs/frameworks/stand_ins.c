/* What the test driver lacks above it: a few functions of cuBLAS, cuDNN and PyTorch. Each launches a kernel of its own
 * with its operands and a workspace that all calls share, as the real ones may. */
#include "stand_ins.h"

#include <stdlib.h>
#include <string.h>

#ifndef IS_LIBC10
CUstream library_stream;

static int launch(const void *a, const void *b, const void *c)
{
    static const char code[] = ".entry opaque(.param .align 8 .b8 all[32])\n{\n"
                               "ld.param.u64 %rd1, [all+24];\nst.global.u32 [%rd1], 0;\nret;\n}\n";
    static CUmodule module;
    static CUfunction kernel;
    static CUdeviceptr workspace;
    if (!module && (cuModuleLoadData(&module, code) || cuModuleGetFunction(&kernel, module, "opaque") ||
                    cuMemAlloc(&workspace, 64)))
        abort();
    const void *all[] = {a, b, c, (void *)workspace};
    size_t bytes = sizeof all;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, all, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, library_stream, NULL, extra);
}

int cublasSgemm_v2(void *handle, int transa, int transb, int m, int n, int k, const float *alpha, const float *A,
                   int lda, const float *B, int ldb, const float *beta, float *C, int ldc)
{
    return launch(A, B, C);
}

int cublasSscal_v2(void *handle, int n, const float *alpha, float *x, int incx)
{
    return n ? launch(x, NULL, NULL) : VERSION;
}

int cublasSrot_v2(void *handle, int n, float *x, int incx, float *y, int incy, const float *c, const float *s)
{
    return launch(x, y, NULL);
}

int cudnnBackendSetAttribute(struct descriptor *descriptor, int attribute, int type, int64_t count,
                             const void *elements)
{
    if (attribute == PACK_POINTERS)
        memcpy(descriptor->pointers, elements, count * sizeof(void *));
    return 0;
}

int cudnnBackendGetAttribute(struct descriptor *descriptor, int attribute, int type, int64_t room, int64_t *count,
                             void *elements)
{
    *count = room;
    return 0;
}

int cudnnBackendExecute(void *handle, struct descriptor *plan, struct descriptor *pack)
{
    return launch(pack->pointers[0], pack->pointers[1], pack->pointers[2]);
}

#else
int blocks_reported;

void report_block(CUdeviceptr pointer, int64_t change, size_t allocated, size_t reserved, struct device device)
{
    blocks_reported++;
}

void nest(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    if (outer)
        pthread_mutex_lock(outer);
    pthread_mutex_lock(inner);
    pthread_mutex_unlock(inner);
    if (outer)
        pthread_mutex_unlock(outer);
}
#endif
