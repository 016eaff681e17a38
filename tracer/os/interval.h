/* A set of address ranges that may overlap, as a treap. All zero is an empty set. The caller does the locking. */
#ifndef TRACER_OS_INTERVAL_H
#define TRACER_OS_INTERVAL_H
#include <stdint.h>

struct interval {
    uintptr_t begin, end;
    uintptr_t highest_end; /* in this subtree */
    struct interval *left, *right;
};

struct interval_set {
    struct interval *root;
};

void interval_insert(struct interval_set *set, struct interval *interval);
void interval_remove(struct interval_set *set, struct interval *interval);

/* The first interval that overlaps [begin, end) and comes after `previous`, which may be NULL. */
struct interval *interval_next(const struct interval_set *set, uintptr_t begin, uintptr_t end,
                               const struct interval *previous);

#endif
