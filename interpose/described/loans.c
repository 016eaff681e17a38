/* Memory that is borrowed for an object. Its owner may change it between calls, so it is copied when a call names the
 * object, and compared when that returns. */
#include "interpose/described/described.h"
#include "tracer/events/annotations.h"

struct loan {
    struct loan *next;
    const struct effect *effect;
    const char *lender; /* the function */
    struct stack *stack;
    int thread;
    const void *memory;
    uint64_t bytes;
};

uint32_t loan_counts[LOAN_SLOTS];
static FORK_RESET struct shared_map loans; /* by handle */

/* It takes the place of what the same effect has borrowed for the object before. What a library lends itself is
 * its own to change. */
void loan_add(struct invocation *in, const struct act *act, const void *memory)
{
    struct stack *stack = call_stack(&in->call);
    struct loan *first = shared_map_lock(&loans, (uintptr_t)act->handle), *loan = first;
    while (loan && loan->effect != act->effect)
        loan = loan->next;
    if (!loan) {
        loan = arena_alloc(sizeof *loan);
        loan->next = first;
        first = loan;
        ADD(*loan_count(act->handle), 1);
    }
    *loan = (struct loan){
        loan->next, act->effect, in->call.function, stack, in->call.thread->number, in->is_internal ? NULL : memory,
        act->bytes};
    shared_map_unlock(&loans, (uintptr_t)act->handle, first);
}

void loans_end(const void *handle)
{
    if (!LOAD(*loan_count(handle)))
        return;
    struct loan *loan = shared_map_lock(&loans, (uintptr_t)handle);
    shared_map_unlock(&loans, (uintptr_t)handle, NULL);
    for (struct loan *next; loan; loan = next) {
        next = loan->next;
        ADD(*loan_count(handle), -1);
        arena_free(loan, sizeof *loan);
    }
}

void memory_watch(struct invocation *in, const void *memory, uint64_t bytes, const char *what)
{
    if (!memory || !bytes)
        return;
    borrow_begin(&in->call, memory, bytes, what);
    *ARRAY_NEXT(in->watched) = memory;
}

/* What the call is about to replace may be gone already. */
static bool is_replaced_by(const struct invocation *in, const struct loan *loan)
{
    return loan->effect >= in->hook->effects && loan->effect < in->hook->effects + in->hook->function->effect_count;
}

void loans_watch(struct invocation *in, const void *handle)
{
    ARRAY(struct loan) copies = {0};
    if (!LOAD(*loan_count(handle)) || (in->is_internal && in->is_within_call))
        return;
    struct loan *first = shared_map_lock(&loans, (uintptr_t)handle);
    for (const struct loan *loan = first; loan; loan = loan->next)
        if (!is_replaced_by(in, loan))
            *ARRAY_NEXT(copies) = *loan;
    shared_map_unlock(&loans, (uintptr_t)handle, first);
    ARRAY_EACH (loan, copies) {
        /* A report says where it was borrowed, and names this thread for that. */
        struct stack *own = in->call.stack;
        in->call.stack = loan->thread == in->call.thread->number ? loan->stack : own;
        memory_watch(in, loan->memory, loan->bytes, name_printf("what %s got", loan->lender).text);
        in->call.stack = own;
    }
    ARRAY_FREE(copies);
}

void watches_end(struct invocation *in, bool compare)
{
    while (in->watched.count) {
        const void *memory = in->watched.at[--in->watched.count];
        if (!compare)
            borrow_accept_change(memory);
        borrow_end_with_call(&in->call, memory);
    }
    ARRAY_FREE(in->watched);
    in->watched.at = NULL;
    in->watched.capacity = 0;
}
