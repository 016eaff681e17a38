/* Memory that must stay unchanged while it is borrowed: external-mutation. Any thread may call this, under no lock.
 * Borrows of one address nest. */
#ifndef TRACER_CHECKS_ANNOTATIONS_BORROWS_H
#define TRACER_CHECKS_ANNOTATIONS_BORROWS_H
#include "tracer/model/objects/call.h"

/* How --deep finds the instruction that changes borrowed memory. deep/watchpoint.h explains each. */
struct writer_finder {
    struct watchpoints *(*set)(const void *memory, size_t bytes, const char **why);
    void (*remove)(struct watchpoints *watchpoints);
    void (*clear)(struct watchpoints *watchpoints);
    struct stack *(*writer)(struct watchpoints *watchpoints, const void *old, size_t bytes, int *thread);
};
void borrows_find_writers_with(struct writer_finder finder); /* at start-up */

void borrow_begin(struct call *call, const void *memory, size_t bytes, const char *what);
void borrow_end(struct call *call, const void *memory);

/* These do nothing for memory that is not borrowed. */

/* Compares it now. `by_this_call` says that it was compared when the call began. */
void borrow_check(struct call *call, const void *memory, bool by_this_call);

/* Its owner has changed it in a way that the borrowers allow. */
void borrow_accept_change(const void *memory);

/* Ends a borrow that began with this call. */
void borrow_end_with_call(struct call *call, const void *memory);

#endif
