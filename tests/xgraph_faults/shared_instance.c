/* In place of runtime/core/instance_pool.c. The fault: an executable has one instance for all its executions. */
#include "runtime/core/objects.h"

xgraph_status instance_take(xgraph_executable *executable, struct xgraph_instance **instance)
{
    if (!executable->idle)
        TRY(instance_create(executable, &executable->idle));
    *instance = executable->idle;
    return XGRAPH_OK;
}

void instance_give_back(struct xgraph_instance *instance)
{
    (void)instance;
}
