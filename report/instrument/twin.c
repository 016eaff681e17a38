/* Puts a twin together: its parameters, its memory, and what the preload must know of it. */
#include "report/instrument/kernel.h"
#include "report/instrument/reply.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LONG_CHECKS = 16 }; /* each takes Intel's compiler up to 0.1 s */

/* report/build.mk names the same files as prerequisites. */
#define EMBED(name, path)                                                                    \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))
EMBED(report_source, "kernels/checks/report.h");
EMBED(bounds_source, "kernels/checks/bounds.cl");
EMBED(shadows_source, "kernels/checks/shadows.cl");

void refuse(struct kernel *kernel, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    kernel->why_refused = format("it %s", format_list(pattern, arguments));
    va_end(arguments);
    longjmp(kernel->refusal, 1);
}

void note_gap(struct kernel *kernel, const char *gap)
{
    if (!kernel->gaps || !strstr(kernel->gaps, gap))
        kernel->gaps = kernel->gaps ? format("%s; %s", kernel->gaps, gap) : gap;
}

void emit(struct kernel *kernel, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    vfprintf(kernel->body, pattern, arguments);
    va_end(arguments);
    fputc('\n', kernel->body);
}

static const char *parameter_name(const struct kernel *kernel, unsigned index)
{
    const char *name = kernel_metadata(kernel->function, "kernel_arg_name", index);
    return name ? name : name_of(LLVMGetParam(kernel->function, index));
}

static const char *struct_parameter(struct kernel *kernel, unsigned index, LLVMTypeRef type)
{
    LLVMAttributeRef aligned = LLVMGetEnumAttributeAtIndex(kernel->function, index + 1, attribute_kind("align"));
    unsigned long long bytes = LLVMABISizeOfType(kernel->layout, type);
    unsigned alignment = aligned ? LLVMGetEnumAttributeValue(aligned) : LLVMABIAlignmentOfType(kernel->layout, type);
    const char *unit = alignment >= 8 ? "ulong" : alignment == 4 ? "uint" : alignment == 2 ? "ushort" : "uchar";
    add_object(kernel, LLVMGetParam(kernel->function, index),
               (struct object){.space = TWIN_PRIVATE,
                               .parameter = (int)index,
                               .name = parameter_name(kernel, index),
                               .base = format("&a%u", index),
                               .bytes = bytes});
    fprintf(kernel->head, "typedef struct __attribute__((aligned(%u))) { %s units[%llu]; } xs_struct%u;\n", alignment,
            unit, bytes / (alignment < 8 ? alignment : 8), index);
    return format("xs_struct%u", index);
}

/* Its type in C. */
static const char *read_parameter(struct kernel *kernel, unsigned index)
{
    LLVMValueRef function = kernel->function, value = LLVMGetParam(function, index);
    LLVMAttributeRef by_value = LLVMGetEnumAttributeAtIndex(function, index + 1, attribute_kind("byval"));
    const char *type = kernel_metadata(function, "kernel_arg_base_type", index);
    const char *qualifiers = kernel_metadata(function, "kernel_arg_type_qual", index);
    table_put(&kernel->handles, (uintptr_t)value, (void *)format("a%u", index));
    if (by_value)
        return struct_parameter(kernel, index, LLVMGetTypeAttributeValue(by_value));
    if (!is_pointer(LLVMTypeOf(value)))
        return type_in_c(kernel, LLVMTypeOf(value));
    if (!type || (qualifiers && strstr(qualifiers, "pipe")))
        refuse(kernel, type ? "takes a pipe" : "does not tell the types of its parameters");
    if (strcmp(type, "sampler_t") == 0)
        return type;
    if (starts_with(type, "image") && ends_with(type, "_t"))
        return format("__%s %s", kernel_metadata(function, "kernel_arg_access_qual", index), type);
    if (!ends_with(type, "*"))
        refuse(kernel, "takes a %s", type);
    enum twin_space space = space_of(kernel, value);
    const char *pointer = format("%s uchar *", space_in_c(space));
    add_object(kernel, value,
               (struct object){.space = space,
                               .parameter = (int)index,
                               .name = parameter_name(kernel, index),
                               .base = format("((%s)a%u - xs_lead%u)", pointer, index, index),
                               .size = format("xs_bytes%u", index)});
    /* Some drivers align local memory by the type that it is declared with. */
    if (space == TWIN_LOCAL)
        return "__local ulong16 *";
    return LLVMGetEnumAttributeAtIndex(function, index + 1, attribute_kind("noalias")) ? format("%srestrict", pointer)
                                                                                       : pointer;
}

static const struct object *pointer_parameter(const struct kernel *kernel, unsigned index)
{
    const struct object *object =
        table_get(&kernel->objects_by_value, (uintptr_t)LLVMGetParam(kernel->function, index));
    return object && object->space != TWIN_PRIVATE ? object : NULL;
}

static void write_head(struct kernel *kernel, FILE *out, const text_list *types)
{
    LLVMValueRef function = kernel->function;
    const char *size = "reqd_work_group_size", *sub_group = kernel_metadata(function, "intel_reqd_sub_group_size", 0);
    fputs("__kernel ", out);
    if (kernel_metadata(function, size, 2))
        fprintf(out, "__attribute__((%s(%s, %s, %s))) ", size, kernel_metadata(function, size, 0),
                kernel_metadata(function, size, 1), kernel_metadata(function, size, 2));
    if (sub_group)
        fprintf(out, "__attribute__((intel_reqd_sub_group_size(%s))) ", sub_group);
    fputs("void " TWIN_ENTRY "(", out);
    foreach (type, types)
        fprintf(out, "%s a%td, ", *type, type - types->items);
    fputs("__global uchar *xs_scratch, __local ulong *xs_local, uint xs_local_words", out);
    for (unsigned i = 0; i < types->count; i++)
        if (pointer_parameter(kernel, i))
            fprintf(out, ", long xs_lead%u, ulong xs_bytes%u, ulong xs_layout%u", i, i, i);
    fputs(")\n{\n", out);
}

static void declare_memory(struct kernel *kernel, FILE *out, const struct object *object)
{
    unsigned alignment = object->alignment > sizeof(uint64_t) ? object->alignment : sizeof(uint64_t),
             spare_alignment = 1;
    while (spare_alignment < object->widest)
        spare_alignment *= 2;
    alignment = alignment > spare_alignment ? alignment : spare_alignment;
    unsigned long long spare = (object->bytes + spare_alignment - 1) / spare_alignment * spare_alignment;
    unsigned long long words = (spare + spare_alignment + sizeof(uint32_t) - 1) / sizeof(uint32_t);
    fprintf(out, "#define %s_spare %llu\n%s uint %s[%llu] __attribute__((aligned(%u)))", object->base, spare,
            space_in_c(object->space), object->base, words, alignment);
    if (object->space == TWIN_CONSTANT) {
        uint32_t *content = allocate(words * sizeof *content);
        constant_bytes(kernel, LLVMGetInitializer(object->value), (unsigned char *)content);
        for (size_t i = 0; i < words; i++)
            fprintf(out, "%s%#x", !i ? " = {" : i % 16 ? "," : ",\n", content[i]);
        fputs("}", out);
        free(content);
    }
    fputs(object->space == TWIN_PRIVATE && starts_with_zeros(kernel) ? " = {0};\n" : ";\n", out);
    if (object->held)
        fprintf(out, "ulong4 %s_held[%llu] = {0};\n", object->base, spare / sizeof(uint64_t) + 1);
}

static void declare_all_memory(struct kernel *kernel, FILE *out, bool is_constant)
{
    static const char *const spares[TWIN_NO_POINTER] = {
        [TWIN_PRIVATE] = "private", [TWIN_CONSTANT] = "constant", [TWIN_LOCAL] = "local"};
    foreach (object, &kernel->objects)
        if ((*object)->is_padded && ((*object)->space == TWIN_CONSTANT) == is_constant)
            declare_memory(kernel, out, *object);
    for (enum twin_space space = 0; space < TWIN_NO_POINTER; space++)
        if (kernel->needs_spare[space] && spares[space] && (space == TWIN_CONSTANT) == is_constant)
            fprintf(out, "%s uchar xs_spare_%s[%d] __attribute__((aligned(%d)))%s;\n", space_in_c(space), spares[space],
                    SPARE_BYTES, SPARE_BYTES, is_constant ? " = {0}" : "");
}

static bool has_local_shadow(const struct kernel *kernel)
{
    foreach (object, &kernel->objects)
        if ((*object)->space == TWIN_LOCAL && is_shadowed(kernel, *object))
            return true;
    return false;
}

static void choose_shape(struct kernel *kernel)
{
    kernel->has_meetings = (kernel->may_diverge || kernel->confuses_driver) && !kernel->has_collectives;
    if (kernel->may_diverge && kernel->has_collectives)
        note_gap(kernel, "whether all work-items reach its barriers, as it also uses functions of groups");
}

static struct bytes write_source(struct kernel *kernel)
{
    struct bytes source, head, body;
    text_list types = {0};
    kernel->head = collect(&head);
    kernel->body = collect(&body);
    for (unsigned i = 0; i < LLVMCountParams(kernel->function); i++) {
        const char *type = read_parameter(kernel, i);
        *list_add(&types) = type;
    }
    add_site(kernel, NULL, (struct twin_site){.parameter = TWIN_NO_PARAMETER});
    read_blocks(kernel);
    find_origins(kernel);
    find_accesses(kernel);
    study_flow(kernel);
    find_used_lanes(kernel);
    find_stale_values(kernel);
    choose_shape(kernel);
    emit_statements(kernel);
    collect_end(kernel->head);
    collect_end(kernel->body);

    bool needs_no_branch = (kernel->takes_turns || kernel->is_for_level_zero) && kernel->has_conditional_barrier;
    FILE *out = collect(&source);
    fprintf(out, "#define XS_IS_LARGE %d\n", kernel->global_checks > MOST_LONG_CHECKS);
    fprintf(out, "#define XS_TAKES_TURNS %d\n#define XS_TELLS_HOST %d\n#define XS_CHECKS_ALL %d\n%s%s%s%s",
            kernel->takes_turns, kernel->is_for_level_zero, kernel->checks_all, report_source, bounds_source,
            kernel->checks_all ? shadows_source : "", head.data);
    declare_all_memory(kernel, out, true);
    write_head(kernel, out, &types);
    declare_all_memory(kernel, out, false);
    declare_variables(kernel, out);
    fprintf(out, "ulong xs_bad = 0;\nuint xs_stale = 0, xs_epoch = 0;\n%s%s%s%s",
            kernel->checks_all ? "XS_BEGIN_SHADOWS;\n" : "", has_local_shadow(kernel) ? "XS_CLEAR_LOCAL_SHADOW;\n" : "",
            kernel->has_meetings ? "XS_BEGIN_MEETINGS;\n" : "", body.data);
    fprintf(out, "end:\n%sXS_FINISH;\n}\n",
            needs_no_branch      ? ""
            : kernel->checks_all ? "if (xs_bad || xs_stale || !xs_item) "
                                 : "if (xs_bad) ");
    collect_end(out);
    free(head.data);
    free(body.data);
    return source;
}

static uint32_t describe_parameters(const struct kernel *kernel)
{
    unsigned count = LLVMCountParams(kernel->function);
    struct twin_parameter *parameters = allocate((count + 1) * sizeof *parameters);
    for (unsigned i = 0; i < count; i++) {
        const struct object *object = pointer_parameter(kernel, i);
        parameters[i].name = reply_text(parameter_name(kernel, i));
        parameters[i].space = object ? object->space : TWIN_NO_POINTER;
        if (!object)
            continue;
        parameters[i].only_read = object->read_sites == 1 ? object->last_read : 0;
        parameters[i].granule = object->granule;
        parameters[i].padded_to = object->padded_to;
        parameters[i].is_used = object->is_used;
        parameters[i].is_written = object->is_written;
        parameters[i].has_atomics = object->has_atomics;
        parameters[i].is_followed = !object->escapes;
    }
    uint32_t offset = reply_bytes(parameters, count * sizeof *parameters);
    free(parameters);
    return offset;
}

struct twin_kernel make_twin(LLVMValueRef function, const struct request *request)
{
    struct kernel *kernel = allocate(sizeof *kernel);
    kernel->function = function;
    kernel->layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function));
    kernel->checks_all = request->traits & TWIN_CHECKS_ALL;
    kernel->takes_turns = (request->traits & TWIN_IS_CPU) && (request->traits & TWIN_IS_POCL);
    kernel->is_for_level_zero = request->traits & TWIN_MAKES_SPIRV;
    if (setjmp(kernel->refusal))
        return (struct twin_kernel){.name = reply_text(name_of(kernel->function)),
                                    .refusal = reply_text(kernel->why_refused)};
    struct bytes source = write_source(kernel);
    if (kernel->is_for_level_zero && !(source = compile_to_spirv(source.data, twin_options(request))).size)
        refuse(kernel, "has a twin that llvm-spirv cannot translate");
    struct twin_kernel twin = {.name = reply_text(name_of(function)),
                               .gaps = reply_text(kernel->gaps),
                               .source_bytes = source.size,
                               .parameter_count = LLVMCountParams(function),
                               .site_count = kernel->sites.count,
                               .local_words = kernel->local_words};
    twin.source = reply_bytes(source.data, source.size + 1);
    twin.parameters = describe_parameters(kernel);
    twin.sites = reply_bytes(kernel->sites.items, kernel->sites.count * sizeof *kernel->sites.items);
    free(source.data);
    return twin;
}
