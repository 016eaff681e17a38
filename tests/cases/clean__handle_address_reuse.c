// expect: none
// Objects are created and released in turn in two contexts, so new handles, SVM
// blocks and heap blocks get the addresses of dead ones. Prints how often.
// A pending read legally fills the source of the next copy (right on PoCL; NVIDIA 580 copies stale data).
#include "case.h"

enum { ROUNDS = 100 };
static size_t seen[4 * ROUNDS], count, reused;

static void note(size_t address)
{
    for (size_t i = 0; i < count; i++)
        if (seen[i] == address) {
            reused++;
            return;
        }
    seen[count++] = address;
}

int main(void)
{
    env both[2] = {env_open(), env_open()};
    for (int i = 0; i < ROUNDS; i++) {
        env *e = &both[i % 2];
        cl_event done;
        cl_mem buf = new_buffer(e, i);
        int *svm = new_svm(e, BYTES), *heap = malloc(BYTES);
        NEED(heap);
        CK(clEnqueueReadBuffer(e->q, buf, CL_FALSE, 0, BYTES, heap, 0, NULL, &done));
        CK(clEnqueueSVMMemcpy(e->q, CL_FALSE, svm, heap, BYTES, 1, &done, NULL));
        EXPECT(svm_is(e->q, svm, N, i));
        note((size_t)buf), note((size_t)done), note((size_t)svm), note((size_t)heap);
        CK(clReleaseEvent(done));
        CK(clReleaseMemObject(buf));
        clSVMFree(e->ctx, svm);
        free(heap);
    }
    printf("%zu of %d addresses were reused\n", reused, 4 * ROUNDS);
    env_close(&both[0]);
    env_close(&both[1]);
    return case_status;
}
