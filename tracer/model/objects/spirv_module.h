/* Safe access to the instructions of a SPIR-V module, for the files that read one. */
#ifndef TRACER_MODEL_OBJECTS_SPIRV_MODULE_H
#define TRACER_MODEL_OBJECTS_SPIRV_MODULE_H
#include "tracer/model/objects/signature.h"

#include <spirv/unified1/spirv.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* What spirv_numbers.c knows of a value, or of what a private variable holds. */
struct number {
    struct estimate estimate; /* of each lane */
    bool was_stored;
    uint32_t type;                    /* its definition */
    const struct parameter *argument; /* the vector or structure that it is, or NULL */
};

/* Instructions are named by the index of their first word, and 0 is none. */
struct id {
    uint32_t definition, name;
    uint32_t attributes;       /* a bit for each */
    uint32_t bytes, alignment; /* of a type, or 0 */
    uint32_t built_in;         /* that it points into, or 0 */
    struct number number;
};

struct module {
    const char *bytes;
    uint32_t words, bound;
    bool is_swapped;
    struct id *ids; /* id 0 is not valid, and stands for all that are out of range */
    uint32_t first_string;
    uint32_t library;                 /* the id of the instruction set "OpenCL.std" */
    const struct signature *launched; /* the kernel whose first work-item is followed, or NULL */
};

static inline uint32_t word_at(const struct module *module, uint32_t index)
{
    uint32_t word;
    memcpy(&word, module->bytes + index * sizeof word, sizeof word);
    return module->is_swapped ? __builtin_bswap32(word) : word;
}

/* 0 at the module's end, and for an instruction that does not fit. */
static inline uint32_t length_of(const struct module *module, uint32_t at)
{
    uint32_t length = at && at < module->words ? word_at(module, at) >> SpvWordCountShift : 0;
    return length <= module->words - at ? length : 0;
}

static inline uint32_t opcode_of(const struct module *module, uint32_t at)
{
    return length_of(module, at) ? word_at(module, at) & SpvOpCodeMask : 0;
}

static inline uint32_t operand(const struct module *module, uint32_t at, uint32_t index)
{
    return index < length_of(module, at) ? word_at(module, at + index) : UINT32_MAX;
}

static inline struct id *id_in(const struct module *module, uint32_t at, uint32_t index)
{
    uint32_t id = operand(module, at, index);
    return &module->ids[id < module->bound ? id : 0];
}

/* The low word of an operand that is a constant, or else UINT32_MAX. */
static inline uint32_t constant_in(const struct module *module, uint32_t at, uint32_t index)
{
    uint32_t definition = id_in(module, at, index)->definition;
    return opcode_of(module, definition) == SpvOpConstantNull ? 0
           : opcode_of(module, definition) == SpvOpConstant   ? operand(module, definition, 3)
                                                              : UINT32_MAX;
}

static inline bool spirv_class_is_global(uint32_t storage_class)
{
    return storage_class == SpvStorageClassCrossWorkgroup || storage_class == SpvStorageClassGeneric ||
           storage_class == SpvStorageClassDeviceOnlyINTEL || storage_class == SpvStorageClassHostOnlyINTEL;
}

/* Where member `index` of the struct that `type` defines begins, or for the count of its members where they end.
 * UINT32_MAX if that is not known. */
uint32_t spirv_member_offset(const struct module *module, uint32_t type, uint32_t index);

/* The function's parameter after instruction `at`, or 0. */
static inline uint32_t next_parameter(const struct module *module, uint32_t at)
{
    do
        at += length_of(module, at);
    while (opcode_of(module, at) == SpvOpLine || opcode_of(module, at) == SpvOpNoLine);
    return opcode_of(module, at) == SpvOpFunctionParameter ? at : 0;
}

#define EACH_INSTRUCTION(module, at, first) \
    for (uint32_t at = (first); length_of(module, at); (at) += length_of(module, at))

#endif
