/* Memory that must stay unchanged while it is borrowed: external-mutation. Any thread may call this, under no lock.
 * Borrows of one address nest. */
#ifndef TRACER_CHECKS_ANNOTATIONS_BORROWS_H
#define TRACER_CHECKS_ANNOTATIONS_BORROWS_H
#include "tracer/model/objects/call.h"

void borrow_begin(struct call *call, const void *memory, size_t bytes, const char *what);
void borrow_end(struct call *call, const void *memory);

/* These do nothing for memory that is not borrowed. */

/* Compares it now. `by_this_call` says that it was compared when the call began. */
void borrow_check(struct call *call, const void *memory, bool by_this_call);

/* Its owner has changed it in a way that the borrowers allow. */
void borrow_accept_change(const void *memory);

#endif
