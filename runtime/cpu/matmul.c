#include "runtime/cpu/product.h"
#include "runtime/cpu/weights.h"

static void locate_rows(const struct product *product, const struct row_request *request, const float **pieces)
{
    const struct view *a = product->run->step->in;
    const float *matrix = (const float *)product->run->in[0] + request->start;
    if (request->matrix)
        matrix += view_position(a, 2, request->matrix);
    for (int i = 0; i < request->rows; i++)
        pieces[i] = matrix + (request->row + i) * a->strides[2];
}

static struct matrix_operands locate_matrix(const struct product *product, int64_t matrix)
{
    const struct run *run = product->run;
    if (!matrix)
        return operands_at(run, 0, 0, 0);
    struct view weights = weights_view(run);
    int64_t inner = run->step->out[0].dims[1], distinct = weights.dims[WEIGHT_INNER];
    int64_t packed = matrix / inner % weights.dims[WEIGHT_OUTER] * distinct + matrix % distinct;
    return operands_at(run, packed * packed_matrix_floats(&weights, run->kernels), 0,
                       matrix * product->rows * product->columns);
}

xgraph_status run_matmul(const struct run *run)
{
    const int64_t *dims = run->step->out[0].dims;
    run_product(&(struct product){
        .run = run,
        .matrices = dims[0] * dims[1],
        .rows = dims[2],
        .columns = dims[3],
        .taps = 1,
        .depth = run->step->in[0].dims[3],
        .stride = dims[3],
        .activation = run->step->activation,
        .locate_rows = locate_rows,
        .locate_matrix = locate_matrix,
    });
    return XGRAPH_OK;
}
