/* Kernels read a whole struct or vector for a few of its parts, while others write the rest. So a read counts only
 * with the lanes whose values can make a difference. A scalar is one lane, and SROA has split structs into fields. */
#include "report/instrument/kernel.h"

#include <string.h>

/* Whether anything may read what is written there. */
static bool is_kept(struct kernel *kernel, const struct access *write)
{
    struct origins origins = origins_of(kernel, write->pointer);
    bool may_be_read = origins.has_unknown;
    for (struct object **object = origins.objects; object < origins.objects + origins.count; object++)
        may_be_read |= (*object)->space != TWIN_PRIVATE || (*object)->escapes || (*object)->is_needed;
    return may_be_read;
}

unsigned used_lanes_of(struct kernel *kernel, const struct step *step, const struct access *access)
{
    if (access->action > PEEKS || (step->callee && step->callee->kind == CALL_ATOMIC))
        return ALL_LANES;
    if (access != step->accesses) /* the source of a copy */
        return is_kept(kernel, step->accesses) ? ALL_LANES : 0;
    return step->used_lanes;
}

static bool works_lane_by_lane(const struct step *step, LLVMValueRef operand)
{
    static const char *const mixers[] = {"cross", "normalize", "shuffle", "read_image"};
    for (size_t i = 0; step->callee && i < LENGTH_OF(mixers); i++)
        if (strstr(step->callee->name, mixers[i]))
            return false;
    return lanes_of(LLVMTypeOf(operand)) == lanes_of(LLVMTypeOf(step->value));
}

static unsigned lanes_of_shuffle(const struct step *step, unsigned index)
{
    int count = (int)lanes_of(LLVMTypeOf(LLVMGetOperand(step->value, 0)));
    unsigned lanes = 0;
    for (unsigned lane = 0; lane < LLVMGetNumMaskElements(step->value) && lane < MOST_LANES; lane++) {
        int from = LLVMGetMaskValue(step->value, lane) - (int)index * count;
        if (step->used_lanes >> lane & 1 && from >= 0 && from < count)
            lanes |= 1U << from % MOST_LANES;
    }
    return lanes;
}

static unsigned lanes_of_operand(struct kernel *kernel, const struct step *step, unsigned index)
{
    LLVMValueRef value = step->value, last = LLVMGetOperand(value, LLVMGetNumOperands(value) - 1);
    if (LLVMIsAStoreInst(value) && index == 0)
        return is_kept(kernel, step->accesses) ? ALL_LANES : 0;
    if (step->access_count || LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVoidTypeKind ||
        (step->callee && step->callee->kind != CALL_PLAIN))
        return ALL_LANES;
    if (!step->used_lanes)
        return 0;
    if (LLVMIsAShuffleVectorInst(value))
        return lanes_of_shuffle(step, index);
    if ((LLVMIsAExtractElementInst(value) || LLVMIsAInsertElementInst(value)) && LLVMIsAConstantInt(last)) {
        unsigned lane = 1U << LLVMConstIntGetZExtValue(last) % MOST_LANES;
        return LLVMIsAExtractElementInst(value) ? lane
               : index == 0                     ? step->used_lanes & ~lane
                                                : (step->used_lanes & lane) != 0;
    }
    return works_lane_by_lane(step, LLVMGetOperand(value, index)) ? step->used_lanes : ALL_LANES;
}

/* Passes on to what the step depends on. Returns whether that was news. */
static bool pass_on(struct kernel *kernel, const struct step *step)
{
    bool changed = false;
    for (int i = 0; i < LLVMGetNumOperands(step->value); i++) {
        struct step *source = step_of(kernel, LLVMGetOperand(step->value, i));
        unsigned fresh = source ? lanes_of_operand(kernel, step, i) & ~source->used_lanes : 0;
        if (fresh)
            source->used_lanes |= fresh;
        changed |= fresh != 0;
    }
    for (const struct access *access = step->accesses; access < step->accesses + step->access_count; access++) {
        if (access->action == WRITES || !used_lanes_of(kernel, step, access))
            continue;
        struct origins origins = origins_of(kernel, access->pointer);
        for (unsigned i = 0; i < origins.count; i++) {
            changed |= !origins.objects[i]->is_needed;
            origins.objects[i]->is_needed = true;
        }
    }
    return changed;
}

void find_used_lanes(struct kernel *kernel)
{
    for (bool changed = kernel->checks_all; changed;) {
        changed = false;
        for (size_t i = kernel->step_count; i-- > 0;)
            changed |= pass_on(kernel, &kernel->steps[i]);
    }
}
