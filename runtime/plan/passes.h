/* The passes over a plan's steps, and what they match with. Only for the thread that builds the plan. */
#ifndef RUNTIME_PLAN_PASSES_H
#define RUNTIME_PLAN_PASSES_H
#include "runtime/plan/plan.h"

/* Runs all rewrites, removes what is left unused, and fills in each buffer's producer and readers. */
xgraph_status plan_fuse(struct plan *plan);
/* Gives each scratch buffer its place, by liveness. */
xgraph_status plan_place_scratch(struct plan *plan);

/* Exporters repeat a mask's arithmetic in every layer. Readers of such a repeat get the first result instead. */
xgraph_status share_repeated_steps(struct plan *plan);
/* A classifier reads one token of its last layer, so most of that layer need not be computed for the others. */
xgraph_status drop_unread_rows(struct plan *plan);

/* A rewrite looks at the last step of its pattern. If the pattern is there, it gives one step that computes the same
 * buffer. It need not remove the others: they go once nothing reads them. */
typedef bool rewrite(struct plan *plan, const struct step *last, struct step *fused);
/* fuse_formulas.c */
rewrite fuse_gelu, fuse_self_gating, fuse_rotary, fuse_multiply_add;
/* fuse_norms.c */
rewrite fuse_rms_norm, fuse_centering, fuse_norm_factors;
/* fuse_products.c */
rewrite fuse_input_scale, fuse_output_scale, fuse_addend, fuse_activation, fuse_gate, scale_weights_instead,
    convolve_parts;
/* fuse_attention.c */
rewrite join_masks, fuse_attention, fuse_attention_output, fuse_shared_heads;

/* `earlier`, writing the buffer of `last`, which has the same order in memory. */
struct step in_place_of(const struct step *last, const struct step *earlier);
bool is_bare_product(const struct step *step);

/* Whether the view is all of its buffer, in order. */
bool covers_buffer(const struct plan *plan, const struct view *view);
/* The step that writes the view's buffer, if that is of this kind and its only readers are `readers` operands. */
const struct step *producer_of(const struct plan *plan, const struct view *view, enum step_kind kind, int readers);
/* The same, for a view that covers the buffer. */
const struct step *source_of(const struct plan *plan, const struct view *view, enum step_kind kind, int readers);
const struct step *function_source(const struct plan *plan, const struct view *view, enum function function,
                                   int readers);
bool is_function(const struct step *step, enum function function);
/* Whether all of the view is one float32 constant. */
bool scalar_value(struct plan *plan, const struct view *view, float *value);
/* The same, and within rounding of `expected`. */
bool is_scalar(struct plan *plan, const struct view *view, double expected);
bool is_near(float value, double expected);
/* If the step squares something: that. */
const struct view *squared_operand(const struct step *step);
/* If the step multiplies or divides by a finite constant other than zero: the other operand, and the factor. */
const struct view *scaled_operand(struct plan *plan, const struct step *step, float *factor);
/* Whether the view repeats one dense row of `columns` elements; if so, gives that row. */
bool as_repeated_row(const struct view *view, int64_t columns, struct view *row);

#endif
