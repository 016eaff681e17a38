/* Safe by construction: a node follows every earlier one with which it conflicts on memory. Only the edges that no
 * path implies are kept. */
#include "runtime/recording/recording.h"

#include <stdlib.h>

static bool conflict(const struct node_record *earlier, const struct node_record *later)
{
    const struct xgraph_access *first = earlier->accesses, *second = later->accesses;
    size_t first_count = earlier->command.access_count, second_count = later->command.access_count;
    if (!first_count || !second_count) /* a host task that declares nothing may touch anything */
        return true;
    for (size_t i = 0; i < first_count; i++)
        for (size_t j = 0; j < second_count; j++)
            if ((first[i].writes || second[j].writes) && accesses_overlap(&first[i], &second[j]))
                return true;
    return false;
}

static void mark_before(xgraph_recording *recording, const struct node_record *node)
{
    for (int i = 0; i < node->before_count; i++)
        recording->nodes[node->before[i]].marked = true;
}

void recording_mark_ancestors(xgraph_recording *recording, int number)
{
    for (int i = 0; i <= number; i++)
        recording->nodes[i].marked = i == number;
    for (int i = number; i >= 0; i--)
        if (recording->nodes[i].marked)
            mark_before(recording, &recording->nodes[i]);
}

static xgraph_status link_node(xgraph_recording *recording, int number)
{
    struct node_record *node = &recording->nodes[number];
    free(node->before);
    node->before = NULL;
    node->before_count = node->wave = node->phase = 0;
    node->marked = false;
    for (int i = number - 1; i >= 0; i--) {
        struct node_record *earlier = &recording->nodes[i];
        bool is_ancestor = earlier->marked;
        earlier->marked = false;
        if (!is_ancestor && conflict(earlier, node)) {
            TRY(MAKE_ROOM(node->before, node->before_count));
            node->before[node->before_count++] = i;
            node->wave = MAX(node->wave, earlier->wave + 1);
            node->phase = MAX(node->phase, earlier->phase + earlier->is_task);
            is_ancestor = true;
        }
        if (is_ancestor)
            mark_before(recording, earlier);
    }
    return XGRAPH_OK;
}

static int sooner_first(const void *a, const void *b, void *nodes)
{
    const struct node_record *first = (struct node_record *)nodes + *(const int *)a;
    const struct node_record *second = (struct node_record *)nodes + *(const int *)b;
    if (first->phase != second->phase)
        return first->phase - second->phase;
    if (first->is_task != second->is_task)
        return first->is_task - second->is_task;
    return first->wave != second->wave ? first->wave - second->wave : (int)(first - second);
}

xgraph_status recording_derive_edges(xgraph_recording *recording)
{
    if (!recording->order)
        recording->order = arena_allocate(&recording->arena, recording->node_count, sizeof *recording->order);
    REQUIRE_MEMORY(recording->order);
    for (int i = 0; i < recording->node_count; i++) {
        TRY(link_node(recording, i));
        recording->order[i] = i;
    }
    qsort_r(recording->order, recording->node_count, sizeof *recording->order, sooner_first, recording->nodes);
    return XGRAPH_OK;
}
