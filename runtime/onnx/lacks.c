#include "runtime/onnx/lacks.h"

#include "runtime/onnx/wire.h"

#include <stdio.h>
#include <string.h>

static struct lack *find(struct lacks *lacks, const char *kind, const char *op)
{
    for (struct lack *lack = lacks->list; lack < lacks->list + lacks->count; lack++)
        if (!strcmp(lack->kind, kind) && !strcmp(lack->op, op) && !strcmp(lack->reason, error_message()))
            return lack;
    return NULL;
}

static void add_place(const char *kind, const char *name, const char *op)
{
    if (op)
        error_prefix("%s '%.100s' (%s)", kind, name, op);
    else if (kind)
        error_prefix("%s '%.100s'", kind, name);
}

xgraph_status note_lack(struct lacks *lacks, xgraph_status status, const char *kind, const char *name, const char *op)
{
    if (status != XGRAPH_UNSUPPORTED) {
        if (status)
            add_place(kind, name, op);
        return status;
    }
    struct lack *lack = find(lacks, or_empty(kind), or_empty(op));
    if (lack || lacks->count == MAX_LACKS) {
        ++*(lack ? &lack->count : &lacks->unlisted);
        return XGRAPH_OK;
    }
    struct lack added = {or_empty(kind), arena_string(&lacks->arena, or_empty(op)),
                         arena_string(&lacks->arena, error_message()), .count = 1};
    add_place(kind, name, op);
    added.first = arena_string(&lacks->arena, error_message());
    REQUIRE_MEMORY(added.op && added.reason && added.first);
    lacks->list[lacks->count++] = added;
    return XGRAPH_OK;
}

xgraph_status report_lacks(const struct lacks *lacks, xgraph_status status)
{
    enum { ROOM_FOR_THE_REST = 512 }; /* the counts, the end of the list, and the file's name before it */
    if (!lacks->count)
        return status;
    char text[MESSAGE_BYTES];
    size_t length = 0, unlisted = lacks->unlisted;
    for (const struct lack *lack = lacks->list; lack < lacks->list + lacks->count; lack++) {
        if (length && length + strlen(lack->first) > sizeof text - ROOM_FOR_THE_REST) {
            unlisted += lack->count;
            continue;
        }
        length += sprintf(text + length, "%s%.*s", length ? "; " : "", MESSAGE_BYTES - ROOM_FOR_THE_REST, lack->first);
        if (*lack->kind)
            length += sprintf(text + length, " (%zu %s%s)", lack->count, lack->kind, lack->count > 1 ? "s" : "");
    }
    if (unlisted)
        sprintf(text + length, "; and %zu more nodes or tensors", unlisted);
    return FAIL(XGRAPH_UNSUPPORTED, "%s", text);
}
