// expect: external-mutation
// A tensor is set up over a description that its caller owns and reuses. Importing memory
// marks that shared description as fixed, so the caller can no longer pad it.
// build: gcc -g -O1 -Wall -Wextra -Ibuild/include $SRC
#include <stdbool.h>
#include <string.h>
#include <xpusan.h>

struct layout {
    int rows, columns, padding, resizable;
};
struct tensor {
    struct layout *shared;
    bool imported;
    float *data;
};

static void tensor_open(struct tensor *tensor, struct layout *shared)
{
    *tensor = (struct tensor){.shared = shared};
    xpusan_borrow(shared, sizeof *shared, "the caller's layout"); /* HERE */
}

static void tensor_import(struct tensor *tensor, float *data, bool bug)
{
    tensor->data = data;
    tensor->imported = true;
    if (bug)
        tensor->shared->resizable = false;
}

static void tensor_close(struct tensor *tensor)
{
    xpusan_give_back(tensor->shared);
}

int main(int argc, char **argv)
{
    static float data[4 * 4];
    struct layout layout = {.rows = 4, .columns = 4, .resizable = true};
    struct tensor tensor;

    tensor_open(&tensor, &layout);
    tensor_import(&tensor, data, argc == 2 && !strcmp(argv[1], "bug"));
    tensor_close(&tensor);
    if (layout.resizable)
        layout.padding = 1; /* the owner may change it once it is given back */
    return 0;
}
