#include "tracer/model/memory/range_map.h"

static uint64_t priority(const struct range *range)
{
    return hash_word(range->key);
}

static bool sorts_before(const struct range *a, const struct range *b)
{
    return a->begin != b->begin ? a->begin < b->begin : a->key < b->key;
}

static struct range *refresh(struct range *tree)
{
    tree->all_before.chain = NULL;
    tree->highest_end = tree->end;
    if (tree->left)
        tree->highest_end = larger(tree->highest_end, tree->left->highest_end);
    if (tree->right)
        tree->highest_end = larger(tree->highest_end, tree->right->highest_end);
    return tree;
}

static void split(struct range *tree, const struct range *at, struct range **low, struct range **high)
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

static struct range *join(struct range *low, struct range *high)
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

/* An equal range has the same priority, so it is where this one belongs. */
struct range *range_map_put(struct range_map *map, struct range *range)
{
    struct range **place = &map->root, *tree;
    while ((tree = *place) && priority(tree) > priority(range)) {
        tree->all_before.chain = NULL;
        tree->highest_end = larger(tree->highest_end, range->end);
        place = sorts_before(range, tree) ? &tree->left : &tree->right;
    }
    bool replaces = tree && tree->key == range->key && tree->begin == range->begin && tree->end == range->end;
    if (replaces) {
        range->left = tree->left;
        range->right = tree->right;
    } else {
        split(tree, range, &range->left, &range->right);
    }
    *place = refresh(range);
    return replaces ? tree : NULL;
}

void range_map_add(struct range_map *map, struct range *range, struct run run)
{
    *range = (struct range){run.begin, run.end, .key = hash_word((uintptr_t)range)};
    range_map_put(map, range);
}

static struct range *without(struct range *tree, const struct range *range)
{
    if (!tree)
        return NULL;
    if (tree == range)
        return join(tree->left, tree->right);
    struct range **side = sorts_before(range, tree) ? &tree->left : &tree->right;
    *side = without(*side, range);
    return refresh(tree);
}

void range_map_remove(struct range_map *map, const struct range *range)
{
    struct range **place = &map->root; /* subtrees that end beyond it stay as they are known */
    while (*place && *place != range && (*place)->highest_end > range->end)
        place = sorts_before(range, *place) ? &(*place)->left : &(*place)->right;
    *place = without(*place, range);
}

uint32_t range_map_count(const struct range_map *map)
{
    uint32_t count = 0;
    for (const struct range *tree = map->root; tree; tree = tree->right)
        count += 1 + range_map_count(&(struct range_map){tree->left});
    return count;
}

static struct range *search(struct range *tree, struct run run, const struct range *previous)
{
    for (; tree && tree->highest_end > run.begin; tree = tree->right) {
        if (previous && !sorts_before(previous, tree))
            continue;
        struct range *found = search(tree->left, run, previous);
        if (found || tree->begin >= run.end)
            return found;
        if (tree->end > run.begin)
            return tree;
    }
    return NULL;
}

struct range *range_map_next(const struct range_map *map, struct run run, const struct range *previous)
{
    return run.begin < run.end ? search(map->root, run, previous) : NULL;
}
