/* An entry is the program and then its checksum, since drivers crash on a damaged program. */
#include "runtime/device/cache.h"

#include "runtime/base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ENTRY_BYTES = 1 << 28 };

/* FNV-1a */
uint64_t cache_hash(uint64_t key, const void *data, size_t bytes)
{
    key ^= 0xcbf29ce484222325;
    for (size_t i = 0; i < bytes; i++)
        key = (key ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
    return key;
}

static bool find_entry(uint64_t key, char path[PATH_MAX])
{
    const char *folder = secure_getenv("XGRAPH_CACHE_DIR"), *below = "";
    if (!folder) {
        folder = secure_getenv("XDG_CACHE_HOME");
        below = "/xgraph";
        if (!folder || *folder != '/') {
            folder = secure_getenv("HOME");
            below = "/.cache/xgraph";
        }
    }
    return folder && *folder && snprintf(path, PATH_MAX, "%s%s/%016" PRIx64, folder, below, key) < PATH_MAX;
}

bool cache_is_on(void)
{
    char path[PATH_MAX];
    return find_entry(0, path);
}

void *cache_read(uint64_t key, size_t *bytes)
{
    char path[PATH_MAX];
    struct file *file;
    uint64_t checksum;
    if (!find_entry(key, path) || file_open(path, NO_PIPE, &file))
        return NULL;
    *bytes = file->size - sizeof checksum;
    void *data = file->size > sizeof checksum && file->size < MAX_ENTRY_BYTES ? malloc(*bytes) : NULL;
    if (data && (file_read(file, 0, *bytes, data) || file_read(file, *bytes, sizeof checksum, &checksum) ||
                 checksum != cache_hash(key, data, *bytes))) {
        free(data);
        data = NULL;
    }
    file_release(file);
    return data;
}

static void make_folders_of(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

void cache_write(uint64_t key, const void *data, size_t bytes)
{
    char path[PATH_MAX], draft[PATH_MAX + 8];
    if (!find_entry(key, path))
        return;
    make_folders_of(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return;
    uint64_t checksum = cache_hash(key, data, bytes);
    bool whole = write(descriptor, data, bytes) == (ssize_t)bytes &&
                 write(descriptor, &checksum, sizeof checksum) == sizeof checksum;
    if (close(descriptor) || !whole || rename(draft, path))
        unlink(draft);
}
