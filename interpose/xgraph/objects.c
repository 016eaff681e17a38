/* Pools, contexts, graphs, partitions and executables. */
#include "interpose/xgraph/adapter.h"

#include <string.h>

typedef void (*job_function)(void *);
typedef void (*visitor_function)(xgraph_executable *, void *);

static void create_context(struct call *call, const xgraph_context_options *options, const xgraph_context *handle)
{
    struct xg_context_data *data = arena_alloc(sizeof *data);
    data->is_cpu = !options || !options->backend || strcmp(options->backend, "cpu") == 0;
    if (options && options->threads)
        data->pool = object_ref(live_object(call, &xg_pools, options->threads->user));
    struct object *context = on_create(call, &xg_contexts, handle, NULL, 0);
    on_context(context, NULL);
    context->as_context.adapter_data = data;
}

static void finish_jobs(struct call *call, xgraph_pool *pool)
{
    if (live_object(call, &xg_pools, pool))
        XG_REAL(xgraph_pool_wait)(pool);
}

struct visit {
    visitor_function visitor;
    void *user;
};

/* Another thread may destroy the executable while it is being visited. */
static void visit_trampoline(xgraph_executable *executable, void *data)
{
    const struct visit *visit = data;
    const void *kept = xg_outer.kept;
    xg_outer.kept = executable;
    visit->visitor(executable, visit->user);
    xg_outer.kept = kept;
}

WRAPPER(xgraph, EXPORT, void, xgraph_context_visit,
        ((xgraph_context *)context, (visitor_function)visitor, (void *)user))
{
    struct visit visit = {visitor, user};
    XG_BODY(xgraph_context_visit, real(context, visitor ? visit_trampoline : NULL, &visit), (void)0, call.refusal,
            TAKES(xg_contexts, context))
}

#define ADDS_TO(graph) SUBJECT(xg_graphs, graph), ON_ONE_THREAD(graph)

/* clang-format off */
NEEDS_NO_CHECK(xgraph, xgraph_last_error);
NEEDS_NO_CHECK(xgraph, xgraph_list_devices);

/* The hooks on pthread_mutex_lock see these. */
NEEDS_NO_CHECK(xgraph, xgraph_traced_lock);
NEEDS_NO_CHECK(xgraph, xgraph_traced_unlock);

XG_CALL(xgraph_pool_create, ((int) threads, (xgraph_pool **) pool), CREATES(xg_pools, pool))
/* The jobs that it runs first may still use the pool. */
XG_VOID(xgraph_pool_destroy, ((xgraph_pool *) pool),
        BEFORE_CALL(finish_jobs(&call, pool)), RELEASES(xg_pools, pool))
XG_VALUE(xgraph_threads, xgraph_pool_threads, ((xgraph_pool *) pool), TAKES(xg_pools, pool))
XG_CALL(xgraph_pool_submit, ((xgraph_pool *) pool, (job_function) job, (void *) argument), TAKES(xg_pools, pool))
XG_VOID(xgraph_pool_wait, ((xgraph_pool *) pool), TAKES(xg_pools, pool))

XG_CALL(xgraph_context_create, ((const xgraph_context_options *) options, (xgraph_context **) context),
        ON_SUCCESS(create_context(&call, options, *context)))
XG_VOID(xgraph_context_destroy, ((xgraph_context *) context), RELEASES(xg_contexts, context))

XG_CALL(xgraph_graph_create, ((int) opset, (xgraph_graph **) graph), CREATES(xg_graphs, graph))
XG_CALL(xgraph_graph_load, ((const char *) path, (xgraph_graph **) graph), HIDES_CALLS, CREATES(xg_graphs, graph))
XG_VOID(xgraph_graph_destroy, ((xgraph_graph *) graph), RELEASES(xg_graphs, graph))
XG_CALL(xgraph_graph_add_input, ((xgraph_graph *) graph, (const char *) name, (const xgraph_desc *) desc),
        ADDS_TO(graph))
XG_CALL(xgraph_graph_add_constant,
        ((xgraph_graph *) graph, (const char *) name, (const xgraph_desc *) desc, (const void *) data), ADDS_TO(graph))
XG_CALL(xgraph_graph_add_node, ((xgraph_graph *) graph, (const xgraph_node *) node), ADDS_TO(graph))
XG_CALL(xgraph_graph_add_output, ((xgraph_graph *) graph, (const char *) name), ADDS_TO(graph))

XG_CALL(xgraph_partition_create,
        ((xgraph_graph *) graph, (const char *const *) inputs, (size_t) input_count, (const char *const *) outputs,
         (size_t) output_count, (xgraph_partition **) partition),
        SUBJECT(xg_graphs, graph), CREATES(xg_partitions, partition))
XG_VOID(xgraph_partition_destroy, ((xgraph_partition *) partition), RELEASES(xg_partitions, partition))
XG_VALUE(size_t, xgraph_partition_input_count, ((const xgraph_partition *) partition), TAKES(xg_partitions, partition))
XG_VALUE(size_t, xgraph_partition_output_count, ((const xgraph_partition *) partition), TAKES(xg_partitions, partition))
XG_VALUE(const xgraph_input *, xgraph_partition_input, ((const xgraph_partition *) partition, (size_t) index),
         TAKES(xg_partitions, partition))
XG_VALUE(const char *, xgraph_partition_output_name, ((const xgraph_partition *) partition, (size_t) index),
         TAKES(xg_partitions, partition))

XG_CALL(xgraph_compile,
        ((xgraph_context *) context, (const xgraph_partition *) partition, (const xgraph_desc *) inputs,
         (const void *const *) values, (size_t) input_count, (xgraph_executable **) executable),
        SUBJECT(xg_contexts, context), TAKES(xg_partitions, partition), CREATES(xg_executables, executable))
XG_VOID(xgraph_executable_destroy, ((xgraph_executable *) executable), RELEASES(xg_executables, executable))
XG_VALUE(const xgraph_desc *, xgraph_executable_output, ((const xgraph_executable *) executable, (size_t) index),
         TAKES(xg_executables, executable))
XG_VALUE(size_t, xgraph_executable_step_count, ((const xgraph_executable *) executable),
         TAKES(xg_executables, executable))
XG_CALL(xgraph_executable_step, ((const xgraph_executable *) executable, (size_t) index, (xgraph_step *) step),
        TAKES(xg_executables, executable))
/* clang-format on */
