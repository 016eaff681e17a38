/* With --deep: transfers that leave their heap block, and what new memory holds. The faulty ones only read. */
#include "../opencl/scenario.h"
#include "own_kernel.h"

#include <malloc.h>
#include <math.h>
#include <stdint.h>
#include <sys/mman.h>

enum { SMALL = 1024, LARGE = 40 << 20 };

static void upload(const void *from, size_t bytes)
{
    cl_mem buffer = sized_buffer(&e, bytes, NULL);
    CK(clEnqueueWriteBuffer(e.q, buffer, CL_TRUE, 0, bytes, from, 0, NULL, NULL));
    CK(clReleaseMemObject(buffer));
}

SCENARIO(upload_from_the_middle)
{
    char *block = calloc(1, SMALL);
    upload(block + 100, SMALL - (bug ? 0 : 100)); /* upload_from_the_middle */
    free(block);
}

static void *upload_own_block(void *unused)
{
    char *block = calloc(1, SMALL);
    upload(block, SMALL + (bug ? 64 : 0)); /* upload_on_a_thread */
    free(block);
    return unused;
}

SCENARIO(upload_on_a_thread)
{
    pthread_t thread;
    NEED(pthread_create(&thread, NULL, upload_own_block, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

/* The later block lies just below the earlier one, so the bytes past its end can be read. */
static void upload_large(size_t offset)
{
    char *earlier = calloc(1, LARGE), *later = calloc(1, LARGE);
    upload(later + offset, LARGE - offset + (bug ? 8192 : 0));
    free(earlier), free(later);
}

SCENARIO(upload_of_a_large_block)
{
    upload_large(0); /* upload_of_a_large_block */
}

SCENARIO(upload_from_within_a_large_block)
{
    upload_large(LARGE - SMALL); /* upload_from_within_a_large_block */
}

SCENARIO(upload_of_a_large_aligned_block)
{
    char *earlier = calloc(1, LARGE), *later = aligned_alloc(256, LARGE);
    upload(later, LARGE + (bug ? 8192 : 0)); /* upload_of_a_large_aligned_block */
    free(earlier), free(later);
}

SCENARIO(buffer_copied_from_a_short_block)
{
    void *block = aligned_alloc(256, SMALL);
    cl_mem buffer = sized_buffer(&e, bug ? 2 * SMALL : SMALL, block); /* buffer_copied_from_a_short_block */
    CK(clReleaseMemObject(buffer));
    free(block);
}

/* The last row needs no whole pitch. */
SCENARIO(rectangle_with_a_wide_pitch)
{
    const size_t origin[3] = {0}, size[3] = {16, bug ? 5 : 4, 1};
    char *block = calloc(1, 3 * 256 + 16);
    cl_mem buffer = new_buffer(&e, 0);
    CK(clEnqueueWriteBufferRect(e.q, buffer, CL_TRUE, origin, origin, size, 0, 0, 256, 0, block, 0, NULL,
                                NULL)); /* rectangle_with_a_wide_pitch */
    CK(clReleaseMemObject(buffer));
    free(block);
}

/* The pointer is where a whole image would start, of which only one strip is in memory. */
SCENARIO(origin_leads_out_of_another_block)
{
    enum { PITCH = 256 };
    char *blocks[] = {calloc(1, PITCH), calloc(1, PITCH)};
    int ascends = (uintptr_t)blocks[0] < (uintptr_t)blocks[1];
    char *other = blocks[!ascends], *strip = blocks[ascends];
    const size_t zero[3] = {0}, origin[3] = {(uintptr_t)strip - (uintptr_t)other}, size[3] = {PITCH, 1, 1};
    cl_mem buffer = new_buffer(&e, 0);
    CK(clEnqueueWriteBufferRect(e.q, buffer, CL_TRUE, zero, origin, size, 0, 0, PITCH, 0, other, 0, NULL, NULL));
    CK(clReleaseMemObject(buffer));
    free(other), free(strip);
}

SCENARIO(data_looks_like_small_blocks)
{
    static uint64_t fixed[SMALL];
    uint64_t *places[] = {malloc(sizeof fixed), malloc(LARGE), fixed, (uint64_t[SMALL]){0}};
    for (size_t i = 0; i < 4; i++) {
        for (size_t word = 0; word < SMALL; word++)
            places[i][word] = word % 2 ? 32 + 1 : 0;
        upload(places[i] + 2, SMALL);
    }
    free(places[0]), free(places[1]);
}

/* Each upload is a place of its own, with its own allowance. */
#define UPLOAD_BEHIND_HEADER(memory, claimed_bytes)      \
    do {                                                 \
        uint64_t *header = (uint64_t *)(memory);         \
        header[0] = 0, header[1] = (claimed_bytes) + 2;  \
        upload(header + 2, 2 * (size_t)(claimed_bytes)); \
    } while (0)

SCENARIO(data_looks_like_mapped_blocks)
{
    enum { PAGE = 4096, CLAIMED = 256 << 10 };
    static _Alignas(PAGE) char fixed[3 * CLAIMED];
    _Alignas(PAGE) char on_stack[3 * CLAIMED];
    char *block = aligned_alloc(PAGE, LARGE);
    char *own = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    UPLOAD_BEHIND_HEADER(block, PAGE);
    UPLOAD_BEHIND_HEADER(block, CLAIMED);
    UPLOAD_BEHIND_HEADER(fixed, CLAIMED);
    UPLOAD_BEHIND_HEADER(on_stack, CLAIMED);
    UPLOAD_BEHIND_HEADER(own, CLAIMED);
    upload(own + PAGE, CLAIMED);
    free(block), munmap(own, LARGE);
}

SCENARIO(all_usable_bytes_are_used)
{
    for (size_t bytes = 1; bytes <= LARGE; bytes *= 7) {
        void *block = realloc(calloc(1, 1), bytes);
        upload(block, malloc_usable_size(block));
        free(block);
    }
}

static int holds_nans(const void *memory)
{
    return isnan(((const float *)memory)[N - 1]) && isnan(((const double *)memory)[0]);
}

SCENARIO(new_buffer_holds_nans)
{
    double got[N / 2];
    cl_mem buffer = sized_buffer(&e, BYTES, NULL), given = new_buffer(&e, 3);
    CK(clEnqueueReadBuffer(e.q, buffer, CL_TRUE, 0, BYTES, got, 0, NULL, NULL));
    EXPECT(holds_nans(got) && buffer_is(e.q, given, N, 3));
    CK(clReleaseMemObject(buffer) | clReleaseMemObject(given));
}

SCENARIO(new_svm_holds_nans)
{
    double got[N / 2];
    void *coarse = new_svm(&e, BYTES),
         *fine = clSVMAlloc(e.ctx, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, BYTES, 0);
    CK(clEnqueueSVMMemcpy(e.q, CL_TRUE, got, coarse, BYTES, 0, NULL, NULL));
    EXPECT(holds_nans(got) && holds_nans(fine));
    clSVMFree(e.ctx, coarse), clSVMFree(e.ctx, fine);
}

/* The faulty variant changes one byte between the samples, in the first round. */
SCENARIO(long_loop_of_uploads)
{
    enum { ROUND = 4 << 20 };
    char *block = calloc(1, ROUND);
    cl_mem buffer = sized_buffer(&e, ROUND, NULL);
    for (int round = 0; round < 20; round++) {
        CK(clEnqueueWriteBuffer(e.q, buffer, CL_FALSE, 0, ROUND, block, 0, NULL, NULL)); /* long_loop_of_uploads */
        block[1000] += bug && round == 0;
        CK(clFinish(e.q));
    }
    CK(clReleaseMemObject(buffer));
    free(block);
}
