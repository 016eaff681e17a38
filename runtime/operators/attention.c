/* Attention and RotaryEmbedding, spelled out as exporters spell them. The same passes then fuse both spellings. */
#include "runtime/operators/lowering.h"

#include <math.h>

enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, KEY_COUNTS };
enum { SCORES_PLAIN, SCORES_CAPPED, SCORES_MASKED, SCORES_WEIGHTS, SCORES_OUTPUT = 3 };

/* Gives [batch, heads, tokens, width], of that or of [batch, tokens, heads * width]. */
static xgraph_status split_heads(struct lowering *node, const char *attribute, struct view *x)
{
    if (x->rank == 4)
        return XGRAPH_OK;
    int64_t heads = int_attribute(node, attribute, 0);
    REQUIRE_MODEL(x->rank == 3 && heads >= 1 && x->dims[2] % heads == 0,
                  "shape %s cannot be split into %" PRId64 " heads ('%s')", VIEW_TEXT(x), heads, attribute);
    TRY(build_reshape(node->builder, x, SHAPE(x->dims[0], x->dims[1], heads, x->dims[2] / heads), x));
    *x = view_move_axis(x, 2, 1);
    return XGRAPH_OK;
}

static xgraph_status merge_heads(struct builder *builder, struct view *x)
{
    *x = view_move_axis(x, 1, 2);
    return build_reshape(builder, x, SHAPE(x->dims[0], x->dims[1], x->dims[2] * x->dims[3]), x);
}

static xgraph_status repeat_heads(struct builder *builder, int64_t heads, struct view *x)
{
    struct shape shape = SHAPE(x->dims[0], heads, x->dims[2], x->dims[3]);
    TRY(shape_check(shape.rank, shape.dims));
    *x = with_unit_axes(x, 0, 5);
    x->dims[4] = heads / x->dims[1];
    *x = view_move_axis(x, 4, 2);
    return build_reshape(builder, x, shape, x);
}

static xgraph_status as_addend(struct builder *builder, struct view visible, struct view *addend)
{
    TRY(build_scalar(builder, XGRAPH_FLOAT32, 0, addend));
    return build_masked(builder, visible, *addend, -INFINITY, addend);
}

static xgraph_status add_to_mask(struct builder *builder, struct view addend, struct view *mask)
{
    if (mask->buffer)
        return BUILD_FUNCTION(builder, FUNCTION_ADD, mask, *mask, addend);
    *mask = addend;
    return XGRAPH_OK;
}

/* A mask that is too short hides the keys beyond it. */
static xgraph_status given_mask(struct lowering *node, int64_t keys, struct view *mask)
{
    *mask = node->in[MASK];
    if (!mask->buffer)
        return XGRAPH_OK;
    if (mask->type == XGRAPH_BOOL)
        TRY(as_addend(node->builder, *mask, mask));
    TRY(build_cast(node->builder, *mask, XGRAPH_FLOAT32, mask));
    int last = mask->rank - 1;
    if (last < 0 || mask->dims[last] >= keys || (node->opset < 24 && mask->dims[last] == 1))
        return XGRAPH_OK;
    struct shape rest = shape_of(mask);
    struct view hidden;
    rest.dims[last] = keys - rest.dims[last];
    TRY(build_filled(node->builder, XGRAPH_FLOAT32, -INFINITY, rest, &hidden));
    return build_concat(node->builder, last, *mask, hidden, mask);
}

/* Hides the keys that lie too far before or after a query. That depends only on their distance, so the addend is one
 * row for each batch, which each query reads from another place. `lead` is the place of the first query among the keys. */
static xgraph_status add_window(struct lowering *node, struct view lead, int64_t queries, int64_t keys,
                                struct view *mask)
{
    struct builder *builder = node->builder;
    int64_t before = int_attribute(node, "left_window_size", -1), after = int_attribute(node, "right_window_size", -1);
    REQUIRE_MODEL(before >= -1 && after >= -1, "a window's size must be -1 or more");
    after = int_attribute(node, "is_causal", 0) ? 0 : after;
    if (before < 0 && after < 0)
        return XGRAPH_OK;
    struct view distances, near_before, near_after, row;
    TRY(build_sequence(builder, -queries, queries + keys, &distances));
    TRY(BUILD_FUNCTION(builder, FUNCTION_SUB, &distances, distances, lead));
    TRY(build_with_number(builder, FUNCTION_GREATER_OR_EQUAL, distances, before < 0 ? -INFINITY : -(double)before,
                          &near_before));
    TRY(build_with_number(builder, FUNCTION_LESS_OR_EQUAL, distances, after < 0 ? INFINITY : (double)after,
                          &near_after));
    TRY(BUILD_FUNCTION(builder, FUNCTION_AND, &row, near_before, near_after));
    TRY(as_addend(builder, row, &row));
    TRY(build_dense(builder, &row, &row));
    row = view_slice(&row, 3, queries, keys, 1);
    row.dims[2] = queries;
    row.strides[2] = -1;
    return add_to_mask(builder, row, mask);
}

/* Leaves `mask` absent if there is nothing to add to the scores. */
static xgraph_status build_mask(struct lowering *node, struct shape scores, struct view *mask)
{
    struct builder *builder = node->builder;
    struct view counts = node->in[KEY_COUNTS], lead, filled;
    int64_t queries = scores.dims[2], keys = scores.dims[3];
    TRY(given_mask(node, keys, mask));
    if (counts.buffer) {
        TRY_IN(build_reshape(builder, &counts, SHAPE(scores.dims[0], 1, 1, 1), &counts), "'nonpad_kv_seqlen'");
        TRY(build_sequence(builder, 0, keys, &filled));
        TRY(BUILD_FUNCTION(builder, FUNCTION_LESS, &filled, filled, counts));
        TRY(as_addend(builder, filled, &filled));
        TRY(add_to_mask(builder, filled, mask));
        TRY(build_with_number(builder, FUNCTION_SUB, counts, (double)queries, &lead));
    } else {
        TRY(build_filled(builder, XGRAPH_INT64, (double)(keys - node->in[KEYS].dims[2]), SHAPE(1, 1, 1, 1), &lead));
    }
    TRY(add_window(node, lead, queries, keys, mask));
    return mask->buffer ? broadcast_to(mask, scores, mask) : XGRAPH_OK;
}

/* Gives the scores at each stage. */
static xgraph_status weigh(struct lowering *node, struct view keys, struct view stages[SCORES_WEIGHTS + 1])
{
    struct builder *builder = node->builder;
    struct view x, mask, is_nan, zero;
    float scale = float_attribute(node, "scale", 1 / sqrtf((float)keys.dims[3])),
          cap = float_attribute(node, "softcap", 0);
    TRY(build_product(builder, node->in[QUERIES], view_move_axis(&keys, 2, 3), scale, &x));
    stages[SCORES_PLAIN] = x;
    if (cap > 0) {
        TRY(build_with_number(builder, FUNCTION_DIV, x, cap, &x));
        TRY(BUILD_FUNCTION(builder, FUNCTION_TANH, &x, x));
        TRY(build_with_number(builder, FUNCTION_MUL, x, cap, &x));
    }
    stages[SCORES_CAPPED] = x;
    TRY(build_mask(node, shape_of(&x), &mask));
    if (mask.buffer)
        TRY(BUILD_FUNCTION(builder, FUNCTION_ADD, &x, x, mask));
    stages[SCORES_MASKED] = x;
    TRY(build_softmax(builder, x, 3, &x));
    if (mask.buffer) { /* a query that sees no key gives zeros */
        TRY(BUILD_FUNCTION(builder, FUNCTION_IS_NAN, &is_nan, x));
        TRY(build_scalar(builder, XGRAPH_FLOAT32, 0, &zero));
        TRY(BUILD_FUNCTION(builder, FUNCTION_WHERE, &x, is_nan, zero, x));
    }
    stages[SCORES_WEIGHTS] = x;
    return XGRAPH_OK;
}

xgraph_status lower_attention(struct lowering *node)
{
    struct view *in = node->in, shared[VALUES + 1], stages[SCORES_WEIGHTS + 1];
    bool merges = in[QUERIES].rank == 3;
    int64_t stage = int_attribute(node, "qk_matmul_output_mode", SCORES_PLAIN);
    REQUIRE_MODEL(stage >= SCORES_PLAIN && stage <= SCORES_WEIGHTS, "'qk_matmul_output_mode' is out of range");
    REQUIRE_MODEL(!in[PAST_KEYS].buffer == !in[PAST_VALUES].buffer && !(in[PAST_KEYS].buffer && in[KEY_COUNTS].buffer),
                  "past keys need past values, and exclude 'nonpad_kv_seqlen'");
    TRY(split_heads(node, "q_num_heads", &in[QUERIES]));
    for (int i = KEYS; i <= VALUES; i++) {
        TRY(split_heads(node, "kv_num_heads", &in[i]));
        REQUIRE_MODEL(in[i].dims[0] == in[QUERIES].dims[0] && in[i].dims[1] && in[i].dims[1] == in[KEYS].dims[1] &&
                          in[QUERIES].dims[1] % in[i].dims[1] == 0,
                      "heads of shape %s do not fit queries of shape %s", VIEW_TEXT(&in[i]), VIEW_TEXT(&in[QUERIES]));
        node->out[i] = in[i];
        if (in[PAST_KEYS].buffer)
            TRY(build_concat(node->builder, 2, in[PAST_KEYS - KEYS + i], in[i], &node->out[i]));
        shared[i] = node->out[i];
        TRY(repeat_heads(node->builder, in[QUERIES].dims[1], &shared[i]));
    }
    TRY(weigh(node, shared[KEYS], stages));
    node->out[SCORES_OUTPUT] = stages[stage];
    TRY(build_product(node->builder, stages[SCORES_WEIGHTS], shared[VALUES], 1, node->out));
    return merges ? merge_heads(node->builder, node->out) : XGRAPH_OK;
}

/* From [batch, tokens, pairs], or a table of positions, to the shape of the rotated part with both of each pair. */
static xgraph_status spread_angles(struct lowering *node, const struct view *pairs, struct view *angles)
{
    const struct view *positions = &node->in[3];
    int last = pairs->rank - 1;
    int64_t count = count_between(pairs, 3, pairs->rank) / 2;
    REQUIRE_MODEL(angles->rank == (positions->buffer ? 2 : 3) && angles->dims[angles->rank - 1] == count &&
                      (!positions->buffer || positions->rank == 2),
                  "a cache of shape %s does not fit %" PRId64 " pairs and their positions", VIEW_TEXT(angles), count);
    if (positions->buffer)
        TRY(build_gather(node->builder, *angles, 0, *positions, angles));
    *angles = with_unit_axes(angles, 1, pairs->rank);
    *angles = view_move_axis(angles, 0, 2);
    TRY(build_concat(node->builder, last, *angles, *angles, angles));
    return broadcast_to(angles, shape_of(pairs), angles);
}

xgraph_status lower_rotary_embedding(struct lowering *node)
{
    struct builder *builder = node->builder;
    struct view x = node->in[0], *out = node->out, turned;
    TRY(split_heads(node, "num_heads", &x));
    x = view_move_axis(&x, 1, 2);
    int64_t width = int_attribute(node, "rotary_embedding_dim", 0);
    width = width ? width : x.dims[3];
    REQUIRE_MODEL(width > 0 && width <= x.dims[3] && width % 2 == 0,
                  "%" PRId64 " elements of heads of %" PRId64 " cannot be rotated", width, x.dims[3]);
    struct view part = view_slice(&x, 3, 0, width, 1), pairs = part;
    if (int_attribute(node, "interleaved", 0))
        TRY(build_reshape(builder, &part, SHAPE(x.dims[0], x.dims[1], x.dims[2], width / 2, 2), &pairs));
    int last = pairs.rank - 1;
    int64_t half = pairs.dims[last] / 2;
    TRY(spread_angles(node, &pairs, &node->in[1]));
    TRY(spread_angles(node, &pairs, &node->in[2]));
    TRY(BUILD_FUNCTION(builder, FUNCTION_NEG, &turned, view_slice(&pairs, last, half, half, 1)));
    TRY(build_concat(builder, last, turned, view_slice(&pairs, last, 0, half, 1), &turned));
    TRY(BUILD_FUNCTION(builder, FUNCTION_MUL, &turned, turned, node->in[2]));
    TRY(BUILD_FUNCTION(builder, FUNCTION_MUL, out, pairs, node->in[1]));
    TRY(BUILD_FUNCTION(builder, FUNCTION_ADD, out, *out, turned));
    TRY(build_reshape(builder, out, shape_of(&part), out));
    TRY(build_concat(builder, 3, *out, view_slice(&x, 3, width, x.dims[3] - width, 1), out));
    *out = view_move_axis(out, 2, 1);
    return node->in[0].rank == 3 ? merge_heads(builder, out) : XGRAPH_OK;
}
