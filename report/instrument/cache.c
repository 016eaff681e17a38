/* An entry is a head, the request, the paths of the included files, and the reply. One that does not add up is made
 * anew. */
#include "report/instrument/request.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 30 };

struct head {
    uint64_t checksum, included_hash;
    uint64_t key_bytes, path_bytes, reply_bytes;
};

const char *cache_folder(void)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache == '/')
        return format("%s/xpusan/kernels", cache);
    return home && *home == '/' ? format("%s/.cache/xpusan/kernels", home) : NULL;
}

static uint64_t hash_file(uint64_t hash, const char *path)
{
    struct bytes content;
    if (!is_regular_file(path) || !read_file(path, LARGEST_FILE, &content))
        return hash_text(hash, "missing");
    hash = hash_bytes(hash_number(hash, content.size), content.data, content.size);
    free(content.data);
    return hash;
}

static bool may_include(const struct request *request)
{
    return memmem(request->key.data, request->key.size, "include", strlen("include"));
}

/* The helper's own bytes stand for its version. The working folder decides what an #include finds. */
static const char *entry_path(const struct request *request)
{
    uint64_t hash = request->suits_any_helper ? 0 : hash_file(0, "/proc/self/exe");
    hash = hash_bytes(hash, request->key.data, request->key.size);
    hash = hash_text(hash, may_include(request) ? real_path(".") : NULL);
    return cache_folder() ? format("%s/%016llx", cache_folder(), (unsigned long long)hash) : NULL;
}

static uint64_t hash_included(const char *paths, size_t bytes)
{
    uint64_t hash = 0;
    for (const char *path = paths; path < paths + bytes; path += strlen(path) + 1)
        hash = hash_file(hash, path);
    return hash;
}

static uint64_t checksum(struct bytes entry)
{
    return hash_bytes(0, entry.data + sizeof(uint64_t), entry.size - sizeof(uint64_t));
}

bool cache_find(const struct request *request, struct bytes *reply)
{
    const char *path = entry_path(request);
    struct bytes entry;
    struct head head;
    if (!path || !is_regular_file(path) || !read_file(path, LARGEST_FILE, &entry) || entry.size < sizeof head)
        return false;
    memcpy(&head, entry.data, sizeof head);
    if (head.checksum != checksum(entry) || head.key_bytes != request->key.size ||
        entry.size != sizeof head + head.key_bytes + head.path_bytes + head.reply_bytes)
        return false;
    char *key = entry.data + sizeof head, *paths = key + head.key_bytes;
    *reply = (struct bytes){paths + head.path_bytes, head.reply_bytes};
    return memcmp(key, request->key.data, head.key_bytes) == 0 &&
           hash_included(paths, head.path_bytes) == head.included_hash;
}

void cache_store(const struct request *request, struct bytes reply)
{
    struct bytes entry;
    struct head head = {.key_bytes = request->key.size, .reply_bytes = reply.size};
    FILE *out = collect(&entry);
    fwrite(&head, sizeof head, 1, out);
    fwrite(request->key.data, 1, request->key.size, out);
    foreach (path, &request->included)
        head.path_bytes += fwrite(*path, 1, strlen(*path) + 1, out);
    fwrite(reply.data, 1, reply.size, out);
    collect_end(out);
    head.included_hash = hash_included(entry.data + sizeof head + head.key_bytes, head.path_bytes);
    memcpy(entry.data, &head, sizeof head);
    head.checksum = checksum(entry);
    memcpy(entry.data, &head, sizeof head);

    const char *path = entry_path(request);
    struct output_file file;
    if (path && make_folders(cache_folder()) && !is_written_in_place(path) && output_open(&file, path)) {
        fwrite(entry.data, 1, entry.size, file.stream);
        output_commit(&file);
    }
    free(entry.data);
}
