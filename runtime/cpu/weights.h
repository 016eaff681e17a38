/* The right-hand side of a product or a convolution, packed into the panels that the micro-kernel reads:
 * [matrix][panel][tap][depth][panel_width]. For runtime/cpu/ only. */
#ifndef RUNTIME_CPU_WEIGHTS_H
#define RUNTIME_CPU_WEIGHTS_H
#include "runtime/cpu/steps.h"

/* A batch axis that only repeats a matrix has one element here. */
enum { WEIGHT_OUTER, WEIGHT_INNER, WEIGHT_TAP, WEIGHT_DEPTH, WEIGHT_COLUMN, WEIGHT_AXES };

static inline bool has_weights(const struct step *step)
{
    return step->kind == STEP_MATMUL || step->kind == STEP_CONV;
}

/* Whether the step is a convolution for struct strip. All its groups then make one matrix. */
bool runs_in_strips(const struct run *run);
/* in[1] of such a step, with the axes above. */
struct view weights_view(const struct run *run);
int64_t packed_matrix_floats(const struct view *weights, const struct cpu_kernels *kernels);
size_t packed_bytes(const struct run *run);
/* At run time, from run->in[1]. */
void pack_operand(const struct run *run, float *packed);
/* At compile time. Weights that are still in a file are read a piece at a time, so they are never resident twice. */
xgraph_status pack_constant(const struct run *run, const struct constant *constant, float *packed);

#endif
