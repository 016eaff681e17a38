/* Kernels often read unwritten local memory and drop the value. So a value N that may come from there has a companion
 * tN, which names the read, and only a result counts. In doubt a value is taken for sound. */
#include "report/instrument/kernel.h"

#include <string.h>

static bool reads_local_memory(struct kernel *kernel, const struct step *step)
{
    if (!step->access_count || step->accesses->action > PEEKS ||
        (step->callee && step->callee->kind != CALL_VECTOR_LOAD))
        return false;
    struct origins origins = origins_of(kernel, step->accesses->pointer);
    for (unsigned i = 0; i < origins.count; i++)
        if (origins.objects[i]->space == TWIN_LOCAL && !origins.objects[i]->escapes)
            return true;
    return false;
}

/* Not those that may leave an operand out. */
static bool depends_on_operands(const struct step *step)
{
    static const char *const choosers[] = {"select",     "bitselect", "shuffle", "mix",
                                           "read_image", "mul",       "mad24",   "mad_"};
    if (step->access_count || is_pointer(LLVMTypeOf(step->value)) ||
        LLVMGetTypeKind(LLVMTypeOf(step->value)) == LLVMVoidTypeKind)
        return false;
    if (LLVMIsASelectInst(step->value))
        return !is_vector(LLVMTypeOf(LLVMGetOperand(step->value, 0)));
    for (size_t i = 0; step->callee && i < LENGTH_OF(choosers); i++)
        if (starts_with(step->callee->name, choosers[i]))
            return false;
    return step->callee ? step->callee->kind == CALL_PLAIN
                        : !LLVMIsAInsertElementInst(step->value) && !LLVMIsAShuffleVectorInst(step->value);
}

void find_stale_values(struct kernel *kernel)
{
    LIST(struct step *) due = {0};
    STEPS_EACH(step, kernel)
    if (kernel->checks_all && reads_local_memory(kernel, step) && !is_pointer(LLVMTypeOf(step->value))) {
        step->may_be_stale = true;
        *list_add(&due) = step;
    }
    while (due.count) {
        const struct step *step = due.items[--due.count];
        USES_EACH(use, step->value)
        {
            struct step *user = step_of(kernel, LLVMGetUser(use));
            if (!user->may_be_stale && depends_on_operands(user)) {
                user->may_be_stale = true;
                *list_add(&due) = user;
            }
        }
    }
}

const char *stale_in_c(struct kernel *kernel, LLVMValueRef value)
{
    const struct step *step = step_of(kernel, value);
    return step && step->may_be_stale ? format("t%u", step->number) : "0";
}

/* An operand of these can make the other one irrelevant. */
static const char *unless_masked(struct kernel *kernel, LLVMValueRef value, const char *stale, LLVMValueRef other)
{
    LLVMOpcode opcode = opcode_of(value);
    if (opcode != LLVMAnd && opcode != LLVMOr && opcode != LLVMMul)
        return stale;
    if (is_vector(LLVMTypeOf(value)) || opcode == LLVMOr)
        return LLVMTypeOf(value) == LLVMInt1TypeInContext(LLVMGetTypeContext(LLVMTypeOf(value)))
                   ? format("(%s ? 0 : %s)", value_in_c(kernel, other), stale)
                   : "0";
    return format("(%s ? %s : 0)", value_in_c(kernel, other), stale);
}

void emit_staleness(struct kernel *kernel, const struct step *step)
{
    LLVMValueRef value = step->value;
    const char *stale = "0";
    if (!step->may_be_stale)
        return;
    if (LLVMIsAPHINode(value)) {
        stale = format("t%u_in", step->number);
    } else if (LLVMIsASelectInst(value)) {
        stale = format("%s ? %s : %s", value_in_c(kernel, LLVMGetOperand(value, 0)),
                       stale_in_c(kernel, LLVMGetOperand(value, 1)), stale_in_c(kernel, LLVMGetOperand(value, 2)));
    } else if (!step->access_count) {
        for (int i = 0; i < LLVMGetNumOperands(value); i++) {
            const char *own = stale_in_c(kernel, LLVMGetOperand(value, i));
            if (strcmp(own, "0") == 0)
                continue;
            own = LLVMIsABinaryOperator(value) ? unless_masked(kernel, value, own, LLVMGetOperand(value, !i)) : own;
            stale = strcmp(stale, "0") ? format("XS_EITHER(%s, %s)", stale, own) : own;
        }
    }
    emit(kernel, "t%u = %s;", step->number, stale);
}

void emit_result(struct kernel *kernel, const char *stale)
{
    if (stale && strcmp(stale, "0") != 0)
        emit(kernel, "xs_stale = XS_EITHER(xs_stale, %s);", stale);
}
