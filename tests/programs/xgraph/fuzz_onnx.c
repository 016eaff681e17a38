/* Takes any bytes as an ONNX model as far as they go: load, partition, compile, and execute if that is cheap. */
#include "runtime/base/memory.h"
#include "runtime/base/shape.h"
#include "runtime/core/objects.h"
#include "tests/programs/xgraph/fuzz.h"

enum { MOST_PORTS = 32, MOST_BYTES = 1 << 20, MOST_WORK = 1 << 22 };

static void *allocate_little(void *user, size_t bytes, size_t alignment)
{
    (void)user;
    void *memory;
    return bytes > MOST_BYTES || posix_memalign(&memory, alignment, bytes) ? NULL : memory;
}

static void release(void *user, void *memory)
{
    (void)user;
    free(memory);
}

/* Small numbers, so that some are valid as shapes, axes and indices. */
static void *make_elements(xgraph_desc *desc, size_t seed)
{
    desc->rank = desc->rank == XGRAPH_DYNAMIC ? 2 : desc->rank;
    for (int i = 0; i < desc->rank; i++)
        desc->dims[i] = desc->dims[i] == XGRAPH_DYNAMIC ? 3 : desc->dims[i];
    if (desc_check(desc) || desc_bytes(desc) > MOST_BYTES)
        return NULL;
    void *elements = malloc(desc_bytes(desc) + 1);
    for (int64_t i = 0, count = shape_count(desc->rank, desc->dims); elements && i < count; i++)
        element_set_int(desc->type, elements, i, (int64_t)(seed + i) % 4 - 1);
    return elements;
}

static void execute(xgraph_context *context, xgraph_executable *executable, void *const *elements)
{
    const struct plan *plan = &executable->plan;
    double work = 0;
    for (int i = 0; i < plan->step_count; i++)
        work += step_work(&plan->steps[i]);
    xgraph_tensor *tensors[2 * MOST_PORTS] = {0};
    xgraph_queue *queue = NULL;
    bool ready = work < MOST_WORK && !xgraph_queue_create(context, 0, &queue);
    for (size_t i = 0; ready && i < plan->input_count + plan->output_count; i++) {
        bool is_input = i < plan->input_count;
        const struct port *port = is_input ? &plan->inputs[i] : &plan->outputs[i - plan->input_count];
        if (!port->is_constant)
            ready =
                succeeded(xgraph_tensor_create(context, &port->desc, XGRAPH_DESC_OWNED, &tensors[i])) &&
                succeeded(xgraph_tensor_allocate(tensors[i])) &&
                (!is_input || succeeded(xgraph_queue_write(queue, tensors[i], elements[i], desc_bytes(&port->desc))));
    }
    if (ready)
        succeeded(xgraph_execute(queue, executable, tensors, plan->input_count, tensors + plan->input_count,
                                 plan->output_count));
    xgraph_queue_destroy(queue);
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        xgraph_tensor_destroy(tensors[i]);
}

static void compile(xgraph_context *context, const xgraph_partition *partition, size_t seed)
{
    size_t count = xgraph_partition_input_count(partition);
    xgraph_desc descs[MOST_PORTS];
    void *elements[MOST_PORTS] = {0};
    const void *values[MOST_PORTS] = {0};
    bool ready = count <= MOST_PORTS && xgraph_partition_output_count(partition) <= MOST_PORTS;
    for (size_t i = 0; ready && i < count; i++) {
        const xgraph_input *input = xgraph_partition_input(partition, i);
        descs[i] = input->desc;
        elements[i] = make_elements(&descs[i], seed + i);
        values[i] = input->decides_shape || (seed >> i) % 4 == 0 ? elements[i] : NULL;
        ready = elements[i];
    }
    xgraph_executable *executable = NULL;
    if (ready && succeeded(xgraph_compile(context, partition, descs, values, count, &executable)))
        execute(context, executable, elements);
    xgraph_executable_destroy(executable);
    for (size_t i = 0; i < MOST_PORTS; i++)
        free(elements[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static xgraph_context *context;
    xgraph_allocator allocator = {allocate_little, release, NULL};
    xgraph_context_options options = {sizeof options, .thread_count = 1, .allocator = &allocator};
    if (!context && xgraph_context_create(&options, &context))
        abort();
    xgraph_graph *graph = NULL;
    xgraph_partition *partition = NULL;
    if (succeeded(xgraph_graph_load(as_file(data, size), &graph)) &&
        succeeded(xgraph_partition_create(graph, NULL, 0, NULL, 0, &partition)))
        compile(context, partition, size);
    xgraph_partition_destroy(partition);
    xgraph_graph_destroy(graph);
    return 0;
}
