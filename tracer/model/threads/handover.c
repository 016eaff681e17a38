#include "tracer/model/threads/handover.h"

#include <string.h>

enum { CHANNELS = 1 << 13, REMEMBERED_STAMPS = 1 << 16 };

static uint64_t last_stamp, channels[CHANNELS][CLOCK_SLOTS], completed[REMEMBERED_STAMPS];

static void merge(uint64_t *clock, uint64_t *other)
{
    if (LOAD(last_stamp))
        for (unsigned slot = 0; slot < CLOCK_SLOTS; slot++)
            raise_to(&clock[slot], LOAD(other[slot]));
}

struct moment handover_moment(struct thread *thread)
{
    uint64_t stamp = ADD(last_stamp, 1);
    thread->locks.clock[thread->number % CLOCK_SLOTS] = stamp;
    return (struct moment){stamp, thread->number};
}

bool handover_orders(struct moment earlier, const struct thread *thread)
{
    return earlier.stamp <= thread->locks.clock[earlier.thread % CLOCK_SLOTS];
}

void handover_send(struct thread *thread, uintptr_t channel)
{
    merge(channels[hash_word(channel) % CHANNELS], thread->locks.clock);
}

void handover_receive(struct thread *thread, uintptr_t channel)
{
    merge(thread->locks.clock, channels[hash_word(channel) % CHANNELS]);
}

/* Readers send on a channel of their own, to which other readers do not listen. */
void handover_lock_taken(struct thread *thread, const struct hold *hold)
{
    handover_receive(thread, (uintptr_t)hold->lock);
    if (!hold->is_shared)
        handover_receive(thread, (uintptr_t)hold->lock + 1);
}

void handover_lock_released(struct thread *thread, const struct hold *hold)
{
    handover_send(thread, (uintptr_t)hold->lock + hold->is_shared);
}

void handover_to_new_thread(const struct thread *creator, struct thread *thread)
{
    memcpy(thread->locks.clock, creator->locks.clock, sizeof thread->locks.clock);
}

void handover_seen_complete(uint64_t stamp)
{
    raise_to(&completed[stamp % REMEMBERED_STAMPS], stamp);
}

bool handover_was_seen_complete(uint64_t stamp)
{
    return stamp && LOAD(completed[stamp % REMEMBERED_STAMPS]) >= stamp;
}
