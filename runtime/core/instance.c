#include "runtime/core/objects.h"

#include <stdlib.h>

static xgraph_status furnish(struct xgraph_instance *instance)
{
    xgraph_executable *executable = instance->executable;
    const struct plan *plan = &executable->plan;
    instance->accesses = calloc(plan->input_count + plan->output_count, sizeof *instance->accesses);
    REQUIRE_MEMORY(instance->accesses);
    TRY(context_allocate(executable->context, plan->scratch_bytes + executable->workspace_bytes, &instance->memory));
    instance->workspace = (char *)instance->memory + plan->scratch_bytes;
    for (int i = 1; i < plan->buffer_count; i++)
        if (plan->buffers[i].kind == BUFFER_SCRATCH)
            instance->buffers[i] = (char *)instance->memory + plan->buffers[i].place;
    return executable->backend->open_instance ? executable->backend->open_instance(instance) : XGRAPH_OK;
}

xgraph_status instance_create(xgraph_executable *executable, struct xgraph_instance **instance)
{
    struct xgraph_instance *made = calloc(1, sizeof *made + executable->plan.buffer_count * sizeof *made->buffers);
    REQUIRE_MEMORY(made);
    made->executable = executable;
    xgraph_status status = furnish(made);
    if (status)
        instances_destroy(made);
    else
        *instance = made;
    return status;
}

void instances_destroy(struct xgraph_instance *first)
{
    while (first) {
        struct xgraph_instance *instance = first;
        xgraph_executable *executable = instance->executable;
        first = instance->next;
        if (instance->state)
            executable->backend->close_instance(instance);
        context_free(executable->context, instance->memory);
        free(instance->accesses);
        free(instance);
    }
}
