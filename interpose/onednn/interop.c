/* The entry points that join oneDNN to a thread pool, OpenCL, SYCL or Level Zero. */
#include "interpose/onednn/onednn.h"

/* clang-format off */
DNNL(dnnl_graph_ocl_interop_allocator_create, MAKES(ALLOCATOR), _, _)
DNNL(dnnl_graph_ocl_interop_make_engine_with_allocator, MAKES(ENGINE), _, _, ALLOCATOR)
DNNL(dnnl_graph_ocl_interop_make_engine_from_cache_blob_with_allocator, MAKES(ENGINE), _, _, ALLOCATOR, _, _)
DNNL(dnnl_graph_ocl_interop_compiled_partition_execute, EXECUTES(COMPILED), STREAM, _, EACH(TENSOR), _, EACH(TENSOR), _,
     _, _)
DNNL(dnnl_graph_ocl_interop_compiled_partition_execute_v2, EXECUTES(COMPILED), STREAM, _, EACH(TENSOR), _, EACH(TENSOR),
     TENSOR, _, _, _)
DNNL(dnnl_graph_sycl_interop_allocator_create, MAKES(ALLOCATOR), _, _)
DNNL(dnnl_graph_sycl_interop_make_engine_with_allocator, MAKES(ENGINE), _, _, ALLOCATOR)
DNNL(dnnl_graph_sycl_interop_compiled_partition_execute, EXECUTES(COMPILED), STREAM, _, EACH(TENSOR), _, EACH(TENSOR),
     _, _)
DNNL(dnnl_graph_sycl_interop_compiled_partition_execute_v2, EXECUTES(COMPILED), STREAM, _, EACH(TENSOR), _,
     EACH(TENSOR), TENSOR, _, _)
DNNL(dnnl_ocl_interop_memory_create, MAKES(MEMORY), MD, ENGINE, _, _)
DNNL(dnnl_ocl_interop_memory_create_v2, MAKES(MEMORY), MD, ENGINE, _, _, _)
DNNL(dnnl_ocl_interop_memory_get_memory_kind, MEMORY, _)
DNNL(dnnl_ocl_interop_memory_get_mem_object, MEMORY, _)
DNNL(dnnl_ocl_interop_memory_set_mem_object, MEMORY, _)
DNNL(dnnl_ocl_interop_engine_get_cache_blob, ENGINE, _, _)
DNNL(dnnl_ocl_interop_engine_create_from_cache_blob, MAKES(ENGINE), _, _, _, _)
DNNL(dnnl_ocl_interop_engine_create, MAKES(ENGINE), _, _)
DNNL(dnnl_ocl_interop_engine_get_context, ENGINE, _)
DNNL(dnnl_ocl_interop_get_device, ENGINE, _)
DNNL(dnnl_ocl_interop_stream_create, MAKES(STREAM), ENGINE, _)
DNNL(dnnl_ocl_interop_stream_get_command_queue, STREAM, _)
DNNL(dnnl_ocl_interop_primitive_execute, EXECUTES(PRIMITIVE), STREAM, _, ARGUMENTS, _, _, _)
DNNL(dnnl_sycl_interop_engine_create, MAKES(ENGINE), _, _)
DNNL(dnnl_sycl_interop_engine_get_context, ENGINE, _)
DNNL(dnnl_sycl_interop_engine_get_device, ENGINE, _)
DNNL(dnnl_sycl_interop_memory_create, MAKES(MEMORY), MD, ENGINE, _, _)
DNNL(dnnl_sycl_interop_memory_create_v2, MAKES(MEMORY), MD, ENGINE, _, _, _)
DNNL(dnnl_sycl_interop_memory_get_memory_kind, MEMORY, _)
DNNL_CHANGED(dnnl_sycl_interop_memory_set_buffer,
             (MEMORY, _, STREAM),
             (MEMORY, _, _))
DNNL(dnnl_sycl_interop_stream_create, MAKES(STREAM), ENGINE, _)
DNNL(dnnl_sycl_interop_stream_get_queue, STREAM, _)
DNNL(dnnl_sycl_interop_primitive_execute, EXECUTES(PRIMITIVE), STREAM, _, ARGUMENTS, _, _)
DNNL(dnnl_threadpool_interop_stream_create, MAKES(STREAM), ENGINE, _)
DNNL(dnnl_threadpool_interop_stream_get_threadpool, STREAM, _)
DNNL(dnnl_ze_interop_engine_get_cache_blob, ENGINE, _, _)
DNNL(dnnl_ze_interop_engine_create_from_cache_blob, MAKES(ENGINE), _, _, _, _, _)
DNNL(dnnl_ze_interop_engine_create, MAKES(ENGINE), _, _, _)
DNNL(dnnl_ze_interop_engine_get_context, ENGINE, _)
DNNL(dnnl_ze_interop_engine_get_device, ENGINE, _)
DNNL(dnnl_ze_interop_engine_get_driver, ENGINE, _)
DNNL(dnnl_ze_interop_stream_create, MAKES(STREAM), ENGINE, _, _)
DNNL(dnnl_ze_interop_stream_get_list, STREAM, _)
DNNL(dnnl_ze_interop_memory_create, MAKES(MEMORY), MD, ENGINE, _, _)
DNNL(dnnl_ze_interop_primitive_execute, EXECUTES(PRIMITIVE), STREAM, _, ARGUMENTS, _, _, _)
/* clang-format on */
