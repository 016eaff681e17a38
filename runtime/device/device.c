#include "runtime/device/device.h"

#include <search.h>
#include <stdlib.h>

enum { QUAD_BYTES = 16 };

struct block {
    uintptr_t start;
    size_t bytes;
};

xgraph_status device_list(const struct driver *driver, void (*visitor)(int device, const char *name, void *user),
                          void *user)
{
    int count;
    TRY(driver->count_devices(&count));
    for (int i = 0; i < count; i++) {
        struct device_facts facts = {0};
        TRY(driver->describe(i, &facts));
        visitor(i, facts.name, user);
    }
    return XGRAPH_OK;
}

xgraph_status device_open(const struct driver *driver, int number, struct device **device)
{
    int count;
    TRY(driver->count_devices(&count));
    REQUIRE_ARGUMENT(number >= 0 && number < count, "there is no device %d: this back end has %d, numbered from 0",
                     number, count);
    struct device *made = *device = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (struct device){
        .driver = driver, .kernel_lock = PTHREAD_MUTEX_INITIALIZER, .block_lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(driver->describe(number, &made->facts));
    TRY(tuning_load(&made->facts, &made->tuning));
    return driver->open(number, &made->native);
}

void device_close(struct device *device)
{
    device_drop_kernels(device);
    if (device->native)
        device->driver->close(device->native);
    tdestroy(device->blocks, free);
    pthread_mutex_destroy(&device->kernel_lock);
    pthread_mutex_destroy(&device->block_lock);
    free(device);
}

/* Ranges that overlap are equal. */
static int lower_first(const void *a, const void *b)
{
    const struct block *first = a, *second = b;
    return (first->start >= second->start + second->bytes) - (second->start >= first->start + first->bytes);
}

/* Needs the lock. */
static struct block *block_at(struct device *device, const void *memory)
{
    struct block **found = tfind(&(struct block){(uintptr_t)memory, 1}, &device->blocks, lower_first);
    return found ? *found : NULL;
}

/* Some drivers promise more memory than they have, and fail or hang only when a kernel touches it. */
void *device_allocate(struct device *device, size_t bytes)
{
    struct block *block = malloc(sizeof *block);
    void *memory = NULL;
    pthread_mutex_lock(&device->block_lock);
    if (block && bytes <= device->facts.largest_block && bytes <= device->facts.memory_bytes - device->allocated)
        memory = device->driver->allocate(device->native, bytes);
    if (memory) {
        *block = (struct block){(uintptr_t)memory, bytes};
        if (tsearch(block, &device->blocks, lower_first)) {
            device->allocated += bytes;
        } else {
            device->driver->free(device->native, memory);
            memory = NULL;
        }
    }
    pthread_mutex_unlock(&device->block_lock);
    if (!memory)
        free(block);
    return memory;
}

void device_free(struct device *device, void *memory)
{
    pthread_mutex_lock(&device->block_lock);
    struct block *block = block_at(device, memory);
    if (block && block->start == (uintptr_t)memory) {
        tdelete(block, &device->blocks, lower_first);
        device->allocated -= block->bytes;
    } else {
        block = NULL;
    }
    pthread_mutex_unlock(&device->block_lock);
    if (block)
        device->driver->free(device->native, memory);
    free(block);
}

xgraph_status device_check_memory(struct device *device, const void *memory, size_t bytes)
{
    pthread_mutex_lock(&device->block_lock);
    const struct block *block = block_at(device, memory);
    bool inside = block && bytes <= block->start + block->bytes - (uintptr_t)memory;
    pthread_mutex_unlock(&device->block_lock);
    REQUIRE_ARGUMENT(inside || !bytes, "a tensor's memory is not part of a live allocation of this context");
    REQUIRE_ARGUMENT((uintptr_t)memory % QUAD_BYTES == 0, "on a device, a tensor's memory must be aligned to %d bytes",
                     QUAD_BYTES);
    return XGRAPH_OK;
}
