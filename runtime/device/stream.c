#include "runtime/device/stream.h"

#include "runtime/base/clock.h"
#include "runtime/cpu/backend.h"

#include <stdlib.h>

struct own_kernel {
    const struct kernel *kernel;
    void *native;
};

xgraph_status stream_open(struct device *device, unsigned flags, struct stream **stream)
{
    *stream = malloc(sizeof **stream);
    REQUIRE_MEMORY(*stream);
    **stream = (struct stream){.device = device, .flags = flags};
    xgraph_status status = device->driver->open_stream(device->native, flags, &(*stream)->native);
    if (status && (*stream)->native) {
        device->driver->close_stream((*stream)->native);
        (*stream)->native = NULL;
    }
    return status;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    const struct driver *driver = stream->device->driver;
    if (stream->native) {
        driver->finish(stream->native);
        driver->close_stream(stream->native);
    }
    for (size_t i = 0; i < stream->kernel_count; i++)
        driver->destroy_kernel(stream->kernels[i].native);
    free(stream->kernels);
    free(stream);
}

struct areas areas_of(const struct xgraph_instance *instance)
{
    const struct program *program = instance->executable->program;
    return (struct areas){
        .constants = program->constants, .workspace = instance->workspace, .buffers = instance->buffers};
}

struct launch resolve_call(const struct call *call, const struct areas *areas)
{
    struct launch launch = {.groups = call->groups,
                            .items = call->kernel ? call->kernel->items : 0,
                            .pointer_count = call->pointer_count,
                            .parameters = call->parameters,
                            .parameter_bytes = call->parameter_bytes};
    for (int i = 0; i < call->pointer_count; i++) {
        int area = call->pointers[i].area;
        char *start = area == AREA_CONSTANTS   ? areas->constants
                      : area == AREA_WORKSPACE ? areas->workspace
                      : area == AREA_STAGING   ? areas->staging
                                               : areas->buffers[area];
        launch.pointers[i] = start + call->pointers[i].offset;
    }
    return launch;
}

static xgraph_status own_kernel(struct stream *stream, const struct kernel *kernel, void **native)
{
    for (size_t i = 0; i < stream->kernel_count; i++) {
        *native = stream->kernels[i].native;
        if (stream->kernels[i].kernel == kernel)
            return XGRAPH_OK;
    }
    TRY(MAKE_ROOM(stream->kernels, stream->kernel_count));
    TRY(stream->device->driver->create_kernel(kernel->module, kernel->entry, kernel->items, native));
    stream->kernels[stream->kernel_count++] = (struct own_kernel){kernel, *native};
    return XGRAPH_OK;
}

xgraph_status stream_call(struct stream *stream, const struct call *call, const struct areas *areas,
                          uint64_t *nanoseconds)
{
    const struct driver *driver = stream->device->driver;
    struct launch launch = resolve_call(call, areas);
    TRY(own_kernel(stream, call->kernel, &launch.kernel));
    TRY(driver->set_arguments(&launch));
    return driver->launch(stream->native, &launch, nanoseconds);
}

/* Copies and waits, even after a failure: the caller is about to free the host's side. */
static xgraph_status copy_now(struct stream *stream, void *destination, const void *source, size_t bytes)
{
    const struct driver *driver = stream->device->driver;
    xgraph_status copied = bytes ? driver->copy(stream->native, destination, source, bytes) : XGRAPH_OK;
    xgraph_status finished = driver->finish(stream->native);
    return finished ? finished : copied;
}

static xgraph_status run_on_cpu(struct stream *stream, const struct plan *plan, const struct step *step,
                                void *const *on_device, void **on_host)
{
    size_t bytes[STEP_INPUTS + STEP_OUTPUTS] = {0};
    for (int i = 0; i < STEP_INPUTS + STEP_OUTPUTS; i++) {
        int buffer = i < STEP_INPUTS ? step->in[i].buffer : step->out[i - STEP_INPUTS].buffer;
        if (!buffer)
            continue;
        bytes[i] = plan->buffers[buffer].bytes;
        on_host[i] = malloc(bytes[i] + 1);
        REQUIRE_MEMORY(on_host[i]);
        if (i < STEP_INPUTS)
            TRY(copy_now(stream, on_host[i], on_device[i], bytes[i]));
    }
    TRY(cpu_evaluate(step, on_host, on_host + STEP_INPUTS));
    for (int i = STEP_INPUTS; i < STEP_INPUTS + STEP_OUTPUTS; i++)
        TRY(copy_now(stream, on_device[i], on_host[i], bytes[i]));
    return XGRAPH_OK;
}

static xgraph_status run_call(struct stream *stream, const struct plan *plan, const struct call *call,
                              const struct areas *areas, uint64_t *nanoseconds)
{
    if (call->kernel)
        return stream_call(stream, call, areas, stream->flags & XGRAPH_QUEUE_PROFILE ? nanoseconds : NULL);
    uint64_t start = clock_nanoseconds();
    void *on_host[STEP_INPUTS + STEP_OUTPUTS] = {0};
    struct launch operands = resolve_call(call, areas);
    xgraph_status status = run_on_cpu(stream, plan, &plan->steps[call->step], operands.pointers, on_host);
    for (size_t i = 0; i < COUNT_OF(on_host); i++)
        free(on_host[i]);
    *nanoseconds = clock_nanoseconds() - start;
    return status;
}

static xgraph_status execute(struct stream *stream, const struct xgraph_instance *instance)
{
    xgraph_executable *executable = instance->executable;
    const struct program *program = executable->program;
    const struct call *end = program->calls + program->call_count;
    struct areas areas = areas_of(instance);
    uint64_t step_time = 0;
    for (const struct call *call = program->calls; call < end; call++) {
        const struct step *step = &executable->plan.steps[call->step];
        uint64_t nanoseconds = 0;
        TRY_IN(run_call(stream, &executable->plan, call, &areas, &nanoseconds), "node '%s' (%s)", step->node,
               step_label(step).text);
        step_time += nanoseconds;
        if (stream->flags & XGRAPH_QUEUE_PROFILE && (call + 1 == end || call[1].step != call->step)) {
            executable_record(executable, call->step, step_time);
            step_time = 0;
        }
    }
    return XGRAPH_OK;
}

xgraph_status stream_submit(struct stream *stream, const struct xgraph_command *command)
{
    const struct xgraph_access *accesses = command->accesses;
    if (command->kind == XGRAPH_COMMAND_EXECUTE)
        return execute(stream, command->instance);
    return stream->device->driver->copy(stream->native, accesses[1].memory, accesses[0].memory, accesses[0].bytes);
}

xgraph_status clear_fault(const struct xgraph_instance *instance)
{
    const struct device *device = instance->executable->context->device;
    const struct program *program = instance->executable->program;
    static const struct fault none;
    return program->may_fault ? device->driver->write(device->native, instance->workspace, &none, sizeof none)
                              : XGRAPH_OK;
}

xgraph_status check_fault(struct stream *stream, const struct xgraph_instance *instance)
{
    const struct program *program = instance->executable->program;
    struct fault fault = {0};
    if (program->may_fault)
        TRY(copy_now(stream, &fault, instance->workspace, sizeof fault));
    if (!fault.step_plus_one)
        return XGRAPH_OK;
    TRY(clear_fault(instance));
    const struct step *step = &instance->executable->plan.steps[fault.step_plus_one - 1];
    if (step->kind == STEP_ELEMENTWISE)
        error_set("an integer is divided by zero");
    else
        index_resolve(&fault.index, fault.length);
    error_prefix("node '%s' (%s)", step->node, step_label(step).text);
    return XGRAPH_INVALID_ARGUMENT;
}
