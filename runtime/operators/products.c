/* Matrix products. */
#include "runtime/operators/lowering.h"

static struct shape matrices(struct shape batch, int64_t rows, int64_t columns)
{
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

/* Broadcasts the matrices of `view` over `batch`, and brings that to two axes. */
static xgraph_status with_two_batch_axes(struct builder *builder, struct shape batch, struct view *view)
{
    int64_t rows = view->dims[view->rank - 2], columns = view->dims[view->rank - 1];
    int64_t inner = batch.rank ? batch.dims[batch.rank - 1] : 1, outer = shape_count(batch.rank - 1, batch.dims);
    TRY(broadcast_to(view, matrices(batch, rows, columns), view));
    return build_reshape(builder, view, SHAPE(outer, inner, rows, columns), view);
}

xgraph_status build_product(struct builder *builder, struct view a, struct view b, float scale, struct view *result)
{
    int64_t rows = a.dims[a.rank - 2], depth = a.dims[a.rank - 1], columns = b.dims[b.rank - 1];
    REQUIRE_MODEL(depth == b.dims[b.rank - 2], "shapes %s and %s cannot be multiplied", VIEW_TEXT(&a), VIEW_TEXT(&b));
    struct shape batch = shape_of(&a), batch_of_b = shape_of(&b);
    batch.rank -= 2;
    batch_of_b.rank -= 2;
    TRY(shape_widen(&batch, batch_of_b));
    struct shape shape = matrices(batch, rows, columns);
    if (!depth)
        return build_filled(builder, XGRAPH_FLOAT32, 0, shape, result);

    if (!view_has_dense_rows(&a))
        TRY(build_dense(builder, &a, &a));
    if (count_between(&b, 0, b.rank - 2) == 1) { /* one tall product is faster than many short ones */
        TRY(build_reshape(builder, &a, SHAPE(1, 1, view_count(&a) / depth, depth), &a));
        TRY(build_reshape(builder, &b, SHAPE(1, 1, depth, columns), &b));
    } else {
        TRY(with_two_batch_axes(builder, batch, &a));
        TRY(with_two_batch_axes(builder, batch, &b));
    }
    struct step step = {.kind = STEP_MATMUL, .in = {a, b}, .scale = scale};
    TRY(build_result(builder, &step, XGRAPH_FLOAT32, SHAPE(a.dims[0], a.dims[1], a.dims[2], columns), result));
    return build_reshape(builder, result, shape, result);
}

xgraph_status lower_matmul(struct lowering *node)
{
    struct view a = node->in[0], b = node->in[1];
    REQUIRE_MODEL(a.rank && b.rank, "a scalar is not a matrix");
    bool row_vector = a.rank == 1, column_vector = b.rank == 1;
    if (row_vector)
        TRY(build_reshape(node->builder, &a, SHAPE(1, a.dims[0]), &a));
    if (column_vector)
        TRY(build_reshape(node->builder, &b, SHAPE(b.dims[0], 1), &b));
    TRY(build_product(node->builder, a, b, 1, node->out));
    struct shape shape = shape_of(node->out);
    if (row_vector)
        shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
    shape.rank -= row_vector + column_vector;
    return build_reshape(node->builder, node->out, shape, node->out);
}

xgraph_status lower_gemm(struct lowering *node)
{
    struct view a = node->in[0], b = node->in[1], c = node->in[2];
    REQUIRE_MODEL(a.rank == 2 && b.rank == 2, "%s and %s are not both matrices", VIEW_TEXT(&a), VIEW_TEXT(&b));
    if (int_attribute(node, "transA", 0))
        a = view_move_axis(&a, 0, 1);
    if (int_attribute(node, "transB", 0))
        b = view_move_axis(&b, 0, 1);
    TRY(build_product(node->builder, a, b, float_attribute(node, "alpha", 1), node->out));
    float beta = float_attribute(node, "beta", 1);
    if (!c.buffer || beta == 0)
        return XGRAPH_OK;
    if (beta != 1)
        TRY(build_with_number(node->builder, FUNCTION_MUL, c, beta, &c));
    TRY(broadcast_to(&c, shape_of(node->out), &c));
    return BUILD_FUNCTION(node->builder, FUNCTION_ADD, node->out, node->out[0], c);
}
