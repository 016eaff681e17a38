/* The paths through a kernel: which barriers work-items may disagree about, and what is ordered without barriers. */
#include "report/instrument/kernel.h"

#include <stdlib.h>
#include <string.h>

/* The C API tells an instruction's flags only from version 18 on, but prints them, one instruction to a line. */
static void read_overflow_flags(struct kernel *kernel)
{
    char *text = LLVMPrintValueToString(kernel->function), *rest = text;
    size_t index = 0;
    for (const char *line; (line = strsep(&rest, "\n")) && index < kernel->step_count;)
        if (starts_with(line, "  ") && !strchr(" ];", line[2]))
            kernel->steps[index++].cannot_overflow = strstr(line, " nsw ") != NULL;
    LLVMDisposeMessage(text);
}

void read_blocks(struct kernel *kernel)
{
    for (LLVMBasicBlockRef at = LLVMGetFirstBasicBlock(kernel->function); at; at = LLVMGetNextBasicBlock(at)) {
        kernel->block_count++;
        for (LLVMValueRef value = LLVMGetFirstInstruction(at); value; value = LLVMGetNextInstruction(value))
            kernel->step_count++;
    }
    struct block *block = kernel->blocks = allocate(kernel->block_count * sizeof *block);
    struct step *step = kernel->steps = allocate(kernel->step_count * sizeof *step);
    for (LLVMBasicBlockRef at = LLVMGetFirstBasicBlock(kernel->function); at; at = LLVMGetNextBasicBlock(at), block++) {
        *block = (struct block){.handle = at, .number = block - kernel->blocks, .first = step};
        table_put(&kernel->by_value, (uintptr_t)at, block);
        for (LLVMValueRef value = LLVMGetFirstInstruction(at); value; value = LLVMGetNextInstruction(value), step++) {
            *step = (struct step){.value = value, .number = step - kernel->steps, .block = block};
            table_put(&kernel->by_value, (uintptr_t)value, step);
            block->last = step;
        }
    }
    for (block = kernel->blocks; block < kernel->blocks + kernel->block_count; block++)
        for (unsigned i = 0; i < LLVMGetNumSuccessors(block->last->value); i++) {
            struct block *next = block_of(kernel, LLVMGetSuccessor(block->last->value, i));
            *list_add(&block->next) = next;
            *list_add(&next->previous) = block;
        }
    read_overflow_flags(kernel);
}

typedef LIST(struct block *) block_list;
typedef LIST(struct step *) step_list;

/* Ranks the blocks that reach `block`, each after those that are first found through it. */
static void rank_backwards(struct kernel *kernel, struct block *block, block_list *ranked)
{
    block->visit = kernel->visit;
    foreach (previous, &block->previous)
        if ((*previous)->visit != kernel->visit)
            rank_backwards(kernel, *previous, ranked);
    *list_add(ranked) = block;
    block->rank = ranked->count;
}

static struct block *common_rejoin(struct block *a, struct block *b)
{
    while (a != b)
        *(a->rank < b->rank ? &a : &b) = (a->rank < b->rank ? a : b)->rejoin;
    return a;
}

/* Cooper, Harvey and Kennedy's algorithm for dominators, run backwards from `end`. */
static void find_rejoins(struct kernel *kernel, struct block *end)
{
    block_list ranked = {0};
    for (struct block *block = kernel->blocks; block < kernel->blocks + kernel->block_count; block++)
        if (!block->next.count)
            *list_add(&end->previous) = block;
    kernel->visit++;
    rank_backwards(kernel, end, &ranked);
    end->rejoin = end;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = ranked.count - 1; i-- > 0;) {
            struct block *block = ranked.items[i], *rejoin = block->next.count ? NULL : end;
            foreach (next, &block->next)
                if ((*next)->rejoin)
                    rejoin = rejoin ? common_rejoin(rejoin, *next) : *next;
            changed |= block->rejoin != rejoin;
            block->rejoin = rejoin;
        }
    }
    for (size_t i = 0; i < ranked.count; i++)
        if (ranked.items[i]->rejoin == end)
            ranked.items[i]->rejoin = NULL;
    free(ranked.items);
}

/* The blocks that run or not, as this one's branch decides. */
static block_list decided_by(struct kernel *kernel, struct block *branch)
{
    block_list region = {0};
    kernel->visit++;
    for (size_t done = 0; done <= region.count; done++)
        foreach (next, &(done ? region.items[done - 1] : branch)->next)
            if (*next != branch->rejoin && (*next)->visit != kernel->visit) {
                (*next)->visit = kernel->visit;
                *list_add(&region) = *next;
            }
    return region;
}

static bool is_call(const struct step *step, enum call_kind kind)
{
    return step->callee && step->callee->kind == kind;
}

static bool varies_by_itself(struct kernel *kernel, const struct step *step)
{
    const char *name = step->callee ? step->callee->name : "";
    if (starts_with(name, "get_local_id") || starts_with(name, "get_global_id") || ends_with(name, "_linear_id") ||
        strstr(name, "sub_group") || strstr(name, "work_group_scan") || is_call(step, CALL_ATOMIC))
        return true;
    if (!step->access_count || step->accesses[0].action != READS)
        return false;
    const struct object *object = sole_origin(kernel, step->accesses[0].pointer);
    enum twin_space space = space_of(kernel, step->accesses[0].pointer);
    return (space == TWIN_PRIVATE || space == TWIN_GENERIC) && (!object || object->is_written);
}

static void make_varying(step_list *due, struct step *step)
{
    if (step && !step->varies) {
        step->varies = true;
        *list_add(due) = step;
    }
}

static void find_divergence(struct kernel *kernel)
{
    step_list due = {0};
    STEPS_EACH(step, kernel)
    if (varies_by_itself(kernel, step))
        make_varying(&due, step);
    while (due.count && !kernel->may_diverge) {
        struct step *step = due.items[--due.count];
        USES_EACH(use, step->value)
        make_varying(&due, step_of(kernel, LLVMGetUser(use)));
        if (step != step->block->last || step->block->next.count < 2)
            continue;
        block_list region = decided_by(kernel, step->block);
        foreach (block, &region)
            for (struct step *inside = (*block)->first; inside <= (*block)->last; inside++) {
                kernel->may_diverge |= is_call(inside, CALL_BARRIER);
                make_varying(&due, inside);
            }
        free(region.items);
        for (struct step *phi = step->block->rejoin ? step->block->rejoin->first : NULL;
             phi && LLVMIsAPHINode(phi->value); phi++)
            make_varying(&due, phi);
    }
    free(due.items);
}

static void find_conditional_barriers(struct kernel *kernel)
{
    kernel->visit++;
    for (struct block *block = kernel->blocks; block; block = block->rejoin)
        block->visit = kernel->visit;
    STEPS_EACH(step, kernel)
    kernel->has_conditional_barrier |= is_call(step, CALL_BARRIER) && step->block->visit != kernel->visit;
}

/* Whether each branch that decides a barrier only ends a loop around it. */
static bool are_barriers_only_in_loops(struct kernel *kernel)
{
    bool holds = true;
    for (struct block *branch = kernel->blocks; holds && branch < kernel->blocks + kernel->block_count; branch++) {
        block_list region = branch->next.count > 1 ? decided_by(kernel, branch) : (block_list){0};
        bool has_barrier = false, leaves = false;
        foreach (block, &region)
            for (const struct step *step = (*block)->first; step <= (*block)->last; step++)
                has_barrier |= is_call(step, CALL_BARRIER);
        foreach (next, &branch->next)
            leaves |=
                *next == branch->rejoin || ((*next)->next.count == 1 && (*next)->next.items[0] == branch->rejoin &&
                                            (*next)->first == (*next)->last);
        holds = !has_barrier || (leaves && branch->visit == kernel->visit);
        free(region.items);
    }
    return holds;
}

static void visit_step(struct kernel *kernel, step_list *found, struct step *step)
{
    if (step->visit != kernel->visit) {
        step->visit = kernel->visit;
        *list_add(found) = step;
    }
}

/* The steps that can run after one of `found`, or before it, and those themselves. */
static void walk(struct kernel *kernel, step_list *found, bool forwards, bool passes_barriers, bool passes_first)
{
    for (size_t done = 0; done < found->count; done++) {
        struct step *step = found->items[done];
        if (!passes_barriers && (done || !passes_first) && is_call(step, CALL_BARRIER))
            continue;
        if (step != (forwards ? step->block->last : step->block->first))
            visit_step(kernel, found, forwards ? step + 1 : step - 1);
        else
            foreach (block, forwards ? &step->block->next : &step->block->previous)
                visit_step(kernel, found, forwards ? (*block)->first : (*block)->last);
    }
}

/* The steps from `fence` to the next barriers, or back to the last. */
static step_list interval_from(struct kernel *kernel, struct step *fence, bool forwards)
{
    step_list found = {0};
    kernel->visit++;
    visit_step(kernel, &found, fence);
    walk(kernel, &found, forwards, false, true);
    return found;
}

/* Counts for each step the barriers that can be the last before it, or the next. The kernel's ends count double. */
static void count_fences(struct kernel *kernel, bool forwards, unsigned *counts)
{
    STEPS_EACH(fence, kernel)
    {
        bool is_end = forwards ? fence == kernel->steps : fence == fence->block->last && !fence->block->next.count;
        if (!is_end && !is_call(fence, CALL_BARRIER))
            continue;
        step_list found = interval_from(kernel, fence, forwards);
        foreach (step, &found)
            counts[(*step)->number] += 1 + is_end;
        free(found.items);
    }
}

static void find_enclosed_steps(struct kernel *kernel)
{
    unsigned *before = allocate(kernel->step_count * sizeof *before),
             *after = allocate(kernel->step_count * sizeof *after);
    count_fences(kernel, true, before);
    count_fences(kernel, false, after);
    STEPS_EACH(step, kernel)
    step->is_enclosed = before[step->number] == 1 && after[step->number] == 1;
    free(before);
    free(after);
}

/* The first pass finds the objects that are written, and the second the reads that come before their writes. */
static void contest(struct kernel *kernel, const step_list *interval)
{
    for (int pass = 0; pass < 2; pass++)
        foreach (step, interval)
            for (struct access *access = (*step)->accesses; access < (*step)->accesses + (*step)->access_count;
                 access++) {
                struct origins origins = origins_of(kernel, access->pointer);
                for (unsigned i = 0; i < origins.count; i++) {
                    if (access->action >= UPDATES)
                        origins.objects[i]->visit = kernel->visit;
                    access->is_contested |= origins.objects[i]->visit == kernel->visit;
                }
            }
}

/* Work-items that race have last waited at the same barrier, unless they have diverged. */
static void find_contested_accesses(struct kernel *kernel)
{
    bool hides_divergence = kernel->may_diverge && kernel->has_collectives;
    STEPS_EACH(fence, kernel)
    {
        if (fence != kernel->steps && !is_call(fence, CALL_BARRIER))
            continue;
        step_list found = interval_from(kernel, fence, true);
        if (hides_divergence)
            walk(kernel, &found, true, true, true);
        contest(kernel, &found);
        free(found.items);
    }
}

static bool may_reach(struct kernel *kernel, const struct access *access, const struct object *object)
{
    struct origins origins = origins_of(kernel, access->pointer);
    for (unsigned i = 0; i < origins.count; i++)
        if (origins.objects[i] == object)
            return true;
    return false;
}

/* A plain read before an atomic operation is a guess, as in a loop around a compare-and-swap. */
static void find_peeks(struct kernel *kernel, const struct object *object)
{
    step_list found = {0};
    kernel->visit++;
    STEPS_EACH(step, kernel)
    if (step->access_count && step->accesses[0].is_atomic && may_reach(kernel, step->accesses, object))
        visit_step(kernel, &found, step);
    walk(kernel, &found, false, false, false);
    foreach (step, &found)
        if ((*step)->access_count && (*step)->accesses[0].action == READS &&
            may_reach(kernel, (*step)->accesses, object))
            (*step)->accesses[0].action = PEEKS;
    free(found.items);
}

/* Whether a counter's value does more than pick a slot or become a result. */
static bool decides_something(struct kernel *kernel, struct step *counter)
{
    step_list found = {0};
    bool decides = false;
    kernel->visit++;
    visit_step(kernel, &found, counter);
    for (size_t done = 0; done < found.count && !decides; done++)
        USES_EACH(use, found.items[done]->value)
        {
            struct step *user = step_of(kernel, LLVMGetUser(use));
            if (LLVMIsAStoreInst(user->value))
                decides |= space_of(kernel, LLVMGetOperand(user->value, 1)) != TWIN_GLOBAL;
            else if (!LLVMIsAGetElementPtrInst(user->value))
                visit_step(kernel, &found, user);
            decides |= user == user->block->last;
        }
    free(found.items);
    return decides;
}

static bool may_synchronize(struct kernel *kernel, struct step *step)
{
    if (is_call(step, CALL_OF_SUB_GROUP))
        return true;
    if (!step->access_count || !step->accesses[0].is_atomic || !LLVMGetFirstUse(step->value))
        return false;
    const char *name = step->callee ? step->callee->name : "";
    bool counts = strstr(name, "_add") || strstr(name, "_sub") || strstr(name, "_inc") || strstr(name, "_dec");
    return !counts || kernel->has_fences || decides_something(kernel, step);
}

/* Locks, tickets and flags order what comes after them, in ways that a shadow cannot follow. */
static void find_ordered_steps(struct kernel *kernel)
{
    step_list starts = {0};
    STEPS_EACH(step, kernel)
    if (may_synchronize(kernel, step))
        *list_add(&starts) = step;
    for (int is_global = 0; is_global < 2; is_global++) {
        step_list found = {0};
        kernel->visit++;
        foreach (start, &starts)
            visit_step(kernel, &found, *start + 1);
        walk(kernel, &found, true, is_global, false);
        foreach (step, &found)
            *(is_global ? &(*step)->orders_global : &(*step)->orders_local) = true;
        free(found.items);
    }
    free(starts.items);
}

static void find_unrolled_loops(struct kernel *kernel)
{
    for (struct block *block = kernel->blocks; block < kernel->blocks + kernel->block_count; block++)
        foreach (next, &block->next)
            if (*next <= block && unrolling_of(block->last->value)) {
                (*next)->loop_end = block;
                (*next)->unrolling = unrolling_of(block->last->value);
            }
}

void study_flow(struct kernel *kernel)
{
    struct block end = {0};
    STEPS_EACH(step, kernel)
    {
        kernel->has_barriers |= is_call(step, CALL_BARRIER);
        kernel->has_fences |= is_call(step, CALL_FENCE);
        kernel->has_collectives |= is_call(step, CALL_OF_GROUP) || is_call(step, CALL_OF_SUB_GROUP);
    }
    find_rejoins(kernel, &end);
    free(end.previous.items);
    find_conditional_barriers(kernel);
    if (kernel->takes_turns && kernel->has_conditional_barrier) {
        kernel->confuses_driver = !are_barriers_only_in_loops(kernel);
        find_enclosed_steps(kernel);
    }
    find_unrolled_loops(kernel);
    if (!kernel->checks_all)
        return;
    if (kernel->has_conditional_barrier)
        find_divergence(kernel);
    foreach (object, &kernel->objects)
        if ((*object)->has_atomics)
            find_peeks(kernel, *object);
    find_ordered_steps(kernel);
    find_contested_accesses(kernel);
}
