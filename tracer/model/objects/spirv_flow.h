/* Follows a kernel's pointers through its code, to learn which it reads and which it writes. */
#ifndef TRACER_MODEL_OBJECTS_SPIRV_FLOW_H
#define TRACER_MODEL_OBJECTS_SPIRV_FLOW_H
#include "tracer/limits.h"
#include "tracer/model/objects/spirv_module.h"

/* A pointer or an image that the kernel is given: a parameter, or a part of a parameter that is a struct. */
struct flow_source {
    uint32_t parameter, type; /* the second is the pointer's definition */
    uint32_t offset;
    bool is_inner;
};

/* Each mask has a bit for each source. */
struct flow_result {
    struct flow_source sources[MOST_FOLLOWED_POINTERS];
    uint32_t count;
    uint64_t read, written, atomic;
    uint64_t lost;   /* it goes where we do not follow */
    uint64_t needed; /* by the first work-item of the module's `launched` */
};

/* NULL if there is no memory. */
struct flow *flow_new(const struct module *module);
void flow_free(struct flow *flow);

/* Valid until the next call. It has no sources if the code is too long. */
const struct flow_result *flow_follow(struct flow *flow, uint32_t function);

#endif
