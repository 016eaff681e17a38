/* The Level Zero driver's own objects, and its way to the loader. runtime/device/driver.h has the rules. It needs only
 * version 1.0 of the API. */
#ifndef RUNTIME_LEVEL_ZERO_LEVEL_ZERO_H
#define RUNTIME_LEVEL_ZERO_LEVEL_ZERO_H
#include "runtime/device/driver.h"

#include <level_zero/ze_api.h>
#include <pthread.h>

#define LEVEL_ZERO_FUNCTIONS(X)               \
    X(zeCommandListAppendBarrier)             \
    X(zeCommandListAppendLaunchKernel)        \
    X(zeCommandListAppendMemoryCopy)          \
    X(zeCommandListAppendWaitOnEvents)        \
    X(zeCommandListClose)                     \
    X(zeCommandListCreate)                    \
    X(zeCommandListCreateImmediate)           \
    X(zeCommandListDestroy)                   \
    X(zeCommandListReset)                     \
    X(zeCommandQueueCreate)                   \
    X(zeCommandQueueDestroy)                  \
    X(zeCommandQueueExecuteCommandLists)      \
    X(zeCommandQueueSynchronize)              \
    X(zeContextCreate)                        \
    X(zeContextDestroy)                       \
    X(zeDeviceGet)                            \
    X(zeDeviceGetCommandQueueGroupProperties) \
    X(zeDeviceGetComputeProperties)           \
    X(zeDeviceGetMemoryProperties)            \
    X(zeDeviceGetProperties)                  \
    X(zeDriverGet)                            \
    X(zeDriverGetProperties)                  \
    X(zeEventCreate)                          \
    X(zeEventDestroy)                         \
    X(zeEventHostReset)                       \
    X(zeEventHostSynchronize)                 \
    X(zeEventPoolCreate)                      \
    X(zeEventPoolDestroy)                     \
    X(zeInit)                                 \
    X(zeKernelCreate)                         \
    X(zeKernelDestroy)                        \
    X(zeKernelSetArgumentValue)               \
    X(zeKernelSetGroupSize)                   \
    X(zeMemAllocDevice)                       \
    X(zeMemFree)                              \
    X(zeModuleBuildLogDestroy)                \
    X(zeModuleBuildLogGetString)              \
    X(zeModuleCreate)                         \
    X(zeModuleDestroy)                        \
    X(zeModuleGetNativeBinary)

#define LEVEL_ZERO_POINTER(name) __typeof__(&name) name;
extern struct level_zero_functions {
    LEVEL_ZERO_FUNCTIONS(LEVEL_ZERO_POINTER)
} ze;

xgraph_status level_zero_check(const char *function, ze_result_t result);
#define ZE_CALL(function, ...) level_zero_check(#function, ze.function(__VA_ARGS__))

struct level_zero_device {
    ze_device_handle_t handle;
    ze_context_handle_t context;
    uint32_t queue_group;
    pthread_mutex_t own_list_lock;
    ze_command_list_handle_t own_list; /* the allocator's: immediate and synchronous */
};

/* devices.c */
xgraph_status level_zero_count_devices(int *count);
xgraph_status level_zero_describe(int number, struct device_facts *facts);
xgraph_status level_zero_open(int number, void **device);
void level_zero_close(void *device);
void *level_zero_allocate(void *device, size_t bytes);
void level_zero_free(void *device, void *memory);
xgraph_status level_zero_write(void *device, void *memory, const void *source, size_t bytes);

/* modules.c */
xgraph_status level_zero_build_module(void *device, const struct code *code, void **module);
void *level_zero_export_module(void *module, size_t *bytes);
void level_zero_destroy_module(void *module);
xgraph_status level_zero_create_kernel(void *module, const char *entry, uint32_t items, void **kernel);
void level_zero_destroy_kernel(void *kernel);
xgraph_status level_zero_set_arguments(const struct launch *launch);

#endif
