#include "runtime/device/backend.h"

#include "runtime/device/replay.h"
#include "runtime/device/stream.h"

static const struct driver *driver_of(const struct backend *backend)
{
    return backend == &opencl_backend ? &opencl_driver : &level_zero_driver;
}

static xgraph_status list_devices(const struct backend *backend,
                                  void (*visitor)(int device, const char *name, void *user), void *user)
{
    return device_list(driver_of(backend), visitor, user);
}

static xgraph_status open_device(xgraph_context *context, int number)
{
    REQUIRE(!context->allocator.allocate, XGRAPH_UNSUPPORTED,
            "the %s back end takes no allocator: only its own context can give memory that its kernels may use",
            context->backend->name);
    struct device *device = NULL;
    xgraph_status status = device_open(driver_of(context->backend), number, &device);
    context->device = device;
    return status;
}

static void close_device(xgraph_context *context)
{
    device_close(context->device);
}

static void *allocate(xgraph_context *context, size_t bytes)
{
    return device_allocate(context->device, bytes);
}

static void free_memory(xgraph_context *context, void *memory)
{
    device_free(context->device, memory);
}

static xgraph_status check_memory(xgraph_context *context, const void *memory, size_t bytes)
{
    return device_check_memory(context->device, memory, bytes);
}

static xgraph_status open_instance(struct xgraph_instance *instance)
{
    return clear_fault(instance);
}

static xgraph_status open_queue(xgraph_queue *queue)
{
    struct stream *stream = NULL;
    xgraph_status status = stream_open(queue->context->device, queue->flags, &stream);
    queue->state = stream;
    return status;
}

static void close_queue(xgraph_queue *queue)
{
    stream_close(queue->state);
}

static xgraph_status submit(xgraph_queue *queue, const struct xgraph_command *command)
{
    struct stream *stream = queue->state;
    if (downloads_hold_back(&stream->downloads, command, NULL))
        TRY(stream->device->driver->finish(stream->native));
    TRY(stream_submit(stream, command));
    return stream->device->driver->flush(stream->native);
}

static xgraph_status wait(xgraph_queue *queue)
{
    struct stream *stream = queue->state;
    xgraph_status status = stream->device->driver->finish(stream->native);
    stream->downloads.count = 0;
    for (const struct xgraph_instance *instance = queue->in_flight; instance; instance = instance->next)
        status = latest_failure(status, check_fault(stream, instance));
    return status;
}

#define DEVICE_BACKEND(backend_name)                                                                                  \
    {                                                                                                                 \
        .name = backend_name, .list = list_devices, .open = open_device, .close = close_device, .allocate = allocate, \
        .free = free_memory, .check_memory = check_memory, .supports = program_supports, .compile = program_compile,  \
        .discard = program_discard, .open_instance = open_instance, .open_queue = open_queue,                         \
        .close_queue = close_queue, .submit = submit, .wait = wait, .replayer = &device_replayer,                     \
    }

const struct backend opencl_backend = DEVICE_BACKEND("opencl"), level_zero_backend = DEVICE_BACKEND("level-zero");
