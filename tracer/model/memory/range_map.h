/* Ranges that may overlap, as a treap in the order of their first bytes. A look-up costs what it overlaps. All zero is
 * an empty map. The caller does the locking. */
#ifndef TRACER_MODEL_MEMORY_RANGE_MAP_H
#define TRACER_MODEL_MEMORY_RANGE_MAP_H
#include "tracer/model/memory/region.h"
#include "tracer/model/order/clock.h"

struct range {
    uint64_t begin, end;
    uint64_t key; /* a hash that no other range of the map has */
    struct range *left, *right;
    uint64_t highest_end;   /* in this subtree */
    struct tick all_before; /* for a search to note of this subtree. What joins the subtree clears it */
};

struct range_map {
    struct range *root;
};

void range_map_add(struct range_map *map, struct range *range, struct run run);

/* For a range whose first three fields are set. It takes the place of any with the same three, which it returns. */
struct range *range_map_put(struct range_map *map, struct range *range);

void range_map_remove(struct range_map *map, const struct range *range);

uint32_t range_map_count(const struct range_map *map);

/* The first range that overlaps `run` and comes after `previous`. That may be NULL, or a range that was removed. */
struct range *range_map_next(const struct range_map *map, struct run run, const struct range *previous);

#define RANGE_AFTER(map, run, previous, Type, member) LIST_ITEM(range_map_next(&(map), run, previous), Type, member)
#define RANGE_FIRST(map, run, Type, member) RANGE_AFTER(map, run, NULL, Type, member)
/* NOLINTBEGIN(bugprone-macro-parentheses): `Type` and `item` form a declaration */
#define RANGE_EACH(Type, item, map, run, member)                 \
    for (Type *item = RANGE_FIRST(map, run, Type, member); item; \
         item = RANGE_AFTER(map, run, &item->member, Type, member))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline struct run range_run(const struct range *range)
{
    return (struct run){range->begin, range->end};
}

#endif
