#include "tracer/os/interval.h"

#include "tracer/os/compiler.h"

#include <stdbool.h>

static uint64_t priority(const struct interval *interval)
{
    return hash_word(hash_word((uintptr_t)interval));
}

static bool sorts_before(const struct interval *a, const struct interval *b)
{
    return a->begin != b->begin ? a->begin < b->begin : (uintptr_t)a < (uintptr_t)b;
}

static struct interval *refresh(struct interval *tree)
{
    tree->highest_end = tree->end;
    if (tree->left)
        tree->highest_end = larger(tree->highest_end, tree->left->highest_end);
    if (tree->right)
        tree->highest_end = larger(tree->highest_end, tree->right->highest_end);
    return tree;
}

static void split(struct interval *tree, const struct interval *at, struct interval **low, struct interval **high)
{
    if (!tree) {
        *low = *high = NULL;
    } else if (sorts_before(tree, at)) {
        split(tree->right, at, &tree->right, high);
        *low = refresh(tree);
    } else {
        split(tree->left, at, low, &tree->left);
        *high = refresh(tree);
    }
}

static struct interval *join(struct interval *low, struct interval *high)
{
    if (!low || !high)
        return low ? low : high;
    if (priority(low) > priority(high)) {
        low->right = join(low->right, high);
        return refresh(low);
    }
    high->left = join(low, high->left);
    return refresh(high);
}

static struct interval *with(struct interval *tree, struct interval *interval)
{
    if (!tree || priority(interval) > priority(tree)) {
        split(tree, interval, &interval->left, &interval->right);
        return refresh(interval);
    }
    struct interval **side = sorts_before(interval, tree) ? &tree->left : &tree->right;
    *side = with(*side, interval);
    return refresh(tree);
}

static struct interval *without(struct interval *tree, const struct interval *interval)
{
    if (!tree)
        return NULL;
    if (tree == interval)
        return join(tree->left, tree->right);
    struct interval **side = sorts_before(interval, tree) ? &tree->left : &tree->right;
    *side = without(*side, interval);
    return refresh(tree);
}

void interval_insert(struct interval_set *set, struct interval *interval)
{
    set->root = with(set->root, interval);
}

void interval_remove(struct interval_set *set, struct interval *interval)
{
    set->root = without(set->root, interval);
}

static struct interval *search(struct interval *tree, uintptr_t begin, uintptr_t end, const struct interval *previous)
{
    for (; tree && tree->highest_end > begin; tree = tree->right) {
        if (previous && !sorts_before(previous, tree))
            continue;
        struct interval *found = search(tree->left, begin, end, previous);
        if (found || tree->begin >= end)
            return found;
        if (tree->end > begin)
            return tree;
    }
    return NULL;
}

struct interval *interval_next(const struct interval_set *set, uintptr_t begin, uintptr_t end,
                               const struct interval *previous)
{
    return search(set->root, begin, end, previous);
}
