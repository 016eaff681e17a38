/* With --deep, on a device that is the host's own processor: shuts the pages that the host may not touch.
 *
 * Such a driver runs its commands in this address space, and a kernel can reach any allocation. So all pages are open
 * while any command may be running. The call that enqueues one waits for its real end, and then they are shut again.
 * In any doubt they stay open. Any thread may call this. */
#ifndef TRACER_DEEP_FENCES_H
#define TRACER_DEEP_FENCES_H
#include "tracer/model/order/command.h"

enum fence_kind {
    FENCE_DEVICE, /* the host may never touch it */
    FENCE_MAPPED, /* only through a mapping */
    FENCE_PINNED, /* the same, but drivers keep it in host memory, so a fault is a warning */
    FENCE_SHARED, /* but for what a pending kernel claims: see claims.h */
};

/* For adapters. `bytes` must have the rest of their first and last pages to themselves. */
void fence_add(struct call *call, struct object *memory, struct run bytes, enum fence_kind kind);

/* After a successful map or unmap. */
void fence_mapped(const void *pointer, bool for_writing);
void fence_unmapped(struct call *call, const void *pointer);

/* The memory is being freed, or gets another owner. The second takes NULL. */
void fences_remove(struct run run);
void fences_remove_all_of(const struct domain *domain);

/* Before the driver hears of the command, or of our copies around it. The second may call the driver. */
void fences_open_for(struct command *command);
void fences_open_for_launch(struct command *command, uint64_t work_items);

/* At the end of a call: before and after its command is entered. The second takes what the first returns. */
bool fences_await_command(struct call *call, bool succeeded);
void fences_shut(struct call *call, bool was_awaited);

/* Under the domain's lock. */
void fences_see_access_ended(const struct access *access);
void fences_see_command_ended(struct command *command);

#endif
