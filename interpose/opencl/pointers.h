/* The roles of SVM and USM pointers. */
#ifndef INTERPOSE_OPENCL_POINTERS_H
#define INTERPOSE_OPENCL_POINTERS_H
#include "interpose/opencl/ranges.h"

/* For a parameter that must be an SVM pointer, in the context of the call's first object. */
static inline enum pointer_rule cl_svm_rule(const struct call *call)
{
    const struct cl_context_data *data = call->anchor ? call->anchor->context->as_context.adapter_data : NULL;
    return data && !data->has_system_svm ? POINTER_ALLOCATED : POINTER_ANY;
}

#define POINTER(mode, pointer, size, rule) \
    BEFORE_CALL(on_pointer_access(&call, pointer, region_linear(0, size), mode, rule, #pointer))
#define COPIES_POINTERS POINTER(READS, src_ptr, size, POINTER_ANY), POINTER(WRITES, dst_ptr, size, POINTER_ANY)

#endif
