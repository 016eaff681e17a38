// expect: invalid-free
// Clean-up code shared with heap arrays passes an SVM allocation to free().
#include "case.h"

typedef struct {
    int *data;
    int on_device;
} array;

static void array_drop(env *e, array *a, int bug)
{
    if (a->on_device && !bug)
        clSVMFree(e->ctx, a->data);
    else
        free(a->data); /* HERE */
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    array host = {malloc(BYTES), 0}, shared = {new_svm(&e, BYTES), 1};
    NEED(host.data);

    set_all(host.data, N, 8);
    CK(clEnqueueSVMMemcpy(e.q, CL_TRUE, shared.data, host.data, BYTES, 0, NULL, NULL));
    EXPECT(svm_is(e.q, shared.data, N, 8));
    CK(clFinish(e.q));

    array_drop(&e, &host, bug);
    array_drop(&e, &shared, bug);
    env_close(&e);
    return case_status;
}
