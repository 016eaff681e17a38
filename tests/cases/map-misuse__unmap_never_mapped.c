// expect: map-misuse
// A host view is either a mapping or a heap copy. Closing the view unmaps it in
// both cases.
#include "case.h"

typedef struct {
    int *data;
    int mapped;
} view;

static view view_open(env *e, cl_mem m, int use_map)
{
    cl_int err;
    view v = {NULL, use_map};
    if (use_map) {
        v.data = clEnqueueMapBuffer(e->q, m, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, &err);
    } else {
        NEED(v.data = malloc(BYTES));
        err = clEnqueueReadBuffer(e->q, m, CL_TRUE, 0, BYTES, v.data, 0, NULL, NULL);
    }
    CK(err);
    return v;
}

static void view_close(env *e, cl_mem m, view *v, int bug)
{
    if (v->mapped || bug)
        TRY(clEnqueueUnmapMemObject(e->q, m, v->data, 0, NULL, NULL)); /* HERE */
    CK(clFinish(e->q));
    if (!v->mapped)
        free(v->data);
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    cl_mem buf = new_buffer(&e, 17);

    for (int use_map = 1; use_map >= 0; use_map--) {
        view v = view_open(&e, buf, use_map);
        EXPECT(all_are(v.data, N, 17));
        view_close(&e, buf, &v, bug);
    }

    CK(clReleaseMemObject(buf));
    env_close(&e);
    return case_status;
}
