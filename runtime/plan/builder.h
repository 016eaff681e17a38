/* Adds buffers and steps to a plan. The operators are written in these terms. A step whose inputs are all constant
 * is run at once instead of being added, and its outputs are constants: that is all there is to constant folding. */
#ifndef RUNTIME_PLAN_BUILDER_H
#define RUNTIME_PLAN_BUILDER_H
#include "runtime/plan/plan.h"

struct builder {
    struct plan *plan;
    step_evaluator *evaluate;
    const char *node;                /* names the steps that are added; lives as long as the plan */
    double given_bytes, spent_bytes; /* of constants: those that the model brought, and those computed since */
};

struct shape {
    int rank;
    int64_t dims[XGRAPH_MAX_RANK];
};

#define SHAPE(...) ((struct shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

struct shape shape_of(const struct view *view);
/* Widens `shape` to what it and `other` both broadcast to. */
xgraph_status shape_widen(struct shape *shape, struct shape other);

xgraph_status broadcast_to(const struct view *view, struct shape shape, struct view *result);

/* In all of these, `result` may be one of the inputs. */
xgraph_status build_buffer(struct builder *builder, enum buffer_kind kind, const xgraph_desc *desc,
                           struct view *result);
xgraph_status build_scratch(struct builder *builder, xgraph_type type, struct shape shape, struct view *result);
xgraph_status build_shared_constant(struct builder *builder, const xgraph_desc *desc, struct constant *constant,
                                    struct view *result);
xgraph_status build_constant(struct builder *builder, const xgraph_desc *desc, const void *data, struct view *result);
/* A constant that the caller computes, within the budget for those. It starts as zeros. */
xgraph_status build_table(struct builder *builder, xgraph_type type, struct shape shape, void **elements,
                          struct view *result);
/* The int64 numbers from `first` on. */
xgraph_status build_sequence(struct builder *builder, int64_t first, int64_t count, struct view *result);
/* One number, repeated over the shape. */
xgraph_status build_filled(struct builder *builder, xgraph_type type, double value, struct shape shape,
                           struct view *result);
xgraph_status build_scalar(struct builder *builder, xgraph_type type, double value, struct view *result);
/* The step's outputs come from build_scratch. */
xgraph_status build_step(struct builder *builder, const struct step *step);
/* Gives the step one dense output, and builds it. */
xgraph_status build_result(struct builder *builder, struct step *step, xgraph_type type, struct shape shape,
                           struct view *result);
/* Copies even a constant at run time, into a dense buffer of that kind. */
xgraph_status build_copy_to(struct builder *builder, const struct view *source, const struct view *destination);
/* Broadcasts the inputs. The result keeps their order in memory, so that a channels-last tensor stays so. */
xgraph_status build_elementwise(struct builder *builder, enum function function, int count, const struct view *inputs,
                                struct view *result);
#define BUILD_FUNCTION(builder, function, result, ...) \
    build_elementwise(builder, function, COUNT_OF(((struct view[]){__VA_ARGS__})), (struct view[]){__VA_ARGS__}, result)
/* function(x, number), with the number in x's type. */
xgraph_status build_with_number(struct builder *builder, enum function function, struct view x, double number,
                                struct view *result);
/* Where(condition, x, number). */
xgraph_status build_masked(struct builder *builder, struct view condition, struct view x, double number,
                           struct view *result);
xgraph_status build_cast(struct builder *builder, struct view x, xgraph_type type, struct view *result);
/* These three copy only if they must. */
xgraph_status build_dense(struct builder *builder, const struct view *view, struct view *result);
xgraph_status build_reshape(struct builder *builder, const struct view *view, struct shape shape, struct view *result);
xgraph_status build_dense_as(struct builder *builder, const struct view *view, struct shape shape, struct view *result);

/* Whether the budget for computing constants has that much left; if so, spends it. */
bool builder_affords(struct builder *builder, double bytes);
bool is_constant(const struct plan *plan, const struct view *view);
/* If the view is all of a copy: what was copied. Otherwise the view itself. Both have the same elements in order. */
struct view before_copy(const struct plan *plan, const struct view *view);
/* The order in memory of the first of these views that is computed at run time and not broadcast. */
void leading_order(const struct plan *plan, const struct view *views, int count, int order[XGRAPH_MAX_RANK]);
/* The elements of a constant view, dense and in host memory. */
xgraph_status builder_elements(struct builder *builder, const struct view *view, const void **elements);

#endif
