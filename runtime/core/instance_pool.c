/* Safe by construction: an execution takes an instance that no other has, and makes one if none is idle. Nothing is
 * kept by thread, so a job that is stolen inside an execution gets its own as well. */
#include "runtime/core/objects.h"

xgraph_status instance_take(xgraph_executable *executable, struct xgraph_instance **instance)
{
    xgraph_traced_lock(&executable->lock);
    *instance = executable->idle;
    if (*instance)
        executable->idle = (*instance)->next;
    xgraph_traced_unlock(&executable->lock);
    return *instance ? XGRAPH_OK : instance_create(executable, instance);
}

void instance_give_back(struct xgraph_instance *instance)
{
    xgraph_executable *executable = instance->executable;
    xgraph_traced_lock(&executable->lock);
    instance->next = executable->idle;
    executable->idle = instance;
    xgraph_traced_unlock(&executable->lock);
}
