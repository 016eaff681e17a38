#include "runtime/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_PIPED_GIB = 2 };

static xgraph_status copy_to_end(int pipe, int copy)
{
    char piece[1 << 14];
    REQUIRE(copy >= 0 && !fcntl(pipe, F_SETFL, 0), XGRAPH_IO_ERROR, "%s", strerror(errno));
    for (uint64_t total = 0;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(pipe, piece, sizeof piece));
        REQUIRE(got >= 0 && write(copy, piece, got) == got, XGRAPH_IO_ERROR, "%s", strerror(errno));
        total += got;
        REQUIRE(total, XGRAPH_IO_ERROR, "not a regular file, but a pipe to which nothing was written");
        REQUIRE(total <= (uint64_t)MAX_PIPED_GIB << 30, XGRAPH_UNSUPPORTED,
                "a pipe may bring at most %d GiB: use a file", MAX_PIPED_GIB);
        if (!got)
            return XGRAPH_OK;
    }
}

static xgraph_status open_regular(struct file *file, enum pipes pipes)
{
    /* Without O_NONBLOCK, opening a FIFO waits for a writer. */
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | (pipes == ANY_PIPE ? 0 : O_NONBLOCK));
    REQUIRE(file->descriptor >= 0 && !fstat(file->descriptor, &file->opened), XGRAPH_IO_ERROR, "%s", strerror(errno));
    if (pipes != NO_PIPE && S_ISFIFO(file->opened.st_mode)) {
        int pipe = file->descriptor;
        file->descriptor = memfd_create("xgraph-pipe", MFD_CLOEXEC);
        file->was_pipe = true;
        xgraph_status status = copy_to_end(pipe, file->descriptor);
        close(pipe);
        TRY(status);
        REQUIRE(!fstat(file->descriptor, &file->opened), XGRAPH_IO_ERROR, "%s", strerror(errno));
    }
    REQUIRE(S_ISREG(file->opened.st_mode), XGRAPH_IO_ERROR, "not a regular file");
    file->size = file->opened.st_size;
    return XGRAPH_OK;
}

static void close_file(struct file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file);
}

xgraph_status file_open(const char *path, enum pipes pipes, struct file **file)
{
    size_t path_bytes = strlen(path) + 1;
    struct file *opened = calloc(1, sizeof *opened + path_bytes);
    REQUIRE_MEMORY(opened);
    opened->references = 1;
    memcpy(opened->path, path, path_bytes);
    xgraph_status status = open_regular(opened, pipes);
    if (status)
        close_file(opened);
    else
        *file = opened;
    return status;
}

xgraph_status file_read(const struct file *file, uint64_t offset, size_t bytes, void *destination)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(file->descriptor, (char *)destination + done, bytes - done, (off_t)(offset + done));
        if (got < 0 && errno == EINTR)
            continue;
        REQUIRE(got > 0, XGRAPH_IO_ERROR, "%s", got ? strerror(errno) : "the file is cut off");
        done += got;
    }
    return XGRAPH_OK;
}

xgraph_status file_check_unchanged(const struct file *file)
{
    struct stat now;
    bool same = !fstat(file->descriptor, &now) && now.st_size == file->opened.st_size &&
                now.st_mtim.tv_sec == file->opened.st_mtim.tv_sec &&
                now.st_mtim.tv_nsec == file->opened.st_mtim.tv_nsec;
    REQUIRE(same, XGRAPH_IO_ERROR, "%s: the file has changed since it was loaded", file->path);
    return XGRAPH_OK;
}

struct file *file_retain(struct file *file)
{
    file->references++;
    return file;
}

void file_release(struct file *file)
{
    if (file && atomic_fetch_sub(&file->references, 1) == 1)
        close_file(file);
}
