/* What a call calls. LLVM's integers have no sign, so a built-in function's parameters come from its mangled name. */
#include "report/instrument/kernel.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct demangler {
    struct kernel *kernel;
    const char *whole, *at;
    LIST(struct c_type) seen; /* what later parts may refer to */
};

static bool take(struct demangler *reader, const char *prefix)
{
    bool is_there = starts_with(reader->at, prefix);
    reader->at += is_there ? strlen(prefix) : 0;
    return is_there;
}

static unsigned take_number(struct demangler *reader, int base)
{
    char *end;
    unsigned number = strtoul(reader->at, &end, base);
    reader->at = end;
    return number;
}

static const char *take_name(struct demangler *reader)
{
    size_t length = take_number(reader, 10);
    length = strnlen(reader->at, length);
    reader->at += length;
    return intern_part(reader->at - length, length);
}

static struct c_type remembered(struct demangler *reader, struct c_type type)
{
    return *list_add(&reader->seen) = type;
}

static struct c_type take_type(struct demangler *reader)
{
    static const struct {
        const char *code, *name;
        unsigned bytes;
    } scalars[] = {{"b", "bool", 1},   {"c", "char", 1},   {"a", "char", 1},  {"h", "uchar", 1}, {"s", "short", 2},
                   {"t", "ushort", 2}, {"i", "int", 4},    {"j", "uint", 4},  {"l", "long", 8},  {"m", "ulong", 8},
                   {"f", "float", 4},  {"d", "double", 8}, {"Dh", "half", 2}, {"v", "void", 1}};
    for (size_t i = 0; i < LENGTH_OF(scalars); i++)
        if (take(reader, scalars[i].code))
            return (struct c_type){scalars[i].name, scalars[i].bytes, .lanes = 1};
    struct c_type type;
    if (take(reader, "Dv")) {
        unsigned lanes = take_number(reader, 10);
        take(reader, "_");
        type = take_type(reader);
        return remembered(reader, (struct c_type){format("%s%u", type.name, lanes), type.bytes * (lanes + (lanes == 3)),
                                                  .lanes = lanes});
    }
    if (take(reader, "U7_Atomic")) {
        type = take_type(reader);
        type.is_atomic = true;
    } else if (take(reader, "P")) {
        type = take_type(reader);
        type.is_pointer = true;
    } else if (*reader->at && strchr("UVKr", *reader->at)) {
        while (!starts_with(reader->at, "U7_Atomic") && take(reader, "U"))
            take_name(reader);
        reader->at += strspn(reader->at, "VKr");
        type = take_type(reader);
    } else if (isdigit((unsigned char)*reader->at)) {
        const char *name = take_name(reader);
        type = (struct c_type){starts_with(name, "ocl_") ? NULL : name, sizeof(int), .lanes = 1};
    } else {
        size_t index = !take(reader, "S") ? SIZE_MAX : *reader->at == '_' ? 0 : take_number(reader, 36) + 1;
        if (index >= reader->seen.count || !take(reader, "_"))
            refuse(reader->kernel, "calls %s", reader->whole);
        return reader->seen.items[index];
    }
    return remembered(reader, type);
}

static const struct {
    const char *prefix;
    enum call_kind kind;
} kinds[] = {
    {"barrier", CALL_BARRIER},
    {"work_group_barrier", CALL_BARRIER},
    {"wait_group_events", CALL_BARRIER},
    {"work_group_", CALL_OF_GROUP},
    {"sub_group_", CALL_OF_SUB_GROUP},
    {"intel_sub_group_", CALL_OF_SUB_GROUP},
    {"vload", CALL_VECTOR_LOAD},
    {"vstore", CALL_VECTOR_STORE},
    {"atomic_work_item_fence", CALL_FENCE},
    {"mem_fence", CALL_FENCE},
    {"read_mem_fence", CALL_FENCE},
    {"write_mem_fence", CALL_FENCE},
    {"atom", CALL_ATOMIC},
    {"fract", CALL_SECOND_RESULT},
    {"frexp", CALL_SECOND_RESULT},
    {"lgamma_r", CALL_SECOND_RESULT},
    {"modf", CALL_SECOND_RESULT},
    {"remquo", CALL_SECOND_RESULT},
    {"sincos", CALL_SECOND_RESULT},
    {"async_work_group_copy", CALL_GROUP_COPY},
    {"async_work_group_strided_copy", CALL_GROUP_COPY},
    {"prefetch", CALL_IGNORED},
    {"llvm.lifetime.", CALL_IGNORED},
    {"llvm.dbg.", CALL_IGNORED},
    {"llvm.assume", CALL_IGNORED},
    {"llvm.experimental.noalias", CALL_IGNORED},
    {"llvm.memcpy.", CALL_COPY},
    {"llvm.memset.", CALL_FILL},
    {"llvm.fmuladd.", CALL_PLAIN},
    {"llvm.expect.", CALL_PLAIN},
    {"llvm.fabs.", CALL_PLAIN},
    {"__translate_sampler_initializer", CALL_SAMPLER},
    {"printf", CALL_PRINT},
};

const struct callee *callee_of(struct kernel *kernel, LLVMValueRef call)
{
    LLVMValueRef function = LLVMGetCalledValue(call);
    if (!LLVMIsAFunction(function))
        refuse(kernel, LLVMIsAInlineAsm(function) ? "has inline assembly" : "calls a function through a pointer");
    struct demangler reader = {kernel, name_of(function), name_of(function), {0}};
    if (!LLVMIsDeclaration(function))
        refuse(kernel, "calls %s recursively", reader.whole);
    struct callee *callee = allocate(sizeof *callee);
    bool is_known = take(&reader, "_Z");
    callee->name = is_known ? take_name(&reader) : reader.whole;
    while (is_known && *reader.at && *reader.at != '.' && callee->count < LLVMGetNumArgOperands(call) &&
           callee->count < MOST_CALL_PARAMETERS && strcmp(callee->name, "printf") != 0)
        callee->parameters[callee->count++] = take_type(&reader);
    free(reader.seen.items);
    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        if (starts_with(callee->name, kinds[i].prefix) &&
            (is_known || kinds[i].kind == CALL_PRINT || strpbrk(kinds[i].prefix, ".") || *callee->name == '_')) {
            callee->kind = kinds[i].kind;
            return callee;
        }
    if (!is_known || callee->count != LLVMGetNumArgOperands(call) || starts_with(callee->name, "async_") ||
        starts_with(callee->name, "__spirv_") || !*callee->name)
        refuse(kernel, "calls %s", *callee->name ? callee->name : reader.whole);
    return callee;
}
