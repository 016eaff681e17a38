/* A context's device: its memory, and the kernels that have been built for it. Any thread may call. */
#ifndef RUNTIME_DEVICE_DEVICE_H
#define RUNTIME_DEVICE_DEVICE_H
#include "runtime/device/driver.h"
#include "runtime/device/tuning.h"

#include <pthread.h>

/* A file of kernels/device/, and the numbers that it is built for. */
struct module_name {
    const char *file;
    char variant[96];
    int registers;
};

/* It lives as long as its device. */
struct kernel {
    struct kernel *older;
    struct module_name name;
    const char *entry;
    uint32_t items;
    void *module;
    bool owns_module;
};

struct device {
    const struct driver *driver;
    void *native;
    struct device_facts facts;
    struct tuning tuning;

    pthread_mutex_t kernel_lock;
    struct kernel *kernels;

    pthread_mutex_t block_lock;
    void *blocks; /* a tsearch tree of the live allocations */
    uint64_t allocated;
};

/* device.c. `device` needs device_close if it has been set. */
xgraph_status device_list(const struct driver *driver, void (*visitor)(int device, const char *name, void *user),
                          void *user);
xgraph_status device_open(const struct driver *driver, int number, struct device **device);
void device_close(struct device *device);
void *device_allocate(struct device *device, size_t bytes);
void device_free(struct device *device, void *memory);
/* Checks that the range lies in a live allocation of this device, and is aligned for the kernels. */
xgraph_status device_check_memory(struct device *device, const void *memory, size_t bytes);

/* modules.c */
xgraph_status device_find_kernel(struct device *device, const struct module_name *name, const char *entry,
                                 uint32_t items, const struct kernel **kernel);
void device_drop_kernels(struct device *device);
/* One of kernels/device/files.h, or NULL. */
const struct device_file *find_device_file(const char *name);

#endif
