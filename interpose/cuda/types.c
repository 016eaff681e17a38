/* CUDA as data, and what all of its calls and objects have in common. */
#include "interpose/cuda/cuda.h"
#include "interpose/system/drivers.h"

static const char *status_name(int status)
{
    const char *name = NULL;
    return CUDA_ASK(cuGetErrorName, status, &name) == 0 ? name : NULL;
}

struct api cuda = {
    .name = "cuda",
    .soname = "libcuda.so.1",
    .status_name = status_name,
    .name_prefix = "cu",
    .bind_unknown = cuda_bind_unknown,
    .is_driver = true,
    .release_is_final = true,
    .hides_stray_writes = true,
    .keeps_until_exit = true,
};
LIST_API(cuda);

#define TYPE(name, noun, prefix, destroyer, ...)                                                   \
    {                                                                                              \
        &cuda, name, noun, prefix, destroyer, STATUS_INVALID_HANDLE, __VA_ARGS__, .last_number = 0 \
    }
#define MEMORY(name, noun, prefix, destroyer, ...)                                   \
    {                                                                                \
        &cuda, name, noun, prefix, destroyer, STATUS_INVALID_VALUE, allocation_died, \
            __VA_ARGS__ __VA_OPT__(, ).last_number = 0                               \
    }

/* clang-format off */
struct object_type
    cuda_drivers = TYPE("driver", "driver", "D", "exit", NULL),
    cuda_contexts = TYPE("CUcontext", "context", "C", "cuCtxDestroy", NULL),
    cuda_streams = TYPE("CUstream", "stream", "S", "cuStreamDestroy", queue_died),
    cuda_legacy_streams = TYPE("CUstream", "default stream", "D", "cuCtxDestroy", queue_died),
    cuda_thread_streams = TYPE("CUstream", "per-thread stream", "P", "cuCtxDestroy", queue_died),
    cuda_events = TYPE("CUevent", "event", "E", "cuEventDestroy", event_died,
                       "an event belongs to the device that was current when it was created. Keep one for each device."),
    cuda_marks = TYPE("mark", "mark", "N", "exit", event_died),
    cuda_memory = MEMORY("device memory", "allocation", "A", "cuMemFree",
                         "enable peer access to the memory's device first, or copy the memory over."),
    cuda_pinned_memory = MEMORY("pinned memory", "pinned allocation", "H", "cuMemFreeHost"),
    cuda_registered_memory = MEMORY("registered memory", "registered range", "R", "cuMemHostUnregister"),
    cuda_ipc_memory = MEMORY("ipc memory", "IPC mapping", "X", "cuIpcCloseMemHandle"),
    cuda_reservations = MEMORY("virtual memory", "reservation", "V", "cuMemAddressFree"),
    cuda_mappings = {&cuda, "mapping", "mapping", "U", "cuMemUnmap", STATUS_INVALID_VALUE, .last_number = 0},
    cuda_pools = TYPE("CUmemoryPool", "memory pool", "O", "cuMemPoolDestroy", NULL),
    cuda_graphs = TYPE("CUgraph", "graph", "G", "cuGraphDestroy", cuda_graph_died),
    cuda_executables = TYPE("CUgraphExec", "executable graph", "X", "cuGraphExecDestroy", cuda_executable_died);
/* clang-format on */

static FORK_RESET struct {
    struct lock lock;
    struct object *object;
} driver;

bool cuda_call_begin(struct call *call, const char *function, const void *caller)
{
    /* A child that merely exits runs the runtime's destructors. */
    if ((cuda_is_parents() && LOAD(process.is_exiting)) || !call_begin(call, &cuda, function, caller))
        return false;
    if (unlikely(call->thread->callback_depth))
        check_may_call(call);
    return true;
}

bool cuda_call_forward(struct call *call)
{
    if (call->command && !call->command->is_recorded)
        LIST_EACH (const struct access, access, call->command->accesses, in_command)
            cuda_used(access->touch.object.object);
    return call_forward(call);
}

struct object *cuda_create_hidden(struct call *call, struct object_type *type, const void *key, struct object *parent)
{
    struct object *object = on_create(call, type, key, parent, 0);
    object_borrow(object);
    return object;
}

static RARELY_CALLED struct object *create_driver(struct call *call)
{
    call_stack(call); /* not under the lock */
    lock_take(&driver.lock);
    if (!driver.object) {
        struct object *object = cuda_create_hidden(call, &cuda_drivers, &driver, NULL);
        on_context(object, NULL);
        STORE(driver.object, object);
    }
    lock_drop(&driver.lock);
    drivers_unhook();
    if (kind_is_enabled(KIND_UNINITIALIZED_READ))
        note_unchecked(NOWHERE, NOWHERE, "CUDA's memory is not checked for uninitialized-read");
    return driver.object;
}

struct object *cuda_driver(struct call *call)
{
    struct object *object = LOAD(driver.object);
    return likely(object) ? object : create_driver(call);
}

struct object *cuda_used(struct object *object)
{
    if (object)
        STORE(object->used_in_round, LOAD(launches_so_far) + 1);
    return object;
}

struct object *cuda_destroy_begins(struct call *call, const struct object_type *type, const void *handle)
{
    struct object *object = live_object(call, type, handle);
    bool is_pinned = object && LOAD(object->references) && object_pin(object);
    on_release(call, type, handle, "the handle");
    return is_pinned ? object : NULL;
}

/* After a fault on the device, and at exit, every call fails. The program has done its part. */
static bool is_past_saving(int status)
{
    return status == STATUS_DEINITIALIZED || (status >= STATUS_ILLEGAL_ADDRESS && status < STATUS_NOT_PERMITTED);
}

void cuda_destroy_ends(struct call *call, struct object *object, int status)
{
    if (!object)
        return;
    if (status && !is_past_saving(status)) {
        object_retain(object, call_place(call));
        if (object_is_allocation(object))
            STORE(object->as_memory.allocation->is_being_freed, false);
    }
    object_unpin(object);
}
