#include "report/instrument/reply.h"

#include <string.h>

static struct bytes reply;
static FILE *stream;

uint32_t reply_bytes(const void *bytes, size_t size)
{
    if (!stream) {
        stream = collect(&reply);
        fwrite(&(struct twin_reply){0}, sizeof(struct twin_reply), 1, stream);
    }
    while (ftell(stream) % sizeof(uint32_t))
        fputc(0, stream);
    uint32_t offset = ftell(stream);
    if (size)
        fwrite(bytes, 1, size, stream);
    return offset;
}

uint32_t reply_text(const char *text)
{
    static struct table offsets;
    if (!text)
        return 0;
    text = intern(text);
    if (!table_get(&offsets, (uintptr_t)text))
        table_put(&offsets, (uintptr_t)text, (void *)(uintptr_t)reply_bytes(text, strlen(text) + 1));
    return (uintptr_t)table_get(&offsets, (uintptr_t)text);
}

struct bytes reply_end(struct twin_reply head)
{
    head.bytes = reply_bytes(NULL, 0);
    collect_end(stream);
    memcpy(reply.data, &head, sizeof head);
    return reply;
}
