#include "tests/ze_driver/spirv.h"

#include <spirv/unified1/spirv.h>
#include <string.h>

enum { HEADER_WORDS = 5 };

static uint32_t length_of(const uint32_t *instruction)
{
    return *instruction >> SpvWordCountShift;
}

static uint32_t opcode_of(const uint32_t *instruction)
{
    return *instruction & SpvOpCodeMask;
}

/* Word `index` of an instruction; 0, which is no id, if there is none. */
static uint32_t word(const uint32_t *instruction, uint32_t index)
{
    return instruction && index < length_of(instruction) ? instruction[index] : 0;
}

#define FOR_EACH_INSTRUCTION(module) \
    for (uint32_t *at = (module).words + HEADER_WORDS; at < (module).words + (module).count; at += length_of(at))

/* The first instruction of that kind whose word `index` is `id`, or NULL. */
static uint32_t *find(struct spirv module, SpvOp opcode, uint32_t index, uint32_t id)
{
    FOR_EACH_INSTRUCTION(module)
    {
        if (opcode_of(at) == opcode && word(at, index) == id)
            return at;
    }
    return NULL;
}

bool spirv_well_formed(struct spirv module)
{
    if (module.count <= HEADER_WORDS || module.words[0] != SpvMagicNumber)
        return false;
    FOR_EACH_INSTRUCTION(module)
    {
        if (length_of(at) == 0 || length_of(at) > module.words + module.count - at)
            return false;
    }
    return true;
}

static uint32_t scalar_size(struct spirv module, uint32_t type)
{
    const uint32_t *integer = find(module, SpvOpTypeInt, 1, type);
    return word(integer ? integer : find(module, SpvOpTypeFloat, 1, type), 2) / 8;
}

static void set_constant(struct spirv module, uint32_t id, const void *value)
{
    uint32_t *at = find(module, SpvOpSpecConstant, 2, id);
    if (at) {
        size_t size = scalar_size(module, at[1]), room = (length_of(at) - 3) * sizeof *at;
        memset(at + 3, 0, room);
        memcpy(at + 3, value, size < room ? size : room);
        return;
    }
    at = find(module, SpvOpSpecConstantTrue, 2, id);
    at = at ? at : find(module, SpvOpSpecConstantFalse, 2, id);
    if (at)
        *at = length_of(at) << SpvWordCountShift |
              (*(const char *)value ? SpvOpSpecConstantTrue : SpvOpSpecConstantFalse);
}

void spirv_specialize(struct spirv module, const ze_module_constants_t *constants)
{
    FOR_EACH_INSTRUCTION(module)
    {
        if (opcode_of(at) != SpvOpDecorate || word(at, 2) != SpvDecorationSpecId || !at[1])
            continue;
        for (uint32_t i = 0; i < constants->numConstants; i++)
            if (constants->pConstantIds[i] == word(at, 3))
                set_constant(module, at[1], constants->pConstantValues[i]);
    }
}

static const char *entry_point_name(const uint32_t *at)
{
    if (opcode_of(at) != SpvOpEntryPoint || length_of(at) < 4)
        return NULL;
    return memchr(at + 3, 0, (length_of(at) - 3) * sizeof *at) ? (const char *)(at + 3) : NULL;
}

uint32_t spirv_kernel_names(struct spirv module, const char **names, uint32_t room)
{
    uint32_t count = 0;
    FOR_EACH_INSTRUCTION(module)
    {
        const char *name = entry_point_name(at);
        if (name && count < room)
            names[count] = name;
        count += name != NULL;
    }
    return count;
}

static struct parameter parameter_of_type(struct spirv module, uint32_t type)
{
    const uint32_t *pointer = find(module, SpvOpTypePointer, 1, type);
    if (word(pointer, 2) == SpvStorageClassWorkgroup)
        return (struct parameter){PASS_LOCAL, 0};
    if (word(pointer, 2) == SpvStorageClassFunction) /* how a structure is passed by value */
        return (struct parameter){PASS_VALUE, 0};
    if (pointer)
        return (struct parameter){PASS_POINTER, sizeof(void *)};
    const uint32_t *vector = find(module, SpvOpTypeVector, 1, type);
    uint32_t lanes = word(vector, 3) == 3 ? 4 : word(vector, 3);
    return (struct parameter){PASS_VALUE,
                              vector ? lanes * scalar_size(module, word(vector, 2)) : scalar_size(module, type)};
}

bool spirv_signature(struct spirv module, const char *name, struct signature *out)
{
    uint32_t function = 0;
    FOR_EACH_INSTRUCTION(module)
    {
        const char *found = entry_point_name(at);
        if (found && !strcmp(found, name)) {
            out->name = found;
            function = at[2];
        }
        if (opcode_of(at) == SpvOpExecutionMode && word(at, 1) == function && word(at, 2) == SpvExecutionModeLocalSize)
            for (uint32_t axis = 0; axis < 3; axis++)
                out->group_size[axis] = word(at, 3 + axis);
    }
    const uint32_t *type = find(module, SpvOpTypeFunction, 1, word(find(module, SpvOpFunction, 2, function), 4));
    if (!type || length_of(type) < 3 || length_of(type) - 3 > MAX_ARGUMENTS)
        return false;
    out->argument_count = length_of(type) - 3;
    for (uint32_t i = 0; i < out->argument_count; i++)
        out->parameters[i] = parameter_of_type(module, type[3 + i]);
    return true;
}
