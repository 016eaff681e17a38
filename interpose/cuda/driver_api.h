/* The numbers and structures of the driver API that the adapter reads, so that it builds with no toolkit. Handles and
 * device addresses are plain pointers here. tests/programs/cuda/layouts.c compares all this with NVIDIA's header. */
#ifndef INTERPOSE_CUDA_DRIVER_API_H
#define INTERPOSE_CUDA_DRIVER_API_H
#include <stddef.h>
#include <stdint.h>

enum cuda_status {
    STATUS_INVALID_VALUE = 1,
    STATUS_DEINITIALIZED = 4,
    STATUS_NO_BINARY_FOR_GPU = 209,
    STATUS_INVALID_HANDLE = 400,
    STATUS_NOT_READY = 600,
    STATUS_ILLEGAL_ADDRESS = 700,
    STATUS_LAUNCH_OUT_OF_RESOURCES = 701,
    STATUS_PEER_ACCESS_ALREADY_ENABLED = 704,
    STATUS_HOST_MEMORY_NOT_REGISTERED = 713,
    STATUS_COOPERATIVE_LAUNCH_TOO_LARGE = 720,
    STATUS_NOT_PERMITTED = 800,
    STATUS_INVALID_CLUSTER_SIZE = 912,
};

#define LEGACY_STREAM ((void *)1)
#define PER_THREAD_STREAM ((void *)2)

enum { STREAM_NON_BLOCKING = 1, EVENT_IS_EXTERNAL = 1, CONTEXT_SYNC_MEMOPS = 0x80, CHILD_GRAPH_IS_MOVED = 1 };
enum { MEMORY_TYPE_HOST = 1, MEMORY_TYPE_DEVICE, MEMORY_TYPE_ARRAY, MEMORY_TYPE_UNIFIED };
enum { POINTER_MEMORY_TYPE = 2, POINTER_SYNC_MEMOPS = 6, POINTER_IS_MANAGED = 8 };
enum { CAPTURE_NONE, CAPTURE_ACTIVE, CAPTURE_INVALIDATED };
enum { SOURCE_READ_DURING_CALL = 2, OPERAND_IS_POINTER = 1 };
enum { LAUNCH_PROGRAMMATIC_EVENT = 7, LAUNCH_COMPLETION_EVENT = 12, LAUNCH_DEVICE_UPDATABLE = 13 };
enum {
    OPERATION_WAIT_32 = 1,
    OPERATION_WRITE_32,
    OPERATION_FLUSH,
    OPERATION_WAIT_64,
    OPERATION_WRITE_64,
    OPERATION_BARRIER
};
enum { WAIT_AT_LEAST, WAIT_EQUAL, WAIT_FLUSHES = 1 << 30 };

enum graph_node_type {
    GRAPH_KERNEL,
    GRAPH_MEMCPY,
    GRAPH_MEMSET,
    GRAPH_HOST,
    GRAPH_CHILD,
    GRAPH_EMPTY,
    GRAPH_WAIT_EVENT,
    GRAPH_EVENT_RECORD,
    GRAPH_MEM_ALLOC = 10,
    GRAPH_MEM_FREE,
    GRAPH_CONDITIONAL = 13,
};

struct cuda_ipc_handle {
    char bytes[64];
};

struct cuda_location {
    int type, id;
};

struct cuda_side_2d {
    size_t x, y;
    unsigned type;
    const void *host, *device, *array;
    size_t pitch;
};

struct cuda_copy_2d {
    struct cuda_side_2d source, destination;
    size_t width, height;
};

struct cuda_side_3d {
    size_t x, y, z, level;
    unsigned type;
    const void *host, *device, *array, *context;
    size_t pitch, height;
};

struct cuda_copy_3d {
    struct cuda_side_3d source, destination;
    size_t width, height, depth;
};

struct cuda_copy_attributes {
    int source_order;
    struct cuda_location hints[2];
    unsigned flags;
};

struct cuda_operand {
    int type;
    const void *pointer;
    size_t row_length, layer_height;
    struct cuda_location hint;
};

struct cuda_batch_copy {
    struct cuda_operand source, destination;
    size_t width, height, depth;
    int source_order;
    unsigned flags;
};

struct cuda_memory_operation {
    int operation;
    const void *address;
    uint64_t value;
    unsigned flags;
    uint64_t rest[2];
};

struct cuda_shape {
    unsigned grid[3], block[3], shared_bytes;
};

struct cuda_launch_attribute {
    int id;
    union {
        void *event;
        char bytes[64];
    };
};

struct cuda_launch_config {
    struct cuda_shape shape;
    void *stream;
    const struct cuda_launch_attribute *attributes;
    unsigned attribute_count;
};

struct cuda_kernel_node {
    void *function;
    struct cuda_shape shape;
    void **parameters, **extra;
    void *kernel; /* from the second version on */
};

struct cuda_memset_node {
    const void *destination;
    size_t pitch;
    unsigned value, element_bytes;
    size_t width, height;
};

struct cuda_allocation_node {
    char pool_and_access[104];
    size_t bytes;
    const void *pointer;
};

struct cuda_node {
    int type, reserved[3];
    union {
        struct cuda_kernel_node kernel;
        struct {
            int flags, reserved;
            void *context;
            struct cuda_copy_3d copy;
        } copy;
        struct cuda_memset_node fill;
        struct {
            void *graph;
            int ownership;
        } child;
        void *event;
        struct cuda_allocation_node allocation;
        struct {
            uint64_t handle;
            int type;
            unsigned count;
            void **bodies;
        } conditional;
    };
};

#endif
