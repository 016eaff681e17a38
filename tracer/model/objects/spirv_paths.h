/* The paths through a SPIR-V kernel and its tests against bounds, by which spirv_flow.c finds NEED_PLAIN. */
#ifndef TRACER_MODEL_OBJECTS_SPIRV_PATHS_H
#define TRACER_MODEL_OBJECTS_SPIRV_PATHS_H
#include "tracer/model/objects/spirv_module.h"

enum { LONGEST_WAY_OUT = 4 };

/* The sources that some path to a place has left alone: one that has touched no memory yet, and one that has. */
struct paths {
    uint64_t idle, working;
};

/* For the definition of a label. */
static inline bool only_returns(const struct module *module, uint32_t label)
{
    for (int jumps = 0; jumps < LONGEST_WAY_OUT && opcode_of(module, label + 2) == SpvOpBranch; jumps++)
        label = id_in(module, label + 2, 1)->definition;
    return opcode_of(module, label + 2) == SpvOpReturn;
}

static inline bool add_paths(struct paths *paths, struct paths more)
{
    bool grows = more.idle & ~paths->idle || more.working & ~paths->working;
    *paths = (struct paths){paths->idle | more.idle, paths->working | more.working};
    return grows;
}

/* For each instruction in turn. */
static inline void follow_index(const struct module *module, uint32_t at)
{
    bool first = id_in(module, at, 3)->is_of_index, second = id_in(module, at, 4)->is_of_index;
    struct id *result = id_in(module, at, 2);
    switch (opcode_of(module, at)) {
    case SpvOpStore:
        id_in(module, at, 1)->is_of_index |= result->is_of_index;
        break;
    case SpvOpLoad:
    case SpvOpCompositeExtract:
    case SpvOpUConvert ... SpvOpSConvert:
        result->is_of_index = first;
        break;
    case SpvOpIAdd ... SpvOpIMul:
    case SpvOpShiftRightLogical ... SpvOpBitwiseAnd:
    case SpvOpUGreaterThan ... SpvOpSLessThanEqual:
        result->is_of_index = first || second;
        break;
    case SpvOpLogicalOr ... SpvOpLogicalAnd:
        result->is_of_index = first && second;
        break;
    case SpvOpSelect:
        result->is_of_index = first && (second || id_in(module, at, 5)->is_of_index);
        break;
    default:
        break;
    }
    module->ids->is_of_index = false;
}

/* For each instruction of a kernel, and of what it calls, in turn. */
static inline void follow_bounds(const struct module *module, uint32_t at)
{
    struct id *result = id_in(module, at, 2);
    uint64_t first = id_in(module, at, 3)->bounds, both = first | id_in(module, at, 4)->bounds;
    switch (opcode_of(module, at)) {
    case SpvOpStore:
        id_in(module, at, 1)->bounds |= result->bounds;
        break;
    case SpvOpLoad:
    case SpvOpConvertFToU ... SpvOpFConvert:
        result->bounds = first;
        break;
    case SpvOpIAdd ... SpvOpFMod:
    case SpvOpShiftRightLogical ... SpvOpBitwiseAnd:
        result->bounds = result->is_of_index ? 0 : both;
        break;
    case SpvOpLogicalOr ... SpvOpSLessThanEqual:
    case SpvOpPhi:
        result->bounds = both | id_in(module, at, 5)->bounds;
        break;
    case SpvOpExtInst: /* such as min */
        result->bounds = id_in(module, at, 5)->bounds | id_in(module, at, 6)->bounds;
        break;
    default:
        break;
    }
    module->ids->bounds = 0;
}

#endif
