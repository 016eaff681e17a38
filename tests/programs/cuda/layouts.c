/* Compiles if the adapter's own numbers and structures agree with NVIDIA's header. */
#include "interpose/cuda/driver_api.h"

#include <cuda.h>

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define SIZE(ours, theirs) SAME(sizeof(struct ours), sizeof(theirs))
#define FIELD(ours, field, theirs, their_field) SAME(offsetof(struct ours, field), offsetof(theirs, their_field))
#define STATUS(name) SAME(STATUS_##name, CUDA_ERROR_##name)
#define NODE(name) SAME(GRAPH_##name, CU_GRAPH_NODE_TYPE_##name)

STATUS(INVALID_VALUE);
STATUS(DEINITIALIZED);
STATUS(NO_BINARY_FOR_GPU);
STATUS(INVALID_HANDLE);
STATUS(NOT_READY);
STATUS(ILLEGAL_ADDRESS);
STATUS(LAUNCH_OUT_OF_RESOURCES);
STATUS(PEER_ACCESS_ALREADY_ENABLED);
STATUS(HOST_MEMORY_NOT_REGISTERED);
STATUS(COOPERATIVE_LAUNCH_TOO_LARGE);
STATUS(NOT_PERMITTED);
STATUS(INVALID_CLUSTER_SIZE);
SAME(STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
SAME(EVENT_IS_EXTERNAL, CU_EVENT_RECORD_EXTERNAL);
SAME(EVENT_IS_EXTERNAL, CU_EVENT_WAIT_EXTERNAL);
SAME(CONTEXT_SYNC_MEMOPS, CU_CTX_SYNC_MEMOPS);
SAME(CHILD_GRAPH_IS_MOVED, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE);
SAME(MEMORY_TYPE_HOST, CU_MEMORYTYPE_HOST);
SAME(MEMORY_TYPE_ARRAY, CU_MEMORYTYPE_ARRAY);
SAME(POINTER_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME(POINTER_SYNC_MEMOPS, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
SAME(POINTER_IS_MANAGED, CU_POINTER_ATTRIBUTE_IS_MANAGED);
SAME(CAPTURE_ACTIVE, CU_STREAM_CAPTURE_STATUS_ACTIVE);
SAME(SOURCE_READ_DURING_CALL, CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL);
SAME(OPERAND_IS_POINTER, CU_MEMCPY_OPERAND_TYPE_POINTER);
SAME(LAUNCH_PROGRAMMATIC_EVENT, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT);
SAME(LAUNCH_COMPLETION_EVENT, CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT);
SAME(LAUNCH_DEVICE_UPDATABLE, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE);
SAME(OPERATION_WAIT_32, CU_STREAM_MEM_OP_WAIT_VALUE_32);
SAME(OPERATION_WRITE_32, CU_STREAM_MEM_OP_WRITE_VALUE_32);
SAME(OPERATION_FLUSH, CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES);
SAME(OPERATION_WAIT_64, CU_STREAM_MEM_OP_WAIT_VALUE_64);
SAME(OPERATION_WRITE_64, CU_STREAM_MEM_OP_WRITE_VALUE_64);
SAME(OPERATION_BARRIER, CU_STREAM_MEM_OP_BARRIER);
SAME(WAIT_EQUAL, CU_STREAM_WAIT_VALUE_EQ);
SAME(WAIT_FLUSHES, CU_STREAM_WAIT_VALUE_FLUSH);
SAME(GRAPH_CHILD, CU_GRAPH_NODE_TYPE_GRAPH);
NODE(KERNEL);
NODE(MEMCPY);
NODE(MEMSET);
NODE(HOST);
NODE(EMPTY);
NODE(WAIT_EVENT);
NODE(EVENT_RECORD);
NODE(MEM_ALLOC);
NODE(MEM_FREE);
NODE(CONDITIONAL);

SIZE(cuda_ipc_handle, CUipcMemHandle);
SIZE(cuda_ipc_handle, CUipcEventHandle);
SIZE(cuda_location, CUmemLocation);
SIZE(cuda_copy_2d, CUDA_MEMCPY2D);
FIELD(cuda_copy_2d, destination.device, CUDA_MEMCPY2D, dstDevice);
FIELD(cuda_copy_2d, destination.pitch, CUDA_MEMCPY2D, dstPitch);
SIZE(cuda_copy_3d, CUDA_MEMCPY3D);
SIZE(cuda_copy_3d, CUDA_MEMCPY3D_PEER);
FIELD(cuda_copy_3d, destination.type, CUDA_MEMCPY3D, dstMemoryType);
FIELD(cuda_copy_3d, destination.device, CUDA_MEMCPY3D_PEER, dstDevice);
FIELD(cuda_copy_3d, destination.height, CUDA_MEMCPY3D, dstHeight);
SIZE(cuda_copy_attributes, CUmemcpyAttributes);
SIZE(cuda_batch_copy, CUDA_MEMCPY3D_BATCH_OP);
FIELD(cuda_batch_copy, destination.layer_height, CUDA_MEMCPY3D_BATCH_OP, dst.op.ptr.layerHeight);
FIELD(cuda_batch_copy, source_order, CUDA_MEMCPY3D_BATCH_OP, srcAccessOrder);
SIZE(cuda_memory_operation, CUstreamBatchMemOpParams);
FIELD(cuda_memory_operation, value, CUstreamBatchMemOpParams, writeValue.value64);
FIELD(cuda_memory_operation, flags, CUstreamBatchMemOpParams, waitValue.flags);
SIZE(cuda_launch_attribute, CUlaunchAttribute);
FIELD(cuda_launch_attribute, event, CUlaunchAttribute, value.programmaticEvent.event);
FIELD(cuda_launch_attribute, event, CUlaunchAttribute, value.launchCompletionEvent.event);
SIZE(cuda_launch_config, CUlaunchConfig);
FIELD(cuda_launch_config, stream, CUlaunchConfig, hStream);
FIELD(cuda_node, kernel.parameters, CUgraphNodeParams, kernel.kernelParams);
FIELD(cuda_node, kernel.kernel, CUgraphNodeParams, kernel.kern);
FIELD(cuda_node, copy.copy, CUgraphNodeParams, memcpy.copyParams);
FIELD(cuda_node, fill.height, CUgraphNodeParams, memset.height);
FIELD(cuda_node, child.ownership, CUgraphNodeParams, graph.ownership);
FIELD(cuda_node, allocation.bytes, CUgraphNodeParams, alloc.bytesize);
FIELD(cuda_node, allocation.pointer, CUgraphNodeParams, alloc.dptr);
FIELD(cuda_node, conditional.count, CUgraphNodeParams, conditional.size);
FIELD(cuda_node, conditional.bodies, CUgraphNodeParams, conditional.phGraph_out);
