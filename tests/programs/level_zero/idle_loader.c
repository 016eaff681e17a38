/* Stands in for the loader and its drivers, for the functions that the test driver lacks. It executes nothing: every
 * command is complete at once. As on a discrete GPU, the host cannot read device memory, and freed addresses go to
 * whatever needs one next, be it an allocation, a reservation, an IPC mapping or a module's variable.
 *
 * It includes no header of the API, so a function declares only the parameters up to the last one that it needs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

enum { NOT_READY = 1, SLOTS = 64, SLOT_BYTES = 1 << 16, SYSTEM_MEMORY = 0x20037, ADDRESS_NOT_FOUND = 0x78000021 };
static const uintptr_t device_base = 0xff00000000000000;

typedef void *word; /* any parameter that is passed in a register and ignored */

struct descriptor {
    uint32_t type;
    const struct descriptor *next;
    void *system_memory;
};

static bool is_taken[SLOTS];

static int take_address(void **out)
{
    size_t slot = 0;
    while (is_taken[slot])
        slot++;
    is_taken[slot] = true;
    *out = (void *)(device_base + slot * SLOT_BYTES);
    return 0;
}

static size_t slot_of(const void *address)
{
    return ((uintptr_t)address - device_base) / SLOT_BYTES;
}

static int give_back(word context, const void *address)
{
    if (slot_of(address) < SLOTS)
        is_taken[slot_of(address)] = false;
    return 0;
}

static int new_handle(void **out)
{
    static uintptr_t last;
    *out = (void *)(last += 64);
    return 0;
}

static int succeed(void)
{
    return 0;
}

/* A test sets this to keep a thread inside one of the calls that run it. */
void (*idle_loader_hook)(void);

static int run_hook(void)
{
    if (idle_loader_hook)
        idle_loader_hook();
    return 0;
}

/* The same for plain work and the host's waits. This one gives their status. */
int (*idle_loader_outcome)(void);

static int ask_outcome(void)
{
    return idle_loader_outcome ? idle_loader_outcome() : 0;
}

int zeMemAllocHost(word context, const struct descriptor *desc, size_t size, size_t alignment, void **out)
{
    *out = desc->next && desc->next->type == SYSTEM_MEMORY ? desc->next->system_memory : calloc(1, size);
    return 0;
}

int zeMemGetAddressRange(word context, const void *address, void **base, size_t *size)
{
    if (slot_of(address) >= SLOTS || !is_taken[slot_of(address)])
        return ADDRESS_NOT_FOUND;
    *base = (void *)(device_base + slot_of(address) * SLOT_BYTES);
    *size = SLOT_BYTES;
    return 0;
}

int zeModuleGetGlobalPointer(word module, word name, size_t *size, void **out)
{
    if (size)
        *size = SLOT_BYTES;
    return take_address(out);
}

int zeDriverGet(word count, void **out)
{
    static char driver[2];
    *out = driver;
    return 0;
}

int zeDriverGetExtensionFunctionAddress(word driver, const char *name, void **out)
{
    *out = dlsym(RTLD_DEFAULT, name);
    return 0;
}

/* As Intel's driver answers for a fence that has not been submitted. */
int zeFenceHostSynchronize(void)
{
    return NOT_READY;
}

/* Any address will do for a driver. */
void *zeDriverGetDefaultContext(char *driver)
{
    return driver + 1;
}

void *zerGetDefaultContext(void)
{
    static char context;
    return &context;
}

struct ipc_handle {
    char data[64];
};

/* clang-format off */
#define GIVES(what, name, ...) int name(__VA_ARGS__, void **out) { return what(out); }
GIVES(take_address, zeMemAllocDevice, word a, word b, word c, word d, word e)
GIVES(take_address, zeMemOpenIpcHandle, word a, word b, struct ipc_handle c, word d)
GIVES(take_address, zexMemOpenIpcHandles, word a, word b, word c, word d, word e)
GIVES(take_address, zeVirtualMemReserve, word a, word b, word c)
GIVES(new_handle, zeDeviceGet, word a, word b)
GIVES(new_handle, zeContextCreate, word a, word b)
GIVES(new_handle, zeCommandQueueCreate, word a, word b, word c)
GIVES(new_handle, zeFenceCreate, word a, word b)
GIVES(new_handle, zeCommandListCreate, word a, word b, word c)
GIVES(new_handle, zeCommandListCreateImmediate, word a, word b, word c)
GIVES(new_handle, zeCommandListCreateCloneExp, word a)
GIVES(new_handle, zeEventPoolCreate, word a, word b, word c, word d)
GIVES(new_handle, zeEventPoolOpenIpcHandle, word a, struct ipc_handle b)
GIVES(new_handle, zeEventCreate, word a, word b)
GIVES(new_handle, zeEventCounterBasedCreate, word a, word b, word c)
GIVES(new_handle, zeEventCounterBasedOpenIpcHandle, word a, struct ipc_handle b)
GIVES(new_handle, zexCounterBasedEventOpenIpcHandle, word a, struct ipc_handle b)
GIVES(new_handle, zeDeviceImportExternalSemaphoreExt, word a, word b)
GIVES(new_handle, zePhysicalMemCreate, word a, word b, word c)
GIVES(new_handle, zeImageCreate, word a, word b, word c)
GIVES(new_handle, zeImageViewCreateExp, word a, word b, word c, word d)
GIVES(new_handle, zeImageViewCreateExt, word a, word b, word c, word d)
GIVES(new_handle, zeSamplerCreate, word a, word b, word c)
GIVES(new_handle, zeRTASBuilderCreateExt, word a, word b)
GIVES(new_handle, zeModuleCreate, word a, word b, word c)
GIVES(new_handle, zeKernelCreate, word a, word b)
/* clang-format on */

#define SAME_AS(function, ...) extern __typeof__(function) __attribute__((alias(#function))) __VA_ARGS__

SAME_AS(give_back, zeMemFree, zeMemCloseIpcHandle, zeVirtualMemFree);
SAME_AS(run_hook, zeCommandListAppendWaitExternalSemaphoreExt, zeCommandListUpdateMutableCommandsExp,
        zeCommandQueueExecuteCommandLists, zeCommandListImmediateAppendCommandListsExp);
SAME_AS(ask_outcome, zeCommandListAppendMemoryFill, zeCommandListAppendMemoryCopy, zeCommandListAppendLaunchKernel,
        zeCommandListAppendBarrier, zeEventHostSynchronize, zeCommandListHostSynchronize);
SAME_AS(succeed, zeCommandListAppendHostFunction, zeCommandListAppendSignalEvent, zeCommandListAppendWaitOnEvents,
        zeCommandListAppendEventReset, zeEventHostReset, zeFenceDestroy, zeCommandListAppendImageCopy,
        zeCommandListAppendImageCopyFromMemory, zeCommandListAppendImageCopyFromMemoryExt,
        zeCommandListAppendImageCopyRegion, zeCommandListAppendImageCopyToMemory,
        zeCommandListAppendImageCopyToMemoryExt, zeCommandListAppendLaunchKernelWithArguments,
        zeCommandListAppendMemoryCopyFromContext, zeCommandListAppendMemoryCopyRegion,
        zeCommandListAppendQueryKernelTimestamps, zeCommandListAppendSignalExternalSemaphoreExt,
        zeCommandListBeginGraphCaptureExp, zeCommandListClose, zeCommandListDestroy, zeCommandListGetNextCommandIdExp,
        zeCommandListGetNextCommandIdWithKernelsExp, zeCommandListIsGraphCaptureEnabledExp, zeCommandListIsMutableExp,
        zeCommandListReset, zeCommandListUpdateMutableCommandKernelsExp,
        zeCommandListUpdateMutableCommandSignalEventExp, zeCommandListUpdateMutableCommandWaitEventsExp,
        zeCommandQueueDestroy, zeCommandQueueSynchronize, zeContextDestroy, zeContextEvictImage,
        zeContextMakeImageResident, zeContextSystemBarrier, zeDeviceReleaseExternalSemaphoreExt, zeDeviceSynchronize,
        zeEventCounterBasedCloseIpcHandle, zeEventCounterBasedGetIpcHandle, zeEventDestroy, zeEventHostSignal,
        zeEventPoolCloseIpcHandle, zeEventPoolDestroy, zeEventPoolGetIpcHandle, zeEventPoolPutIpcHandle, zeImageDestroy,
        zeImageGetAllocPropertiesExt, zeImageGetDeviceOffsetExp, zeImageGetMemoryPropertiesExp, zeInit, zeKernelDestroy,
        zeKernelSetArgumentValue, zeMemGetFileDescriptorFromIpcHandleExp, zeMemGetIpcHandle,
        zeMemGetIpcHandleFromFileDescriptorExp, zeMemGetIpcHandleWithProperties, zeMemGetPitchFor2dImage,
        zeMemPutIpcHandle, zeModuleDestroy, zePhysicalMemDestroy, zePhysicalMemGetProperties, zeSamplerDestroy,
        zeVirtualMemGetAccessAttribute, zeVirtualMemMap, zeVirtualMemQueryPageSize, zeVirtualMemSetAccessAttribute,
        zeVirtualMemUnmap, zexCounterBasedEventCloseIpcHandle, zexCounterBasedEventGetIpcHandle,
        zexKernelSetArgumentVariable, zexMemGetIpcHandles, zetCommandListAppendMetricQueryEnd);
