/* Finds out which words of a kernel's parameters it uses as addresses, and how. Loops are followed through their first
 * round only, which leaves a graph with no cycles. Whatever cannot be followed makes a word unknown. */
#include "report/kernels/value.h"

#include <stdlib.h>
#include <string.h>

enum { NO_BLOCK = -1, MOST_COPIED_REGISTERS = 1 << 27 };

struct slot {
    struct value value;
    struct value if_guarded; /* for a step with the same guard as the one that set it */
    int32_t guard;           /* see guard_number; 0 for none */
    int32_t set_by;          /* the step + 1, or a greater number for each place where paths meet */
};

struct block {
    size_t begin, end;
    int next[2]; /* if its last step's guard fails, and if it holds */
    int rank;    /* from 1, and greater than those of the blocks that follow it. -1 while it is being visited */
    bool can_end, leads_back, has_first_thread;
    struct value condition;
    struct slot *slots; /* on entry, until it has been followed */
};

struct use {
    int block;
    int16_t word;
    enum operation operation;
    enum reach reach; /* if its block is reached */
};

struct flow {
    const struct listing *listing;
    LIST(struct block) blocks;
    LIST(int) order; /* the reachable blocks by rank */
    LIST(struct use) uses;
    bool bounds_a_loop[2 * MOST_KERNEL_WORDS + 1]; /* by source */
    bool waits;
};

static size_t target_of(const struct listing *listing, const struct step *jump)
{
    size_t place = (size_t)table_get(&listing->places, jump->a.number);
    return place ? place - 1 : listing->steps.count;
}

/* The last block is empty, and stands for the kernel's end. */
static void find_blocks(struct flow *flow)
{
    const struct step *steps = flow->listing->steps.items;
    size_t count = flow->listing->steps.count;
    int *block_at = allocate((count + 1) * sizeof *block_at);
    block_at[0] = block_at[count] = 1;
    for (size_t i = 0; i < count; i++)
        if (steps[i].operation >= OP_JUMP)
            block_at[i + 1] = block_at[steps[i].operation == OP_JUMP ? target_of(flow->listing, &steps[i]) : count] = 1;
    for (size_t i = 0; i <= count; i++) {
        if (block_at[i])
            *list_add(&flow->blocks) = (struct block){.begin = i, .next = {NO_BLOCK, NO_BLOCK}};
        block_at[i] = (int)flow->blocks.count - 1;
        flow->blocks.items[block_at[i]].end = i + (i < count);
    }
    for (struct block *block = flow->blocks.items; block->begin < count; block++) {
        const struct step *last = &steps[block->end - 1];
        if (last->operation < OP_JUMP || last->guard.kind)
            block->next[0] = block_at[block->end];
        if (last->operation == OP_JUMP || last->operation == OP_EXIT)
            block->next[1] = block_at[last->operation == OP_JUMP ? target_of(flow->listing, last) : count];
    }
    flow->blocks.items[block_at[count]].can_end = true;
    free(block_at);
}

/* Ranks the blocks, and cuts the edges that lead back. */
static void order_blocks(struct flow *flow)
{
    struct block *blocks = flow->blocks.items;
    int *path = allocate(flow->blocks.count * sizeof *path), depth = 1;
    for (blocks[0].rank = -1; depth;) {
        struct block *block = &blocks[path[depth - 1]];
        int *next = block->next;
        while (next < block->next + 2 && (*next == NO_BLOCK || blocks[*next].rank))
            next++;
        if (next < block->next + 2) {
            blocks[path[depth++] = *next].rank = -1;
            continue;
        }
        for (next = block->next; next < block->next + 2; next++) {
            block->leads_back |=
                *next != NO_BLOCK && (blocks[*next].rank < 0 || (blocks[*next].leads_back && !blocks[*next].can_end));
            *next = *next != NO_BLOCK && blocks[*next].rank > 0 ? *next : NO_BLOCK;
            block->can_end |= *next != NO_BLOCK && blocks[*next].can_end;
        }
        *list_add(&flow->order) = path[--depth];
        block->rank = (int)flow->order.count;
    }
    free(path);
}

static bool leads_on(const struct flow *flow, int block)
{
    return block != NO_BLOCK && flow->blocks.items[block].can_end;
}

static bool is_fork(const struct flow *flow, const struct block *block)
{
    return leads_on(flow, block->next[0]) && leads_on(flow, block->next[1]);
}

static bool ends_a_round(const struct flow *flow, const struct block *block)
{
    return block->leads_back && !is_fork(flow, block);
}

/* The same for two steps if the one runs exactly when the other does. */
static int32_t guard_number(const struct slot *slots, struct operand guard)
{
    return guard.kind != OPERAND_REGISTER ? 0
           : guard.is_negated             ? -slots[guard.number].set_by
                                          : slots[guard.number].set_by;
}

static struct value read_operand(const struct slot *slots, struct operand operand, int32_t guard)
{
    const struct slot *slot = operand.kind == OPERAND_REGISTER ? &slots[operand.number] : NULL;
    struct value value = !slot ? value_of(operand) : guard && slot->guard == guard ? slot->if_guarded : slot->value;
    if (!value.traits)
        value = value_of(OPERAND(DATA, 0));
    return operand.is_negated ? value_negated(value) : value;
}

/* The pointer is not NULL, and a count is taken not to be 0. */
static bool can_turn_off(const struct flow *flow, struct value condition, int16_t word)
{
    if (condition.switch_source != NO_SWITCH)
        return condition.switch_source == ANY_SWITCH ||
               (condition.switch_source != 2 * word - 1 && !flow->bounds_a_loop[condition.switch_source]);
    return !condition.truth &&
           (condition.traits & (VALUE_FROM_PARAMETERS | VALUE_VARIES | VALUE_FROM_DATA)) == VALUE_FROM_PARAMETERS;
}

static void note_use(struct flow *flow, const struct block *block, enum operation operation, struct value address,
                     const struct value *guard)
{
    bool is_first = !address.terms[1] && !address.number && !(address.traits & VALUE_HAS_OFFSET) &&
                    block->has_first_thread && !(guard && guard->truth < 0);
    enum reach reach = !is_first                                      ? REACH_ELSEWHERE
                       : guard || (address.traits & VALUE_IS_ASSUMED) ? REACH_LIKELY_FIRST
                                                                      : REACH_FIRST;
    for (unsigned i = 0; i < MOST_TERMS; i++)
        if (address.terms[i] < 0)
            return;
    for (unsigned i = 0; i < MOST_TERMS && address.terms[i]; i++)
        if (!guard || !can_turn_off(flow, *guard, address.terms[i]))
            *list_add(&flow->uses) =
                (struct use){(int)(block - flow->blocks.items), address.terms[i], operation, reach};
}

static struct value assumed(struct value value)
{
    value.traits |= value.traits ? VALUE_IS_ASSUMED : 0;
    return value;
}

static void follow_step(struct flow *flow, struct block *block, size_t index)
{
    const struct step *step = &flow->listing->steps.items[index];
    struct slot *slots = block->slots;
    int32_t guard = guard_number(slots, step->guard);
    struct value condition = read_operand(slots, step->guard, 0);
    if (step->operation >= OP_JUMP) {
        block->condition = condition;
        flow->waits |= ends_a_round(flow, block) && (condition.traits & VALUE_FROM_POLL);
        flow->bounds_a_loop[condition.source] |= ends_a_round(flow, block);
        return;
    }
    struct value a = read_operand(slots, step->a, guard), b = read_operand(slots, step->b, guard);
    struct value value = value_computed(step->operation >= OP_LOAD ? OP_ADD : step->operation, a, b);
    if (step->operation >= OP_LOAD) {
        note_use(flow, block, step->operation, value, step->guard.kind ? &condition : NULL);
        value = value_of(OPERAND(DATA, 0));
        value.traits |= step->operation == OP_LOAD ? 0 : VALUE_FROM_POLL;
    }
    if (step->result.kind != OPERAND_REGISTER)
        return;
    struct slot *slot = &slots[step->result.number];
    struct value anyway = !step->guard.kind     ? value
                          : condition.truth > 0 ? assumed(value)
                          : condition.truth < 0 ? assumed(slot->value)
                                                : value_either(slot->value, value);
    *slot = (struct slot){anyway, value, guard, (int32_t)index + 1};
}

/* Where the first thread comes one way only, the registers are those of that way. */
static void pass_on(const struct flow *flow, const struct block *from, struct block *to, bool has_first_thread)
{
    size_t count = flow->listing->registers.count;
    bool is_new = !to->slots;
    if (is_new)
        to->slots = memcpy(allocate((count + 1) * sizeof *to->slots), from->slots, count * sizeof *to->slots);
    for (size_t i = 0; !is_new && i < count; i++) {
        struct slot *slot = &to->slots[i];
        const struct slot *other = &from->slots[i];
        if (memcmp(slot, other, sizeof *slot) == 0)
            continue;
        struct value value = has_first_thread == to->has_first_thread
                                 ? value_either(slot->value, other->value)
                                 : assumed(has_first_thread ? other->value : slot->value);
        *slot = (struct slot){value, .set_by = (int32_t)(flow->listing->steps.count + to->rank * count + i + 1)};
    }
    to->has_first_thread |= has_first_thread;
}

static void follow_blocks(struct flow *flow)
{
    struct block *blocks = flow->blocks.items;
    blocks[0].slots = allocate((flow->listing->registers.count + 1) * sizeof *blocks[0].slots);
    blocks[0].has_first_thread = true;
    for (size_t rank = flow->order.count; rank-- > 0;) {
        struct block *block = &blocks[flow->order.items[rank]];
        for (size_t step = block->begin; step < block->end; step++)
            follow_step(flow, block, step);
        int truth = is_fork(flow, block) ? block->condition.truth : 0;
        for (int way = 0; way < 2; way++)
            if (block->next[way] != NO_BLOCK)
                pass_on(flow, block, &blocks[block->next[way]], block->has_first_thread && truth != (way ? -1 : 1));
        free(block->slots);
    }
}

struct outlook {
    bool may_use;     /* on some path from a block on */
    enum reach reach; /* REACH_UNTOLD if the parameters can keep it from that */
};

static struct outlook outlook_after(const struct flow *flow, const struct block *block, const struct outlook *outlooks,
                                    int16_t word)
{
    struct outlook ways[2] = {0};
    for (int way = 0; way < 2; way++)
        if (block->next[way] != NO_BLOCK)
            ways[way] = outlooks[block->next[way]];
    int best = ways[1].reach > ways[0].reach;
    struct outlook outlook = {ways[0].may_use || ways[1].may_use, ways[best].reach};
    if (!leads_on(flow, block->next[!best]))
        return outlook;
    if (can_turn_off(flow, block->condition, word) && !ways[!best].may_use)
        outlook.reach = REACH_UNTOLD;
    else if (outlook.reach == REACH_FIRST && ways[!best].reach != REACH_FIRST)
        outlook.reach = REACH_LIKELY_FIRST;
    return outlook;
}

static enum reach reach_of(const struct flow *flow, int16_t word, enum operation operation)
{
    struct outlook *outlooks = NULL;
    foreach (use, &flow->uses) {
        if (use->word != word || use->operation != operation)
            continue;
        outlooks = outlooks ? outlooks : allocate(flow->blocks.count * sizeof *outlooks);
        if (use->reach > outlooks[use->block].reach)
            outlooks[use->block] = (struct outlook){true, use->reach};
    }
    if (!outlooks)
        return REACH_UNTOLD;
    foreach (block, &flow->order) {
        struct outlook after = outlook_after(flow, &flow->blocks.items[*block], outlooks, word),
                       *own = &outlooks[*block];
        *own = (struct outlook){own->may_use || after.may_use, own->reach > after.reach ? own->reach : after.reach};
    }
    enum reach reach = outlooks[0].reach;
    free(outlooks);
    return reach;
}

/* What it does at the pointer itself says more than what it does elsewhere, and a write more than a read. */
static struct word_answer judge_word(const struct flow *flow, int16_t word)
{
    static const struct {
        enum operation operation;
        enum word_use use;
    } kinds[] = {{OP_STORE, WORD_WRITTEN}, {OP_ATOMIC, WORD_ATOMIC}, {OP_POLL, WORD_POLLED}, {OP_LOAD, WORD_READ}};
    struct word_answer answer = {WORD_UNKNOWN, REACH_UNTOLD};
    for (size_t i = 0; i < LENGTH_OF(kinds) && answer.reach < REACH_LIKELY_FIRST; i++) {
        enum reach reach = reach_of(flow, word, kinds[i].operation);
        if (reach > answer.reach)
            answer = (struct word_answer){kinds[i].use, reach};
    }
    return answer;
}

static void judge_words(const struct flow *flow, struct kernel_answer *answer)
{
    const struct listing *listing = flow->listing;
    for (int word = 0; word < MOST_KERNEL_WORDS; word++)
        if (listing->reads_half[word][0] && listing->reads_half[word][1])
            answer->words[word] = judge_word(flow, (int16_t)(word + 1));
        else /* an int and the padding after it can look like a pointer */
            answer->words[word].use = listing->indexes_parameters ? WORD_UNKNOWN : WORD_UNUSED;
    answer->waits = flow->waits;
}

bool follow_listing(const struct listing *listing, struct kernel_answer *answer)
{
    struct flow flow = {.listing = listing};
    find_blocks(&flow);
    bool fits = flow.blocks.count * listing->registers.count <= MOST_COPIED_REGISTERS;
    if (fits) {
        order_blocks(&flow);
        follow_blocks(&flow);
        judge_words(&flow, answer);
    }
    free(flow.blocks.items);
    free(flow.order.items);
    free(flow.uses.items);
    return fits;
}
