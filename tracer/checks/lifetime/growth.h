/* Whether what a place has left behind grew with the work, or is a cache or a pool. */
#ifndef TRACER_CHECKS_LIFETIME_GROWTH_H
#define TRACER_CHECKS_LIFETIME_GROWTH_H
#include "tracer/model/objects/object.h"
#include "tracer/os/array.h"

/* The handles of one place. Zeroed, it is empty. */
struct pile {
    const struct site *site; /* and the thread of one of them */
    int thread;
    ARRAY(struct piled) handles;
    uint64_t bytes;
    uint32_t last_round;
};

enum growth { GROWTH_NONE, GROWTH_LIKELY, GROWTH_CERTAIN };

void pile_add(struct pile *pile, const struct object *object);

/* Ask when all piles are complete. `created` counts the released handles too, where uses are not recorded. */
enum growth pile_growth(struct pile *pile, uint64_t created);

#endif
