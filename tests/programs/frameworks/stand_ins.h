#ifndef STAND_INS_H
#define STAND_INS_H
#include <cuda.h>
#include <pthread.h>
#include <stdint.h>

#ifndef VERSION
#define VERSION 13
#endif

extern CUstream library_stream;
extern int blocks_reported;

int cublasSgemm_v2(void *handle, int transa, int transb, int m, int n, int k, const float *alpha, const float *A,
                   int lda, const float *B, int ldb, const float *beta, float *C, int ldc);
int cublasSscal_v2(void *handle, int n, const float *alpha, float *x, int incx); /* VERSION if n is 0 */
int cublasSrot_v2(void *handle, int n, float *x, int incx, float *y, int incy, const float *c, const float *s);

enum { TYPE_INT64 = 3, TYPE_POINTER = 6, TYPE_DESCRIPTOR = 15 };
enum { HEURISTICS_GRAPH = 201, HEURISTICS_RESULTS, PLAN_CONFIGURATION = 401, GRAPH_OPERATIONS = 801 };
enum { FORWARD_W = 703, FORWARD_X, FORWARD_Y, TENSOR_NUMBER = 906, PACK_NUMBERS = 1000, PACK_POINTERS };
struct descriptor {
    void *pointers[3];
};
int cudnnBackendSetAttribute(struct descriptor *descriptor, int attribute, int type, int64_t count,
                             const void *elements);
int cudnnBackendGetAttribute(struct descriptor *descriptor, int attribute, int type, int64_t room, int64_t *count,
                             void *elements);
int cudnnBackendExecute(void *handle, struct descriptor *plan, struct descriptor *pack);

void nest(pthread_mutex_t *outer, pthread_mutex_t *inner); /* the first may be NULL */

struct device {
    int8_t type, index;
};
void report_block(CUdeviceptr pointer, int64_t change, size_t allocated, size_t reserved,
                  struct device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

#endif
