/* The insides of the lock graph, for the three files that make it up. All of it is used under the graph's lock. */
#ifndef TRACER_MODEL_THREADS_LOCK_ARCS_H
#define TRACER_MODEL_THREADS_LOCK_ARCS_H
#include "tracer/model/threads/lock_graph.h"
#include "tracer/os/array.h"
#include "tracer/os/map.h"

enum arc_end { HELD, WANTED };

struct vertex {
    const void *lock;
    struct rank *rank;           /* no arc leads to a lower one, so a cycle has one. NULL before any arc */
    ARRAY(struct arc *) arcs[2]; /* by the end that this is */
    uint32_t seen_in[2];         /* the last search that reached it, by the end that it leaves vertices from */
    const struct lock_type *type;
    struct link by_age;
    uint32_t number; /* 0 until it is asked for */
    bool was_used, was_initialized, is_freeable, is_static;
};

/* Two locks have several arcs if they were nested in ways of which neither is the more dangerous. */
struct arc {
    struct vertex *ends[2];
    uint32_t indexes[2]; /* in the arrays of its ends */
    struct place places[2];
    uint64_t stamp; /* these two are a moment */
    int thread;
    bool is_shared[2];
    uint8_t outer_count;
    uintptr_t outer[]; /* the other locks that were held: address + is_shared */
};

/* lock_graph.c. The second gives the next arc of a search that the first began for the same vertices. */
struct map_search arcs_between(const struct vertex *held, const struct vertex *wanted);
struct arc *next_arc(struct map_search *search, const struct vertex *held, const struct vertex *wanted);
uint32_t lock_graph_new_search(void);

/* lock_ranks.c. Moves vertices so that a new arc, too, leads to no lower rank. */
void ranks_admit(const struct arc *arc);
void rank_set(struct vertex *vertex, struct rank *rank);

/* lock_cycles.c */
bool arc_has_outer(const struct arc *arc, uintptr_t outer); /* at least as firmly */
struct lock_cycle *cycle_through(struct arc *closing, bool *gave_up);

#endif
