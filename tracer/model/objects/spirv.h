/* Reads what the kernels of a SPIR-V module declare about their parameters, and do with them. The bytes are the
 * program's, so nothing in them is trusted. Any thread may call this. */
#ifndef TRACER_MODEL_OBJECTS_SPIRV_H
#define TRACER_MODEL_OBJECTS_SPIRV_H
#include "tracer/model/objects/signature.h"

bool spirv_is_module(const void *bytes, size_t size);

/* Gives `code` a known signature for each kernel that can be read. Anything else is passed over. */
void spirv_describe(struct code *code, const void *bytes, size_t size);

/* See signature_plainly_needs. */
bool spirv_shows_need(const void *bytes, size_t size, const struct signature *kernel, uint32_t index);

/* The size of a specialization constant's value, at most 8, or 0 if there is none of that id. */
size_t spirv_constant_bytes(const void *bytes, size_t size, uint32_t id);

#endif
