/* The rules about calls and the lives of handles, by the file that holds them. None of them knows an API. */
#ifndef TRACER_CHECKS_LIFETIME_CHECKS_H
#define TRACER_CHECKS_LIFETIME_CHECKS_H
#include "tracer/model/order/command.h"
#include "tracer/model/threads/callback.h"

/* calls.c */
void check_use_after_fork(struct call *call);
void check_may_block(struct call *call);
void check_may_call(struct call *call);
void report_call_in_callback(struct call *call, const struct callback_kind *kind); /* where the driver has told */
bool call_is_made_by_driver(struct call *call); /* outside any API call, as by its destructors. It takes the stack */
void report_api_error(struct call *call, int status);
void note_unknown_function(const char *function, struct place place, const char *why, bool may_create_or_wait);

/* coverage.c */
void check_coverage(void);
void note_leaks_unchecked(const char *function); /* which ends the process and runs no destructors */

/* growth.c: among the children of an object that is about to take them along, or among all objects. */
void check_growth(const struct object *parent);

/* leaks.c */
void check_leaks(void);

/* lifetime.c. The first is for an object that the program holds no reference to, and says whether it is usable.
 * `stored` is where a handle was put for later, or nowhere. They may refuse the call. */
bool check_unreferenced_use(struct call *call, struct object *object, const char *parameter, struct place stored);
void report_forgotten_use(struct call *call, const char *parameter, struct place stored, int refusal);
/* For an argument that may be a number instead. `object` may be NULL. */
void report_doubtful_use(struct call *call, struct object *object, const char *parameter, struct place stored);
void check_freed_indirect(struct call *call, const struct object *kernel, struct object_ref block);
void report_orphan_use(struct call *call, struct object *object, const char *parameter);
void report_double_release(struct call *call, struct object *object);
void check_wrapped_memory_exists(struct call *call, struct object *object, const struct storage *storage,
                                 const char *parameter);

/* Whether `type`'s deallocator may free this pointer. `block` is the allocation that it is in, or NULL. */
bool check_deallocator(struct call *call, const struct object_type *type, struct object *block, const void *pointer);

/* context.c */
void report_cross_context(struct call *call, struct object *object, const char *parameter, struct place stored);

/* For a host allocation that is not of the call's context. */
void check_foreign_host_block(struct call *call, struct object *block, const char *parameter);

/* For an API whose contexts are parents in one context of the model. `anchor` may be such a parent. */
void check_same_parent(struct call *call, struct object *object, struct object *anchor, const char *parameter);

#endif
