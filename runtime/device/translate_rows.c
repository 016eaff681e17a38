/* The calls of rows.cl: softmax, normalizations, and steps along a line. */
#include "runtime/device/program.h"

static xgraph_status add_row_call(struct translation *translation, const char *entry, int64_t count, struct call call)
{
    static const struct module_name rows = {.file = "rows", .variant = "0"};
    call.groups = count;
    TRY(complete_call(translation, &rows, entry, ROW_ITEMS, &call));
    return add_call(translation, &call);
}

xgraph_status translate_rows(struct translation *translation)
{
    const struct view *in = translation->step->in;
    int64_t starts = in[0].offset | in[1].offset | in[OPERAND_BIAS].offset | translation->step->out[0].offset;
    struct row_parameters p = {
        (int)in->dims[1],           in[OPERAND_SCALE].buffer != 0,   in[OPERAND_BIAS].buffer != 0,
        translation->step->centers, (starts | in->dims[1]) % 4 == 0, translation->step->epsilon};
    struct place x = place_of(translation, in), out = place_of(translation, translation->step->out);
    if (translation->step->kind == STEP_SOFTMAX)
        return add_row_call(translation, "softmax", in->dims[0], (struct call){POINTERS(x, out), PARAMETERS(p)});
    struct place scale = place_of(translation, &in[1]), bias = place_of(translation, &in[OPERAND_BIAS]);
    return add_row_call(translation, "layer_norm", in->dims[0],
                        (struct call){POINTERS(x, scale, bias, out), PARAMETERS(p)});
}

/* The workspace has the channels' factors, their offsets, and the moments of the parts. */
xgraph_status translate_group_norm(struct translation *translation)
{
    enum { PART_ELEMENTS = 16 * ROW_ITEMS };
    const struct step *step = translation->step;
    const int64_t *dims = step->in[0].dims, part_pixels = divide_up(PART_ELEMENTS, dims[2] / step->groups);
    struct group_parameters p = {(int)dims[1],
                                 (int)dims[2],
                                 (int)step->groups,
                                 (int)divide_up(dims[1], part_pixels),
                                 (int)part_pixels,
                                 step->in[OPERAND_SCALE].buffer != 0,
                                 step->in[OPERAND_BIAS].buffer != 0,
                                 step->epsilon};
    int64_t groups = dims[0] * p.groups, table_bytes = round_up(dims[0] * dims[2], 4) * (int64_t)sizeof(float);
    struct place factors = use_workspace(translation, 2 * (table_bytes + groups * p.parts * sizeof(float)));
    struct place offsets = {factors.area, factors.offset + table_bytes},
                 moments = {factors.area, offsets.offset + table_bytes};
    struct place x = place_of(translation, step->in), scale = place_of(translation, &step->in[OPERAND_SCALE]);
    struct place bias = place_of(translation, &step->in[OPERAND_BIAS]), out = place_of(translation, step->out);
    TRY(add_row_call(translation, "measure_groups", groups * p.parts,
                     (struct call){POINTERS(x, moments), PARAMETERS(p)}));
    TRY(add_row_call(translation, "join_groups", groups,
                     (struct call){POINTERS(moments, scale, bias, factors, offsets), PARAMETERS(p)}));
    struct view table = {0, XGRAPH_FLOAT32, 3, 0, {dims[0], dims[1], dims[2]}, {dims[2], 0, 1}};
    struct call call;
    TRY(make_map(translation,
                 (struct map_operands){FUNCTION_MULTIPLY_ADD,
                                       step->activation,
                                       4,
                                       {step->out[0], step->in[0], table, table},
                                       {out, x, factors, offsets}},
                 &call));
    return add_call(translation, &call);
}

xgraph_status translate_lines(struct translation *translation)
{
    const struct step *step = translation->step;
    const struct view *in = step->in;
    struct line_parameters p = {.inner = (int)in->dims[1],
                                .length = (int)in->dims[2],
                                .strides = {(int)in->strides[0], (int)in->strides[1], (int)in->strides[2]},
                                .type = in->type,
                                .function = step->kind == STEP_REDUCE ? step->function : FUNCTION_ADD,
                                .averages = step->averages,
                                .smallest = step->smallest,
                                .count = (int)step->out[0].dims[2]};
    struct place x = place_of(translation, in);
    struct call call = {POINTERS(x, place_of(translation, step->out)), PARAMETERS(p)};
    const char *entry = in->type == XGRAPH_FLOAT32 && p.function == FUNCTION_ADD ? "sum_floats" : "fold_line";
    if (step->kind != STEP_REDUCE)
        entry = step->kind == STEP_TOP_K ? "rank_line" : "sum_up_line";
    if (step->out[1].buffer)
        call.pointers[call.pointer_count++] = place_of(translation, &step->out[1]);
    return add_row_call(translation, entry, in->dims[0] * in->dims[1], call);
}
