/* What can be told from OpenCL C without compiling it. Any thread may call this, on a roomy stack. */
#ifndef INTERPOSE_OPENCL_KERNEL_TEXT_H
#define INTERPOSE_OPENCL_KERNEL_TEXT_H
#include "tracer/events/events.h"

/* For source that is built with these options: see signature_plainly_needs. */
bool text_shows_need(const char *source, const char *options, const struct signature *kernel, uint32_t index);

#endif
