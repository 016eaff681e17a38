/* Lays out a launch's scratch buffer and local shadow: see kernels/checks/report.h. */
#include "tracer/checks/kernels/watch.h"
#include "tracer/model/memory/allocation.h"

#include <string.h>

/* No pointer that a kernel can form from one in the middle of this leaves it. */
static const uint64_t boundless = 1ULL << 46;

static void set_unknown(struct watch *watch, uint32_t index)
{
    struct watched *argument = &watch->arguments[index];
    argument->is_unknown = true;
    argument->words[XS_LEAD] = boundless;
    argument->words[XS_BYTES] = 2 * boundless;
    if (watch_parameter(watch, index)->is_used)
        note_unchecked(NOWHERE, NOWHERE, "%s points into memory of unknown size, so its bounds were not checked",
                       argument_name(watch->origin.signature, index).text);
}

static void set_memory(struct watch *watch, uint32_t index, struct object *memory, uint64_t offset)
{
    struct watched *argument = &watch->arguments[index];
    argument->object = object_ref(memory);
    argument->words[XS_LEAD] = offset;
    argument->words[XS_BYTES] = memory->bytes;
    /* The start of one allocation may be meant as the end of its neighbour. */
    const struct object *before = !offset && object_is_allocation(memory)
                                      ? allocation_find(thread_self(), (const char *)memory->handle - 1, false)
                                      : NULL;
    if (before && !LOAD(before->dead)) {
        argument->is_unknown = true;
        argument->words[XS_LEAD] = before->bytes;
        argument->words[XS_BYTES] += before->bytes;
    }
}

void watch_see_argument(struct watch *watch, const struct kept *kept, const struct object_type *handle_type)
{
    enum twin_space space = kept->key < watch->count ? watch_parameter(watch, kept->key)->space : TWIN_NO_POINTER;
    const void *word = NULL;
    if (kept->bytes && kept->size == sizeof word)
        memcpy((void *)&word, kept->bytes, sizeof word);
    if (space == TWIN_LOCAL)
        watch->arguments[kept->key].words[XS_BYTES] = kept->size;
    if (space == TWIN_LOCAL || space == TWIN_NO_POINTER || !word)
        return;
    struct object *memory =
        handle_type ? object_find(thread_self(), handle_type, word) : allocation_find(thread_self(), word, false);
    if (memory && !LOAD(memory->dead) && memory->bytes)
        set_memory(watch, kept->key, memory, handle_type ? 0 : allocation_offset(memory, word));
    else
        set_unknown(watch, kept->key);
}

bool watch_pass_arguments(const struct watch *watch, const void *scratch, argument_setter *set, void *instance)
{
    uint32_t local_words = watch->local_words, next = watch->count + XS_ARGUMENTS;
    bool fails = set(instance, watch->count + XS_SCRATCH, sizeof scratch, (const void *)&scratch) ||
                 set(instance, watch->count + XS_LOCAL_SHADOW, larger(local_words, 1) * sizeof(uint64_t), NULL) ||
                 set(instance, watch->count + XS_LOCAL_WORDS, sizeof local_words, &local_words);
    for (uint32_t index = 0; index < watch->count; index++)
        for (int word = 0; watch_parameter(watch, index)->space != TWIN_NO_POINTER && word < XS_WORDS_PER_POINTER;
             word++)
            fails = fails || set(instance, next++, sizeof(uint64_t), &watch->arguments[index].words[word]);
    return !fails;
}

static uint64_t blocks_for(uint64_t bytes)
{
    return (bytes + XS_BLOCK_BYTES - 1) / XS_BLOCK_BYTES;
}

static uint64_t granules_of(const struct watched *argument)
{
    return (argument->words[XS_BYTES] >> (argument->words[XS_LAYOUT] & XS_GRANULE_MASK)) + 1;
}

static bool is_in_use(const struct watch *watch, uint32_t index)
{
    return watch->arguments[index].object.object && watch_parameter(watch, index)->is_used;
}

static bool are_one(const struct watch *watch, uint32_t a, uint32_t b)
{
    const struct watched *first = &watch->arguments[a], *second = &watch->arguments[b];
    return is_in_use(watch, b) && first->object.object == second->object.object &&
           first->words[XS_BYTES] == second->words[XS_BYTES];
}

static void note_no_room(const struct watch *watch, const char *what)
{
    note_unchecked(NOWHERE, NOWHERE, "%s was not checked for %s: its shadow does not fit",
                   command_name(&watch->origin).text, what);
}

static void plan_marks(struct watch *watch, uint32_t index, uint64_t *blocks, uint64_t room)
{
    struct watched *argument = &watch->arguments[index];
    const struct object *memory = argument->object.object;
    argument->is_followed = memory && watch_parameter(watch, index)->is_followed && !argument->is_unknown;
    if (!is_in_use(watch, index))
        return;
    unsigned granule = __builtin_ctzll(argument->words[XS_LEAD] | 1ULL << watch_parameter(watch, index)->granule);
    for (uint32_t other = 0; other < watch->count; other++)
        if (are_one(watch, index, other))
            granule = __builtin_ctzll(watch->arguments[other].words[XS_LEAD] | 1ULL << granule |
                                      1ULL << watch_parameter(watch, other)->granule);
    argument->words[XS_LAYOUT] = granule;
    uint64_t needed = blocks_for((granules_of(argument) / XS_MARKS_PER_WORD + 1) * sizeof(uint32_t));
    if (argument->is_followed && (*blocks + needed) * XS_BLOCK_BYTES > room) {
        argument->is_followed = false;
        note_no_room(watch, "which bytes it touches");
    }
    if (!argument->is_followed)
        return;
    argument->words[XS_LAYOUT] |=
        *blocks << XS_MARKS_SHIFT | (memory->as_memory.kernel_mode == ACCESS_WRITES ? XS_WRITE_ONLY : 0);
    *blocks += needed;
}

/* Arguments that are the same memory share one. Memory that is only read needs none. */
static void plan_shadow(struct watch *watch, uint32_t index, uint64_t *blocks, uint64_t room)
{
    const uint64_t place = (uint64_t)XS_PLACE_MASK << XS_SHADOW_SHIFT;
    const struct watched *argument = &watch->arguments[index];
    if (!is_in_use(watch, index) || !watch_parameter(watch, index)->is_written || (argument->words[XS_LAYOUT] & place))
        return;
    uint64_t needed = blocks_for(granules_of(argument) * sizeof(uint64_t));
    if ((*blocks + needed) * XS_BLOCK_BYTES > room) {
        note_no_room(watch, "races in global memory");
        return;
    }
    for (uint32_t other = 0; other < watch->count; other++)
        if (are_one(watch, index, other))
            watch->arguments[other].words[XS_LAYOUT] |= *blocks << XS_SHADOW_SHIFT;
    *blocks += needed;
}

static void plan_local_shadow(struct watch *watch, uint64_t room)
{
    watch->local_words = watch->twin->local_words;
    for (uint32_t index = 0; index < watch->count; index++) {
        const struct twin_parameter *parameter = watch_parameter(watch, index);
        if (parameter->space == TWIN_LOCAL) /* a block more, for its alignment */
            room -= smaller(watch->arguments[index].words[XS_BYTES] + XS_BLOCK_BYTES, room);
        if (parameter->space != TWIN_LOCAL || !parameter->is_used)
            continue;
        watch->arguments[index].words[XS_LAYOUT] = watch->local_words << XS_SHADOW_SHIFT | parameter->granule;
        watch->local_words += granules_of(&watch->arguments[index]);
    }
    if (watch->local_words && watch->local_words * sizeof(uint64_t) + XS_BLOCK_BYTES > room) {
        watch->local_words = 0;
        note_no_room(watch, "races and unwritten bytes in local memory");
    }
}

void watch_plan(struct watch *watch, struct watch_room room)
{
    uint64_t blocks = blocks_for(XS_FIRST_FREE_BYTE);
    bool has_shadows = watch->reply->has_shadows;
    for (uint32_t index = 0; has_shadows && index < watch->count; index++)
        plan_marks(watch, index, &blocks, smaller(room.result_bytes, room.scratch_bytes));
    watch->result_bytes = blocks * XS_BLOCK_BYTES;
    for (uint32_t index = 0; has_shadows && index < watch->count; index++)
        plan_shadow(watch, index, &blocks, room.scratch_bytes);
    watch->scratch_bytes = blocks * XS_BLOCK_BYTES;
    if (has_shadows)
        plan_local_shadow(watch, room.local_bytes);
}
