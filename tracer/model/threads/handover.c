#include "tracer/model/threads/handover.h"

#include <string.h>

static uint64_t last_stamp, channels[HANDOVER_CHANNELS][THREAD_CLOCK_SLOTS], announced[THREAD_CLOCK_SLOTS];
static uint64_t completed[REMEMBERED_LAUNCHES];
static const void *signalled_by_ended;

static void merge(uint64_t *clock, uint64_t *other)
{
    if (LOAD(last_stamp))
        for (unsigned slot = 0; slot < THREAD_CLOCK_SLOTS; slot++)
            raise_to(&clock[slot], LOAD(other[slot]));
}

struct moment handover_moment(struct thread *thread)
{
    uint64_t stamp = ADD(last_stamp, 1);
    model_of(thread)->clock[thread->number % THREAD_CLOCK_SLOTS] = stamp;
    return (struct moment){stamp, thread->number};
}

bool handover_orders(struct moment earlier, const struct thread *thread)
{
    unsigned slot = earlier.thread % THREAD_CLOCK_SLOTS;
    return earlier.stamp <= larger(model_of(thread)->clock[slot], LOAD(announced[slot]));
}

void handover_send(struct thread *thread, uintptr_t channel)
{
    merge(channels[hash_word(channel) % HANDOVER_CHANNELS], model_of(thread)->clock);
}

void handover_receive(struct thread *thread, uintptr_t channel)
{
    merge(model_of(thread)->clock, channels[hash_word(channel) % HANDOVER_CHANNELS]);
}

void handover_announce(struct thread *thread)
{
    unsigned slot = thread->number % THREAD_CLOCK_SLOTS;
    raise_to(&announced[slot], model_of(thread)->clock[slot]);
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
    memcpy(model_of(thread)->clock, model_of(creator)->clock, sizeof model_of(thread)->clock);
}

void handover_thread_ending(struct thread *thread)
{
    handover_send(thread, thread->id);
    if (model_of(thread)->last_signalled)
        STORE(signalled_by_ended, model_of(thread)->last_signalled);
}

const void *handover_last_signalled(const struct thread *thread)
{
    return thread ? LOAD(model_of(thread)->last_signalled) : LOAD(signalled_by_ended);
}

void handover_seen_complete(uint64_t stamp)
{
    raise_to(&completed[stamp % REMEMBERED_LAUNCHES], stamp);
}

bool handover_was_seen_complete(uint64_t stamp)
{
    return stamp && LOAD(completed[stamp % REMEMBERED_LAUNCHES]) >= stamp;
}
