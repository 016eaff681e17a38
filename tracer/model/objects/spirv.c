#include "tracer/model/objects/spirv.h"

#include "tracer/limits.h"
#include "tracer/os/arena.h"

#include <spirv/unified1/spirv.h>
#include <stdio.h>
#include <string.h>

enum { HEADER_WORDS = 5, BOUND_WORD = 3, IMAGE_ACCESS_WORD = 9 };
enum { OP_TYPE_UNTYPED_POINTER = 4417 }; /* newer than the SPIRV-Headers of Debian 12 */

/* Instructions are named by the index of their first word, and 0 is none. */
struct id {
    uint32_t definition, name;
    uint32_t attributes; /* a bit for each */
};

struct module {
    const char *bytes;
    uint32_t words, bound;
    bool is_swapped;
    struct id *ids; /* id 0 is not valid, and stands for all that are out of range */
    uint32_t first_string;
};

static uint32_t word_at(const struct module *module, uint32_t index)
{
    uint32_t word;
    memcpy(&word, module->bytes + index * sizeof word, sizeof word);
    return module->is_swapped ? __builtin_bswap32(word) : word;
}

/* 0 at the module's end, and for an instruction that does not fit. */
static uint32_t length_of(const struct module *module, uint32_t at)
{
    uint32_t length = at && at < module->words ? word_at(module, at) >> SpvWordCountShift : 0;
    return length <= module->words - at ? length : 0;
}

static uint32_t opcode_of(const struct module *module, uint32_t at)
{
    return length_of(module, at) ? word_at(module, at) & SpvOpCodeMask : 0;
}

static uint32_t operand(const struct module *module, uint32_t at, uint32_t index)
{
    return index < length_of(module, at) ? word_at(module, at + index) : UINT32_MAX;
}

static struct id *id_in(const struct module *module, uint32_t at, uint32_t index)
{
    uint32_t id = operand(module, at, index);
    return &module->ids[id < module->bound ? id : 0];
}

/* A character of the string that starts at an operand, and 0 past the instruction's end. */
static char character(const struct module *module, uint32_t at, uint32_t first, size_t index)
{
    size_t word = first + index / sizeof(uint32_t);
    return (char)(word < length_of(module, at) ? operand(module, at, word) >> index % sizeof(uint32_t) * 8 : 0);
}

static void copy_string(const struct module *module, uint32_t at, uint32_t first, char *text, size_t capacity)
{
    size_t length = 0;
    while (length + 1 < capacity && (text[length] = character(module, at, first, length)))
        length++;
    text[length] = '\0';
}

#define EACH_INSTRUCTION(module, at, first) \
    for (uint32_t at = (first); length_of(module, at); (at) += length_of(module, at))

static void decorate(const struct module *module, uint32_t at)
{
    uint32_t decoration = operand(module, at, 2), attribute = operand(module, at, 3);
    if (decoration == SpvDecorationNonWritable)
        id_in(module, at, 1)->attributes |= 1U << SpvFunctionParameterAttributeNoWrite;
    else if (decoration == SpvDecorationFuncParamAttr && attribute <= SpvFunctionParameterAttributeNoReadWrite)
        id_in(module, at, 1)->attributes |= 1U << attribute;
}

static void index_ids(struct module *module)
{
    EACH_INSTRUCTION (module, at, HEADER_WORDS) {
        switch (opcode_of(module, at)) {
        case SpvOpName:
            id_in(module, at, 1)->name = at;
            break;
        case SpvOpString:
            module->first_string = module->first_string ? module->first_string : at;
            break;
        case SpvOpDecorate:
            decorate(module, at);
            break;
        case SpvOpGroupDecorate:
            for (uint32_t i = 2; i < length_of(module, at); i++)
                id_in(module, at, i)->attributes |= id_in(module, at, 1)->attributes;
            break;
        case SpvOpTypeInt:
        case SpvOpTypeFloat:
        case SpvOpTypeVector:
        case SpvOpTypeImage:
        case SpvOpTypeSampler:
        case SpvOpTypePointer:
        case SpvOpTypePipe:
        case OP_TYPE_UNTYPED_POINTER:
            id_in(module, at, 1)->definition = at;
            break;
        case SpvOpFunction:
            id_in(module, at, 2)->definition = at;
            break;
        default:
            break;
        }
    }
    module->ids[0] = (struct id){0};
}

/* The function's parameter after instruction `at`, or 0. */
static uint32_t next_parameter(const struct module *module, uint32_t at)
{
    do
        at += length_of(module, at);
    while (opcode_of(module, at) == SpvOpLine || opcode_of(module, at) == SpvOpNoLine);
    return opcode_of(module, at) == SpvOpFunctionParameter ? at : 0;
}

/* The source's qualifiers, where the translator has kept them: "kernel_arg_type_qual.NAME.const,,restrict,". */
struct qualifiers {
    uint32_t at;
    size_t next;
};

static bool skip_text(const struct module *module, struct qualifiers *place, const char *text)
{
    size_t length = 0;
    while (text[length] && character(module, place->at, 2, place->next + length) == text[length])
        length++;
    place->next += text[length] ? 0 : length;
    return !text[length];
}

static struct qualifiers find_qualifiers(const struct module *module, const char *kernel)
{
    for (uint32_t at = module->first_string; opcode_of(module, at) == SpvOpString; at += length_of(module, at)) {
        struct qualifiers place = {at, 0};
        if (skip_text(module, &place, "kernel_arg_type_qual.") && skip_text(module, &place, kernel) &&
            skip_text(module, &place, "."))
            return place;
    }
    return (struct qualifiers){0};
}

/* Moves on to the next parameter's. */
static bool says_const(const struct module *module, struct qualifiers *place)
{
    bool is_const = false;
    while (character(module, place->at, 2, place->next) && !skip_text(module, place, ",")) {
        if (skip_text(module, place, "const"))
            is_const = true;
        else
            place->next++;
    }
    return is_const;
}

/* An optimiser that has followed all of a pointer's uses marks it NoCapture, and NoWrite too if that is so. Without
 * that mark or the source's qualifiers, a missing NoWrite says nothing. */
static enum parameter_use pointer_use(uint32_t storage_class, uint32_t attributes, bool has_qualifiers)
{
    if (storage_class == SpvStorageClassUniformConstant)
        return PARAMETER_READ;
    if (storage_class != SpvStorageClassCrossWorkgroup && storage_class != SpvStorageClassGeneric &&
        storage_class != SpvStorageClassDeviceOnlyINTEL && storage_class != SpvStorageClassHostOnlyINTEL)
        return PARAMETER_VALUE;
    if (attributes & 1U << SpvFunctionParameterAttributeNoReadWrite)
        return PARAMETER_HANDLE;
    if (attributes & 1U << SpvFunctionParameterAttributeNoWrite)
        return PARAMETER_READ;
    return has_qualifiers || attributes & 1U << SpvFunctionParameterAttributeNoCapture ? PARAMETER_MAY_WRITE
                                                                                       : PARAMETER_POINTER;
}

static enum parameter_use use_of(const struct module *module, uint32_t type, uint32_t attributes, bool has_qualifiers)
{
    switch (opcode_of(module, type)) {
    case SpvOpTypePointer:
    case OP_TYPE_UNTYPED_POINTER:
        return pointer_use(operand(module, type, 2), attributes, has_qualifiers);
    case SpvOpTypeImage: {
        uint32_t access = operand(module, type, IMAGE_ACCESS_WORD);
        return access == SpvAccessQualifierReadOnly    ? PARAMETER_READ
               : access == SpvAccessQualifierWriteOnly ? PARAMETER_WRITE
                                                       : PARAMETER_MAY_WRITE;
    }
    case SpvOpTypeSampler:
    case SpvOpTypePipe:
        return PARAMETER_HANDLE;
    default:
        return PARAMETER_VALUE;
    }
}

/* SPIR-V does not keep whether an integer has a sign. */
static const char *scalar_name(const struct module *module, uint32_t type)
{
    uint32_t bits = operand(module, type, 2);
    if (opcode_of(module, type) == SpvOpTypeFloat)
        return bits == 16 ? "half" : bits == 32 ? "float" : "double";
    if (opcode_of(module, type) == SpvOpTypeInt)
        return bits == 8 ? "char" : bits == 16 ? "short" : bits == 32 ? "int" : "long";
    return NULL;
}

static void name_type(const struct module *module, uint32_t type, struct parameter *parameter)
{
    bool is_pointer = opcode_of(module, type) == SpvOpTypePointer;
    parameter->is_local = is_pointer && operand(module, type, 2) == SpvStorageClassWorkgroup;
    type = is_pointer ? id_in(module, type, 3)->definition : type;
    uint32_t width = opcode_of(module, type) == SpvOpTypeVector ? operand(module, type, 3) : 0;
    const char *scalar = scalar_name(module, width ? id_in(module, type, 2)->definition : type);
    if (scalar)
        snprintf(parameter->type, sizeof parameter->type, "%s%.0u%s", scalar, width, is_pointer ? "*" : "");
}

/* Translators make the entry point a function that only passes its parameters on, and leave the names on the callee. */
static uint32_t wrapped_function(const struct module *module, uint32_t function, uint32_t count)
{
    uint32_t at = function;
    while (next_parameter(module, at))
        at = next_parameter(module, at);
    at += length_of(module, at);
    if (opcode_of(module, at) != SpvOpLabel)
        return 0;
    at += length_of(module, at);
    if (opcode_of(module, at) != SpvOpFunctionCall || length_of(module, at) != 4 + count)
        return 0;
    for (uint32_t i = 0, parameter = function; i < count; i++) {
        parameter = next_parameter(module, parameter);
        if (operand(module, at, 4 + i) != operand(module, parameter, 2))
            return 0;
    }
    return id_in(module, at, 3)->definition;
}

static void describe_kernel(struct code *code, const struct module *module, uint32_t function, const char *name)
{
    uint32_t count = 0;
    for (uint32_t at = function; count <= MOST_SPIRV_PARAMETERS && (at = next_parameter(module, at));)
        count++;
    struct signature *signature = count <= MOST_SPIRV_PARAMETERS ? code_signature(code, name, count) : NULL;
    if (!signature || LOAD(signature->known))
        return;
    struct qualifiers qualifiers = find_qualifiers(module, name);
    uint32_t at = function, inner = wrapped_function(module, function, count);
    for (struct parameter *parameter = signature->parameters; parameter < signature->parameters + count; parameter++) {
        at = next_parameter(module, at);
        inner = next_parameter(module, inner);
        const struct id *id = id_in(module, at, 2);
        uint32_t attributes =
            id->attributes | (says_const(module, &qualifiers) ? 1U << SpvFunctionParameterAttributeNoWrite : 0);
        parameter->use = use_of(module, id_in(module, at, 1)->definition, attributes, qualifiers.at != 0);
        name_type(module, id_in(module, at, 1)->definition, parameter);
        copy_string(module, id->name ? id->name : id_in(module, inner, 2)->name, 2, parameter->name,
                    sizeof parameter->name);
    }
    STORE(signature->known, true);
}

static void describe_entry_point(struct code *code, const struct module *module, uint32_t at)
{
    uint32_t function = id_in(module, at, 2)->definition;
    if (operand(module, at, 1) != SpvExecutionModelKernel || opcode_of(module, function) != SpvOpFunction)
        return;
    size_t capacity = length_of(module, at) * sizeof(uint32_t);
    char *name = arena_alloc(capacity);
    copy_string(module, at, 3, name, capacity);
    describe_kernel(code, module, function, name);
    arena_free(name, capacity);
}

bool spirv_is_module(const void *bytes, size_t size)
{
    if (!bytes || size < HEADER_WORDS * sizeof(uint32_t))
        return false;
    uint32_t magic = word_at(&(struct module){.bytes = bytes}, 0);
    return magic == SpvMagicNumber || __builtin_bswap32(magic) == SpvMagicNumber;
}

void spirv_describe(struct code *code, const void *bytes, size_t size)
{
    if (!spirv_is_module(bytes, size) || size > UINT32_MAX)
        return;
    struct module module = {.bytes = bytes, .words = size / sizeof(uint32_t)};
    module.is_swapped = word_at(&module, 0) != SpvMagicNumber;
    module.bound = word_at(&module, BOUND_WORD);
    if (!module.bound || module.bound > MOST_SPIRV_IDS ||
        !(module.ids = arena_try_alloc(module.bound * sizeof *module.ids)))
        return;
    index_ids(&module);
    EACH_INSTRUCTION (&module, at, HEADER_WORDS) {
        if (opcode_of(&module, at) == SpvOpEntryPoint)
            describe_entry_point(code, &module, at);
    }
    arena_free(module.ids, module.bound * sizeof *module.ids);
}
