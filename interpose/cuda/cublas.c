/* What cuBLAS's common calls touch. Its matrices are in columns. */
#include "interpose/cuda/operands.h"

#include <stdlib.h>

static struct api cublas = {.name = "cublas", .soname = "libcublas.so"};

/* cudaDataType */
enum { REAL_32, REAL_64, REAL_16, REAL_8, COMPLEX_32, COMPLEX_64, COMPLEX_16, INTEGER_32 = 10, BRAIN_16 = 14 };

/* 0 if the type is not known. */
static unsigned bytes_of(int type)
{
    static const uint8_t bytes[] = {
        [REAL_32] = 4,     [REAL_64] = 8,    [REAL_16] = 2,    [REAL_8] = 1,  [COMPLEX_32] = 8,
        [COMPLEX_64] = 16, [COMPLEX_16] = 4, [INTEGER_32] = 4, [BRAIN_16] = 2};
    return (unsigned)type < COUNT_OF(bytes) ? bytes[type] : 0;
}

struct matrices {
    int rows, columns, leading;
    long long stride;
    int count;
};

/* Of matrices that repeat or interleave, only the first is taken. */
static void add_matrices(struct library_call *call, const void *pointer, const char *name, enum access_mode mode,
                         int type, struct matrices of)
{
    if (of.rows <= 0 || of.columns <= 0 || of.count <= 0 || of.leading < of.rows)
        return;
    uint64_t bytes = bytes_of(type);
    bool are_apart = of.stride >= (long long)of.leading * of.columns && of.stride < INT64_MAX / 16;
    const uint64_t origin[3] = {0}, size[3] = {of.rows * bytes, of.columns, are_apart ? of.count : 1};
    add_operand(call, pointer, name,
                bytes ? region_box(origin, size, of.leading * bytes, are_apart ? of.stride * bytes : 0)
                      : (struct region){0},
                mode);
}

/* A matrix may be given as an array of pointers to a batch. Then nothing is known. */
static bool is_plain(const void *layout, const void *library)
{
    enum { BATCH_MODE = 8 };
    static struct entry getter = {&cublas, "cublasLtMatrixLayoutGetAttribute", NULL, NULL, false};
    int (*get)(const void *, int, void *, size_t, size_t *) = entry_real_for_caller(&getter, library);
    uint32_t mode = 0;
    size_t written;
    return !layout || get(layout, BATCH_MODE, &mode, sizeof mode, &written) != 0 || mode == 0;
}

/* clang-format off */
#define BLAS(name, parameters, ...) LIBRARY_CALL(cublas, name, parameters, __VA_ARGS__)
#define MATRICES(mode, pointer, type, ...) \
    add_matrices(&call, pointer, #pointer, ACCESS_##mode, type, (struct matrices){__VA_ARGS__})
#define VECTOR(mode, pointer, type, n) MATRICES(mode, pointer, type, 1, n, abs(inc##pointer), 0, 1)
#define PRODUCTS(a, b, c, strideA, strideB, strideC, count) \
    MATRICES(READS, A, a, transa ? k : m, transa ? m : k, lda, strideA, count), \
    MATRICES(READS, B, b, transb ? n : k, transb ? k : n, ldb, strideB, count), \
    MATRICES(WRITES, C, c, m, n, ldc, strideC, count)

#define HANDLE (void *) handle
#define ALPHA (const void *) alpha
#define BETA (const void *) beta
#define X (void *) x, (int) incx
#define Y (void *) y, (int) incy
#define SHAPE HANDLE, (int) transa, (int) transb, (int) m, (int) n, (int) k, ALPHA
#define PLAIN(name, leading) (void *) name, (int) leading
#define TYPED(name, leading) (void *) name, (int) name##type, (int) leading
#define STRIDE(name) (long long) stride##name
#define METHOD (int) computeType, (int) algo

#define GEMM(name, batched, type) \
    BLAS(name, (SHAPE, PLAIN(A, lda), PLAIN(B, ldb), BETA, PLAIN(C, ldc)), PRODUCTS(type, type, type, 0, 0, 0, 1)) \
    BLAS(batched, (SHAPE, PLAIN(A, lda), STRIDE(A), PLAIN(B, ldb), STRIDE(B), BETA, PLAIN(C, ldc), STRIDE(C), (int) batchCount), \
         PRODUCTS(type, type, type, strideA, strideB, strideC, batchCount))
#define ALL_OF_TYPE(letter, type) \
    GEMM(cublas##letter##gemm_v2, cublas##letter##gemmStridedBatched, type) \
    BLAS(cublas##letter##gemv_v2, (HANDLE, (int) trans, (int) m, (int) n, ALPHA, PLAIN(A, lda), X, BETA, Y), \
         MATRICES(READS, A, type, m, n, lda, 0, 1), VECTOR(READS, x, type, trans ? m : n), VECTOR(WRITES, y, type, trans ? n : m)) \
    BLAS(cublas##letter##axpy_v2, (HANDLE, (int) n, ALPHA, X, Y), VECTOR(READS, x, type, n), VECTOR(WRITES, y, type, n)) \
    BLAS(cublas##letter##copy_v2, (HANDLE, (int) n, X, Y), VECTOR(READS, x, type, n), VECTOR(WRITES, y, type, n)) \
    BLAS(cublas##letter##scal_v2, (HANDLE, (int) n, ALPHA, X), VECTOR(WRITES, x, type, n))
#define ALL_OF_REAL_TYPE(letter, type) \
    ALL_OF_TYPE(letter, type) \
    BLAS(cublas##letter##dot_v2, (HANDLE, (int) n, X, Y, (void *) out), VECTOR(READS, x, type, n), VECTOR(READS, y, type, n), WRITES(out)) \
    BLAS(cublas##letter##nrm2_v2, (HANDLE, (int) n, X, (void *) out), VECTOR(READS, x, type, n), WRITES(out)) \
    BLAS(cublas##letter##asum_v2, (HANDLE, (int) n, X, (void *) out), VECTOR(READS, x, type, n), WRITES(out))

ALL_OF_REAL_TYPE(S, REAL_32)
ALL_OF_REAL_TYPE(D, REAL_64)
ALL_OF_TYPE(C, COMPLEX_32)
ALL_OF_TYPE(Z, COMPLEX_64)
GEMM(cublasHgemm, cublasHgemmStridedBatched, REAL_16)
BLAS(cublasSgemmEx, (SHAPE, TYPED(A, lda), TYPED(B, ldb), BETA, TYPED(C, ldc)), PRODUCTS(Atype, Btype, Ctype, 0, 0, 0, 1))
BLAS(cublasGemmEx, (SHAPE, TYPED(A, lda), TYPED(B, ldb), BETA, TYPED(C, ldc), METHOD),
     PRODUCTS(Atype, Btype, Ctype, 0, 0, 0, 1))
BLAS(cublasGemmStridedBatchedEx,
     (SHAPE, TYPED(A, lda), STRIDE(A), TYPED(B, ldb), STRIDE(B), BETA, TYPED(C, ldc), STRIDE(C), (int) batchCount, METHOD),
     PRODUCTS(Atype, Btype, Ctype, strideA, strideB, strideC, batchCount))

/* C is not read if beta is 0, which may be on the device. */
#define LAID_OUT(name) (void *) name, (void *) name##desc
BLAS(cublasLtMatmul,
     (HANDLE, (void *) computeDesc, ALPHA, LAID_OUT(A), LAID_OUT(B), BETA, LAID_OUT(C), LAID_OUT(D), (void *) algo,
      (void *) workspace, (size_t) workspaceSizeInBytes, (void *) stream),
     is_plain(Ddesc, real) ? (READS(A), READS(B), WRITES(D)) : (void) 0)
/* clang-format on */
