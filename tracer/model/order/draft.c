#include "tracer/model/order/draft.h"

void draft_become_command(struct command *draft)
{
    draft->is_draft = false;
    draft->node.references = 1;
    if (likely(object_if_alive(draft->owner))) {
        queue_hold(draft->queue);
    } else { /* the program has released the queue during the call, and it may be gone */
        draft->queue = queue_new(true, false);
        draft->waits_for_unknown = true;
    }
    ARRAY_EACH (held, draft->touches)
        command_new_access(draft, held->storage)->touch = held->touch;
    ARRAY_FREE(draft->touches);
}

void draft_discard(struct command *draft)
{
    signature_drop(draft->origin.signature);
    draft_end(draft);
}

void draft_end(struct command *draft)
{
    enum { KEPT_BYTES = offsetof(struct command, wait_count) };
    struct thread *thread = current_thread;
    if (unlikely(draft->wait_capacity))
        arena_free(draft->waits, draft->wait_capacity * sizeof *draft->waits);
    draft->touches.count = 0;
    draft->origin.signature = NULL;
    draft->origin.event = object_ref(NULL);
    zero_record((char *)draft + KEPT_BYTES, sizeof *draft - KEPT_BYTES);
    section_begin();
    struct command *surplus = thread->spare_draft;
    thread->spare_draft = draft;
    section_end();
    if (likely(!surplus))
        return;
    ARRAY_FREE(surplus->touches);
    arena_free(surplus, sizeof *surplus);
}
