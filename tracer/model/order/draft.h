/* A command that is only described, for a recording or for the backlog. It holds no queue, and has touches in place of
 * accesses. Only the thread that builds it may call this. */
#ifndef TRACER_MODEL_ORDER_DRAFT_H
#define TRACER_MODEL_ORDER_DRAFT_H
#include "tracer/model/order/command.h"

/* `queue` is NULL for a recording. */
ALWAYS_INLINE struct command *draft_begin(struct domain *domain, struct queue *queue)
{
    struct thread *thread = current_thread;
    section_begin();
    struct command *draft = thread->spare_draft;
    thread->spare_draft = NULL;
    section_end();
    if (unlikely(!draft))
        draft = arena_alloc(sizeof *draft);
    draft->domain = domain;
    draft->queue = queue;
    draft->waits = draft->inline_waits;
    draft->is_draft = true;
    draft->is_recorded = !queue;
    return draft;
}

/* For the caller to fill in. `storage` has been held for it, or is NULL for a recording. */
ALWAYS_INLINE struct touch *draft_add_touch(struct command *draft, struct storage *storage)
{
    struct held_touch *added = ARRAY_NEXT(draft->touches);
    added->storage = storage;
    return &added->touch;
}

/* A draft ends in one of three ways. First, one that is for a queue may become a command. */
void draft_become_command(struct command *draft);

static inline void command_stop_drafting(struct command *command)
{
    if (unlikely(command->is_draft))
        draft_become_command(command);
}

void draft_discard(struct command *draft); /* one for a recording */
void draft_end(struct command *draft);     /* another has taken over what it holds */

#endif
