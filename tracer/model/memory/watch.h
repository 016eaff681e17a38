/* A quick, lock-free test of whether an address may belong to an allocation or a host span. It keeps `free` and
 * transfers of plain memory away from the locks of those two. Any thread may call this. */
#ifndef TRACER_MODEL_MEMORY_WATCH_H
#define TRACER_MODEL_MEMORY_WATCH_H
#include "tracer/os/interval.h"

#include <stdbool.h>

/* While this is 0, nothing is watched. */
extern unsigned watched_ranges __attribute__((visibility("hidden")));

/* Adds an interval to a set, or takes it out, under the set's own lock. */
void watch_insert(struct interval_set *set, struct interval *interval);
void watch_remove(struct interval_set *set, struct interval *interval);

bool watch_may_overlap(uintptr_t begin, uintptr_t end);

#endif
