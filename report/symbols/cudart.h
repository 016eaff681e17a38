/* The frames of CUDA's runtime, which is mostly linked into the program, and of the stubs that nvcc writes for a launch. */
#ifndef REPORT_SYMBOLS_CUDART_H
#define REPORT_SYMBOLS_CUDART_H
#include "report/model.h"

/* Makes one system frame of them, named as the program wrote the call: "cudaMemcpyAsync", or "scale<<<>>>". */
void fold_cudart_frames(struct backtrace *trace);

/* That name, or NULL if the stack does not begin with such a frame. */
const char *cudart_call(const struct backtrace *trace);

#endif
