/* The API's own ways to hand out addresses: dispatch tables, and the getter of extension functions. */
#include "interpose/imports.h"
#include "interpose/level_zero/level_zero.h"

#include <string.h>

enum { NEWEST_KNOWN_MINOR = 18, MOST_SLOTS = 256 };

/* Sysman, the tools and the loader's own functions are other APIs. */
static bool is_core(const char *name)
{
    const char *rest = name + strlen("ze");
    return (*rest >= 'A' && *rest <= 'Z') || *rest == 'x';
}

bool ze_is_unknown(const char *name)
{
    return !strncmp(name, "ze", strlen("ze")) && is_core(name) && !entry_find(&level_zero, name);
}

bool ze_may_create_or_wait(const char *name)
{
    return strstr(name, "Append") || strstr(name, "Address") || !(strstr(name, "Get") || strstr(name, "Set"));
}

void ze_note_unknown_imports(void)
{
    static struct imports imports = {&level_zero, ze_is_unknown, .may_create_or_wait = ze_may_create_or_wait};
    imports_note_unknown(&imports);
}

void *ze_bind_unknown(const char *name, void *real)
{
    return is_core(name) ? entry_bind_name(&level_zero, name, real, ze_may_create_or_wait(name)) : real;
}

/* `names` has a word for each slot, which is the function's name without `prefix`. */
static void *bind_slot(const char *getter, const char *prefix, const char **names, unsigned slot, void *real)
{
    size_t length = strcspn(*names, " ");
    struct name name = length ? name_printf("%s%.*s", prefix, (int)length, *names)
                              : name_printf("function %u in the table from %s", slot, getter);
    *names += length + ((*names)[length] == ' ');
    return entry_bind_name(&level_zero, name.text, real, true);
}

/* Tables grow with each version, and only the loader knows how long this one is. So it fills one of ours, and the
 * program gets just the slots that were written. */
static ze_result_t get_table(struct call *call, ze_result_t (*real)(ze_api_version_t, void *), ze_api_version_t version,
                             void **table, const char *prefix, const char *names)
{
    void *slots[MOST_SLOTS], *unwritten = slots;
    for (unsigned i = 0; i < MOST_SLOTS; i++)
        slots[i] = unwritten;
    if (version > ZE_MAKE_VERSION(1, NEWEST_KNOWN_MINOR))
        note_unchecked(NOWHERE, NOWHERE,
                       "the program asks for version %u.%u of Level Zero. Flags and functions that came after 1.%d are "
                       "passed through, and what they do went unchecked",
                       ZE_MAJOR_VERSION(version), ZE_MINOR_VERSION(version), NEWEST_KNOWN_MINOR);
    call_forward(call);
    ze_result_t result = real(version, table ? slots : NULL);
    call_returned(call);
    for (unsigned i = 0; table && i < MOST_SLOTS && slots[i] != unwritten; i++)
        table[i] = bind_slot(call->function, prefix, &names, i, slots[i]);
    call_end(call, result == ZE_RESULT_SUCCESS, result);
    return result;
}

#define TABLE_ROW(getter, prefix, names)                                                                  \
    WRAPPER(level_zero, NEWER, ze_result_t, getter, ((ze_api_version_t)version, (void *)pDdiTable))       \
    {                                                                                                     \
        DECLARE_CALL(getter);                                                                             \
        return IS_CHECKED(level_zero, getter) ? get_table(&call, real, version, pDdiTable, prefix, names) \
                                              : real(version, pDdiTable);                                 \
    }

/* clang-format off */
#define TABLE(Table, Prefix, names) TABLE_ROW(zeGet##Table##ProcAddrTable, "ze" #Prefix, names)

ZE_CALL(EXPORT, zeDriverGetExtensionFunctionAddress,
        ((ze_driver_handle_t) hDriver, (const char *) name, (void **) ppFunctionAddress),
        IS_PROBE_IF(hDriver && name && ppFunctionAddress),
        ON_SUCCESS(*ppFunctionAddress = strncmp(name, "ze", strlen("ze")) ? *ppFunctionAddress
                                                                         : ze_bind_unknown(name, *ppFunctionAddress)))

TABLE(RTASBuilder, RTASBuilder, "CreateExt GetBuildPropertiesExt BuildExt CommandListAppendCopyExt DestroyExt")
TABLE(RTASBuilderExp, RTASBuilder, "CreateExp GetBuildPropertiesExp BuildExp DestroyExp")
TABLE(RTASParallelOperation, RTASParallelOperation, "CreateExt GetPropertiesExt JoinExt DestroyExt")
TABLE(RTASParallelOperationExp, RTASParallelOperation, "CreateExp GetPropertiesExp JoinExp DestroyExp")
TABLE(Global, , "Init InitDrivers")
TABLE(Driver, Driver,
      "Get GetApiVersion GetProperties GetIpcProperties GetExtensionProperties GetExtensionFunctionAddress "
      "GetLastErrorDescription RTASFormatCompatibilityCheckExt GetDefaultContext")
TABLE(DriverExp, Driver, "RTASFormatCompatibilityCheckExp")
TABLE(Device, Device,
      "Get GetSubDevices GetProperties GetComputeProperties GetModuleProperties GetCommandQueueGroupProperties "
      "GetMemoryProperties GetMemoryAccessProperties GetCacheProperties GetImageProperties "
      "GetExternalMemoryProperties GetP2PProperties CanAccessPeer GetStatus GetGlobalTimestamps ReserveCacheExt "
      "SetCacheAdviceExt PciGetPropertiesExt GetRootDevice ImportExternalSemaphoreExt ReleaseExternalSemaphoreExt "
      "GetVectorWidthPropertiesExt Synchronize GetAggregatedCopyOffloadIncrementValue GetRuntimeRequirements "
      "GetRuntimeRequirementsKey ValidateRuntimeRequirements GetCounterBasedEventMaxValue")
TABLE(DeviceExp, Device, "GetFabricVertexExp")
TABLE(Context, Context,
      "Create Destroy GetStatus SystemBarrier MakeMemoryResident EvictMemory MakeImageResident EvictImage CreateEx")
TABLE(CommandQueue, CommandQueue,
      "Create Destroy ExecuteCommandLists Synchronize GetOrdinal GetIndex GetFlags GetMode GetPriority")
TABLE(CommandList, CommandList,
      "Create CreateImmediate Destroy Close Reset AppendWriteGlobalTimestamp AppendBarrier AppendMemoryRangesBarrier "
      "AppendMemoryCopy AppendMemoryFill AppendMemoryCopyRegion AppendMemoryCopyFromContext AppendImageCopy "
      "AppendImageCopyRegion AppendImageCopyToMemory AppendImageCopyFromMemory AppendMemoryPrefetch AppendMemAdvise "
      "AppendSignalEvent AppendWaitOnEvents AppendEventReset AppendQueryKernelTimestamps AppendLaunchKernel "
      "AppendLaunchCooperativeKernel AppendLaunchKernelIndirect AppendLaunchMultipleKernelsIndirect "
      "AppendImageCopyToMemoryExt AppendImageCopyFromMemoryExt HostSynchronize GetDeviceHandle GetContextHandle "
      "GetOrdinal ImmediateGetIndex IsImmediate AppendSignalExternalSemaphoreExt AppendWaitExternalSemaphoreExt "
      "AppendLaunchKernelWithParameters AppendLaunchKernelWithArguments AppendMemoryCopyWithParameters "
      "AppendMemoryFillWithParameters ImmediateAppendCommandListsWithParameters GetFlags ImmediateGetFlags "
      "ImmediateGetMode ImmediateGetPriority BeginGraphCaptureExt BeginCaptureIntoGraphExt IsGraphCaptureEnabledExt "
      "EndGraphCaptureExt GetGraphExt AppendGraphExt AppendHostFunction")
TABLE(CommandListExp, CommandList,
      "CreateCloneExp ImmediateAppendCommandListsExp GetNextCommandIdExp UpdateMutableCommandsExp "
      "UpdateMutableCommandSignalEventExp UpdateMutableCommandWaitEventsExp GetNextCommandIdWithKernelsExp "
      "UpdateMutableCommandKernelsExp IsMutableExp")
TABLE(Image, Image, "GetProperties Create Destroy GetAllocPropertiesExt ViewCreateExt")
TABLE(ImageExp, Image, "GetMemoryPropertiesExp ViewCreateExp GetDeviceOffsetExp")
TABLE(Mem, Mem,
      "AllocShared AllocDevice AllocHost Free GetAllocProperties GetAddressRange GetIpcHandle OpenIpcHandle "
      "CloseIpcHandle FreeExt PutIpcHandle GetPitchFor2dImage GetIpcHandleWithProperties")
TABLE(MemExp, Mem,
      "GetIpcHandleFromFileDescriptorExp GetFileDescriptorFromIpcHandleExp SetAtomicAccessAttributeExp "
      "GetAtomicAccessAttributeExp")
TABLE(Fence, Fence, "Create Destroy HostSynchronize QueryStatus Reset")
TABLE(EventPool, EventPool,
      "Create Destroy GetIpcHandle OpenIpcHandle CloseIpcHandle PutIpcHandle GetContextHandle GetFlags")
TABLE(Event, Event,
      "Create Destroy HostSignal HostSynchronize QueryStatus HostReset QueryKernelTimestamp QueryKernelTimestampsExt "
      "GetEventPool GetSignalScope GetWaitScope CounterBasedCreate CounterBasedGetIpcHandle "
      "CounterBasedOpenIpcHandle CounterBasedCloseIpcHandle CounterBasedGetDeviceAddress GetCounterBasedFlags")
TABLE(EventExp, Event, "QueryTimestampsExp")
TABLE(Module, Module,
      "Create Destroy DynamicLink GetNativeBinary GetGlobalPointer GetKernelNames GetProperties GetFunctionPointer "
      "InspectLinkageExt")
TABLE(ModuleBuildLog, ModuleBuildLog, "Destroy GetString")
TABLE(Kernel, Kernel,
      "Create Destroy SetCacheConfig SetGroupSize SuggestGroupSize SuggestMaxCooperativeGroupCount SetArgumentValue "
      "SetIndirectAccess GetIndirectAccess GetSourceAttributes GetProperties GetName")
TABLE(KernelExp, Kernel, "SetGlobalOffsetExp SchedulingHintExp GetBinaryExp GetAllocationPropertiesExp")
TABLE(Sampler, Sampler, "Create Destroy")
TABLE(PhysicalMem, PhysicalMem, "Create Destroy GetProperties")
TABLE(VirtualMem, VirtualMem, "Reserve Free QueryPageSize Map Unmap SetAccessAttribute GetAccessAttribute")
TABLE(FabricVertexExp, FabricVertex, "GetExp GetSubVerticesExp GetPropertiesExp GetDeviceExp")
TABLE(FabricEdgeExp, FabricEdge, "GetExp GetVerticesExp GetPropertiesExp")
TABLE(Graph, Graph,
      "CreateExt GetPrimaryCommandListExt SetDestructionCallbackExt InstantiateExt IsEmptyExt DumpContentsExt "
      "DestroyExt")
TABLE(ExecutableGraph, ExecutableGraph, "GetSourceGraphExt DestroyExt")
/* clang-format on */
