/* NumPy's .npy files, versions 1 to 3. Any thread may call. */
#ifndef RUNTIME_COMMAND_NPY_H
#define RUNTIME_COMMAND_NPY_H
#include "runtime/base/constant.h"

/* Reads an array as `type`, in row-major order. Any size of float converts to float32, and any size of integer to
 * int32 or int64, if the values fit. The caller releases `elements`. Messages do not name the file. */
xgraph_status npy_read(const struct file *file, xgraph_type type, xgraph_desc *desc, struct constant **elements);
xgraph_status npy_write(const char *path, const xgraph_desc *desc, const void *elements);

#endif
