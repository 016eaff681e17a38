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
/* With `data` NULL, the caller fills it in through plan_load_constant. */
xgraph_status build_constant(struct builder *builder, const xgraph_desc *desc, const void *data, struct view *result);
xgraph_status build_scalar(struct builder *builder, float value, struct view *result);
xgraph_status build_zeros(struct builder *builder, struct shape shape, struct view *result);
/* The step's outputs come from build_scratch. */
xgraph_status build_step(struct builder *builder, const struct step *step);
/* Gives the step one dense output, and builds it. */
xgraph_status build_result(struct builder *builder, struct step *step, xgraph_type type, struct shape shape,
                           struct view *result);
/* Copies even a constant at run time, into a dense buffer of that kind. */
xgraph_status build_copy_to(struct builder *builder, const struct view *source, const struct view *destination);
/* Broadcasts the inputs. The result keeps their order in memory, so that a channels-last tensor stays so. */
xgraph_status build_elementwise(struct builder *builder, enum function function, xgraph_type type, int count,
                                const struct view *inputs, struct view *result);
xgraph_status build_binary(struct builder *builder, enum function function, const struct view *a, const struct view *b,
                           struct view *result);
/* These three copy only if they must. */
xgraph_status build_dense(struct builder *builder, const struct view *view, struct view *result);
xgraph_status build_reshape(struct builder *builder, const struct view *view, struct shape shape, struct view *result);
xgraph_status build_dense_as(struct builder *builder, const struct view *view, struct shape shape, struct view *result);

/* Whether the budget for computing constants has that much left; if so, spends it. */
bool builder_affords(struct builder *builder, double bytes);
bool is_constant(const struct plan *plan, const struct view *view);
/* The elements of a constant view, dense and in host memory. */
xgraph_status builder_elements(struct builder *builder, const struct view *view, const void **elements);

#endif
