#include "runtime/core/objects.h"
#include "runtime/cpu/backend.h"

#include <stdlib.h>

static xgraph_status compile(xgraph_executable *executable, const xgraph_partition *partition,
                             const xgraph_desc *inputs, const void *const *values)
{
    struct plan *plan = &executable->plan;
    const struct backend *backend = executable->backend;
    TRY(plan_build(plan, partition, inputs, values, cpu_evaluate));
    executable->records = arena_allocate(&plan->arena, plan->step_count, sizeof *executable->records);
    REQUIRE_MEMORY(executable->records);
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        executable->records[i].label = step_label(step);
        bool supported = !backend->supports || backend->supports(executable->context, step);
        executable->records[i].backend = supported ? backend->name : cpu_backend.name;
    }
    return backend->compile(executable);
}

xgraph_status xgraph_compile(xgraph_context *context, const xgraph_partition *partition, const xgraph_desc *inputs,
                             const void *const *values, size_t input_count, xgraph_executable **executable)
{
    REQUIRE_NOT_NULL(context && partition && (inputs || !input_count) && executable);
    REQUIRE_ARGUMENT(input_count == xgraph_partition_input_count(partition), "the partition has %zu inputs, not %zu",
                     xgraph_partition_input_count(partition), input_count);
    xgraph_executable *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (xgraph_executable){.context = context_retain(context),
                                .backend = context->backend,
                                .references = 1,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    xgraph_status status = compile(made, partition, inputs, values);
    if (status) {
        executable_release(made);
        return status;
    }
    registry_add(&context->registry, made);
    *executable = made;
    return XGRAPH_OK;
}

void executable_release(xgraph_executable *executable)
{
    if (--executable->references)
        return;
    instances_destroy(executable->idle);
    if (executable->program)
        executable->backend->discard(executable);
    plan_free(&executable->plan);
    pthread_mutex_destroy(&executable->lock);
    context_release(executable->context);
    free(executable);
}

void xgraph_executable_destroy(xgraph_executable *executable)
{
    if (!executable)
        return;
    registry_remove(&executable->context->registry, executable);
    executable_release(executable);
}

const xgraph_desc *xgraph_executable_output(const xgraph_executable *executable, size_t index)
{
    return executable && index < executable->plan.output_count ? &executable->plan.outputs[index].desc : NULL;
}

void executable_record(xgraph_executable *executable, int step, uint64_t nanoseconds)
{
    executable->records[step].nanoseconds += nanoseconds;
    executable->records[step].runs++;
}

size_t xgraph_executable_step_count(const xgraph_executable *executable)
{
    return executable ? executable->plan.step_count : 0;
}

xgraph_status xgraph_executable_step(const xgraph_executable *executable, size_t index, xgraph_step *step)
{
    REQUIRE_NOT_NULL(executable && step);
    REQUIRE_ARGUMENT(index < (size_t)executable->plan.step_count, "there is no step %zu", index);
    const struct step_record *record = &executable->records[index];
    *step = (xgraph_step){
        .node = executable->plan.steps[index].node,
        .operation = record->label.text,
        .backend = record->backend,
        .flops = step_flops(&executable->plan.steps[index]),
        .seconds = (double)record->nanoseconds * 1e-9,
        .runs = record->runs,
    };
    return XGRAPH_OK;
}
