/* An open, shared, read-only file. It is read and not mapped, so that a file cut short under us is an error and not
 * a SIGBUS, and so that weights are resident only once. Any thread may call. */
#ifndef RUNTIME_BASE_FILE_H
#define RUNTIME_BASE_FILE_H
#include "runtime/base/error.h"

#include <stdatomic.h>
#include <sys/stat.h>

struct file {
    atomic_int references;
    int descriptor;
    bool was_pipe;
    uint64_t size;
    struct stat opened;
    char path[];
};

/* A stretch of a file. It holds no reference. */
struct extent {
    struct file *file;
    uint64_t offset, bytes;
};

enum pipes {
    NO_PIPE,
    OPEN_PIPE, /* one that has its writer already */
    ANY_PIPE,  /* waits for a writer */
};

/* The messages of these two do not name the file. A pipe is read to its end, into a file in memory. */
xgraph_status file_open(const char *path, enum pipes pipes, struct file **file);
xgraph_status file_read(const struct file *file, uint64_t offset, size_t bytes, void *destination);
xgraph_status file_check_unchanged(const struct file *file);
struct file *file_retain(struct file *file);
void file_release(struct file *file);

#endif
