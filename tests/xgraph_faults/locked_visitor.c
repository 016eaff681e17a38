/* In place of runtime/core/visit.c. The fault: the registry stays locked while the visitor runs. */
#include "runtime/core/objects.h"

void xgraph_context_visit(xgraph_context *context, void (*visitor)(xgraph_executable *executable, void *user),
                          void *user)
{
    xgraph_traced_lock(&context->registry.lock); /* fault */
    for (xgraph_executable *next = context->registry.oldest; next; next = next->younger)
        visitor(next, user);
    xgraph_traced_unlock(&context->registry.lock);
}
