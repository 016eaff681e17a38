/* What can be told from OpenCL C without compiling it. Any thread may call this. */
#ifndef INTERPOSE_OPENCL_KERNEL_TEXT_H
#define INTERPOSE_OPENCL_KERNEL_TEXT_H
#include <stdbool.h>

/* Whether each use of the parameter stands under a condition other than tests of indices against bounds. False if the
 * kernel is not found, or `source` is NULL. */
bool text_may_pass_over(const char *source, const char *kernel, const char *parameter);

#endif
