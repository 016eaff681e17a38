#include "runtime/device/downloads.h"

bool downloads_hold_back(struct downloads *downloads, const struct xgraph_command *command, const void *owner)
{
    if (command->kind == XGRAPH_COMMAND_EXECUTE)
        return false;
    bool is_read = command->kind == XGRAPH_COMMAND_READ, must_wait = is_read && downloads->count == MAX_DOWNLOADS;
    const struct xgraph_access *on_host = &command->accesses[is_read];
    for (int i = 0; i < downloads->count; i++)
        must_wait |= accesses_overlap(&downloads->items[i].destination, on_host);
    if (must_wait)
        downloads->count = 0;
    if (is_read)
        downloads->items[downloads->count++] = (struct download){*on_host, owner};
    return must_wait;
}

void downloads_forget(struct downloads *downloads, const void *owner)
{
    for (int i = downloads->count - 1; i >= 0; i--)
        if (downloads->items[i].owner == owner)
            downloads->items[i] = downloads->items[--downloads->count];
}
