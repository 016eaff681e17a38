/* The memory planner: the largest buffers go first, each to the lowest place that is free for all of its life. */
#include "runtime/plan/passes.h"

#include <stdlib.h>
#include <string.h>

static int larger_first(const void *a, const void *b)
{
    const struct buffer *first = *(struct buffer *const *)a, *second = *(struct buffer *const *)b;
    if (first->bytes != second->bytes)
        return first->bytes > second->bytes ? -1 : 1;
    return first->producer - second->producer;
}

static bool live_together(const struct buffer *a, const struct buffer *b)
{
    return a->producer <= MAX(b->last_reader, b->producer) && b->producer <= MAX(a->last_reader, a->producer);
}

static size_t end_of(const struct buffer *buffer)
{
    return round_up((int64_t)(buffer->place + buffer->bytes), MEMORY_ALIGNMENT);
}

/* The first `placed` buffers are sorted by place. Places the next one and sorts it in. */
static void place_next(struct buffer **buffers, size_t placed)
{
    struct buffer *next = buffers[placed];
    next->place = 0;
    for (size_t i = 0; i < placed && buffers[i]->place < end_of(next); i++)
        if (live_together(buffers[i], next))
            next->place = MAX(next->place, end_of(buffers[i]));
    size_t position = placed;
    while (position && buffers[position - 1]->place > next->place)
        position--;
    memmove(&buffers[position + 1], &buffers[position], (placed - position) * sizeof *buffers);
    buffers[position] = next;
}

xgraph_status plan_place_scratch(struct plan *plan)
{
    struct buffer **buffers = calloc(plan->buffer_count + 1, sizeof *buffers);
    REQUIRE_MEMORY(buffers);
    size_t count = 0;
    for (int i = 0; i < plan->buffer_count; i++)
        if (plan->buffers[i].kind == BUFFER_SCRATCH)
            buffers[count++] = &plan->buffers[i];
    qsort(buffers, count, sizeof *buffers, larger_first);
    for (size_t i = 0; i < count; i++)
        place_next(buffers, i);
    for (size_t i = 0; i < count; i++)
        plan->scratch_bytes = MAX(plan->scratch_bytes, end_of(buffers[i]));
    free(buffers);
    return XGRAPH_OK;
}
