/* Queues, their commands, and the instances that executions take. */
#include "interpose/xgraph/adapter.h"

static void create_queue(struct call *call, struct object *context, const xgraph_queue *handle)
{
    queue_attach(on_create(call, &xg_queues, handle, context, 0), true, false);
}

static void wait_for(struct call *call, struct object *queue)
{
    if (!xg_is_on_cpu(queue))
        return;
    on_command(call, queue, queue->as_queue);
    call->command->blocks = call->command->ended_anyway = true;
}

void xg_wait_first(struct call *call, struct object *queue)
{
    wait_for(call, queue);
    if (call->command) {
        command_before_forward(call);
        command_after_return(call, true);
    }
}

static void destroy_queue(struct call *call, xgraph_queue *handle)
{
    struct object *queue = live_object(call, &xg_queues, handle);
    xg_wait_first(call, queue);
    xg_abandon_recording(queue);
    on_release(call, &xg_queues, handle, "queue");
    xg_outer.kept = handle;
}

static void use_pool(struct call *call, const struct object *queue)
{
    if (xg_context_of(queue))
        on_use_object(call, object_recall(xg_context_of(queue)->pool), "the context's thread pool", NOWHERE);
}

static void use_tensors(struct call *call, xgraph_tensor *const *tensors, size_t count, const char *parameter)
{
    if (array_is_readable(tensors, count, sizeof *tensors))
        for (size_t i = 0; i < count; i++)
            xg_use_tensor(call, tensors[i], parameter);
}

/* The public call has checked whose memory it is. */
static void submit(struct call *call, struct object *queue, const struct xgraph_command *command)
{
    static const struct {
        const char *function, *read, *written;
    } names[] = {
        [XGRAPH_COMMAND_WRITE] = {"xgraph_queue_write", "source", "tensor"},
        [XGRAPH_COMMAND_READ] = {"xgraph_queue_read", "tensor", "destination"},
        [XGRAPH_COMMAND_EXECUTE] = {"xgraph_execute", "an input", "an output"},
    };
    if (!xg_is_on_cpu(queue) || (size_t)command->kind >= COUNT_OF(names))
        return;
    call->function = names[command->kind].function;
    on_command(call, queue, queue->as_queue);
    for (size_t i = 0; i < command->access_count; i++) {
        const struct xgraph_access *access = &command->accesses[i];
        on_pointer_access(call, access->memory, region_linear(0, access->bytes),
                          access->writes ? ACCESS_WRITES : ACCESS_READS, POINTER_HOST,
                          access->writes ? names[command->kind].written : names[command->kind].read);
    }
}

#define RECORDS(...) ON_SUCCESS(xg_record(&call, scratch.subject, __VA_ARGS__))
#define IN_EXECUTE BEFORE_CALL(call.function = "xgraph_execute")

/* clang-format off */
XG_CALL(xgraph_queue_create, ((xgraph_context *) context, (unsigned) flags, (xgraph_queue **) queue),
        SUBJECT(xg_contexts, context), ON_SUCCESS(create_queue(&call, scratch.subject, *queue)))
XG_VOID(xgraph_queue_destroy, ((xgraph_queue *) queue), BEFORE_CALL(destroy_queue(&call, queue)))
XG_CALL(xgraph_queue_wait, ((xgraph_queue *) queue), QUEUE(queue), BEFORE_CALL(wait_for(&call, scratch.subject)))
XG_CALL(xgraph_queue_write, ((xgraph_queue *) queue, (xgraph_tensor *) tensor, (const void *) source, (size_t) bytes),
        QUEUE(queue), BEFORE_CALL(xg_use_tensor(&call, tensor, "tensor")), RECORDS(NULL, 0, &tensor, 1, source, bytes))
XG_CALL(xgraph_queue_read,
        ((xgraph_queue *) queue, (const xgraph_tensor *) tensor, (void *) destination, (size_t) bytes),
        QUEUE(queue), BEFORE_CALL(xg_use_tensor(&call, tensor, "tensor")),
        RECORDS((xgraph_tensor **) &tensor, 1, NULL, 0, destination, bytes))
XG_CALL(xgraph_execute,
        ((xgraph_queue *) queue, (xgraph_executable *) executable, (xgraph_tensor *const *) inputs,
         (size_t) input_count, (xgraph_tensor *const *) outputs, (size_t) output_count),
        QUEUE(queue), TAKES(xg_executables, executable), BEFORE_CALL(use_pool(&call, scratch.subject)),
        BEFORE_CALL(use_tensors(&call, inputs, input_count, "an input")),
        BEFORE_CALL(use_tensors(&call, outputs, output_count, "an output")),
        RECORDS(inputs, input_count, outputs, output_count, NULL, 0))

XG_CALL(xgraph_traced_submit, ((xgraph_queue *) queue, (const struct xgraph_command *) command),
        BEFORE_CALL(submit(&call, OBJECT(xg_queues, queue), command)))
XG_VOID(xgraph_traced_enter, ((const struct xgraph_instance *) instance),
        IN_EXECUTE, BEFORE_CALL(instance_enter(&call, instance, "an executable's instance")))
XG_VOID(xgraph_traced_leave, ((const struct xgraph_instance *) instance),
        IN_EXECUTE, BEFORE_CALL(instance_leave(&call, instance)))
/* clang-format on */
