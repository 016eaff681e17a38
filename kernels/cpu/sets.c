#include "kernels/cpu/kernels.h"

extern const struct cpu_kernels kernels_avx512, kernels_avx2, kernels_neon, kernels_portable;

const struct cpu_kernels *const cpu_kernel_sets[] = {
#ifdef __x86_64__
    &kernels_avx512, &kernels_avx2,
#elif defined __aarch64__
    &kernels_neon,
#endif
    &kernels_portable, NULL};
