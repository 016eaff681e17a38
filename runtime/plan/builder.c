#include "runtime/plan/builder.h"

#include "runtime/plan/passes.h"

#include <string.h>

enum { MAX_STEPS = 1 << 16 };
/* A small file must not make compiling take gigabytes or minutes. Four units of step_work count as one byte. */
enum { FREE_BYTES = 1 << 10, BASE_BUDGET_BYTES = 1 << 27, BUDGET_PER_GIVEN_BYTE = 4, WORK_PER_BYTE = 4 };

bool builder_affords(struct builder *builder, double bytes)
{
    if (bytes <= FREE_BYTES)
        return true;
    if (builder->spent_bytes + bytes > BASE_BUDGET_BYTES + BUDGET_PER_GIVEN_BYTE * builder->given_bytes)
        return false;
    builder->spent_bytes += bytes;
    return true;
}

struct shape shape_of(const struct view *view)
{
    struct shape shape = {.rank = view->rank};
    memcpy(shape.dims, view->dims, sizeof shape.dims);
    return shape;
}

xgraph_status shape_widen(struct shape *shape, struct shape other)
{
    struct shape wide = {.rank = MAX(shape->rank, other.rank)};
    for (int back = 1; back <= wide.rank; back++) {
        int64_t a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        int64_t b = back <= other.rank ? other.dims[other.rank - back] : 1;
        REQUIRE_MODEL(a == b || a == 1 || b == 1, "shapes %s and %s do not broadcast", VIEW_TEXT(shape),
                      VIEW_TEXT(&other));
        wide.dims[wide.rank - back] = a == 1 ? b : a;
    }
    *shape = wide;
    return shape_check(wide.rank, wide.dims);
}

xgraph_status broadcast_to(const struct view *view, struct shape shape, struct view *result)
{
    TRY(shape_check(shape.rank, shape.dims));
    REQUIRE_MODEL(view_broadcast(view, shape.rank, shape.dims, result), "shape %s does not broadcast to %s",
                  VIEW_TEXT(view), VIEW_TEXT(&shape));
    return XGRAPH_OK;
}

xgraph_status build_buffer(struct builder *builder, enum buffer_kind kind, const xgraph_desc *desc, struct view *result)
{
    struct plan *plan = builder->plan;
    TRY(desc_check(desc));
    do { /* twice the first time, to pass over number 0 */
        TRY(MAKE_ROOM(plan->buffers, plan->buffer_count));
        plan->buffers[plan->buffer_count++] = (struct buffer){.producer = -1};
    } while (plan->buffer_count < 2);
    int buffer = plan->buffer_count - 1;
    plan->buffers[buffer].kind = kind;
    plan->buffers[buffer].bytes = desc_bytes(desc);

    xgraph_desc padded = *desc;
    if (padded.rank)
        padded.dims[padded.rank - 1] += padded.padding;
    *result = view_dense(buffer, desc->type, desc->rank, padded.dims);
    memcpy(result->dims, desc->dims, desc->rank * sizeof *desc->dims);
    return XGRAPH_OK;
}

xgraph_status build_scratch(struct builder *builder, xgraph_type type, struct shape shape, struct view *result)
{
    xgraph_desc desc = {.type = type, .rank = shape.rank};
    memcpy(desc.dims, shape.dims, sizeof desc.dims);
    return build_buffer(builder, BUFFER_SCRATCH, &desc, result);
}

xgraph_status build_shared_constant(struct builder *builder, const xgraph_desc *desc, struct constant *constant,
                                    struct view *result)
{
    TRY(build_buffer(builder, BUFFER_CONSTANT, desc, result));
    builder->plan->buffers[result->buffer].constant = constant_retain(constant);
    builder->given_bytes += (double)constant->bytes;
    return XGRAPH_OK;
}

xgraph_status build_constant(struct builder *builder, const xgraph_desc *desc, const void *data, struct view *result)
{
    TRY(build_buffer(builder, BUFFER_CONSTANT, desc, result));
    struct buffer *buffer = &builder->plan->buffers[result->buffer];
    builder->given_bytes += (double)buffer->bytes;
    return constant_create(data, buffer->bytes, &buffer->constant);
}

static xgraph_status make_constant(struct builder *builder, const struct view *view, void **elements)
{
    struct buffer *buffer = &builder->plan->buffers[view->buffer];
    TRY(constant_create(NULL, buffer->bytes, &buffer->constant));
    buffer->kind = BUFFER_CONSTANT;
    *elements = buffer->constant->data;
    return XGRAPH_OK;
}

xgraph_status build_table(struct builder *builder, xgraph_type type, struct shape shape, void **elements,
                          struct view *result)
{
    TRY(build_scratch(builder, type, shape, result));
    size_t bytes = builder->plan->buffers[result->buffer].bytes;
    REQUIRE(builder_affords(builder, (double)bytes), XGRAPH_UNSUPPORTED,
            "a table of shape %s is over the limit for constants computed at compile time", VIEW_TEXT(&shape));
    TRY(make_constant(builder, result, elements));
    memset(*elements, 0, bytes);
    return XGRAPH_OK;
}

xgraph_status build_sequence(struct builder *builder, int64_t first, int64_t count, struct view *result)
{
    void *elements;
    TRY(build_table(builder, XGRAPH_INT64, SHAPE(count), &elements, result));
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)elements)[i] = first + i;
    return XGRAPH_OK;
}

xgraph_status build_filled(struct builder *builder, xgraph_type type, double value, struct shape shape,
                           struct view *result)
{
    void *element;
    TRY(build_table(builder, type, (struct shape){0}, &element, result));
    element_set_double(type, element, 0, value);
    return broadcast_to(result, shape, result);
}

xgraph_status build_scalar(struct builder *builder, xgraph_type type, double value, struct view *result)
{
    return build_filled(builder, type, value, (struct shape){0}, result);
}

bool is_constant(const struct plan *plan, const struct view *view)
{
    return plan->buffers[view->buffer].kind == BUFFER_CONSTANT;
}

static xgraph_status fold(struct builder *builder, const struct step *step)
{
    void *in[STEP_INPUTS] = {0}, *out[STEP_OUTPUTS] = {0};
    for (int i = 0; i < STEP_OUTPUTS && step->out[i].buffer; i++)
        TRY(make_constant(builder, &step->out[i], &out[i]));
    if (!view_count(&step->out[0]))
        return XGRAPH_OK;
    for (int i = 0; i < STEP_INPUTS; i++)
        if (step->in[i].buffer)
            TRY(plan_load_constant(builder->plan, step->in[i].buffer, &in[i]));
    return builder->evaluate(step, in, out);
}

static xgraph_status append(struct builder *builder, const struct step *step)
{
    struct plan *plan = builder->plan;
    REQUIRE(plan->step_count < MAX_STEPS, XGRAPH_UNSUPPORTED, "the graph needs over %d steps", MAX_STEPS);
    TRY(MAKE_ROOM(plan->steps, plan->step_count));
    plan->buffers[step->out[0].buffer].producer = plan->step_count;
    plan->steps[plan->step_count] = *step;
    plan->steps[plan->step_count++].node = builder->node;
    return XGRAPH_OK;
}

static bool is_foldable(struct builder *builder, const struct step *step)
{
    for (int i = 0; i < STEP_INPUTS; i++)
        if (step->in[i].buffer && !is_constant(builder->plan, &step->in[i]))
            return false;
    double bytes = (double)builder->plan->buffers[step->out[0].buffer].bytes;
    return builder_affords(builder, MAX(bytes, step_work(step) / WORK_PER_BYTE));
}

xgraph_status build_step(struct builder *builder, const struct step *step)
{
    return !view_count(&step->out[0]) || is_foldable(builder, step) ? fold(builder, step) : append(builder, step);
}

xgraph_status build_result(struct builder *builder, struct step *step, xgraph_type type, struct shape shape,
                           struct view *result)
{
    TRY(build_scratch(builder, type, shape, &step->out[0]));
    *result = step->out[0];
    return build_step(builder, step);
}

static struct step copy_step(const struct view *source, const struct view *destination)
{
    return (struct step){.kind = STEP_ELEMENTWISE, .function = FUNCTION_COPY, .in = {*source}, .out = {*destination}};
}

xgraph_status build_copy_to(struct builder *builder, const struct view *source, const struct view *destination)
{
    struct step step = copy_step(source, destination);
    return view_count(source) ? append(builder, &step) : XGRAPH_OK;
}

struct view before_copy(const struct plan *plan, const struct view *view)
{
    int producer = plan->buffers[view->buffer].producer;
    bool copied = producer >= 0 && is_function(&plan->steps[producer], FUNCTION_COPY) && covers_buffer(plan, view);
    return copied ? plan->steps[producer].in[0] : *view;
}

void leading_order(const struct plan *plan, const struct view *views, int count, int order[XGRAPH_MAX_RANK])
{
    const struct view *leader = &(struct view){0};
    while (count--)
        if (!is_constant(plan, &views[count]) && !view_is_broadcast(&views[count]))
            leader = &views[count];
    view_memory_order(leader, order);
}

static xgraph_status build_map(struct builder *builder, enum function function, xgraph_type type, int count,
                               const struct view *inputs, struct view *result)
{
    struct step step = {.kind = STEP_ELEMENTWISE, .function = function};
    struct shape shape = {0};
    for (int i = 0; i < count; i++)
        TRY(shape_widen(&shape, shape_of(&inputs[i])));
    for (int i = 0; i < count; i++)
        view_broadcast(&inputs[i], shape.rank, shape.dims, &step.in[i]);
    int order[XGRAPH_MAX_RANK];
    leading_order(builder->plan, step.in, count, order);
    for (int i = 0; i < count; i++)
        step.in[i] = view_permute(&step.in[i], order);
    TRY(build_scratch(builder, type, shape_of(&step.in[0]), &step.out[0]));
    *result = view_unpermute(&step.out[0], order);
    return build_step(builder, &step);
}

xgraph_status build_elementwise(struct builder *builder, enum function function, int count, const struct view *inputs,
                                struct view *result)
{
    xgraph_type type = inputs[function == FUNCTION_WHERE].type;
    return build_map(builder, function, function_facts[function].class == PREDICATE ? XGRAPH_BOOL : type, count, inputs,
                     result);
}

xgraph_status build_with_number(struct builder *builder, enum function function, struct view x, double number,
                                struct view *result)
{
    struct view scalar;
    TRY(build_scalar(builder, x.type, number, &scalar));
    return BUILD_FUNCTION(builder, function, result, x, scalar);
}

xgraph_status build_masked(struct builder *builder, struct view condition, struct view x, double number,
                           struct view *result)
{
    struct view scalar;
    TRY(build_scalar(builder, x.type, number, &scalar));
    return BUILD_FUNCTION(builder, FUNCTION_WHERE, result, condition, x, scalar);
}

xgraph_status build_cast(struct builder *builder, struct view x, xgraph_type type, struct view *result)
{
    *result = x;
    return x.type == type ? XGRAPH_OK : build_map(builder, FUNCTION_CAST, type, 1, &x, result);
}

xgraph_status build_dense(struct builder *builder, const struct view *view, struct view *result)
{
    struct view source = *view;
    if (view_is_dense(&source)) {
        view_reshape(&source, source.rank, source.dims, result);
        return XGRAPH_OK;
    }
    TRY(build_scratch(builder, source.type, shape_of(&source), result));
    struct step step = copy_step(&source, result);
    return build_step(builder, &step);
}

xgraph_status build_reshape(struct builder *builder, const struct view *view, struct shape shape, struct view *result)
{
    TRY(shape_check(shape.rank, shape.dims));
    REQUIRE_MODEL(view_count(view) == shape_count(shape.rank, shape.dims), "shape %s cannot become %s", VIEW_TEXT(view),
                  VIEW_TEXT(&shape));
    if (view_reshape(view, shape.rank, shape.dims, result))
        return XGRAPH_OK;
    TRY(build_dense(builder, view, result));
    view_reshape(result, shape.rank, shape.dims, result);
    return XGRAPH_OK;
}

xgraph_status build_dense_as(struct builder *builder, const struct view *view, struct shape shape, struct view *result)
{
    TRY(build_dense(builder, view, result));
    return build_reshape(builder, result, shape, result);
}

xgraph_status builder_elements(struct builder *builder, const struct view *view, const void **elements)
{
    REQUIRE(is_constant(builder->plan, view), XGRAPH_UNSUPPORTED,
            "a shape depends on values that are too costly to compute at compile time");
    struct view dense;
    void *data;
    TRY(build_dense(builder, view, &dense));
    TRY(plan_load_constant(builder->plan, dense.buffer, &data));
    *elements = (char *)data + dense.offset * type_size(dense.type);
    return XGRAPH_OK;
}
