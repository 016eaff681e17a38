#include "tracer/model/objects/spirv.h"

#include "tracer/model/objects/spirv_flow.h"
#include "tracer/os/arena.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { HEADER_WORDS = 5, BOUND_WORD = 3, IMAGE_ACCESS_WORD = 9 };
enum { IS_PACKED = 1 << 30, LARGEST_TYPE_BYTES = 1 << 24 }; /* the first is among an id's attributes */
enum { OP_TYPE_UNTYPED_POINTER = 4417 };                    /* newer than the SPIRV-Headers of Debian 12 */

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

static void decorate(const struct module *module, uint32_t at)
{
    uint32_t decoration = operand(module, at, 2), attribute = operand(module, at, 3);
    if (decoration == SpvDecorationNonWritable)
        id_in(module, at, 1)->attributes |= 1U << SpvFunctionParameterAttributeNoWrite;
    else if (decoration == SpvDecorationBuiltIn)
        id_in(module, at, 1)->built_in = attribute;
    else if (decoration == SpvDecorationCPacked)
        id_in(module, at, 1)->attributes |= IS_PACKED;
    else if (decoration == SpvDecorationFuncParamAttr && attribute <= SpvFunctionParameterAttributeNoReadWrite)
        id_in(module, at, 1)->attributes |= 1U << attribute;
}

uint32_t spirv_member_offset(const struct module *module, uint32_t type, uint32_t index)
{
    bool is_packed = id_in(module, type, 1)->attributes & IS_PACKED;
    uint64_t offset = 0;
    for (uint32_t i = 0; i + 2 < length_of(module, type); i++) {
        const struct id *member = id_in(module, type, i + 2);
        if (!member->alignment || offset >= LARGEST_TYPE_BYTES)
            return UINT32_MAX;
        offset = is_packed ? offset : round_up(offset, member->alignment);
        if (i == index)
            break;
        offset += member->bytes;
    }
    return offset;
}

/* As OpenCL C lays it out, with addresses of 64 bits. */
static void define_type(const struct module *module, uint32_t at)
{
    struct id *type = id_in(module, at, 1);
    const struct id *part = id_in(module, at, 2);
    uint64_t bytes = sizeof(void *), alignment = 0;
    switch (opcode_of(module, at)) {
    case SpvOpTypeInt:
    case SpvOpTypeFloat:
        bytes = operand(module, at, 2) / 8;
        break;
    case SpvOpTypeVector:
        bytes = (uint64_t)part->bytes * (operand(module, at, 3) == 3 ? 4 : operand(module, at, 3));
        break;
    case SpvOpTypeArray:
        bytes = (uint64_t)part->bytes * constant_in(module, at, 3);
        alignment = part->alignment;
        break;
    case SpvOpTypeStruct:
        alignment = 1;
        for (uint32_t i = 2; i < length_of(module, at) && !(type->attributes & IS_PACKED); i++)
            alignment = larger(alignment, id_in(module, at, i)->alignment);
        bytes = round_up((uint64_t)spirv_member_offset(module, at, length_of(module, at)), alignment);
        break;
    default:
        break;
    }
    bool is_known = bytes < LARGEST_TYPE_BYTES && type != module->ids;
    type->definition = at;
    type->bytes = is_known ? bytes : 0;
    type->alignment = !is_known ? 0 : alignment ? alignment : bytes;
}

static bool has_name(const struct module *module, uint32_t at, const char *name)
{
    char own[sizeof "OpenCL.std" + 1];
    copy_string(module, at, 2, own, sizeof own);
    return strcmp(own, name) == 0;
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
        case SpvOpTypeArray:
        case SpvOpTypeStruct:
        case SpvOpTypeImage:
        case SpvOpTypeSampler:
        case SpvOpTypePointer:
        case SpvOpTypePipe:
        case OP_TYPE_UNTYPED_POINTER:
            define_type(module, at);
            break;
        case SpvOpExtInstImport:
            module->library = has_name(module, at, "OpenCL.std") ? operand(module, at, 1) : module->library;
            break;
        case SpvOpUndef:
        case SpvOpConstantTrue ... SpvOpConstant:
        case SpvOpConstantNull:
        case SpvOpFunction:
            id_in(module, at, 2)->definition = at;
            break;
        case SpvOpLabel:
            id_in(module, at, 1)->definition = at;
            break;
        default:
            break;
        }
    }
    module->ids[0] = (struct id){0};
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
    if (!spirv_class_is_global(storage_class))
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

/* Where the code tells more than the declaration does. */
static void refine(struct parameter *parameter, const struct flow_result *flow, uint32_t source)
{
    uint64_t bit = UINT64_C(1) << source;
    parameter->is_volatile = flow->atomic & bit;
    if (parameter->use != PARAMETER_POINTER && parameter->use != PARAMETER_MAY_WRITE)
        return;
    if (flow->written & bit)
        parameter->use = parameter->is_volatile ? PARAMETER_ATOMIC : PARAMETER_MAY_WRITE;
    else if (!(flow->lost & bit))
        parameter->use = flow->read & bit ? PARAMETER_READ : PARAMETER_HANDLE;
}

static bool is_used_member(const struct flow_result *flow, uint32_t source)
{
    return flow->sources[source].is_inner && flow->sources[source].offset <= UINT16_MAX &&
           (flow->read | flow->written) >> source & 1;
}

static void take_flow(struct signature *signature, const struct module *module, const struct flow_result *flow)
{
    struct parameter *member = signature->parameters + signature->count;
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct flow_source *source = &flow->sources[i];
        if (!source->is_inner)
            refine(&signature->parameters[source->parameter], flow, i);
        if (!is_used_member(flow, i) || member == signature->parameters + signature->total)
            continue;
        *member = (struct parameter){PARAMETER_POINTER, .is_member = true, .argument = source->parameter,
                                     .offset = source->offset};
        name_type(module, source->type, member);
        refine(member++, flow, i);
    }
}

static uint32_t count_parameters(const struct module *module, uint32_t function)
{
    uint32_t count = 0;
    for (uint32_t at = function; count <= MOST_SPIRV_PARAMETERS && (at = next_parameter(module, at));)
        count++;
    return count;
}

/* Returns whether to stop. */
typedef bool kernel_visitor(void *argument, const struct module *module, struct flow *follower, uint32_t function,
                            const char *name);

static bool visit_entry_point(const struct module *module, struct flow *follower, uint32_t at, kernel_visitor *visit,
                              void *argument)
{
    uint32_t function = id_in(module, at, 2)->definition;
    if (operand(module, at, 1) != SpvExecutionModelKernel || opcode_of(module, function) != SpvOpFunction)
        return false;
    size_t capacity = length_of(module, at) * sizeof(uint32_t);
    char *name = arena_alloc(capacity);
    copy_string(module, at, 3, name, capacity);
    bool stops = visit(argument, module, follower, function, name);
    arena_free(name, capacity);
    return stops;
}

static bool describe_kernel(void *code, const struct module *module, struct flow *follower, uint32_t function,
                            const char *name)
{
    uint32_t count = count_parameters(module, function);
    if (count > MOST_SPIRV_PARAMETERS || signature_is_known(code_find_signature(code, name)))
        return false;
    const struct flow_result *flow = flow_follow(follower, function);
    uint32_t members = 0;
    for (uint32_t i = 0; i < flow->count; i++)
        members += is_used_member(flow, i);
    struct signature *signature = code_signature_with_members(code, name, count, members);
    if (LOAD(signature->known))
        return false;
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
    take_flow(signature, module, flow);
    STORE(signature->known, true);
    return false;
}

static bool is_needed(void *index, const struct module *module, struct flow *follower, uint32_t function,
                      const char *name)
{
    if (strcmp(name, module->launched->name) != 0 || count_parameters(module, function) != module->launched->count)
        return false;
    const struct flow_result *flow = flow_follow(follower, function);
    for (uint32_t i = 0; i < flow->count; i++)
        if (!flow->sources[i].is_inner && flow->sources[i].parameter == *(uint32_t *)index)
            return flow->needed >> i & 1;
    return false;
}

bool spirv_is_module(const void *bytes, size_t size)
{
    if (!bytes || size < HEADER_WORDS * sizeof(uint32_t))
        return false;
    uint32_t magic = word_at(&(struct module){.bytes = bytes}, 0);
    return magic == SpvMagicNumber || __builtin_bswap32(magic) == SpvMagicNumber;
}

/* Returns whether `visit` has stopped it. */
static bool each_kernel(const void *bytes, size_t size, const struct signature *launched, kernel_visitor *visit,
                        void *argument)
{
    if (!spirv_is_module(bytes, size) || size > UINT32_MAX)
        return false;
    struct module module = {.bytes = bytes, .words = size / sizeof(uint32_t), .launched = launched};
    module.is_swapped = word_at(&module, 0) != SpvMagicNumber;
    module.bound = word_at(&module, BOUND_WORD);
    if (!module.bound || module.bound > MOST_SPIRV_IDS ||
        !(module.ids = arena_try_alloc(module.bound * sizeof *module.ids)))
        return false;
    index_ids(&module);
    struct flow *follower = flow_new(&module);
    bool has_stopped = false;
    EACH_INSTRUCTION (&module, at, HEADER_WORDS) {
        if (follower && !has_stopped && opcode_of(&module, at) == SpvOpEntryPoint)
            has_stopped = visit_entry_point(&module, follower, at, visit, argument);
    }
    flow_free(follower);
    arena_free(module.ids, module.bound * sizeof *module.ids);
    return has_stopped;
}

void spirv_describe(struct code *code, const void *bytes, size_t size)
{
    each_kernel(bytes, size, NULL, describe_kernel, code);
}

bool spirv_shows_need(const void *bytes, size_t size, const struct signature *kernel, uint32_t index)
{
    return each_kernel(bytes, size, kernel, is_needed, &index);
}

size_t spirv_constant_bytes(const void *bytes, size_t size, uint32_t id)
{
    const struct module module = {.bytes = bytes, .words = smaller(size / sizeof(uint32_t), UINT32_MAX)};
    uint32_t target = 0, type = 0;
    EACH_INSTRUCTION (&module, at, HEADER_WORDS) {
        uint32_t opcode = opcode_of(&module, at);
        if (opcode == SpvOpDecorate && operand(&module, at, 2) == SpvDecorationSpecId && operand(&module, at, 3) == id)
            target = operand(&module, at, 1);
        if (opcode >= SpvOpSpecConstantTrue && opcode <= SpvOpSpecConstant && operand(&module, at, 2) == target)
            type = operand(&module, at, 1);
    }
    EACH_INSTRUCTION (&module, at, HEADER_WORDS) {
        uint32_t opcode = opcode_of(&module, at);
        if (opcode >= SpvOpTypeBool && opcode <= SpvOpTypeFloat && operand(&module, at, 1) == type)
            return opcode == SpvOpTypeBool ? 1 : smaller(operand(&module, at, 2) / CHAR_BIT, sizeof(uint64_t));
    }
    return 0;
}
