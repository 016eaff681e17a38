/* Checks an execution's tensors, binds them to an instance, and submits it. */
#include "runtime/core/objects.h"

struct call {
    xgraph_queue *queue;
    xgraph_tensor *const *inputs, *const *outputs;
};

static xgraph_status bind_port(const xgraph_queue *queue, const struct port *port, const xgraph_tensor *tensor,
                               bool writes, struct xgraph_access *access)
{
    if (port->is_constant) {
        REQUIRE_ARGUMENT(!tensor, "it became a constant when it was compiled, so pass NULL");
        *access = (struct xgraph_access){0};
        return XGRAPH_OK;
    }
    TRY(tensor_access(tensor, queue, writes, access));
    REQUIRE_ARGUMENT(desc_same_layout(tensor->desc, &port->desc), "it is %s, but was compiled as %s",
                     desc_text(tensor->desc).text, desc_text(&port->desc).text);
    return XGRAPH_OK;
}

bool accesses_overlap(const struct xgraph_access *a, const struct xgraph_access *b)
{
    uintptr_t first = (uintptr_t)a->memory, second = (uintptr_t)b->memory;
    return MAX(first, second) < MIN(first + a->bytes, second + b->bytes);
}

static xgraph_status bind(const struct call *call, struct xgraph_instance *instance)
{
    const struct plan *plan = &instance->executable->plan;
    struct xgraph_access *inputs = instance->accesses, *outputs = inputs + plan->input_count;
    for (size_t i = 0; call->inputs && i < plan->input_count; i++)
        TRY_IN(bind_port(call->queue, &plan->inputs[i], call->inputs[i], false, &inputs[i]), "input '%s'",
               plan->inputs[i].name);
    for (size_t i = 0; i < plan->output_count; i++) {
        const char *name = plan->outputs[i].name;
        TRY_IN(bind_port(call->queue, &plan->outputs[i], call->outputs[i], true, &outputs[i]), "output '%s'", name);
        for (const struct xgraph_access *other = inputs; other < &outputs[i]; other++)
            REQUIRE_ARGUMENT(!accesses_overlap(other, &outputs[i]), "output '%s' overlaps another tensor of the call",
                             name);
    }
    instance_bind_ports(instance);
    return XGRAPH_OK;
}

void instance_bind_ports(struct xgraph_instance *instance)
{
    const struct plan *plan = &instance->executable->plan;
    const struct xgraph_access *inputs = instance->accesses, *outputs = inputs + plan->input_count;
    for (int i = 1; i < plan->buffer_count; i++) {
        const struct buffer *buffer = &plan->buffers[i];
        if (buffer->kind == BUFFER_INPUT || buffer->kind == BUFFER_OUTPUT)
            instance->buffers[i] = (buffer->kind == BUFFER_INPUT ? inputs : outputs)[buffer->place].memory;
    }
}

static xgraph_status submit(const struct call *call, struct xgraph_instance *instance)
{
    const struct plan *plan = &instance->executable->plan;
    struct xgraph_command command = {XGRAPH_COMMAND_EXECUTE, instance->accesses, plan->input_count + plan->output_count,
                                     instance};
    xgraph_traced_enter(instance);
    xgraph_status status = bind(call, instance);
    if (!status)
        status = queue_submit(call->queue, &command);
    xgraph_traced_leave(instance);
    return status;
}

/* A queue runs its commands in order, so all its executions of one executable can share an instance until the wait. */
static xgraph_status submit_and_keep(const struct call *call, xgraph_executable *executable)
{
    xgraph_queue *queue = call->queue;
    struct xgraph_instance *instance = queue->in_flight;
    while (instance && instance->executable != executable)
        instance = instance->next;
    if (!instance) {
        TRY(instance_take(executable, &instance));
        executable->references++;
        instance->next = queue->in_flight;
        queue->in_flight = instance;
    }
    return submit(call, instance);
}

/* A recorded execution keeps an instance to itself, so that it can overlap with any other. */
static xgraph_status record(const struct call *call, xgraph_executable *executable)
{
    struct xgraph_instance *instance;
    TRY(instance_take(executable, &instance));
    xgraph_status status = submit(call, instance);
    if (status)
        instance_give_back(instance);
    return status;
}

xgraph_status xgraph_execute(xgraph_queue *queue, xgraph_executable *executable, xgraph_tensor *const *inputs,
                             size_t input_count, xgraph_tensor *const *outputs, size_t output_count)
{
    REQUIRE_NOT_NULL(queue && executable && (inputs || !executable->plan.input_count) && outputs);
    const struct plan *plan = &executable->plan;
    REQUIRE_ARGUMENT(executable->context == queue->context,
                     "the executable and the queue belong to different contexts");
    REQUIRE_ARGUMENT(input_count == plan->input_count && output_count == plan->output_count,
                     "the executable has %zu inputs and %zu outputs, not %zu and %zu", plan->input_count,
                     plan->output_count, input_count, output_count);
    struct call call = {queue, inputs, outputs};
    TRY(queue_check_outside_task(queue));
    if (queue->recording)
        return record(&call, executable);
    if (executable->backend->wait)
        return submit_and_keep(&call, executable);
    struct xgraph_instance *instance;
    TRY(instance_take(executable, &instance));
    executable->references++; /* a job that is stolen meanwhile may destroy it */
    xgraph_status status = submit(&call, instance);
    instance_give_back(instance);
    executable_release(executable);
    return status;
}
