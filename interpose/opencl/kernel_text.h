/* What can be told from OpenCL C without compiling it. Any thread may call this. */
#ifndef INTERPOSE_OPENCL_KERNEL_TEXT_H
#define INTERPOSE_OPENCL_KERNEL_TEXT_H
#include <stdbool.h>

/* Whether the kernel indexes the pointer or passes on the image, with no way around that but tests of indices
 * against bounds. In any doubt it is false. `source` may be NULL. */
bool text_always_uses(const char *source, const char *kernel, const char *parameter, bool is_image);

#endif
