/* Winograd's 3x3 convolution: a quarter of the multiplications, for four times the weights. For runtime/cpu/ only. */
#ifndef RUNTIME_CPU_WINOGRAD_H
#define RUNTIME_CPU_WINOGRAD_H
#include "runtime/cpu/steps.h"

/* Whether it can run the step, and would be faster. */
bool winograd_suits(const struct step *step);
size_t winograd_packed_bytes(const struct run *run);
xgraph_status winograd_pack(const struct run *run, const struct constant *constant, float *packed);
workspace_sizer winograd_workspace;
step_runner run_winograd;

#endif
