/* Safe by construction: no lock is held across the visitor, so it may call back into the registry. The walk keeps
 * its place by serial number, which stays valid whatever the visitor adds or destroys. */
#include "runtime/core/objects.h"

void xgraph_context_visit(xgraph_context *context, void (*visitor)(xgraph_executable *executable, void *user),
                          void *user)
{
    if (!context || !visitor)
        return;
    struct registry *registry = &context_retain(context)->registry;
    xgraph_traced_lock(&registry->lock);
    uint64_t place = 0, last = registry->added;
    for (xgraph_executable *next; (next = registry_retain_next(registry, place, last));) {
        place = next->serial;
        xgraph_traced_unlock(&registry->lock);
        visitor(next, user);
        executable_release(next);
        xgraph_traced_lock(&registry->lock);
    }
    xgraph_traced_unlock(&registry->lock);
    context_release(context);
}
