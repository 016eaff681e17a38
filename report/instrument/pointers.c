/* A pointer N that can come from just one object is the offset oN. Any other is the address pN, with the offset oN and
 * the object's number rN. */
#include "report/instrument/kernel.h"

#include <string.h>

const char *element_offset(LLVMTargetDataRef layout, LLVMValueRef element, int64_t *offset, struct kernel *kernel)
{
    const char *rest = NULL;
    LLVMTypeRef type = LLVMGetGEPSourceElementType(element);
    for (int i = 1; i < LLVMGetNumOperands(element); i++) {
        LLVMValueRef index = LLVMGetOperand(element, i);
        if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
            *offset += (int64_t)LLVMOffsetOfElement(layout, type, LLVMConstIntGetZExtValue(index));
            type = LLVMStructGetTypeAtIndex(type, LLVMConstIntGetZExtValue(index));
            continue;
        }
        type = i > 1 ? LLVMGetElementType(type) : type;
        unsigned long long stride = LLVMABISizeOfType(layout, type);
        if (LLVMIsAConstantInt(index))
            *offset = (int64_t)(*offset + LLVMConstIntGetSExtValue(index) * stride);
        else
            rest = kernel ? format("%s + (ulong)%s * %llu", rest ? rest : "", signed_in_c(kernel, index), stride) : "";
    }
    return rest;
}

struct object *add_object(struct kernel *kernel, LLVMValueRef value, struct object object)
{
    struct object *added = *list_add(&kernel->objects) = allocate(sizeof object);
    *added = object;
    added->value = value;
    added->number = kernel->objects.count;
    if (!added->base) {
        added->base = format("m%u", added->number);
        added->is_padded = true;
    }
    if (!added->size)
        added->size = format("%lluUL", (unsigned long long)added->bytes);
    table_put(&kernel->objects_by_value, (uintptr_t)value, added);
    return added;
}

/* clang names a kernel's local or constant variable "kernel.name", and LLVM adds suffixes to a private one. */
static const char *variable_name(LLVMValueRef variable)
{
    const char *name = name_of(variable), *dot = strchr(name, '.');
    if (LLVMIsAGlobalVariable(variable) && dot && dot[1] > '9')
        name = strrchr(name, '.')[1] > '9' ? strrchr(name, '.') + 1 : dot + 1;
    return intern_part(name, strcspn(name, "."));
}

static struct object *object_of(struct kernel *kernel, LLVMValueRef value)
{
    struct object *known = table_get(&kernel->objects_by_value, (uintptr_t)value);
    if (known || (!LLVMIsAAllocaInst(value) && !LLVMIsAGlobalVariable(value)))
        return known;
    bool is_private = LLVMIsAAllocaInst(value);
    enum twin_space space = LLVMGetPointerAddressSpace(LLVMTypeOf(value));
    if (is_private && !LLVMIsAConstantInt(LLVMGetOperand(value, 0)))
        refuse(kernel, "has an array of variable length");
    if (!is_private && space != TWIN_LOCAL &&
        (!LLVMGetInitializer(value) || (space != TWIN_CONSTANT && !LLVMIsGlobalConstant(value))))
        refuse(kernel, "uses the program's variable %s, which its twin cannot share", name_of(value));
    LLVMTypeRef type = is_private ? LLVMGetAllocatedType(value) : LLVMGlobalGetValueType(value);
    uint64_t count = is_private ? LLVMConstIntGetZExtValue(LLVMGetOperand(value, 0)) : 1;
    unsigned alignment = LLVMGetAlignment(value), natural = LLVMABIAlignmentOfType(kernel->layout, type);
    return add_object(kernel, value,
                      (struct object){.space = is_private || space == TWIN_LOCAL ? space : TWIN_CONSTANT,
                                      .parameter = TWIN_NO_PARAMETER,
                                      .name = variable_name(value),
                                      .bytes = count * LLVMABISizeOfType(kernel->layout, type),
                                      .alignment = alignment > natural ? alignment : natural});
}

static bool is_derived(LLVMValueRef pointer)
{
    LLVMOpcode opcode = opcode_of(pointer);
    return opcode == LLVMGetElementPtr || opcode == LLVMBitCast || opcode == LLVMAddrSpaceCast || opcode == LLVMFreeze;
}

struct origins origins_of(struct kernel *kernel, LLVMValueRef pointer)
{
    struct object *object = LLVMIsNull(pointer) ? &kernel->null : object_of(kernel, pointer);
    if (object)
        return (struct origins){{object}, 1, false};
    if (step_of(kernel, pointer))
        return *step_of(kernel, pointer)->origins;
    if (is_derived(pointer))
        return origins_of(kernel, LLVMGetOperand(pointer, 0));
    return (struct origins){.has_unknown = !LLVMIsUndef(pointer)};
}

static bool merge(struct origins *into, struct origins from)
{
    struct origins before = *into;
    into->has_unknown |= from.has_unknown;
    for (unsigned i = 0; i < from.count; i++) {
        unsigned at = 0;
        while (at < into->count && into->objects[at] != from.objects[i])
            at++;
        if (at == MOST_ORIGINS)
            into->has_unknown = true;
        else if (at == into->count)
            into->objects[into->count++] = from.objects[i];
    }
    return into->count != before.count || into->has_unknown != before.has_unknown;
}

/* What is stored in a private array may come out of it again. */
static bool follow_through_memory(struct kernel *kernel, const struct step *step)
{
    bool stores = LLVMIsAStoreInst(step->value), changed = false;
    if (stores ? !is_pointer(LLVMTypeOf(LLVMGetOperand(step->value, 0)))
               : !LLVMIsALoadInst(step->value) || !step->origins)
        return false;
    struct origins places = origins_of(kernel, LLVMGetOperand(step->value, stores));
    for (struct object **place = places.objects; place < places.objects + places.count; place++) {
        if (!(*place)->is_padded || (*place)->space != TWIN_PRIVATE)
            continue;
        (*place)->held = (*place)->held ? (*place)->held : allocate(sizeof(struct origins));
        changed |= stores ? merge((*place)->held, origins_of(kernel, LLVMGetOperand(step->value, 0)))
                          : merge(step->origins, *(*place)->held);
    }
    return changed;
}

void find_origins(struct kernel *kernel)
{
    kernel->null =
        (struct object){.number = UINT16_MAX, .parameter = TWIN_NO_PARAMETER, .size = "0UL", .space = TWIN_GENERIC};
    STEPS_EACH(step, kernel)
    if (is_pointer(LLVMTypeOf(step->value)))
        step->origins = allocate(sizeof *step->origins);
    for (bool changed = true; changed;) {
        changed = false;
        STEPS_EACH(step, kernel)
        {
            LLVMValueRef value = step->value;
            changed |= follow_through_memory(kernel, step);
            if (!step->origins || object_of(kernel, value))
                continue;
            bool chooses = LLVMIsAPHINode(value) || LLVMIsASelectInst(value);
            int count = chooses ? LLVMGetNumOperands(value) : is_derived(value);
            for (int i = LLVMIsASelectInst(value) != NULL; i < count; i++)
                changed |= merge(step->origins, origins_of(kernel, LLVMGetOperand(value, i)));
            changed |= merge(step->origins, (struct origins){.has_unknown = !count});
        }
    }
}

struct object *sole_origin(struct kernel *kernel, LLVMValueRef pointer)
{
    struct origins origins = origins_of(kernel, pointer);
    return origins.count == 1 && !origins.has_unknown && origins.objects[0]->value ? origins.objects[0] : NULL;
}

enum twin_space space_of(struct kernel *kernel, LLVMValueRef pointer)
{
    if (sole_origin(kernel, pointer))
        return sole_origin(kernel, pointer)->space;
    LLVMTypeRef type = LLVMTypeOf(pointer);
    unsigned space = LLVMGetTypeKind(type) == LLVMPointerTypeKind ? LLVMGetPointerAddressSpace(type) : TWIN_PRIVATE;
    return space > TWIN_GENERIC ? TWIN_GLOBAL : space; /* Intel's kinds of global memory */
}

const char *space_in_c(enum twin_space space)
{
    static const char *const names[] = {"__private", "__global", "__constant", "__local", ""};
    return space < LENGTH_OF(names) ? names[space] : names[TWIN_GLOBAL];
}

static const char *step_of_element(struct kernel *kernel, LLVMValueRef pointer)
{
    int64_t offset = 0;
    if (opcode_of(pointer) != LLVMGetElementPtr)
        return "0";
    const char *rest = element_offset(kernel->layout, pointer, &offset, kernel);
    return format("(long)(%lluUL%s)", (unsigned long long)offset, rest ? rest : "");
}

const char *offset_in_c(struct kernel *kernel, LLVMValueRef pointer)
{
    const struct object *object = object_of(kernel, pointer);
    if (object)
        return object->parameter != TWIN_NO_PARAMETER && object->space != TWIN_PRIVATE
                   ? format("xs_lead%d", object->parameter)
                   : "0L";
    if (step_of(kernel, pointer))
        return format("o%u", step_of(kernel, pointer)->number);
    if (!is_derived(pointer))
        return "0L";
    return format("(%s + %s)", offset_in_c(kernel, LLVMGetOperand(pointer, 0)), step_of_element(kernel, pointer));
}

const char *address_in_c(struct kernel *kernel, LLVMValueRef pointer)
{
    const char *space = space_in_c(space_of(kernel, pointer));
    if (sole_origin(kernel, pointer))
        return format("((%s uchar *)%s + %s)", space, sole_origin(kernel, pointer)->base, offset_in_c(kernel, pointer));
    if (step_of(kernel, pointer))
        return format("p%u", step_of(kernel, pointer)->number);
    if (opcode_of(pointer) == LLVMIntToPtr)
        return format("((%s uchar *)(ulong)%s)", space, value_in_c(kernel, LLVMGetOperand(pointer, 0)));
    if (origins_of(kernel, pointer).has_unknown)
        refuse(kernel, "passes an image, a sampler or a function around");
    const char *offset = offset_in_c(kernel, pointer);
    return strcmp(offset, "0L") ? format("((%s uchar *)0 + %s)", space, offset) : format("((%s uchar *)0)", space);
}

const char *origin_in_c(struct kernel *kernel, LLVMValueRef pointer)
{
    struct origins origins = origins_of(kernel, pointer);
    if (origins.count + origins.has_unknown > 1)
        return format("r%u", step_of(kernel, pointer)->number);
    return format("%u", origins.count ? origins.objects[0]->number : 0);
}

void declare_pointer(struct kernel *kernel, FILE *out, const struct step *step, const char *suffix)
{
    if (object_of(kernel, step->value))
        return;
    fprintf(out, "long o%u%s;", step->number, suffix);
    if (!sole_origin(kernel, step->value))
        fprintf(out, " %s uchar *p%u%s; uint r%u%s;", space_in_c(space_of(kernel, step->value)), step->number, suffix,
                step->number, suffix);
    fputc('\n', out);
}

static void assign(struct kernel *kernel, const struct step *to, const char *suffix, const char *offset,
                   const char *address, const char *origin)
{
    emit(kernel, "o%u%s = %s;", to->number, suffix, offset);
    if (!sole_origin(kernel, to->value))
        emit(kernel, "p%u%s = %s; r%u%s = %s;", to->number, suffix, address, to->number, suffix, origin);
}

static const char *address_for(struct kernel *kernel, const struct step *to, LLVMValueRef from)
{
    return format("(%s uchar *)%s", space_in_c(space_of(kernel, to->value)), address_in_c(kernel, from));
}

void copy_pointer(struct kernel *kernel, const struct step *to, const char *suffix, LLVMValueRef from)
{
    assign(kernel, to, suffix, offset_in_c(kernel, from), address_for(kernel, to, from), origin_in_c(kernel, from));
}

void emit_unknown_pointer(struct kernel *kernel, const struct step *step, const char *number)
{
    assign(kernel, step, "", "0", format("(%s uchar *)(ulong)(%s)", space_in_c(space_of(kernel, step->value)), number),
           "0");
}

/* The record beside the array counts only while the array still has that address: a copy of bytes may have replaced it. */
void emit_held_pointer(struct kernel *kernel, const struct step *step)
{
    const struct object *array = sole_origin(kernel, step->accesses->pointer);
    if (!array || !array->held)
        return;
    const char *record = format("%s_held[fits0 ? at0 / 8 : 0]", array->base),
               *number = "*(__private xs_ulong_1 *)address";
    alias_in_c(kernel, "ulong", sizeof(uint64_t), 1);
    if (step->origins) {
        emit(kernel,
             "{ ulong4 held = %s; bool holds = fits0 & (held.x == %s); o%u = held.y; r%u = holds ? held.z : 0; }",
             record, number, step->number, step->number);
        return;
    }
    LLVMValueRef stored = LLVMGetOperand(step->value, 0);
    emit(kernel, "%s = (ulong4)(%s, %s, %s, 0);", record, number, format("(ulong)%s", offset_in_c(kernel, stored)),
         format("(ulong)%s", origin_in_c(kernel, stored)));
}

void emit_pointer(struct kernel *kernel, const struct step *step)
{
    LLVMValueRef value = step->value, first = LLVMGetOperand(value, 0);
    unsigned number = step->number;
    if (LLVMIsAAllocaInst(value))
        return;
    if (LLVMIsAPHINode(value)) {
        assign(kernel, step, "", format("o%u_in", number), format("p%u_in", number), format("r%u_in", number));
    } else if (LLVMIsAIntToPtrInst(value)) {
        emit_unknown_pointer(kernel, step, value_in_c(kernel, first));
    } else if (LLVMIsASelectInst(value)) {
        const char *choice = value_in_c(kernel, first);
        LLVMValueRef yes = LLVMGetOperand(value, 1), no = LLVMGetOperand(value, 2);
        assign(kernel, step, "", format("%s ? %s : %s", choice, offset_in_c(kernel, yes), offset_in_c(kernel, no)),
               format("%s ? %s : %s", choice, address_for(kernel, step, yes), address_for(kernel, step, no)),
               format("%s ? %s : %s", choice, origin_in_c(kernel, yes), origin_in_c(kernel, no)));
    } else if (is_derived(value)) {
        const char *added = step_of_element(kernel, value);
        assign(kernel, step, "", format("%s + %s", offset_in_c(kernel, first), added),
               format("%s + %s", address_for(kernel, step, first), added), origin_in_c(kernel, first));
    } else {
        computation(kernel, value); /* it refuses, and names the instruction */
    }
}
