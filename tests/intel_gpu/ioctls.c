/* Preloaded in place of the kernel's i915: it answers for /dev/dri/renderD128, which is a file in memory. */
#undef _FORTIFY_SOURCE
#include "tests/intel_gpu/gpu.h"

#include <errno.h>
#include <fcntl.h>
#include <libdrm/i915_drm.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TIGER_LAKE = 0x9a49, PAGE = 4096 };

struct buffer buffers[MOST_BUFFERS];
_Atomic uint32_t last_buffer;
struct ring rings[RINGS];

static int device = -1;
static atomic_flag is_locked; /* no pthread mutex, which xpusan would see */

static void lock(void)
{
    while (atomic_flag_test_and_set(&is_locked))
        nap();
}

static void unlock(void)
{
    atomic_flag_clear(&is_locked);
}

static int get_parameter(struct drm_i915_getparam *request)
{
    static const int values[][2] = {
        {I915_PARAM_CHIPSET_ID, TIGER_LAKE}, {I915_PARAM_REVISION, 1},
        {I915_PARAM_EU_TOTAL, 96},           {I915_PARAM_SUBSLICE_TOTAL, 6},
        {I915_PARAM_HAS_SCHEDULER, 7},       {I915_PARAM_CS_TIMESTAMP_FREQUENCY, TICKS_PER_SECOND},
        {I915_PARAM_HAS_EXEC_SOFTPIN, 1},
    };
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        if (values[i][0] == request->param) {
            *request->value = values[i][1];
            return 0;
        }
    }
    return EINVAL;
}

static int list_engines(const struct drm_i915_query *request)
{
    struct drm_i915_query_item *item = (void *)request->items_ptr;
    struct drm_i915_query_engine_info *list = (void *)item->data_ptr;
    if (item->query_id != DRM_I915_QUERY_ENGINE_INFO) {
        item->length = -EINVAL;
        return EINVAL;
    }
    if (item->length) {
        list->num_engines = 2;
        list->engines[0].engine.engine_class = I915_ENGINE_CLASS_RENDER;
        list->engines[1].engine.engine_class = I915_ENGINE_CLASS_COPY;
    }
    item->length = sizeof *list + 2 * sizeof *list->engines;
    return 0;
}

static int get_context_parameter(struct drm_i915_gem_context_param *request)
{
    if (request->param == I915_CONTEXT_PARAM_SSEU)
        return EINVAL;
    request->value = request->param == I915_CONTEXT_PARAM_GTT_SIZE ? GPU_ADDRESS(~0ULL) + 1 : 1;
    return 0;
}

static int add_buffer(uint64_t address, uint64_t bytes, uint32_t *handle)
{
    if (last_buffer + 1 == MOST_BUFFERS)
        return ENOMEM;
    *handle = last_buffer + 1;
    buffers[*handle].cpu_address = address;
    buffers[*handle].bytes = bytes;
    last_buffer = *handle;
    return 0;
}

static int create_buffer(struct drm_i915_gem_create *request)
{
    static off_t file_bytes;
    off_t offset = file_bytes;
    request->size = (request->size + PAGE - 1) / PAGE * PAGE;
    if (ftruncate(device, file_bytes += (off_t)request->size) != 0)
        return ENOMEM;
    void *memory = mmap(NULL, request->size, PROT_READ | PROT_WRITE, MAP_SHARED, device, offset);
    if (memory == MAP_FAILED || add_buffer((uintptr_t)memory, request->size, &request->handle) != 0)
        return ENOMEM;
    buffers[request->handle].file_offset = offset;
    return 0;
}

static bool is_busy(uint32_t handle)
{
    for (unsigned i = 0; i < RINGS; i++)
        if (buffers[handle].used_until[i] > rings[i].finished)
            return true;
    return false;
}

static int wait_for_buffer(const struct drm_i915_gem_wait *request)
{
    uint64_t end = request->timeout_ns < 0 ? UINT64_MAX : nanoseconds() + request->timeout_ns;
    while (is_busy(request->bo_handle) && nanoseconds() < end) {
        unlock();
        nap();
        lock();
    }
    return is_busy(request->bo_handle) ? ETIME : 0;
}

/* The last buffer holds the batch. */
static void submit(const struct drm_i915_gem_execbuffer2 *request)
{
    const struct drm_i915_gem_exec_object2 *objects = (void *)request->buffers_ptr;
    unsigned index = request->rsvd1 % RINGS;
    struct ring *ring = &rings[index];
    for (uint32_t i = 0; i < request->buffer_count; i++) {
        buffers[objects[i].handle].gpu_address = GPU_ADDRESS(objects[i].offset);
        buffers[objects[i].handle].used_until[index] = ring->submitted + 1;
    }
    while (ring->submitted - ring->finished >= RING_DEPTH)
        nap();
    ring->batches[ring->submitted % RING_DEPTH] =
        objects[request->buffer_count - 1].offset + request->batch_start_offset;
    ring->submitted++;
}

#define NUMBER(name) _IOC_NR(DRM_IOCTL_##name)
#define AS(type) ((struct drm_##type *)request)

static int answer(unsigned number, void *request)
{
    static uint32_t last_context;
    switch (number) {
    case NUMBER(I915_GETPARAM):
        return get_parameter(request);
    case NUMBER(I915_QUERY):
        return list_engines(request);
    case NUMBER(I915_GEM_CONTEXT_GETPARAM):
        return get_context_parameter(request);
    case NUMBER(I915_GEM_USERPTR):
        return add_buffer(AS(i915_gem_userptr)->user_ptr, AS(i915_gem_userptr)->user_size,
                          &AS(i915_gem_userptr)->handle);
    case NUMBER(I915_GEM_CREATE):
        return create_buffer(request);
    case NUMBER(I915_GEM_WAIT):
        return wait_for_buffer(request);
    case NUMBER(I915_GEM_EXECBUFFER2):
        submit(request);
        return 0;
    case NUMBER(VERSION):
        if (AS(version)->name_len >= strlen("i915"))
            memcpy(AS(version)->name, "i915", strlen("i915"));
        AS(version)->name_len = strlen("i915");
        return 0;
    case NUMBER(I915_GEM_CONTEXT_CREATE_EXT):
        AS(i915_gem_context_create)->ctx_id = ++last_context;
        return 0;
    case NUMBER(I915_GEM_VM_CREATE):
        AS(i915_gem_vm_control)->vm_id = 1;
        return 0;
    case NUMBER(I915_REG_READ):
        AS(i915_reg_read)->val = ticks();
        return 0;
    case NUMBER(I915_GEM_MMAP_OFFSET):
        AS(i915_gem_mmap_offset)->offset = buffers[AS(i915_gem_mmap_offset)->handle].file_offset;
        return 0;
    case NUMBER(GEM_CLOSE):
        if (!is_busy(AS(gem_close)->handle))
            buffers[AS(gem_close)->handle].bytes = 0;
        return 0;
    case NUMBER(I915_GEM_CONTEXT_SETPARAM):
    case NUMBER(I915_GEM_CONTEXT_DESTROY):
    case NUMBER(I915_GEM_VM_DESTROY):
    case NUMBER(I915_GET_RESET_STATS):
    case NUMBER(I915_GEM_SET_DOMAIN):
    case NUMBER(I915_GEM_SET_TILING):
        return 0;
    default:
        return EINVAL;
    }
}

int ioctl(int file, unsigned long code, ...)
{
    va_list rest;
    va_start(rest, code);
    void *request = va_arg(rest, void *);
    va_end(rest);
    if (device < 0 || _IOC_TYPE(code) != DRM_IOCTL_BASE)
        return (int)syscall(SYS_ioctl, file, code, request);
    lock();
    int error = answer(_IOC_NR(code), request);
    unlock();
    if (error)
        errno = error;
    return error ? -1 : 0;
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (strcmp(path, "/dev/dri/renderD128") != 0)
        return openat(AT_FDCWD, path, flags, mode);
    if (device < 0) {
        device = memfd_create("i915", MFD_CLOEXEC);
        streamer_start();
    }
    return dup(device);
}
