#include "tracer/model/order/clock.h"

#include "tracer/os/arena.h"

enum { FIRST_CAPACITY = 4 };

static size_t bytes_for(uint32_t capacity)
{
    return sizeof(struct clock) + capacity * sizeof(struct tick);
}

static uint32_t index_of(const struct clock *clock, const struct chain *chain)
{
    uint32_t mask = clock->capacity - 1, index = hash_word(chain->id) & mask;
    while (clock->ticks[index].chain && clock->ticks[index].chain != chain)
        index = (index + 1) & mask;
    return index;
}

static void put(struct clock *clock, struct tick tick)
{
    struct tick *slot = &clock->ticks[index_of(clock, tick.chain)];
    clock->count += !slot->chain;
    if (tick.position > slot->position)
        *slot = tick;
}

static struct clock *grown(struct clock *old)
{
    uint32_t capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
    struct clock *clock = arena_alloc(bytes_for(capacity));
    clock->references = 1;
    clock->capacity = capacity;
    for (uint32_t i = 0; old && i < old->capacity; i++)
        if (old->ticks[i].chain)
            put(clock, old->ticks[i]);
    clock_drop(old);
    return clock;
}

void clock_add(struct clock **clock, struct tick tick)
{
    if (!tick_is_pending(tick))
        return;
    if (!*clock || 4 * ((*clock)->count + 1) > 3 * (*clock)->capacity)
        *clock = grown(*clock);
    put(*clock, tick);
}

void clock_add_all(struct clock **clock, const struct clock *other)
{
    if (!other || other->completed)
        return;
    /* Ticks come in hash order, which would pile up in a smaller table. */
    while (!*clock || 4 * other->count > 3 * (*clock)->capacity)
        *clock = grown(*clock);
    for (uint32_t i = 0; i < other->capacity; i++)
        clock_add(clock, other->ticks[i]);
}

bool clock_includes(const struct clock *clock, struct tick tick)
{
    return clock && clock->ticks[index_of(clock, tick.chain)].position >= tick.position;
}

void clock_drop(struct clock *clock)
{
    if (clock && --clock->references == 0)
        arena_free(clock, bytes_for(clock->capacity));
}
