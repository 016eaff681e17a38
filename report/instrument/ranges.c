/* Which accesses to a kernel's own arrays need no check, as in the loops over a tile. Only numbers from 0 up to the
 * largest of their signed type have a bound here, so signs and casts make no difference. */
#include "report/instrument/kernel.h"

#include <stdlib.h>
#include <string.h>

enum { UNBOUNDED = INT32_MAX, DEEPEST_TERM = 12 };

struct question {
    struct kernel *kernel;
    const struct block *block; /* where the numbers are used */
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t constant(LLVMValueRef value)
{
    bool is_known = LLVMIsAConstantInt(value) && LLVMGetIntTypeWidth(LLVMTypeOf(value)) <= 64;
    return is_known ? least(LLVMConstIntGetSExtValue(value), UNBOUNDED) : UNBOUNDED;
}

static uint64_t within_type(LLVMValueRef value, uint64_t bound)
{
    return bound >> (least(LLVMGetIntTypeWidth(LLVMTypeOf(value)), 32) - 1) ? UNBOUNDED : bound;
}

/* Whether `from` leads to `to` with no visit to `head`. */
static bool reaches(struct kernel *kernel, struct block *from, const struct block *to, const struct block *head)
{
    if (from == head || from->visit == kernel->visit)
        return false;
    from->visit = kernel->visit;
    foreach (next, &from->next)
        if (reaches(kernel, *next, to, head))
            return true;
    return from == to;
}

/* In the body of `for (k = first; k < end; k += stride)`, where all three are constants. */
static uint64_t counter_bound(const struct question *question, const struct step *phi)
{
    LLVMValueRef counter = phi->value, branch = phi->block->last->value;
    if (LLVMCountIncoming(counter) != 2 || !LLVMIsABranchInst(branch) || !LLVMIsConditional(branch))
        return UNBOUNDED;
    bool starts_second = LLVMIsAConstantInt(LLVMGetIncomingValue(counter, 1));
    LLVMValueRef test = LLVMGetCondition(branch), next = LLVMGetIncomingValue(counter, !starts_second);
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(test);
    if ((predicate != LLVMIntSLT && predicate != LLVMIntULT) || LLVMGetOperand(test, 0) != counter ||
        opcode_of(next) != LLVMAdd || LLVMGetOperand(next, 0) != counter)
        return UNBOUNDED;
    uint64_t first = constant(LLVMGetIncomingValue(counter, starts_second)), end = constant(LLVMGetOperand(test, 1));
    uint64_t stride = constant(LLVMGetOperand(next, 1));
    struct block *const *ways = phi->block->next.items;
    if (first >= end || !stride || within_type(counter, end + stride) == UNBOUNDED || question->block == phi->block)
        return UNBOUNDED;
    /* The way out must lead neither to the use nor to a further turn. */
    const struct block *latch = block_of(question->kernel, LLVMGetIncomingBlock(counter, !starts_second));
    question->kernel->visit++;
    if (latch == phi->block || reaches(question->kernel, ways[1], question->block, phi->block) ||
        latch->visit == question->kernel->visit)
        return UNBOUNDED;
    return end - 1 - (end - 1 - first) % stride;
}

static uint64_t local_id_bound(const struct kernel *kernel, const struct step *call)
{
    if (!call->callee || strcmp(call->callee->name, "get_local_id") != 0)
        return UNBOUNDED;
    uint64_t axis = constant(LLVMGetOperand(call->value, 0));
    const char *size = axis < 3 ? kernel_metadata(kernel->function, "reqd_work_group_size", axis) : NULL;
    return size ? strtoul(size, NULL, 10) - 1 : UNBOUNDED;
}

static uint64_t bound_of(const struct question *question, LLVMValueRef value, unsigned depth);

static uint64_t result_bound(const struct question *question, const struct step *step, unsigned depth)
{
    LLVMOpcode opcode = opcode_of(step->value);
    if (opcode == LLVMPHI)
        return counter_bound(question, step);
    if (opcode == LLVMCall)
        return local_id_bound(question->kernel, step);
    if (opcode == LLVMTrunc || opcode == LLVMZExt || opcode == LLVMSExt)
        return bound_of(question, LLVMGetOperand(step->value, 0), depth);
    if (!LLVMIsABinaryOperator(step->value))
        return UNBOUNDED;
    LLVMValueRef second = LLVMGetOperand(step->value, 1);
    uint64_t left = bound_of(question, LLVMGetOperand(step->value, 0), depth), fixed = constant(second);
    if (opcode == LLVMAnd)
        return least(left, fixed);
    if (left == UNBOUNDED)
        return UNBOUNDED;
    if (opcode == LLVMAdd || opcode == LLVMMul) {
        uint64_t right = bound_of(question, second, depth);
        return opcode == LLVMAdd ? left + right : left * right;
    }
    if (!fixed || fixed == UNBOUNDED)
        return UNBOUNDED;
    return opcode == LLVMSDiv || opcode == LLVMUDiv   ? left / fixed
           : opcode == LLVMSRem || opcode == LLVMURem ? least(left, fixed - 1)
                                                      : UNBOUNDED;
}

static uint64_t bound_of(const struct question *question, LLVMValueRef value, unsigned depth)
{
    const struct step *step = step_of(question->kernel, value);
    if (!step || depth == DEEPEST_TERM || LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMIntegerTypeKind)
        return constant(value);
    return within_type(value, result_bound(question, step, depth + 1));
}

static uint64_t offset_bound(const struct question *question, LLVMValueRef pointer)
{
    LLVMOpcode opcode = opcode_of(pointer);
    if (opcode != LLVMGetElementPtr && opcode != LLVMBitCast && opcode != LLVMAddrSpaceCast)
        return LLVMIsAAllocaInst(pointer) || LLVMIsAGlobalVariable(pointer) ? 0 : UNBOUNDED;
    uint64_t bound = offset_bound(question, LLVMGetOperand(pointer, 0));
    LLVMTypeRef type = opcode == LLVMGetElementPtr ? LLVMGetGEPSourceElementType(pointer) : NULL;
    for (int i = 1; i < LLVMGetNumOperands(pointer) && bound < UNBOUNDED; i++) {
        if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind)
            return UNBOUNDED;
        type = i > 1 ? LLVMGetElementType(type) : type;
        bound += bound_of(question, LLVMGetOperand(pointer, i), 0) * LLVMABISizeOfType(question->kernel->layout, type);
    }
    return least(bound, UNBOUNDED);
}

bool stays_inside(struct kernel *kernel, const struct step *step, const struct access *access)
{
    const struct object *object = sole_origin(kernel, access->pointer);
    return object && object->is_padded && access->bytes && object->bytes < UNBOUNDED &&
           offset_bound(&(struct question){kernel, step->block}, access->pointer) + access->bytes <= object->bytes;
}
