/* What can be told from OpenCL C without compiling it. Any thread may call this, on a roomy stack. */
#ifndef INTERPOSE_OPENCL_KERNEL_TEXT_H
#define INTERPOSE_OPENCL_KERNEL_TEXT_H
#include "tracer/events/events.h"

/* Whether the source, built with these options, shows NEED_PLAIN for the kernel's parameter. Adds to its `bounds`. */
bool text_shows_need(const char *source, const char *options, struct signature *kernel, uint32_t index);

#endif
