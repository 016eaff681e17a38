/* A twin's variables, labels and jumps. */
#include "report/instrument/kernel.h"

#include <stdlib.h>

static bool has_value(const struct step *step)
{
    return LLVMGetTypeKind(LLVMTypeOf(step->value)) != LLVMVoidTypeKind;
}

static void declare(struct kernel *kernel, FILE *out, const struct step *step, const char *suffix)
{
    suffix = starts_with_zeros(kernel) ? format("%s = 0", suffix) : suffix;
    if (step->origins)
        declare_pointer(kernel, out, step, suffix);
    else
        fprintf(out, "%s v%u%s;\n", type_in_c(kernel, LLVMTypeOf(step->value)), step->number, suffix);
    if (step->may_be_stale)
        fprintf(out, "uint t%u%s;\n", step->number, suffix);
}

void declare_variables(struct kernel *kernel, FILE *out)
{
    STEPS_EACH(step, kernel)
    {
        if (has_value(step))
            declare(kernel, out, step, "");
        if (LLVMIsAPHINode(step->value))
            declare(kernel, out, step, "_in");
    }
}

static void feed_phis(struct kernel *kernel, const struct block *from, const struct block *to)
{
    for (const struct step *phi = to->first; LLVMIsAPHINode(phi->value); phi++) {
        unsigned index = 0;
        while (LLVMGetIncomingBlock(phi->value, index) != from->handle)
            index++;
        LLVMValueRef value = LLVMGetIncomingValue(phi->value, index);
        if (phi->origins)
            copy_pointer(kernel, phi, "_in", value);
        else
            emit(kernel, "v%u_in = %s;", phi->number, value_in_c(kernel, value));
        if (phi->may_be_stale)
            emit(kernel, "t%u_in = %s;", phi->number, stale_in_c(kernel, value));
    }
}

/* `loop` is the head of the innermost `for` that is open, or NULL. */
static const char *jump(const struct block *to, const struct block *loop)
{
    return to == loop ? "continue;" : format("goto b%u;", to->number);
}

static void emit_jumps(struct kernel *kernel, const struct block *block, const struct block *loop)
{
    LLVMValueRef last = block->last->value;
    struct block *const *next = block->next.items;
    foreach (to, &block->next)
        feed_phis(kernel, block, *to);
    if (!block->next.count) {
        emit(kernel, kernel->has_meetings ? "xs_waits_at = 0; goto meeting;" : "goto end;");
        return;
    }
    if (LLVMIsASwitchInst(last)) {
        emit(kernel, "switch ((ulong)%s) {", value_in_c(kernel, LLVMGetOperand(last, 0)));
        for (size_t i = 1; i < block->next.count; i++)
            emit(kernel, "case %lluUL: %s", LLVMConstIntGetZExtValue(LLVMGetOperand(last, 2 * i)), jump(next[i], loop));
        emit(kernel, "}");
        emit(kernel, "%s", jump(next[0], loop));
    } else if (!LLVMIsABranchInst(last)) {
        computation(kernel, last); /* it refuses, and names the instruction */
    } else if (LLVMIsConditional(last)) {
        emit(kernel, "if (%s) %s else %s", value_in_c(kernel, LLVMGetCondition(last)), jump(next[0], loop),
             jump(next[1], loop));
    } else {
        emit(kernel, "%s", jump(next[0], loop));
    }
}

static void emit_step(struct kernel *kernel, const struct step *step)
{
    emit_staleness(kernel, step);
    if (step->callee)
        emit_call(kernel, step);
    else if (step->access_count)
        emit_load_or_store(kernel, step);
    else if (step->origins)
        emit_pointer(kernel, step);
    else if (LLVMIsAPHINode(step->value))
        emit(kernel, "v%u = v%u_in;", step->number, step->number);
    else
        emit(kernel, "v%u = %s;", step->number, computation(kernel, step->value));
}

/* One plain loop around everything: PoCL mistakes other shapes for code that all work-items run alike. */
static void open_meetings(struct kernel *kernel)
{
    emit(kernel, "for (;;) {");
    emit(kernel, "switch (xs_waits_at) {");
    emit(kernel, "case 0: goto meeting;");
    STEPS_EACH(step, kernel)
    if (step->barrier_site)
        emit(kernel, "case %u: goto after%u;", step->barrier_site, step->barrier_site);
    emit(kernel, "}");
}

void emit_statements(struct kernel *kernel)
{
    LIST(const struct block *) loops = {0};
    *list_add(&loops) = NULL;
    if (kernel->has_meetings)
        open_meetings(kernel);
    for (const struct block *block = kernel->blocks; block < kernel->blocks + kernel->block_count; block++) {
        const struct block *outer = loops.items[loops.count - 1];
        emit(kernel, "b%u:;", block->number);
        /* A pragma needs a loop statement. Private arrays stay in registers only if their loops are unrolled. */
        if (block->loop_end && !kernel->has_meetings && (!outer || block->loop_end <= outer->loop_end)) {
            emit(kernel, "#pragma %s\nfor (;;) {", block->unrolling);
            *list_add(&loops) = block;
        }
        for (const struct step *step = block->first; step < block->last; step++)
            emit_step(kernel, step);
        emit_jumps(kernel, block, loops.items[loops.count - 1]);
        for (; loops.count > 1 && loops.items[loops.count - 1]->loop_end == block; loops.count--)
            emit(kernel, "}");
    }
    if (kernel->has_meetings)
        emit(kernel, "meeting: XS_MEET; if (!xs_winner) goto end;\n}");
    free((void *)loops.items);
}
