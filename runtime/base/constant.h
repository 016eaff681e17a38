/* Shared bytes that never change once they are filled in: in host memory, or still in a file. Any thread may call. */
#ifndef RUNTIME_BASE_CONSTANT_H
#define RUNTIME_BASE_CONSTANT_H
#include "runtime/base/file.h"

struct constant {
    atomic_int references;
    size_t bytes;
    void *data; /* NULL while the bytes are in `file` */
    struct file *file;
    uint64_t offset;
    int narrow_type; /* ONNX_FLOAT16 or ONNX_BFLOAT16 if `file` has these in place of float32, or 0 */
};

/* With `source` NULL, the caller fills in `data`. */
xgraph_status constant_create(const void *source, size_t bytes, struct constant **constant);
xgraph_status constant_in_file(struct extent extent, int narrow_type, struct constant **constant);
/* Widens float16 or bfloat16 numbers that fill the second half of `floats`. */
void widen_in_place(int narrow_type, void *floats, size_t count);
xgraph_status constant_read(const struct constant *constant, void *destination);
xgraph_status constant_read_part(const struct constant *constant, size_t start, size_t bytes, void *destination);
/* Exchanges the caller's reference for one to a constant that has `data`. */
xgraph_status constant_load(struct constant **constant);
struct constant *constant_retain(struct constant *constant);
void constant_release(struct constant *constant);

#endif
