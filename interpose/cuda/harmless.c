/* The functions that need no row, in any of their versions: they order nothing, and create or end nothing that we follow.
 * A graph's edges and the types of its nodes are among that, as the driver is asked for them. */
#include "interpose/cuda/cuda.h"

#include <string.h>

/* Without "cu". One string costs a process nothing at start-up, unlike a table of pointers. */
static const char names[] =
    " "
    "Array3DCreate Array3DGetDescriptor ArrayCreate ArrayGetDescriptor ArrayGetMemoryRequirements ArrayGetPlane "
    "ArrayGetSparseProperties CheckpointOperationComplete CheckpointProcessCheckpoint "
    "CheckpointProcessGetRestoreThreadId CheckpointProcessGetState CheckpointProcessLock CheckpointProcessRestore "
    "CheckpointProcessUnlock CoredumpDeregisterCompleteCallback CoredumpDeregisterStartCallback "
    "CoredumpGetAttribute CoredumpGetAttributeGlobal CoredumpRegisterCompleteCallback CoredumpRegisterStartCallback "
    "CoredumpSetAttribute CoredumpSetAttributeGlobal CtxAttach CtxFromGreenCtx CtxGetCacheConfig "
    "CtxGetDevResource CtxGetExecAffinity CtxGetFlags CtxGetId CtxGetLimit "
    "CtxGetSharedMemConfig CtxGetStreamPriorityRange CtxPopCurrent CtxPushCurrent CtxResetPersistingL2Cache "
    "CtxSetCacheConfig CtxSetLimit CtxSetSharedMemConfig DestroyExternalMemory "
    "DestroyExternalSemaphore DevResourceGenerateDesc DevSmResourceSplit DevSmResourceSplitByCount "
    "DeviceCanAccessPeer DeviceComputeCapability DeviceGet DeviceGetAttribute DeviceGetByPCIBusId "
    "DeviceGetCliqueCount DeviceGetCliqueInfo DeviceGetCount DeviceGetDevResource DeviceGetExecAffinitySupport "
    "DeviceGetFabricClusterUuid DeviceGetGraphMemAttribute DeviceGetHostAtomicCapabilities DeviceGetLuid "
    "DeviceGetName DeviceGetNvSciSyncAttributes DeviceGetP2PAtomicCapabilities DeviceGetP2PAttribute "
    "DeviceGetPCIBusId DeviceGetProperties DeviceGetTexture1DLinearMaxWidth DeviceGetUuid DeviceGraphMemTrim "
    "DeviceRegisterAsyncNotification DeviceSetGraphMemAttribute DeviceSetMemPool "
    "DeviceTotalMem DeviceUnregisterAsyncNotification DriverGetVersion ExternalMemoryGetMappedBuffer "
    "ExternalMemoryGetMappedMipmappedArray FlushGPUDirectRDMAWrites FuncGetAttribute FuncGetModule FuncGetName "
    "FuncGetParamCount FuncGetParamInfo FuncIsLoaded FuncLoad FuncSetAttribute FuncSetBlockShape FuncSetCacheConfig "
    "FuncSetSharedMemConfig FuncSetSharedSize GLGetDevices GetErrorName GetErrorString GetExportTable "
    "GraphAddBatchMemOpNode GraphAddDependencies GraphAddEmptyNode GraphAddExternalSemaphoresSignalNode "
    "GraphAddExternalSemaphoresWaitNode GraphAddHostNode GraphAddMemFreeNode GraphBatchMemOpNodeGetParams "
    "GraphBatchMemOpNodeSetParams GraphConditionalHandleCreate GraphDebugDotPrint GraphEventRecordNodeGetEvent "
    "GraphEventWaitNodeGetEvent GraphExecBatchMemOpNodeSetParams GraphExecExternalSemaphoresSignalNodeSetParams "
    "GraphExecExternalSemaphoresWaitNodeSetParams GraphExecGetFlags GraphExecGetId GraphExecHostNodeSetParams "
    "GraphExternalSemaphoresSignalNodeGetParams GraphExternalSemaphoresSignalNodeSetParams "
    "GraphExternalSemaphoresWaitNodeGetParams GraphExternalSemaphoresWaitNodeSetParams GraphGetEdges GraphGetId "
    "GraphGetNodes GraphGetRootNodes GraphHostNodeGetParams GraphHostNodeSetParams GraphKernelNodeCopyAttributes "
    "GraphKernelNodeGetAttribute GraphKernelNodeGetParams GraphMemAllocNodeGetParams GraphMemFreeNodeGetParams "
    "GraphMemcpyNodeGetParams GraphMemsetNodeGetParams GraphNodeFindInClone GraphNodeGetContainingGraph "
    "GraphNodeGetDependencies GraphNodeGetDependentNodes GraphNodeGetEnabled GraphNodeGetLocalId "
    "GraphNodeGetToolsId GraphNodeGetType GraphReleaseUserObject GraphRemoveDependencies GraphRetainUserObject "
    "GraphicsEGLRegisterImage GraphicsGLRegisterBuffer GraphicsGLRegisterImage GraphicsResourceGetMappedEglFrame "
    "GraphicsResourceGetMappedMipmappedArray GraphicsResourceGetMappedPointer GraphicsResourceSetMapFlags "
    "GraphicsSubResourceGetMappedArray GraphicsUnregisterResource GraphicsVDPAURegisterOutputSurface "
    "GraphicsVDPAURegisterVideoSurface GreenCtxCreate GreenCtxDestroy GreenCtxGetDevResource GreenCtxGetId "
    "ImportExternalMemory ImportExternalSemaphore KernelGetAttribute KernelGetLibrary KernelGetName "
    "KernelGetParamCount KernelGetParamInfo KernelSetAttribute KernelSetCacheConfig LibraryEnumerateKernels "
    "LibraryGetGlobal LibraryGetKernelCount LibraryGetManaged LibraryGetUnifiedFunction LinkAddData LinkAddFile "
    "LinkComplete LinkCreate LinkDestroy LogicalEndpointAddDevice LogicalEndpointBindAddr LogicalEndpointBindMem "
    "LogicalEndpointCreate LogicalEndpointDestroy LogicalEndpointExport LogicalEndpointGetLimits "
    "LogicalEndpointIdRelease LogicalEndpointIdReserve LogicalEndpointImport LogicalEndpointQuery "
    "LogicalEndpointUnbind LogsCurrent LogsDumpToFile LogsDumpToMemory LogsRegisterCallback LogsUnregisterCallback "
    "MemAdvise MemCreate MemExportToShareableHandle MemGetAccess MemGetAddressRange MemGetAllocationGranularity "
    "MemGetAllocationPropertiesFromHandle MemGetHandleForAddressRange MemGetInfo MemGetLocationInfo MemHostGetFlags "
    "MemImportFromShareableHandle MemPoolExportPointer MemPoolExportToShareableHandle MemPoolGetAccess "
    "MemPoolGetAttribute MemPoolSetAccess MemPoolSetAttribute MemPoolTrimTo MemRangeGetAttribute "
    "MemRangeGetAttributes MemRelease MemRetainAllocationHandle MemSetAccess MemSetMemPool MipmappedArrayCreate "
    "MipmappedArrayGetLevel MipmappedArrayGetMemoryRequirements MipmappedArrayGetSparseProperties "
    "ModuleEnumerateFunctions ModuleGetFunctionCount ModuleGetGlobal ModuleGetLoadingMode ModuleGetSurfRef "
    "ModuleGetTexRef MulticastAddDevice MulticastBindAddr MulticastBindMem MulticastCreate MulticastGetGranularity "
    "MulticastUnbind OccupancyAvailableDynamicSMemPerBlock OccupancyMaxActiveBlocksPerMultiprocessor "
    "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags OccupancyMaxActiveClusters OccupancyMaxPotentialBlockSize "
    "OccupancyMaxPotentialBlockSizeWithFlags OccupancyMaxPotentialClusterSize ParamSetSize ParamSetTexRef ParamSetf "
    "ParamSeti ParamSetv PointerGetAttribute PointerGetAttributes ProfilerInitialize ProfilerStart ProfilerStop "
    "StreamCopyAttributes StreamEndCaptureToCig StreamGetAttribute StreamGetCaptureInfo StreamGetCtx "
    "StreamGetDevResource StreamGetDevice StreamGetFlags StreamGetGreenCtx StreamGetId StreamGetPriority "
    "StreamIsCapturing StreamSetAttribute StreamUpdateCaptureDependencies SurfObjectCreate SurfObjectDestroy "
    "SurfObjectGetResourceDesc SurfRefGetArray SurfRefSetArray TensorMapEncodeIm2col TensorMapEncodeIm2colWide "
    "TensorMapEncodeTiled TensorMapReplaceAddress TensorMapSetAllocationClass TexObjectCreate TexObjectDestroy "
    "TexObjectGetResourceDesc TexObjectGetResourceViewDesc TexObjectGetTextureDesc TexRefCreate TexRefDestroy "
    "TexRefGetAddress TexRefGetAddressMode TexRefGetArray TexRefGetBorderColor TexRefGetFilterMode TexRefGetFlags "
    "TexRefGetFormat TexRefGetMaxAnisotropy TexRefGetMipmapFilterMode TexRefGetMipmapLevelBias "
    "TexRefGetMipmapLevelClamp TexRefGetMipmappedArray TexRefSetAddress TexRefSetAddress2D TexRefSetAddressMode "
    "TexRefSetArray TexRefSetBorderColor TexRefSetFilterMode TexRefSetFlags TexRefSetFormat TexRefSetMaxAnisotropy "
    "TexRefSetMipmapFilterMode TexRefSetMipmapLevelBias TexRefSetMipmapLevelClamp TexRefSetMipmappedArray "
    "ThreadExchangeStreamCaptureMode UserObjectRelease UserObjectRetain VDPAUGetDevice ";

bool cuda_is_harmless(const char *name)
{
    if (strncmp(name, "cu", 2) != 0)
        return false;
    size_t length = strcspn(name += 2, "_");
    for (const char *word = names; word[1]; word = strchr(word + 1, ' '))
        if (strncmp(word + 1, name, length) == 0 && word[1 + length] == ' ')
            return true;
    return false;
}
