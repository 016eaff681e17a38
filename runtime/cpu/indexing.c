/* Steps that join, gather and scatter. They check each index before they use it. */
#include "runtime/cpu/steps.h"

#include <string.h>

xgraph_status run_concat(const struct run *run)
{
    const struct step *step = run->step;
    struct view part = step->out[0];
    char *destination = run->out[0];
    for (int i = 0; i < 2; i++) {
        part.dims[step->axis] = step->in[i].dims[step->axis];
        copy_view(run, &step->in[i], run->in[i], &part, destination);
        destination += part.dims[step->axis] * part.strides[step->axis] * type_size(part.type);
    }
    return XGRAPH_OK;
}

static xgraph_status read_index(const struct run *run, int64_t position, int64_t length, int64_t *index)
{
    *index = element_as_int(run->step->in[1].type, run->in[1], position);
    return index_resolve(index, length);
}

static void copy_slice(const struct run *run, int64_t to, int64_t from, int64_t bytes)
{
    memcpy((char *)run->out[0] + to * bytes, (const char *)run->in[0] + from * bytes, bytes);
}

static void copy_packed_column(const struct run *run, int64_t to, int64_t column)
{
    const int64_t *dims = run->step->in[0].dims, first = column - column % run->kernels->panel_columns;
    copy_matrix(run->packed + first * dims[2] + column - first, 0, panel_width(run->kernels, dims[1] - first), 1,
                dims[2], (float *)run->out[0] + to * dims[2], 0);
}

xgraph_status run_gather(const struct run *run)
{
    const struct view *out = run->step->out;
    int64_t length = run->step->in[0].dims[1], count = out->dims[1], index;
    for (int64_t outer = 0; outer < out->dims[0]; outer++) {
        for (int64_t i = 0; i < count; i++) {
            TRY(read_index(run, i, length, &index));
            if (run->packed)
                copy_packed_column(run, i, index);
            else
                copy_slice(run, outer * count + i, outer * length + index,
                           out->dims[2] * (int64_t)type_size(out->type));
        }
    }
    return XGRAPH_OK;
}

/* The elements of `data` that the step's indices mean, if all of those are zero. */
static struct view at_index_zero(const struct step *step, const struct view *data)
{
    struct view view = step->in[1];
    memcpy(view.strides, data->strides, sizeof view.strides);
    view.strides[step->axis] = 0;
    return view;
}

xgraph_status run_gather_elements(const struct run *run)
{
    const struct view *data = run->step->in, *out = run->step->out, others = at_index_zero(run->step, data);
    int axis = run->step->axis, last = out->rank - 1;
    int64_t width = out->dims[last], size = (int64_t)type_size(out->type);
    for (int64_t row = 0, rows = shape_count(last, out->dims), index; row < rows; row++) {
        for (int64_t i = 0, start = view_position(&others, last, row); i < width; i++) {
            TRY(read_index(run, row * width + i, data->dims[axis], &index));
            copy_slice(run, row * width + i, start + i * others.strides[last] + index * data->strides[axis], size);
        }
    }
    return XGRAPH_OK;
}

xgraph_status run_gather_nd(const struct run *run)
{
    const struct view *data = run->step->in, *out = run->step->out;
    int depth = data->rank - 2;
    for (int64_t i = 0; i < out->dims[0] * out->dims[1]; i++) {
        int64_t slice = i / out->dims[1], index;
        for (int axis = 0; axis < depth; axis++) {
            TRY(read_index(run, i * depth + axis, data->dims[1 + axis], &index));
            slice = slice * data->dims[1 + axis] + index;
        }
        copy_slice(run, i, slice, out->dims[2] * (int64_t)type_size(out->type));
    }
    return XGRAPH_OK;
}

static void update(const struct run *run, int64_t to, int64_t from)
{
    enum function fold = run->step->function;
    xgraph_type type = run->step->out[0].type;
    int64_t size = (int64_t)type_size(type);
    char *element = (char *)run->out[0] + to * size;
    const char *given = (const char *)run->in[2] + from * size;
    if (!fold) {
        memcpy(element, given, size);
    } else if (type == XGRAPH_FLOAT32) {
        struct map_input a = {(float *)element, 0, true}, b = {(const float *)given, 0, true};
        run->kernels->map(fold, &(struct mapping){{a, b, b}, (float *)element, 0, 1, 1});
    } else {
        element_set_int(type, element, 0,
                        integer_result(fold, element_as_int(type, element, 0), element_as_int(type, given, 0), 0));
    }
}

xgraph_status run_scatter(const struct run *run)
{
    const struct view *in = run->step->in, *out = run->step->out, others = at_index_zero(run->step, out);
    int axis = run->step->axis, last = out->rank - 1;
    copy_view(run, in, run->in[0], out, run->out[0]);
    for (int64_t row = 0, rows = shape_count(last, others.dims), index; row < rows; row++) {
        int64_t indices = view_position(&in[1], last, row), updates = view_position(&in[2], last, row);
        for (int64_t i = 0, start = view_position(&others, last, row); i < others.dims[last]; i++) {
            TRY(read_index(run, indices + i * in[1].strides[last], out->dims[axis], &index));
            update(run, start + i * others.strides[last] + index * out->strides[axis],
                   updates + i * in[2].strides[last]);
        }
    }
    return XGRAPH_OK;
}
