/* The host memory that a queue's unfinished reads will fill. NVIDIA's driver does not keep a queue's order on host
 * memory, so a copy that touches such memory has to wait on the host first. It belongs to its queue's thread. */
#ifndef RUNTIME_DEVICE_DOWNLOADS_H
#define RUNTIME_DEVICE_DOWNLOADS_H
#include "runtime/core/objects.h"

enum { MAX_DOWNLOADS = 64 };

/* Setting `count` to 0 empties it. */
struct downloads {
    int count;
    struct download {
        struct xgraph_access destination;
        const void *owner;
    } items[MAX_DOWNLOADS];
};

/* Notes a command that is about to be submitted. If this gives true, the queue's earlier commands must finish first. */
bool downloads_hold_back(struct downloads *downloads, const struct xgraph_command *command, const void *owner);
/* The reads that were noted with this owner have finished. */
void downloads_forget(struct downloads *downloads, const void *owner);

#endif
