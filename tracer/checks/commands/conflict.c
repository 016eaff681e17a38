#include "tracer/checks/commands/conflict.h"

#include "tracer/model/memory/allocation.h"

static enum access_mode mode_of(const struct side *side)
{
    return touch_mode(&side->origin, &side->touch);
}

static bool is_known_to_write(const struct side *side)
{
    return mode_of(side) >= ACCESS_MAY_WRITE && touch_direction(&side->origin, &side->touch) != CERTAINTY_UNKNOWN;
}

static bool covers_object_of(const struct touch *transfer, const struct touch *kernel)
{
    return touch_is_exact(transfer) && kernel->extent == CERTAINTY_DECLARED &&
           region_covers(&transfer->region, (struct run){kernel->object_begin, kernel->region.end});
}

static bool surely_overlap(const struct touch *a, const struct touch *b)
{
    return (touch_is_exact(a) && touch_is_exact(b)) || covers_object_of(a, b) || covers_object_of(b, a);
}

static bool are_other_pointers_into_one_block(const struct touch *a, const struct touch *b)
{
    return !touch_is_exact(a) && !touch_is_exact(b) && a->object.object == b->object.object &&
           a->region.begin != b->region.begin;
}

static bool may_be_other_parts_of_a_pool(const struct touch *kernel, const struct touch *transfer)
{
    const struct object *block = object_if_alive(kernel->object);
    return !touch_is_exact(kernel) && transfer->region.begin > kernel->region.begin && block &&
           object_is_allocation(block) && block->as_memory.allocation->is_pool;
}

static bool may_be_atomic(const struct touch *touch)
{
    const struct object *block = object_if_alive(touch->object);
    return !touch_is_exact(touch) && block && object_is_allocation(block) && block->as_memory.allocation->has_atomics;
}

static bool give_up(const struct deferred *pair, const char *why)
{
    note_unchecked(pair->later.origin.place, pair->earlier.origin.place,
                   "%s and %s may use the same memory at once: %s", command_name(&pair->later.origin).text,
                   command_name(&pair->earlier.origin).text, why);
    return false;
}

bool conflict_weigh(const struct deferred *pair, enum severity *severity)
{
    const struct side *a = &pair->earlier, *b = &pair->later;
    if (a->origin.signature)
        signature_resolve(a->origin.signature, a->context);
    if (b->origin.signature)
        signature_resolve(b->origin.signature, b->context);
    enum access_mode most = larger(mode_of(a), mode_of(b)), least = smaller(mode_of(a), mode_of(b));
    if (most < ACCESS_MAY_WRITE || (least == ACCESS_KEEPS && most != ACCESS_FREES))
        return false;
    if (!is_known_to_write(a) && !is_known_to_write(b))
        return give_up(pair, a->origin.signature || b->origin.signature
                                 ? "the driver does not tell whether the kernel's argument is const"
                                 : "host code does not declare whether it writes");
    if (may_be_atomic(&a->touch) && may_be_atomic(&b->touch))
        return give_up(pair, "that is right if they use atomics, which the allocation is made for");
    if (are_other_pointers_into_one_block(&a->touch, &b->touch))
        return give_up(pair, "they get different pointers into one allocation, and kernels do not declare a length");
    if (may_be_other_parts_of_a_pool(&a->touch, &b->touch) || may_be_other_parts_of_a_pool(&b->touch, &a->touch))
        return give_up(pair, "they get different pointers into a block that a memory pool hands out in parts");
    *severity = most >= ACCESS_WRITES && surely_overlap(&a->touch, &b->touch) && !conflict_may_be_over(pair)
                    ? SEVERITY_ERROR
                    : SEVERITY_WARNING;
    return true;
}
