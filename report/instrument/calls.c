/* Calls of built-in functions, and what they access. */
#include "report/instrument/kernel.h"

#include <stdlib.h>
#include <string.h>

static LLVMValueRef argument(const struct step *step, unsigned index)
{
    return LLVMGetOperand(step->value, index);
}

static void add_access(struct step *step, unsigned index, enum action action, uint64_t bytes, unsigned alignment)
{
    step->accesses[step->access_count++] =
        (struct access){argument(step, index), action, bytes, .alignment = alignment};
}

static void add_element_access(struct step *step, unsigned index, enum action action)
{
    const struct c_type *type = &step->callee->parameters[index];
    add_access(step, index, action, type->bytes, type->bytes);
}

/* The 4 of vload4 and vstorea_half4_rte. */
static unsigned lanes_in_name(const char *name)
{
    const char *digits = strpbrk(name, "0123456789");
    return digits ? strtoul(digits, NULL, 10) : 1;
}

static unsigned alignment_of_argument(const struct step *step, unsigned index)
{
    LLVMAttributeRef given = LLVMGetCallSiteEnumAttribute(step->value, index + 1, attribute_kind("align"));
    return given ? LLVMGetEnumAttributeValue(given) : 1;
}

static void find_block_accesses(struct step *step)
{
    LLVMValueRef length = argument(step, 2);
    uint64_t bytes = LLVMIsAConstantInt(length) ? LLVMConstIntGetZExtValue(length) : 0;
    add_access(step, 0, WRITES, bytes, bytes ? alignment_of_argument(step, 0) : 1);
    if (step->callee->kind == CALL_COPY)
        add_access(step, 1, READS, bytes, bytes ? alignment_of_argument(step, 1) : 1);
}

static void pass_unchecked(struct kernel *kernel, const struct step *step)
{
    for (unsigned i = 0; i < step->callee->count; i++) {
        if (!step->callee->parameters[i].is_pointer)
            continue;
        struct origins origins = origins_of(kernel, argument(step, i));
        for (unsigned k = 0; k < origins.count; k++)
            origins.objects[k]->escapes = true;
        note_gap(kernel, format("what %s accesses", step->callee->name));
    }
}

void find_call_accesses(struct kernel *kernel, struct step *step)
{
    const struct callee *callee = step->callee = callee_of(kernel, step->value);
    unsigned last = callee->count - 1;
    switch (callee->kind) {
    case CALL_VECTOR_LOAD:
    case CALL_VECTOR_STORE:
        add_access(step, last, callee->kind == CALL_VECTOR_LOAD ? READS : WRITES,
                   (uint64_t)lanes_in_name(callee->name) * callee->parameters[last].bytes,
                   callee->parameters[last].bytes);
        break;
    case CALL_ATOMIC:
        add_element_access(step, 0,
                           starts_with(callee->name, "atomic_init")   ? WRITES
                           : starts_with(callee->name, "atomic_load") ? PEEKS
                                                                      : UPDATES);
        step->accesses->is_atomic = step->accesses->action != WRITES;
        if (callee->count > 1 && callee->parameters[1].is_pointer)
            add_element_access(step, 1, WRITES);
        break;
    case CALL_SECOND_RESULT:
        add_element_access(step, last, WRITES);
        step->accesses->bytes -= callee->parameters[last].lanes == 3 ? step->accesses->bytes / 4 : 0;
        break;
    case CALL_GROUP_COPY:
        add_element_access(step, 0, WRITES);
        add_element_access(step, 1, READS);
        break;
    case CALL_COPY:
    case CALL_FILL:
        find_block_accesses(step);
        break;
    case CALL_BARRIER:
        step->barrier_site =
            add_site(kernel, step->value, (struct twin_site){.action = TWIN_WAITS, .parameter = TWIN_NO_PARAMETER});
        break;
    case CALL_SAMPLER:
        table_put(&kernel->handles, (uintptr_t)step->value, (void *)format("xs_sampler%u", step->number));
        fprintf(kernel->head, "__constant sampler_t xs_sampler%u = %llu;\n", step->number,
                LLVMConstIntGetZExtValue(argument(step, 0)));
        break;
    case CALL_IGNORED:
        break;
    default:
        pass_unchecked(kernel, step);
    }
}

static const char *pointer_as(struct kernel *kernel, const struct step *step, unsigned index, const char *address)
{
    const struct c_type *type = &step->callee->parameters[index];
    return format("(%s %s%s *)%s", space_in_c(space_of(kernel, argument(step, index))),
                  type->is_atomic ? "atomic_" : "", type->name, address);
}

static const char *argument_in_c(struct kernel *kernel, const struct step *step, unsigned index)
{
    const struct c_type *type = &step->callee->parameters[index];
    LLVMValueRef value = argument(step, index);
    if (!type->name) {
        const char *handle = table_get(&kernel->handles, (uintptr_t)value);
        if (!handle)
            refuse(kernel, "chooses an image or a sampler while it runs");
        return handle;
    }
    if (type->is_pointer)
        return pointer_as(kernel, step, index, address_in_c(kernel, value));
    return format(type->lanes > 1 ? "as_%s(%s)" : "(%s)%s", type->name, value_in_c(kernel, value));
}

static void emit_invocation(struct kernel *kernel, const struct step *step, const char *const *arguments,
                            unsigned count)
{
    LLVMTypeRef type = LLVMTypeOf(step->value);
    const char *list = "";
    for (unsigned i = 0; i < count; i++)
        list = format("%s%s%s", list, i ? ", " : "", arguments[i] ? arguments[i] : argument_in_c(kernel, step, i));
    if (is_pointer(type))
        refuse(kernel, "calls %s", step->callee->name);
    if (LLVMGetTypeKind(type) == LLVMVoidTypeKind)
        emit(kernel, "%s(%s);", step->callee->name, list);
    else
        emit(kernel, "v%u = %s(%s(%s));", step->number, is_vector(type) ? format("as_%s", type_in_c(kernel, type)) : "",
             step->callee->name, list);
}

/* Numbers that differ may round to the same half. */
static void use_halves(struct kernel *kernel, struct use *use)
{
    if (!kernel->checks_all)
        return;
    emit(kernel, "ushort16 written = 0;");
    emit_invocation(kernel, use->step, (const char *[]){NULL, "(size_t)0", "(__private half *)&written"}, 3);
    use->written = "&written";
    use->stale = stale_in_c(kernel, argument(use->step, 0));
}

static void emit_with_accesses(struct kernel *kernel, const struct step *step)
{
    const struct callee *callee = step->callee;
    const char *arguments[MOST_CALL_PARAMETERS] = {0};
    bool is_vector_access = callee->kind == CALL_VECTOR_LOAD || callee->kind == CALL_VECTOR_STORE;
    emit(kernel, "{");
    for (unsigned i = 0; i < step->access_count; i++) {
        unsigned index = callee->kind == CALL_ATOMIC ? i : callee->count - 1;
        struct use use = {.step = step, .access = &step->accesses[i]};
        if (is_vector_access) {
            unsigned lanes = lanes_in_name(callee->name);
            lanes += lanes == 3 && strstr(callee->name, "a_half");
            use.extra = format("(ulong)%s * %u", value_in_c(kernel, argument(step, index - 1)),
                               lanes * callee->parameters[index].bytes);
            arguments[index - 1] = "(size_t)0";
        }
        if (callee->kind == CALL_VECTOR_STORE)
            strstr(callee->name, "_half") ? use_halves(kernel, &use) : use_value(kernel, &use, argument(step, 0));
        else if (callee->kind == CALL_ATOMIC && callee->count == 2 && !callee->parameters[1].is_pointer &&
                 space_of(kernel, use.access->pointer) == TWIN_GLOBAL)
            use_value(kernel, &use, argument(step, 1));
        arguments[index] = pointer_as(kernel, step, index, emit_checks(kernel, &use));
    }
    emit_invocation(kernel, step, arguments, callee->count);
    emit(kernel, "}");
}

/* Not where a copy may take padding along that nothing has written, which differs between equal values. */
static bool has_telling_bytes(struct kernel *kernel, const struct step *step)
{
    if (!kernel->checks_all || step->callee->kind == CALL_FILL || step->accesses->bytes - 1 >= SPARE_BYTES ||
        space_of(kernel, step->accesses[0].pointer) == TWIN_PRIVATE)
        return false;
    enum twin_space from = space_of(kernel, step->accesses[1].pointer);
    return from == TWIN_GLOBAL || from == TWIN_CONSTANT ||
           (step->callee->kind == CALL_GROUP_COPY && step->callee->parameters[0].lanes != 3);
}

static void emit_unit_loop(struct kernel *kernel, const char *fits, const char *bytes, unsigned shift, const char *to,
                           const char *from)
{
    emit(kernel, "for (ulong unit = 0; unit < (%s ? %s >> %u : 0); unit++) %s = %s;", fits, bytes, shift, to, from);
}

/* In the widest units that the alignments allow. */
static void emit_block_loop(struct kernel *kernel, const struct step *step, const char *bytes,
                            const char *const *extras)
{
    static const char *const units[] = {"uchar", "ushort", "uint", "ulong"};
    const char *fits = "true", *places[2] = {0};
    unsigned shift = __builtin_ctzll(step->accesses[0].bytes | step->accesses[0].alignment |
                                     step->accesses[step->access_count - 1].alignment | sizeof(uint64_t));
    const char *unit = alias_in_c(kernel, units[shift], 1 << shift, 0);
    emit(kernel, "uint copied = 0;");
    for (unsigned i = step->access_count; i-- > 0;) {
        struct use use = {step, &step->accesses[i], extras[i], bytes, .stale = "copied"};
        if (i == 0 && has_telling_bytes(kernel, step)) {
            emit(kernel, "%s written[%llu] __attribute__((aligned(8))) = {0};", unit,
                 (unsigned long long)step->accesses->bytes >> shift);
            emit_unit_loop(kernel, fits, bytes, shift, "written[unit]", places[1]);
            places[1] = "written[unit]";
            use.written = "written";
        }
        places[i] = format("((%s %s *)%s)[unit]", space_in_c(space_of(kernel, use.access->pointer)), unit,
                           emit_checks(kernel, &use));
        fits = format("%s & %s", fits, fits_in_c(&use));
    }
    if (step->callee->kind == CALL_FILL)
        places[1] = format("(%s)(%s * 0x0101010101010101UL)", units[shift], value_in_c(kernel, argument(step, 1)));
    emit_unit_loop(kernel, fits, bytes, shift, places[0], places[1]);
}

/* The work-items share the copy, and wait_group_events is a barrier. They take the elements in reverse, or one that
 * uses its own element too early would race with nobody. */
static void emit_group_copy(struct kernel *kernel, const struct step *step)
{
    const char *bytes = format("%lluUL", (unsigned long long)step->accesses->bytes), *extras[2];
    for (unsigned i = 0; i < 2; i++) {
        bool has_stride = strstr(step->callee->name, "strided") &&
                          LLVMGetPointerAddressSpace(LLVMTypeOf(argument(step, i))) != TWIN_LOCAL;
        extras[i] = format("element * %s * %s", bytes, has_stride ? value_in_c(kernel, argument(step, 3)) : "1");
    }
    emit(kernel, "XS_EACH_FROM(element, XS_GROUP_SIZE - 1 - XS_INDEX(get_local_size), %s) {",
         value_in_c(kernel, argument(step, 2)));
    emit_block_loop(kernel, step, bytes, extras);
    emit(kernel, "}");
    emit_unknown_pointer(kernel, step, "0");
}

static void emit_barrier(struct kernel *kernel, const struct step *step)
{
    if (kernel->has_meetings) {
        emit(kernel, "xs_waits_at = %u; goto meeting; after%u:;", step->barrier_site, step->barrier_site);
        return;
    }
    if (starts_with(step->callee->name, "wait_"))
        emit(kernel, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
    else
        emit_invocation(kernel, step, (const char *[MOST_CALL_PARAMETERS]){0}, step->callee->count);
    if (kernel->checks_all)
        emit(kernel, "xs_epoch++;");
}

static const char *literal_in_c(struct kernel *kernel, LLVMValueRef pointer)
{
    const struct object *object = sole_origin(kernel, pointer);
    while (object && LLVMIsAInstruction(pointer) && opcode_of(pointer) != LLVMPHI && opcode_of(pointer) != LLVMSelect &&
           LLVMGetNumOperands(pointer))
        pointer = LLVMGetOperand(pointer, 0);
    if (!object || !LLVMIsAGlobalVariable(object->value) || object->space != TWIN_CONSTANT || !LLVMIsAConstant(pointer))
        refuse(kernel, "prints a string that is no literal");
    unsigned char *bytes = allocate(object->bytes + 1);
    constant_bytes(kernel, LLVMGetInitializer(object->value), bytes);
    struct bytes text;
    FILE *out = collect(&text);
    for (const unsigned char *letter = bytes; *letter; letter++)
        fprintf(out, "\\%03o", *letter);
    free(bytes);
    return format("\"%s\"", collect_interned(out, &text));
}

static void emit_print(struct kernel *kernel, const struct step *step)
{
    unsigned count = LLVMGetNumArgOperands(step->value);
    const char **arguments = allocate(count * sizeof *arguments);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef value = argument(step, i);
        arguments[i] = !is_pointer(LLVMTypeOf(value))             ? value_in_c(kernel, value)
                       : space_of(kernel, value) == TWIN_CONSTANT ? literal_in_c(kernel, value)
                                                                  : address_in_c(kernel, value);
    }
    emit_invocation(kernel, step, arguments, count);
    free((void *)arguments);
}

static void emit_intrinsic(struct kernel *kernel, const struct step *step)
{
    const char *first = value_in_c(kernel, argument(step, 0));
    if (starts_with(step->callee->name, "llvm.fmuladd.")) /* one expression, which the driver may contract as before */
        emit(kernel, "v%u = %s * %s + %s;", step->number, first, value_in_c(kernel, argument(step, 1)),
             value_in_c(kernel, argument(step, 2)));
    else
        emit(kernel, "v%u = %s(%s);", step->number, starts_with(step->callee->name, "llvm.fabs.") ? "fabs" : "", first);
}

void emit_call(struct kernel *kernel, const struct step *step)
{
    const struct callee *callee = step->callee;
    switch (callee->kind) {
    case CALL_IGNORED:
    case CALL_SAMPLER:
        return;
    case CALL_BARRIER:
        return emit_barrier(kernel, step);
    case CALL_PRINT:
        return emit_print(kernel, step);
    case CALL_GROUP_COPY:
        return emit_group_copy(kernel, step);
    case CALL_COPY:
    case CALL_FILL:
        emit(kernel, "{");
        emit_block_loop(kernel, step, format("(ulong)%s", value_in_c(kernel, argument(step, 2))), (const char *[2]){0});
        return emit(kernel, "}");
    default:
        break;
    }
    if (starts_with(callee->name, "llvm."))
        return emit_intrinsic(kernel, step);
    if (starts_with(callee->name, "write_image"))
        emit_result(kernel, stale_in_c(kernel, argument(step, callee->count - 1)));
    emit_with_accesses(kernel, step);
    if (callee->kind == CALL_OF_GROUP && kernel->checks_all)
        emit(kernel, "xs_epoch++;");
}
