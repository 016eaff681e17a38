/* Estimates of a SPIR-V kernel's numbers, which tell spirv_flow.c the branches that the first work-item takes. */
#ifndef TRACER_MODEL_OBJECTS_SPIRV_NUMBERS_H
#define TRACER_MODEL_OBJECTS_SPIRV_NUMBERS_H
#include "tracer/model/objects/spirv_module.h"
#include "tracer/model/objects/spirv_value.h"

/* `at` defines the kernel's parameter. */
void numbers_take_parameter(const struct module *module, uint32_t at, uint32_t index);

struct number number_in(const struct module *module, uint32_t at, uint32_t index);

/* For each instruction in turn. `first` and `second` are the pointers that a load, a store or a copy names. */
void numbers_step(const struct module *module, uint32_t at, struct value first, struct value second);

/* Anything may be stored there from now on. */
static inline void numbers_forget(const struct module *module, struct value pointer)
{
    module->ids[pointer.variable].number = (struct number){.was_stored = true};
}

#endif
