#include "runtime/core/objects.h"

void registry_add(struct registry *registry, xgraph_executable *executable)
{
    xgraph_traced_lock(&registry->lock);
    xgraph_executable **link = &registry->oldest;
    while (*link)
        link = &(*link)->younger;
    *link = executable;
    executable->serial = ++registry->added;
    xgraph_traced_unlock(&registry->lock);
}

void registry_remove(struct registry *registry, xgraph_executable *executable)
{
    xgraph_traced_lock(&registry->lock);
    xgraph_executable **link = &registry->oldest;
    while (*link && *link != executable)
        link = &(*link)->younger;
    if (*link)
        *link = executable->younger;
    xgraph_traced_unlock(&registry->lock);
}

xgraph_executable *registry_retain_next(struct registry *registry, uint64_t after, uint64_t last)
{
    xgraph_executable *next = registry->oldest;
    while (next && next->serial <= after)
        next = next->younger;
    if (!next || next->serial > last)
        return NULL;
    next->references++;
    return next;
}
