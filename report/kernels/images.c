#include "report/kernels/images.h"

#include <elf.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { KIND_PTX = 1, KIND_CUBIN = 2, PACKED_WITH_LZ4 = 0x2000, PACKED_WITH_ZSTD = 0x8000, LARGEST_UNPACKED = 1 << 30 };

struct entry_header {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t packed_bytes, unused_1[2], architecture, unused_2[2];
    uint64_t flags, unused_3, unpacked_bytes;
};

struct entry {
    struct entry_header header;
    const char *content;
};

static int best_first(const void *one, const void *other)
{
    const struct entry_header *a = one, *b = other;
    return a->architecture != b->architecture ? (a->architecture > b->architecture ? -1 : 1) : a->kind - b->kind;
}

/* With no data if it is damaged. */
static struct bytes unpack(const struct entry *entry)
{
    const struct entry_header *header = &entry->header;
    bool is_packed = header->flags & (PACKED_WITH_LZ4 | PACKED_WITH_ZSTD);
    size_t size = is_packed ? header->unpacked_bytes : header->bytes, done = size;
    if (size > LARGEST_UNPACKED || header->packed_bytes > header->bytes)
        return (struct bytes){0};
    char *data = allocate(size + 1);
    if (header->flags & PACKED_WITH_ZSTD)
        done = ZSTD_decompress(data, size, entry->content, header->packed_bytes);
    else if (is_packed)
        done = LZ4_decompress_safe(entry->content, data, (int)header->packed_bytes, (int)size);
    else
        memcpy(data, entry->content, size);
    if (done <= size)
        return (struct bytes){data, done};
    free(data);
    return (struct bytes){0};
}

static const char *read_plain(struct listing *listing, struct bytes code, const char *kernel)
{
    if (!code.data)
        return "its fat binary cannot be unpacked";
    if (starts_with(code.data, ELFMAG))
        return read_cubin(listing, code, kernel);
    return read_ptx(listing, code.data, kernel) ? NULL : "it is not in its module's PTX";
}

const char *read_image(struct listing *listing, struct bytes image, const char *kernel, unsigned architecture)
{
    struct fat_header header = {0};
    memcpy(&header, image.data, image.size < sizeof header ? 0 : sizeof header);
    if (header.magic != FAT_MAGIC)
        return read_plain(listing, image, kernel);
    LIST(struct entry) entries = {0};
    for (size_t at = header.header_bytes; at + sizeof(struct entry_header) <= image.size;) {
        struct entry entry;
        memcpy(&entry.header, image.data + at, sizeof entry.header);
        at += entry.header.header_bytes;
        if (!entry.header.header_bytes || at > image.size || entry.header.bytes > image.size - at)
            break;
        entry.content = image.data + at;
        at += entry.header.bytes;
        if ((entry.header.kind == KIND_PTX || entry.header.kind == KIND_CUBIN) &&
            entry.header.architecture <= architecture)
            *list_add(&entries) = entry;
    }
    list_sort(&entries, best_first);
    const char *failure = NULL;
    bool was_read = false;
    for (size_t i = 0; i < entries.count && !was_read; i++) {
        struct bytes code = unpack(&entries.items[i]);
        const char *why = read_plain(listing, code, kernel);
        free(code.data);
        was_read = !why;
        failure = failure ? failure : why;
    }
    free(entries.items);
    return was_read ? NULL : failure ? failure : "its fat binary has no code for this device";
}
