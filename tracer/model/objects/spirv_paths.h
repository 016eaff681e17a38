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

/* For each instruction of a kernel, and of what it calls, in turn. A number that equals an id can only hide a need. */
static inline void follow_parameters(const struct module *module, uint32_t at)
{
    uint32_t end = length_of(module, at), first = 3;
    switch (opcode_of(module, at)) {
    case SpvOpStore:
    case SpvOpCopyMemory ... SpvOpCopyMemorySized:
        id_in(module, at, 1)->parameters |= id_in(module, at, 2)->parameters;
        end = 0;
        break;
    case SpvOpLoad:
    case SpvOpCompositeExtract:
        end = 4;
        break;
    case SpvOpExtInst:
        first = 5;
        break;
    case SpvOpFunctionCall:
    case SpvOpAccessChain ... SpvOpPtrAccessChain:
    case SpvOpInBoundsPtrAccessChain:
    case SpvOpConvertFToU ... SpvOpBitCount:
    case SpvOpPhi:
        break;
    default:
        end = 0;
    }
    for (uint32_t i = first; i < end; i++)
        id_in(module, at, 2)->parameters |= id_in(module, at, i)->parameters;
    module->ids->parameters = 0;
}

#endif
