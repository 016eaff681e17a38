/* What adapters tell the tracer, in words that fit every API. A wrapper goes through these steps, on any thread:
 *
 *     if (!call_begin(&call, ...)) just forward it;
 *     on_use, on_release, on_queue, on_access, ...      validate; they may set call.refusal
 *     if (call_forward(&call)) { the real call; call_returned(&call); }
 *     on_create, on_signal, ...                         record, if it succeeded
 *     call_end(&call, ...);
 *
 * Every function takes NULL, garbage and unknown handles, and NULL objects, and then does nothing. */
#ifndef TRACER_EVENTS_EVENTS_H
#define TRACER_EVENTS_EVENTS_H
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/commands/launches.h"
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/checks/locks/callback_locks.h"
#include "tracer/checks/locks/checks.h"
#include "tracer/events/arguments.h"
#include "tracer/events/launches.h"
#include "tracer/log/self_report.h"
#include "tracer/model/memory/allocation.h"
#include "tracer/model/memory/memory.h"
#include "tracer/model/objects/spirv.h"
#include "tracer/model/order/event.h"
#include "tracer/model/threads/callback.h"

/* calls.c */

bool call_begin_slowly(struct call *call);
void call_end_slowly(struct call *call, bool succeeded, int error);
void command_before_forward(struct call *call);
void command_after_return(struct call *call, bool succeeded);

ALWAYS_INLINE bool call_is_routine(const struct thread *thread, const struct api *api)
{
    return likely(thread) && likely(!thread->in_driver) && !interrupts_own_work() && likely(!thread->callback_depth) &&
           likely(api->used_in == LOAD(process.routine));
}

/* False if the call is the driver's own, or nothing is being checked. */
ALWAYS_INLINE bool call_begin(struct call *call, struct api *api, const char *function, const void *caller)
{
    struct thread *thread = current_thread;
    *call = (struct call){.api = api, .function = function, .caller = caller, .thread = thread};
    if (likely(call_is_routine(thread, api)))
        return true;
    return call_begin_slowly(call);
}

/* Whether a short cut, which needs no call, may stand for this one. Short cuts wait for no lock, so a signal handler may
 * take them. They work on the thread's cached objects, of which a forked child has none. */
ALWAYS_INLINE bool call_may_be_cut_short(const struct thread *thread)
{
    return likely(thread) && likely(!thread->in_driver) && likely(LOAD(process.cuts_short));
}

ALWAYS_INLINE void forwarding_begins(struct thread *thread, const char *function, bool to_driver)
{
    thread->in_driver = to_driver;
    thread->forwarded = function;
}

ALWAYS_INLINE void forwarding_ends(struct thread *thread)
{
    thread->in_driver = false;
    thread->forwarded = NULL;
}

ALWAYS_INLINE bool call_forward(struct call *call)
{
    if (unlikely(call->refusal))
        return false;
    if (call->command)
        command_before_forward(call);
    forwarding_begins(call->thread, call->function, call->api->is_driver);
    return true;
}

ALWAYS_INLINE void call_returned(struct call *call)
{
    forwarding_ends(call->thread);
}

/* `error` is the API's status if the call failed for another reason than that it came too early, or else 0. */
ALWAYS_INLINE void call_end(struct call *call, bool succeeded, int error)
{
    if (unlikely(call->unusual || error || (call->command && call->api->used_in != LOAD(process.routine))))
        call_end_slowly(call, succeeded, error);
    else if (call->command)
        command_after_return(call, succeeded);
}

/* Our own calls into a driver go between these two. */
struct asking {
    bool was_in_driver, was_asking;
};
struct asking asking_begin(void);
void asking_end(struct asking before);

/* objects.c */

struct object *on_use_slowly(struct call *call, struct object *object, const char *parameter, struct place stored);

/* Where children need their parent, most have the context for that. */
ALWAYS_INLINE bool object_is_surely_no_orphan(const struct call *call, const struct object *object)
{
    const struct object *parent = object->parent;
    return likely(!call->api->children_need_parent) ||
           (parent && parent == object->context && LOAD(parent->references));
}

/* Whether using it would find no fault, and tell the call nothing new. */
ALWAYS_INLINE bool object_is_plainly_usable(const struct call *call, const struct object *object)
{
    return likely(object && LOAD(object->references) && call->anchor && call->anchor->context == object->context) &&
           object_is_surely_no_orphan(call, object);
}

/* For an object that has been looked up already. `stored` is where it was put for later use, or nowhere. */
ALWAYS_INLINE struct object *on_use_object(struct call *call, struct object *object, const char *parameter,
                                           struct place stored)
{
    if (unlikely(!object) || unlikely(!LOAD(object->references)) ||
        unlikely(!object_is_surely_no_orphan(call, object)) ||
        (call->anchor && unlikely(call->anchor->context != object->context)))
        return on_use_slowly(call, object, parameter, stored);
    if (!call->anchor && object->context)
        call->anchor = object;
    return object;
}

/* Returns the object if it is known and usable. */
ALWAYS_INLINE struct object *on_use(struct call *call, const struct object_type *type, const void *handle,
                                    const char *parameter)
{
    return on_use_object(call, object_find(call->thread, type, handle), parameter, NOWHERE);
}

/* Whether an array of the program's can be read. We come before the driver, and its count may be garbage. */
bool array_is_readable(const void *items, size_t count, size_t item_bytes);
void on_use_each(struct call *call, const struct object_type *type, const void *handles, size_t count,
                 const char *parameter);

static inline struct object *on_create(struct call *call, struct object_type *type, const void *handle,
                                       struct object *parent, uint64_t bytes)
{
    return handle ? object_create(call, type, handle, parent, bytes) : NULL;
}

/* Both come before the call is forwarded: after it, another thread may be given the same handle. */
void on_retain(struct call *call, const struct object_type *type, const void *handle, const char *parameter);
void on_release(struct call *call, const struct object_type *type, const void *handle, const char *parameter);

/* A short cut, for a call that has been seen from this place and is not the last release. If it returns true, the call
 * has been recorded and is only to be forwarded. */
ALWAYS_INLINE bool on_count_again(struct thread *thread, const struct object_type *type, const void *handle,
                                  const void *caller, bool is_retain)
{
    if (unlikely(process.takes_whole_stacks) || (!is_retain && locks_of(thread)->count))
        return false;
    struct object *object = object_find_cached(thread, type, handle);
    return object && object_count_again(object, place_of_address(caller), is_retain);
}

/* The same for any release, of an object that is mostly released once. This one may wait for a lock. */
ALWAYS_INLINE bool on_routine_release(struct thread *thread, const struct object_type *type, const void *handle,
                                      const void *caller)
{
    struct object *object = object_find_cached(thread, type, handle);
    if (unlikely(!object || locks_of(thread)->count || interrupts_own_work()))
        return false;
    bool takes_stack = LOAD(object->references) == 1 || process.takes_whole_stacks;
    return object_release(object, takes_stack ? place_of_stack(stack_capture(caller)) : place_of_address(caller),
                          thread->number);
}

/* Where commands keep nothing alive: the object is "destroyed" or "reset", so none may need it any more. */
void on_end_of_use(struct call *call, struct object *object, const char *how);

/* The driver hands out a handle that is no creation, so a dead object at that address no longer means anything.
 * Returns whether there was one. */
bool on_reveal(struct call *call, const struct object_type *type, const void *handle);

/* commands.c. Between the first two and call_forward, an adapter may set the flags of call->command. */

/* For a new context. `platform` tells contexts of different drivers apart. */
void on_context(struct object *context, const void *platform);

/* Begins a command on a queue object, which it returns. */
struct object *on_queue(struct call *call, const struct object_type *type, const void *handle, const char *parameter);

/* Begins one on `queue`, for which `owner` stands in reports. With no queue it is a blocking wait of the host, in the
 * context of `owner`. */
void on_command(struct call *call, struct object *owner, struct queue *queue);

void on_wait_list(struct call *call, const struct object_type *type, const void *events, size_t count,
                  const char *parameter);

/* Begins a blocking wait for events. */
void on_host_wait(struct call *call, const struct object_type *type, const void *events, size_t count,
                  const char *parameter);

/* The command signals this event, unless that is signalled already, or with `resets_event` resets it. */
void on_signal(struct call *call, struct object *event);

/* A new event, for on_signal or on_host_signal. */
struct object *on_create_event(struct call *call, struct object_type *type, const void *handle, struct object *parent);
void on_host_signal(struct object *event, bool failed);      /* before it is forwarded */
void on_host_reset(struct call *call, struct object *event); /* before it is forwarded */
void on_seen_complete(struct object *event);
void on_seen_started(struct object *event);
void on_seen_unsignalled(struct object *event); /* a command's reset may be what the program has polled for */
void on_poll(struct call *call, struct object *event);
void on_flush(struct object *queue);
void on_queue_reordered(struct object *queue, bool in_order);

/* The call orders or awaits commands, in a way that we do not follow, in the context of `object`. With no object that
 * is any context of the API. `why` follows the name of the call. */
void on_order_lost(struct call *call, struct object *object, const char *why, bool for_good);
void on_unknown_call(struct api *api);

/* From now on others may wait for the event unseen. */
void on_event_shared(struct call *call, struct object *event, const char *why);

/* Whether the next command of an in-order queue will come after every one of its context that is not complete. */
bool queue_follows_all(const struct object *queue);

void on_context_idle(struct object *context); /* nothing of it runs any more */

/* memory.c. Regions are relative to the object or the pointer. */

/* A new memory object is made over the program's array. */
void on_wrap(struct call *call, struct object *memory, const void *host, uint64_t bytes);

struct touch *on_access(struct call *call, struct object *memory, struct region region, enum access_mode mode,
                        const char *parameter);
void on_access_bytes(struct call *call, struct object *memory, uint64_t offset, uint64_t bytes, enum access_mode mode,
                     const char *parameter);
/* For a command that is given the whole object, and does not say which bytes it touches. */
void on_access_somewhere(struct call *call, struct object *memory, enum access_mode mode, enum certainty extent,
                         const char *parameter);
struct touch *on_image_access(struct call *call, struct object *image, const uint64_t origin[3], const uint64_t size[3],
                              enum access_mode mode, const char *parameter);
struct touch *on_pointer_access(struct call *call, const void *pointer, struct region region, enum access_mode mode,
                                enum pointer_rule rule, const char *parameter);

/* The same as on_pointer_access for `bytes` from the pointer on, with POINTER_ANY, and quicker. */
void on_pointer_bytes(struct call *call, const void *pointer, uint64_t bytes, enum access_mode mode,
                      const char *parameter);

/* The allocation that a pointer is in, if that is known and usable. */
struct object *on_use_pointer(struct call *call, const void *pointer, enum pointer_rule rule, const char *parameter);

/* The command needs an object whose bytes are not followed, such as a sampler. Its type's `died` is memory_died, and
 * its end is checked as a free. */
void on_need(struct call *call, struct object *object, const char *parameter);

/* The driver gives out addresses that are no allocation. Commands use them as they use plain host memory. */
void on_plain_range(struct call *call, const void *pointer, uint64_t bytes);

/* Kernels are allowed memory that they are not given. */
void on_indirect_access(struct call *call);

/* Any of its bytes may be written in a way that we do not follow. */
void on_unseen_writes(struct object *memory);

/* After a successful map, whose command has at most one access. `bytes` is the extent of the host's view. */
void on_mapped(struct call *call, struct object *memory, const void *pointer, uint64_t bytes);
void on_unmap(struct call *call, struct object *memory, const void *pointer);
void on_copy_by_call(struct call *call, const void *host, uint64_t bytes, const char *parameter); /* with no command */
void on_release_memory(struct call *call, struct object *memory); /* before on_release */

/* host_memory.c, for a command that is about to be forwarded. The last two are called under the domain's lock. */
void command_count_activity(struct command *command);
void command_expect_on_host(struct command *command);
void access_expect_on_host(struct access *access);

/* frees.c */

struct object *on_allocate(struct call *call, struct object_type *type, const void *pointer, uint64_t bytes,
                           struct object *context, enum allocation_kind kind);

/* The same for memory that has another owner, who may have filled it and may use it after the free. */
struct object *on_import(struct call *call, struct object_type *type, const void *pointer, uint64_t bytes,
                         struct object *context, enum allocation_kind kind);

/* `waits` is for a call that itself waits for the commands that use the memory. */
void on_free(struct call *call, const struct object_type *type, const void *pointer, bool waits);
void on_free_by_command(struct call *call, const struct object_type *type, const void *pointer);

/* Whether a driver may be using any plain host memory. If not, only a pointer into an allocation matters to a free. */
static inline bool host_memory_is_lent(void)
{
    return LOAD(address_space.lent_ranges);
}

/* For free, realloc and munmap, of addresses that may be known. The first says whether the call may go on. */
bool on_host_free_pointer(const char *function, const void *caller, void *pointer);
void on_host_free_range(const char *function, const void *caller, struct run run, bool may_stay);

/* kernels.c */

/* `refusal` is the status for an argument that was released so long ago that its type is forgotten. */
void on_launch(struct call *call, struct object *kernel, int refusal);

/* callbacks.c */

/* The adapter gives the driver a trampoline with this as its data. `object` may be NULL. */
struct callback *on_callback(struct call *call, const struct callback_kind *kind, void (*function)(void),
                             void *user_data, struct object *object);

/* The driver has refused it, or will not call it any more. */
void callback_discard(struct callback *callback);

/* For a call that needs the record after forwarding, when the callback may have run. It ends with one of the other
 * two. The last is for a failure, after which the callback is not waited for, but may come. */
void callback_hold(struct callback *callback);
void callback_drop(struct callback *callback);
void callback_give_up(struct callback *callback);

/* The thread that a trampoline runs on, which we may not have seen yet. */
struct thread *callback_thread(void);

/* A trampoline calls the function between these two. The second discards a callback that runs once. */
struct callback_entry {
    struct thread *thread;
    bool was_in_driver;
    unsigned depth;
    const char *forwarded;
    struct endless_wait interrupted;
};
void callback_enter(struct callback *callback, struct callback_entry *entry);
void callback_leave(struct callback *callback, const struct callback_entry *entry);

#endif
