/* The driver's only exports: the getters through which the loader fills its dispatch tables.
 * For an entry that stays NULL, the loader itself answers that it is not supported. */
#include <level_zero/ze_ddi.h>

#include "tests/ze_driver/object.h"

/* Tables grow at the end, and a loader's are only as long as the version that it asks for makes them. */
static ze_result_t set_slot(ze_api_version_t version, void *table, unsigned since_minor, size_t slot, void *function)
{
    REQUIRE(table, INVALID_NULL_POINTER);
    REQUIRE(ZE_MAJOR_VERSION(version) == 1, UNSUPPORTED_VERSION);
    if (ZE_MINOR_VERSION(version) >= since_minor)
        ((void **)table)[slot] = function;
    return ZE_RESULT_SUCCESS;
}

/* An entry that the oldest supported headers declare, and one that came with version 1.MINOR. */
#define ENTRY(prefix, name) \
    TRY(set_slot(version, table, 0, offsetof(__typeof__(*table), pfn##name) / sizeof(void *), prefix##name))
#define NEWER_ENTRY(minor, slot, function) TRY(set_slot(version, table, minor, slot, function))

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t version, ze_global_dditable_t *table)
{
    ENTRY(ze, Init);
    NEWER_ENTRY(10, 1, init_drivers);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t version, ze_driver_dditable_t *table)
{
    ENTRY(zeDriver, Get);
    ENTRY(zeDriver, GetApiVersion);
    ENTRY(zeDriver, GetProperties);
    ENTRY(zeDriver, GetIpcProperties);
    ENTRY(zeDriver, GetExtensionProperties);
    ENTRY(zeDriver, GetExtensionFunctionAddress);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t version, ze_device_dditable_t *table)
{
    ENTRY(zeDevice, Get);
    ENTRY(zeDevice, GetSubDevices);
    ENTRY(zeDevice, GetProperties);
    ENTRY(zeDevice, GetComputeProperties);
    ENTRY(zeDevice, GetModuleProperties);
    ENTRY(zeDevice, GetCommandQueueGroupProperties);
    ENTRY(zeDevice, GetMemoryProperties);
    ENTRY(zeDevice, GetMemoryAccessProperties);
    ENTRY(zeDevice, GetCacheProperties);
    ENTRY(zeDevice, GetImageProperties);
    ENTRY(zeDevice, GetExternalMemoryProperties);
    ENTRY(zeDevice, GetP2PProperties);
    ENTRY(zeDevice, CanAccessPeer);
    ENTRY(zeDevice, GetStatus);
    ENTRY(zeDevice, GetGlobalTimestamps);
    NEWER_ENTRY(7, 18, zeDeviceGetRootDevice);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t version, ze_context_dditable_t *table)
{
    ENTRY(zeContext, Create);
    ENTRY(zeContext, CreateEx);
    ENTRY(zeContext, Destroy);
    ENTRY(zeContext, GetStatus);
    ENTRY(zeContext, SystemBarrier);
    ENTRY(zeContext, MakeMemoryResident);
    ENTRY(zeContext, EvictMemory);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandQueueProcAddrTable(ze_api_version_t version, ze_command_queue_dditable_t *table)
{
    ENTRY(zeCommandQueue, Create);
    ENTRY(zeCommandQueue, Destroy);
    ENTRY(zeCommandQueue, ExecuteCommandLists);
    ENTRY(zeCommandQueue, Synchronize);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version, ze_command_list_dditable_t *table)
{
    ENTRY(zeCommandList, Create);
    ENTRY(zeCommandList, CreateImmediate);
    ENTRY(zeCommandList, Destroy);
    ENTRY(zeCommandList, Close);
    ENTRY(zeCommandList, Reset);
    ENTRY(zeCommandList, AppendWriteGlobalTimestamp);
    ENTRY(zeCommandList, AppendBarrier);
    ENTRY(zeCommandList, AppendMemoryRangesBarrier);
    ENTRY(zeCommandList, AppendMemoryCopy);
    ENTRY(zeCommandList, AppendMemoryFill);
    ENTRY(zeCommandList, AppendMemoryCopyRegion);
    ENTRY(zeCommandList, AppendMemoryCopyFromContext);
    ENTRY(zeCommandList, AppendMemoryPrefetch);
    ENTRY(zeCommandList, AppendMemAdvise);
    ENTRY(zeCommandList, AppendSignalEvent);
    ENTRY(zeCommandList, AppendWaitOnEvents);
    ENTRY(zeCommandList, AppendEventReset);
    ENTRY(zeCommandList, AppendQueryKernelTimestamps);
    ENTRY(zeCommandList, AppendLaunchKernel);
    ENTRY(zeCommandList, AppendLaunchKernelIndirect);
    NEWER_ENTRY(6, 28, zeCommandListHostSynchronize);
    NEWER_ENTRY(9, 29, zeCommandListGetDeviceHandle);
    NEWER_ENTRY(9, 30, zeCommandListGetContextHandle);
    NEWER_ENTRY(9, 33, zeCommandListIsImmediate);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetFenceProcAddrTable(ze_api_version_t version, ze_fence_dditable_t *table)
{
    ENTRY(zeFence, Create);
    ENTRY(zeFence, Destroy);
    ENTRY(zeFence, HostSynchronize);
    ENTRY(zeFence, QueryStatus);
    ENTRY(zeFence, Reset);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t version, ze_event_pool_dditable_t *table)
{
    ENTRY(zeEventPool, Create);
    ENTRY(zeEventPool, Destroy);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t version, ze_event_dditable_t *table)
{
    ENTRY(zeEvent, Create);
    ENTRY(zeEvent, Destroy);
    ENTRY(zeEvent, HostSignal);
    ENTRY(zeEvent, HostSynchronize);
    ENTRY(zeEvent, QueryStatus);
    ENTRY(zeEvent, HostReset);
    ENTRY(zeEvent, QueryKernelTimestamp);
    NEWER_ENTRY(15, 11, create_counter_based_event);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleProcAddrTable(ze_api_version_t version, ze_module_dditable_t *table)
{
    ENTRY(zeModule, Create);
    ENTRY(zeModule, Destroy);
    ENTRY(zeModule, DynamicLink);
    ENTRY(zeModule, GetNativeBinary);
    ENTRY(zeModule, GetKernelNames);
    ENTRY(zeModule, GetProperties);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleBuildLogProcAddrTable(ze_api_version_t version, ze_module_build_log_dditable_t *table)
{
    ENTRY(zeModuleBuildLog, Destroy);
    ENTRY(zeModuleBuildLog, GetString);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t version, ze_kernel_dditable_t *table)
{
    ENTRY(zeKernel, Create);
    ENTRY(zeKernel, Destroy);
    ENTRY(zeKernel, SetCacheConfig);
    ENTRY(zeKernel, SetGroupSize);
    ENTRY(zeKernel, SuggestGroupSize);
    ENTRY(zeKernel, SetArgumentValue);
    ENTRY(zeKernel, SetIndirectAccess);
    ENTRY(zeKernel, GetIndirectAccess);
    ENTRY(zeKernel, GetProperties);
    ENTRY(zeKernel, GetName);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelExpProcAddrTable(ze_api_version_t version, ze_kernel_exp_dditable_t *table)
{
    ENTRY(zeKernel, SetGlobalOffsetExp);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t version, ze_mem_dditable_t *table)
{
    ENTRY(zeMem, AllocShared);
    ENTRY(zeMem, AllocDevice);
    ENTRY(zeMem, AllocHost);
    ENTRY(zeMem, Free);
    ENTRY(zeMem, FreeExt);
    ENTRY(zeMem, GetAllocProperties);
    ENTRY(zeMem, GetAddressRange);
    return ZE_RESULT_SUCCESS;
}

/* Older headers lack this table, so its getter is named apart from the declaration in newer ones. */
ze_result_t get_list_exp_table(ze_api_version_t version, void *table) __asm__("zeGetCommandListExpProcAddrTable");
ze_result_t get_list_exp_table(ze_api_version_t version, void *table)
{
    NEWER_ENTRY(9, 1, zeCommandListImmediateAppendCommandListsExp);
    return ZE_RESULT_SUCCESS;
}
