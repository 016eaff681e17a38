#include "tracer/checks/commands/conflict.h"

#include "tracer/checks/describe.h"
#include "tracer/model/memory/allocation.h"
#include "tracer/options/libraries.h"
#include "tracer/os/module.h"

#include <string.h>

static enum access_mode mode_of(const struct side *side)
{
    return touch_mode(&side->origin, &side->touch);
}

static bool is_known_to_write(const struct side *side)
{
    return mode_of(side) >= ACCESS_MAY_WRITE && touch_direction(&side->origin, &side->touch) != CERTAINTY_UNKNOWN;
}

/* A kernel may be given memory that this launch leaves alone, such as the idle half of a double buffer. A structure may
 * hold any such pointer. */
static bool is_needed(const struct side *kernel)
{
    struct signature *signature = kernel->origin.signature;
    return kernel->touch.parameter || !signature ||
           (kernel->touch.argument < signature->count && signature_plainly_needs(signature, kernel->touch.argument));
}

static bool covers_object_of(const struct side *transfer, const struct side *kernel)
{
    return touch_is_exact(&transfer->touch) && kernel->touch.extent == CERTAINTY_DECLARED &&
           region_covers(&transfer->touch.region, (struct run){kernel->touch.object_begin, kernel->touch.region.end}) &&
           is_needed(kernel);
}

static bool surely_overlap(const struct side *a, const struct side *b)
{
    return (touch_is_exact(&a->touch) && touch_is_exact(&b->touch)) || covers_object_of(a, b) || covers_object_of(b, a);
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

static bool is_scanned(const struct side *side)
{
    return side->origin.signature && side->origin.signature->is_scanned && !touch_is_exact(&side->touch);
}

/* Correct programs have many such pairs, so only the first is shown. */
static bool give_up_once(const struct deferred *pair)
{
    static FORK_RESET bool was_noted;
    if (!LOAD(was_noted) && !__atomic_exchange_n(&was_noted, true, __ATOMIC_RELAXED))
        note_unchecked(pair->later.origin.place, pair->earlier.origin.place,
                       "commands that may run at once point into the same memory, and the code of their kernels does "
                       "not tell whether they use the same bytes. This is the first such pair");
    return false;
}

/* Whether `other` takes all that the kernel's pointer can be meant for: it covers that, or is in a block that a pool
 * has made of those bytes since. A pointer into an unknown pool stands for one byte. */
static bool takes_block_of(const struct side *other, const struct side *kernel)
{
    const struct region *own = &kernel->touch.region, *others = &other->touch.region;
    const struct object *memory = object_recall(kernel->touch.object);
    if (!memory)
        return false;
    if (!memory->as_memory.allocation->has_blocks)
        return touch_is_exact(&other->touch) &&
               region_covers(others, (struct run){memory->as_memory.offset, memory->as_memory.offset + memory->bytes});
    if (touch_is_exact(&other->touch))
        return others->end > own->end || region_covers(others, (struct run){own->begin, own->end});
    return others->end != own->end && others->end - others->begin > 1 && own->end - own->begin > 1;
}

static bool takes_pointer_of(const struct side *other, const struct side *kernel)
{
    uint64_t pointer = kernel->touch.region.begin;
    return touch_is_exact(&other->touch) ? region_covers(&other->touch.region, (struct run){pointer, pointer + 1})
                                         : other->touch.region.begin == pointer;
}

static enum reach reach_of(const struct side *side)
{
    if (is_scanned(side) && !side->touch.parameter)
        signature_resolve(side->origin.signature, side->context);
    return is_scanned(side) ? touch_reach(side->origin.signature, &side->touch) : REACH_FIRST;
}

static bool is_atomic(const struct side *side)
{
    return !side->touch.parameter && signature_is_known(side->origin.signature) &&
           side->origin.signature->parameters[side->touch.argument].use == PARAMETER_ATOMIC;
}

/* It may order itself after the other through a flag. */
static bool waits(const struct side *side)
{
    return is_scanned(side) && side->origin.signature->waits;
}

/* A kernel that is given no lengths is known to touch only the byte at its pointer, or some part of its block. */
static bool weigh_scanned(const struct deferred *pair, const struct side *kernel, const struct side *other,
                          enum severity *severity)
{
    bool takes_block = takes_block_of(other, kernel), takes_pointer = takes_pointer_of(other, kernel);
    if (!takes_block && !takes_pointer)
        return give_up_once(pair);
    enum reach own = reach_of(kernel), others = own == REACH_UNTOLD ? own : reach_of(other),
               reach = smaller(own, others);
    bool meet =
        takes_block ? reach >= REACH_ELSEWHERE : reach >= REACH_IN_TENSOR && larger(own, others) >= REACH_LIKELY_FIRST;
    enum access_mode most = larger(mode_of(kernel), mode_of(other)), least = smaller(mode_of(kernel), mode_of(other));
    if (most < ACCESS_MAY_WRITE || (least == ACCESS_KEEPS && (most != ACCESS_FREES || reach == REACH_UNTOLD)))
        return false;
    if (!meet || waits(kernel) || waits(other))
        return give_up_once(pair);
    if (is_atomic(kernel) && is_atomic(other))
        return false;
    bool is_sure = most == ACCESS_FREES ? touch_need(kernel->origin.signature, &kernel->touch) == CERTAINTY_KNOWN
                                        : most == ACCESS_WRITES && takes_pointer && reach == REACH_FIRST;
    *severity = is_sure && !conflict_may_be_over(pair) ? SEVERITY_ERROR : SEVERITY_WARNING;
    return true;
}

/* SYCL orders these itself. After a host_accessor for reading, it uploads the same bytes again beside earlier readers. */
static bool moves_sycl_buffer(const struct side *side)
{
    static const char entry[] = "urEnqueueMemBuffer";
    const struct stack *stack = side->origin.signature ? NULL : place_stack(side->origin.place);
    if (!stack || !stack_passes_through(stack, LIBRARY_MANAGES_BUFFERS))
        return false;
    for (uint32_t i = 0; i < stack->native->depth; i++)
        if (strncmp(module_frame_function(stack->native->frames[i]), entry, strlen(entry)) == 0)
            return true;
    return false;
}

bool conflict_weigh(const struct deferred *pair, enum severity *severity)
{
    const struct side *a = &pair->earlier, *b = &pair->later;
    if (is_scanned(a) || is_scanned(b))
        return weigh_scanned(pair, is_scanned(a) ? a : b, is_scanned(a) ? b : a, severity);
    if (a->origin.signature)
        signature_resolve(a->origin.signature, a->context);
    if (b->origin.signature)
        signature_resolve(b->origin.signature, b->context);
    enum access_mode most = larger(mode_of(a), mode_of(b)), least = smaller(mode_of(a), mode_of(b));
    if (most < ACCESS_MAY_WRITE || (least == ACCESS_KEEPS && most != ACCESS_FREES))
        return false;
    if (!is_known_to_write(a) && !is_known_to_write(b))
        return give_up(pair, a->origin.signature || b->origin.signature
                                 ? "the driver does not tell whether the kernel's argument is const. It may of a "
                                   "kernel that is built from source: for pyopencl, set PYOPENCL_NO_CACHE=1"
                                 : "host code does not declare whether it writes");
    if (is_atomic(a) && is_atomic(b))
        return false;
    if (may_be_atomic(&a->touch) && may_be_atomic(&b->touch))
        return give_up(pair, "that is right if they use atomics, which the allocation is made for");
    if (are_other_pointers_into_one_block(&a->touch, &b->touch))
        return give_up(pair, "they get different pointers into one allocation, and kernels do not declare a length");
    if (may_be_other_parts_of_a_pool(&a->touch, &b->touch) || may_be_other_parts_of_a_pool(&b->touch, &a->touch))
        return give_up(pair, "they get different pointers into a block that a memory pool hands out in parts");
    bool is_sure = most >= ACCESS_WRITES && surely_overlap(a, b) && !conflict_may_be_over(pair) &&
                   !moves_sycl_buffer(a) && !moves_sycl_buffer(b);
    *severity = is_sure ? SEVERITY_ERROR : SEVERITY_WARNING;
    return true;
}
