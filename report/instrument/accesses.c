/* Loads, stores, and the checks around every access. A bad access is skipped, or where a check may not branch, goes to
 * spare memory. */
#include "kernels/checks/report.h"
#include "report/instrument/kernel.h"
#include "report/instrument/reply.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_GRANULE = 5 };

bool is_shadowed(const struct kernel *kernel, const struct object *object)
{
    return kernel->checks_all && object->is_used &&
           (object->space == TWIN_LOCAL || (object->parameter != TWIN_NO_PARAMETER && object->space != TWIN_PRIVATE));
}

static void find_plain_access(struct kernel *kernel, struct step *step)
{
    bool writes = LLVMIsAStoreInst(step->value);
    LLVMValueRef pointer = LLVMGetOperand(step->value, writes);
    LLVMTypeRef type = LLVMTypeOf(writes ? LLVMGetOperand(step->value, 0) : step->value);
    /* Older kernels signal through volatile global memory, for want of atomic loads and stores. */
    bool signals = LLVMGetVolatile(step->value) && space_of(kernel, pointer) == TWIN_GLOBAL;
    step->accesses[step->access_count++] =
        (struct access){pointer, signals ? (writes ? UPDATES : PEEKS) : (writes ? WRITES : READS),
                        is_pointer(type) ? sizeof(uint64_t) : LLVMStoreSizeOfType(kernel->layout, type),
                        LLVMGetAlignment(step->value), .is_atomic = signals};
}

static void lose_sight_of(struct kernel *kernel, enum twin_space space)
{
    foreach (object, &kernel->objects)
        (*object)->escapes |= space == TWIN_GENERIC || (*object)->space == space;
    note_gap(kernel, "some accesses through pointers that come from memory or from numbers");
}

static void note_access(struct kernel *kernel, const struct step *step, struct access *access)
{
    struct origins origins = origins_of(kernel, access->pointer);
    unsigned granule = __builtin_ctzll(access->bytes | access->alignment | 1 << LARGEST_GRANULE);
    bool is_plain_store = LLVMIsAStoreInst(step->value);
    access->first_site = kernel->sites.count;
    for (unsigned i = 0; i < origins.count; i++) {
        struct object *object = origins.objects[i];
        unsigned site =
            add_site(kernel, step->value,
                     (struct twin_site){.object = object->value ? reply_text(object->name) : 0,
                                        .object_bytes = object->bytes,
                                        .parameter = object->parameter,
                                        .bytes = access->bytes,
                                        .action = access->action <= PEEKS                      ? TWIN_READS
                                                  : access->action == WRITES || is_plain_store ? TWIN_WRITES
                                                                                               : TWIN_UPDATES,
                                        .space = object->space});
        object->granule = object->is_used && object->granule < granule ? object->granule : granule;
        object->is_used = true;
        object->is_written |= access->action >= UPDATES;
        object->has_atomics |= access->is_atomic;
        if (access->bytes <= SPARE_BYTES && access->bytes > object->widest)
            object->widest = access->bytes;
        if (access->action == WRITES && access->alignment > 1U << object->padded_to)
            object->padded_to = __builtin_ctz(access->alignment);
        if (access->action != WRITES) {
            object->read_sites++;
            object->last_read = site;
        }
    }
}

void find_accesses(struct kernel *kernel)
{
    STEPS_EACH(step, kernel)
    {
        if (LLVMIsALoadInst(step->value) || LLVMIsAStoreInst(step->value))
            find_plain_access(kernel, step);
        else if (LLVMIsACallInst(step->value))
            find_call_accesses(kernel, step);
        for (unsigned i = 0; i < step->access_count; i++)
            note_access(kernel, step, &step->accesses[i]);
        for (int i = 0; i < LLVMGetNumOperands(step->value); i++) /* so that every variable is known from here on */
            if (LLVMIsAConstant(LLVMGetOperand(step->value, i)) &&
                is_pointer(LLVMTypeOf(LLVMGetOperand(step->value, i))))
                origins_of(kernel, LLVMGetOperand(step->value, i));
    }
    STEPS_EACH(step, kernel)
    for (unsigned i = 0; i < step->access_count; i++)
        if (origins_of(kernel, step->accesses[i].pointer).has_unknown)
            lose_sight_of(kernel, space_of(kernel, step->accesses[i].pointer));
    foreach (item, &kernel->objects) {
        struct object *object = *item;
        if (is_shadowed(kernel, object) && object->parameter == TWIN_NO_PARAMETER) {
            object->first_word = kernel->local_words;
            kernel->local_words += (object->bytes >> object->granule) + 1;
        }
    }
}

static const char *spare_in_c(struct kernel *kernel, enum twin_space space)
{
    static const char *const spares[] = {"xs_spare_private", "(xs_scratch + XS_SPARE_AT)", "xs_spare_constant",
                                         "xs_spare_local", "(xs_scratch + XS_SPARE_AT)"};
    kernel->needs_spare[space] = true;
    return format("(%s uchar *)%s", space_in_c(space), spares[space]);
}

/* Compilers for GPUs, and those that make vectors of work-items, do better without. */
static bool guards_by_branch(const struct kernel *kernel, const struct step *step)
{
    return kernel->takes_turns && may_branch(kernel, step);
}

static unsigned number_of(const struct use *use)
{
    return use->access - use->step->accesses;
}

const char *fits_in_c(const struct use *use)
{
    return format("fits%u", number_of(use));
}

static bool replaces(const struct step *step)
{
    const char *name = step->callee ? step->callee->name : "";
    bool exchanges = strstr(name, "_xchg") || starts_with(name, "atomic_exchange") || starts_with(name, "atomic_flag");
    return step->accesses->action == UPDATES && (!step->callee || exchanges || starts_with(name, "atomic_store"));
}

/* Some or all of an access's bytes, in C. */
struct part {
    const char *offset, *bytes, *applies;
    bool is_one_of_several;
};

static void emit_shadow(struct kernel *kernel, const struct use *use, const struct object *object, unsigned site,
                        struct part part)
{
    const struct step *step = use->step;
    bool is_local = object->space == TWIN_LOCAL, is_ordered = is_local ? step->orders_local : step->orders_global;
    if (is_ordered && object->is_written && !use->access->is_atomic)
        note_gap(kernel, "races after it synchronizes through atomics or sub-groups");
    is_ordered |= is_local && !use->access->is_contested;
    const char *what = format("XS_WHAT(%d, %u)%s%s", use->access->action, site, is_ordered ? " | XS_ORDERED" : "",
                              replaces(step) ? " | XS_REPLACES" : "");
    const char *way = may_branch(kernel, step) ? "inline" : "apart";
    const char *value = use->written ? format("(const __private uchar *)%s", use->written) : "0";
    if (is_local) {
        bool reads = use->access->action <= PEEKS;
        const char *taker = !reads || object->escapes || part.is_one_of_several ? NULL
                            : step->may_be_stale                                ? format("t%u", step->number)
                                                                                : use->stale;
        emit(kernel, "%sXS_LOCAL(%s, %s, %u, %s, %s, %s, %s, %s, %s);", taker ? format("%s |= ", taker) : "", way,
             object->parameter == TWIN_NO_PARAMETER ? format("%u", object->first_word)
                                                    : format("(xs_layout%d >> XS_SHADOW_SHIFT)", object->parameter),
             object->granule, what, part.offset, part.bytes, part.applies, value,
             use->stale && !reads ? use->stale : "0");
    } else {
        kernel->global_checks++;
        emit(kernel, "XS_GLOBAL(%s, xs_layout%d, %u, %s%s, %s, %s, %s, %s);", way, object->parameter, object->granule,
             what, object->is_written ? " | XS_MAY_CHANGE" : "", part.offset, part.bytes, part.applies, value);
    }
}

/* A bit for each granule of a vector that has a lane in use. */
static uint64_t used_granules(const struct use *use, const struct object *object, unsigned lanes)
{
    uint64_t lane_bytes = use->access->bytes / lanes_of(LLVMTypeOf(use->step->value)), granules = 0;
    for (uint64_t at = 0; at < use->access->bytes; at++)
        granules |= (uint64_t)(lanes >> at / lane_bytes & 1) << (at >> object->granule);
    return granules;
}

static void emit_shadows(struct kernel *kernel, const struct use *use, const struct object *object, unsigned site,
                         struct part whole)
{
    unsigned lanes = used_lanes_of(kernel, use->step, use->access), shift = object->granule;
    if (!lanes)
        return;
    if (lanes == ALL_LANES || use->access->bytes >> shift >= 64)
        return emit_shadow(kernel, use, object, site, whole);
    uint64_t all = used_granules(use, object, lanes);
    for (uint64_t left = all, run; left; left &= ~run) {
        run = left & ~(left + (left & -left));
        emit_shadow(kernel, use, object, site,
                    (struct part){format("%s + %d", whole.offset, __builtin_ctzll(run) << shift),
                                  format("%dUL", __builtin_popcountll(run) << shift), whole.applies, run != all});
    }
}

void use_value(struct kernel *kernel, struct use *use, LLVMValueRef value)
{
    use->stale = stale_in_c(kernel, value);
    if (!kernel->checks_all || use->access->action != WRITES || is_pointer(LLVMTypeOf(value)) ||
        space_of(kernel, use->access->pointer) == TWIN_PRIVATE)
        return;
    emit(kernel, "%s written = %s;", type_in_c(kernel, LLVMTypeOf(value)), value_in_c(kernel, value));
    use->written = "&written";
}

/* For the sole origin. A read of the first bytes is as harmless as one of spare memory, and keeps the base. */
static const char *guarded(struct kernel *kernel, const struct use *use, const struct object *object, const char *bytes)
{
    const char *base = format("(%s uchar *)%s", space_in_c(object->space), object->base), *fits = fits_in_c(use);
    const char *at = format("at%u", number_of(use));
    if (use->bytes || (guards_by_branch(kernel, use->step) && !use->step->callee))
        return format("(%s + %s)", base, at);
    if (object->is_padded)
        return format("(%s + (%s ? %s : %s_spare))", base, fits, at, object->base);
    if (use->access->action <= PEEKS)
        return format("((%s >= %s ? %s : %s) + (%s ? %s : 0))", object->size, bytes, base,
                      spare_in_c(kernel, object->space), fits, at);
    return format("(%s ? %s + %s : %s)", fits, base, at, spare_in_c(kernel, object->space));
}

const char *emit_checks(struct kernel *kernel, const struct use *use)
{
    const struct access *access = use->access;
    struct origins origins = origins_of(kernel, access->pointer);
    const struct object *sole = sole_origin(kernel, access->pointer);
    const char *bytes = use->bytes ? use->bytes : format("%lluUL", (unsigned long long)access->bytes);
    const char *extra = use->extra ? format(" + (long)(%s)", use->extra) : "", *fits = fits_in_c(use);
    const char *origin = origin_in_c(kernel, access->pointer), *test = "true", *site = "0";
    unsigned number = number_of(use);
    bool is_safe = !use->extra && stays_inside(kernel, use->step, access);
    for (unsigned i = 0; i < origins.count && !is_safe; i++) {
        const char *own = format("XS_FITS(at%u, %s, %s)", number, bytes, origins.objects[i]->size);
        test = sole ? own : format("%s == %u ? %s : %s", origin, origins.objects[i]->number, own, test);
        site = sole ? format("%u", access->first_site)
                    : format("%s == %u ? %u : %s", origin, origins.objects[i]->number, access->first_site + i, site);
    }
    emit(kernel, "long at%u = %s%s; bool %s = %s;", number, offset_in_c(kernel, access->pointer), extra, fits, test);
    const char *passes = use->bytes && !access->bytes ? format("%s | !%s", fits, bytes) : fits;
    emit(kernel, guards_by_branch(kernel, use->step) ? "XS_CHECK_BY_BRANCH(%s, %s, at%u);" : "XS_CHECK(%s, %s, at%u);",
         passes, site, number);
    for (unsigned i = 0; i < origins.count; i++)
        if (is_shadowed(kernel, origins.objects[i]))
            emit_shadows(kernel, use, origins.objects[i], access->first_site + i,
                         (struct part){
                             format("at%u", number), bytes,
                             sole ? fits : format("%s & (%s == %u)", fits, origin, origins.objects[i]->number), false});
    if (space_of(kernel, access->pointer) == TWIN_GLOBAL && access->action >= UPDATES)
        emit_result(kernel, use->stale);
    if (sole)
        return guarded(kernel, use, sole, bytes);
    const char *address = format("(%s%s)", address_in_c(kernel, access->pointer), extra);
    return use->bytes ? address
                      : format("(%s ? %s : %s)", fits, address, spare_in_c(kernel, space_of(kernel, access->pointer)));
}

/* The twin's variables are arrays of bytes, which C lets no other type alias. */
const char *alias_in_c(struct kernel *kernel, const char *type, unsigned bytes, unsigned alignment)
{
    alignment = alignment && alignment < bytes ? alignment : bytes;
    const char *name = format("xs_%s_%u", type, alignment);
    if (table_count_up(&kernel->types, (uintptr_t)name) == 1)
        fprintf(kernel->head, "typedef %s __attribute__((may_alias, aligned(%u))) %s;\n", type, alignment, name);
    return name;
}

static const char *memory_in_c(struct kernel *kernel, const struct step *step, const char *type, unsigned bytes,
                               unsigned index)
{
    return format("((%s%s %s *)address)[%u]", LLVMGetVolatile(step->value) ? "volatile " : "",
                  space_in_c(space_of(kernel, step->accesses->pointer)),
                  alias_in_c(kernel, type, bytes, step->accesses->alignment), index);
}

/* What has no type of its size in C goes lane by lane, or byte by byte. */
static void emit_in_parts(struct kernel *kernel, const struct step *step, LLVMValueRef value, bool writes)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    const char *whole = value_in_c(kernel, value);
    unsigned bytes = step->accesses->bytes, parts = is_vector(type) ? lanes_of(type) : bytes;
    if (bytes % parts)
        refuse(kernel, "keeps the type %s in memory", LLVMPrintTypeToString(type));
    for (unsigned i = 0; i < parts; i++) {
        const char *part = memory_in_c(
            kernel, step, is_vector(type) ? type_in_c(kernel, LLVMGetElementType(type)) : "uchar", bytes / parts, i);
        if (is_vector(type))
            emit(kernel, "%s = %s;", writes ? part : lane_in_c(kernel, value, i),
                 writes ? lane_in_c(kernel, value, i) : part);
        else if (writes)
            emit(kernel, "%s = (ulong)%s >> %u;", part, whole, 8 * i);
        else
            emit(kernel, "%s |= (ulong)%s << %u;", whole, part, 8 * i);
    }
}

void emit_load_or_store(struct kernel *kernel, const struct step *step)
{
    bool writes = LLVMIsAStoreInst(step->value);
    LLVMValueRef value = writes ? LLVMGetOperand(step->value, 0) : step->value;
    LLVMTypeRef type = LLVMTypeOf(value);
    unsigned bytes = step->accesses->bytes;
    struct use use = {.step = step, .access = step->accesses};
    emit(kernel, "{");
    if (writes && !LLVMIsUndef(value))
        use_value(kernel, &use, value);
    emit(kernel, "%s uchar *address = %s;", space_in_c(space_of(kernel, step->accesses->pointer)),
         emit_checks(kernel, &use));
    if (!writes)
        is_pointer(type) ? emit_unknown_pointer(kernel, step, "0") : emit(kernel, "v%u = 0;", step->number);
    emit(kernel, guards_by_branch(kernel, step) ? "if (XS_LIKELY(fits0)) {" : "{");
    if (is_pointer(type) && writes)
        emit(kernel, "%s = (ulong)(%s uchar *)%s;", memory_in_c(kernel, step, "ulong", bytes, 0),
             LLVMGetTypeKind(type) == LLVMPointerTypeKind ? space_in_c(LLVMGetPointerAddressSpace(type)) : "__private",
             address_in_c(kernel, value));
    else if (is_pointer(type))
        emit_unknown_pointer(kernel, step, memory_in_c(kernel, step, "ulong", bytes, 0));
    else if (bytes & (bytes - 1))
        emit_in_parts(kernel, step, value, writes);
    else if (writes)
        emit(kernel, "%s = %s;", memory_in_c(kernel, step, type_in_c(kernel, type), bytes, 0),
             value_in_c(kernel, value));
    else
        emit(kernel, "v%u = %s;", step->number, memory_in_c(kernel, step, type_in_c(kernel, type), bytes, 0));
    if (is_pointer(type))
        emit_held_pointer(kernel, step);
    emit(kernel, "}}");
}
