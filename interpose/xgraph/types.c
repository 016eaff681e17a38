/* xgraph as data: its library, its kinds of object and its statuses. */
#include "interpose/xgraph/adapter.h"

#define STATUS(name) [name] = #name

static const char *status_name(int status)
{
    static const char *const names[] = {
        STATUS(XGRAPH_INVALID_ARGUMENT), STATUS(XGRAPH_INVALID_MODEL), STATUS(XGRAPH_UNSUPPORTED),
        STATUS(XGRAPH_OUT_OF_MEMORY),    STATUS(XGRAPH_IO_ERROR),      STATUS(XGRAPH_DEVICE_ERROR),
        STATUS(XGRAPH_TASK_FAILED),
    };
    return (size_t)status < COUNT_OF(names) ? names[status] : NULL;
}

struct api xgraph = {
    .name = "xgraph",
    .soname = "libxgraph.so",
    .status_name = status_name,
    .release_is_final = true,
};
LIST_API(xgraph);

THREAD_LOCAL struct xg_outer_call xg_outer;

const struct use_rule xg_one_thread = {USE_ALLOWS_NESTING, "used", NULL};

static void xg_context_died(struct object *context)
{
    arena_free(context->as_context.adapter_data, sizeof(struct xg_context_data));
    context->as_context.adapter_data = NULL;
    context_died(context);
}

static void xg_tensor_died(struct object *tensor)
{
    struct xg_tensor_data *data = tensor->as_other;
    tensor->as_other = NULL;
    storage_drop(data->array);
    arena_free(data, sizeof *data);
}

static void xg_recording_died(struct object *recording)
{
    recording_free(recording->as_other);
    recording->as_other = NULL;
}

#define TYPE(its_name, its_noun, its_prefix, its_destroyer, ...)                                                      \
    {                                                                                                                 \
        .api = &xgraph, .name = (its_name), .noun = (its_noun), .prefix = (its_prefix), .destroyer = (its_destroyer), \
        .invalid = XGRAPH_INVALID_ARGUMENT, __VA_ARGS__                                                               \
    }
#define HANDLE(noun, prefix, ...) TYPE("xgraph_" noun, noun, prefix, "xgraph_" noun "_destroy", __VA_ARGS__)

/* clang-format off */
struct object_type
    xg_pools = HANDLE("pool", "W", .died = NULL),
    xg_contexts = HANDLE("context", "C", .died = xg_context_died),
    xg_queues = HANDLE("queue", "Q", .died = queue_died),
    xg_tensors = HANDLE("tensor", "N", .died = xg_tensor_died),
    xg_graphs = HANDLE("graph", "G", .died = NULL),
    xg_partitions = HANDLE("partition", "P", .died = NULL),
    xg_executables = HANDLE("executable", "X", .died = NULL),
    xg_recordings = HANDLE("recording", "R", .died = xg_recording_died),
    xg_memory = TYPE("memory", "allocation", "A", "xgraph_free", .died = allocation_died),
    xg_device_memory = TYPE("memory", "allocation", "D", "xgraph_free", .died = memory_died),
    xg_own_memory = TYPE("internal memory", "libxgraph's allocation", "I", "xgraph_traced_free",
                         .died = allocation_died, .is_part = true),
    xg_own_device_memory = TYPE("internal memory", "libxgraph's allocation", "J", "xgraph_traced_free",
                                .died = memory_died, .is_part = true);
/* clang-format on */

struct object *xg_use(struct call *call, const struct object_type *type, const void *handle, const char *parameter)
{
    struct object *object = object_find(call->thread, type, handle);
    if (handle == xg_outer.kept && object && !LOAD(object->references))
        return NULL;
    return on_use_object(call, object, parameter, NOWHERE);
}
