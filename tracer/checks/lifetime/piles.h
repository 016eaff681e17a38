/* Whether what a place has left at exit grew with the work, or is a cache or a pool. The report needs that for what
 * libraries create. For the thread that checks for leaks. */
#ifndef TRACER_CHECKS_LIFETIME_PILES_H
#define TRACER_CHECKS_LIFETIME_PILES_H
#include "tracer/model/objects/object.h"
#include "tracer/os/map.h"

/* The handles of one place. Zeroed, it is empty. */
struct pile {
    struct map by_likeness, rounds;
    const struct alike *largest;
};

void pile_add(struct pile *pile, const struct object *object);

/* Ask when all piles are complete. `created` counts the released handles too. */
bool pile_grows(const struct pile *pile, const struct site *site, uint64_t created);

#endif
