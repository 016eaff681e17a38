/* The adapter for libraries that users describe.
 *
 * start.c reads the descriptions, and notices new libraries. binding.c points their symbols at thunks. calls.c takes a
 * call from its thunk to its return. effects.c, locks.c and loans.c play its effects. */
#ifndef INTERPOSE_DESCRIBED_DESCRIBED_H
#define INTERPOSE_DESCRIBED_DESCRIBED_H
#include "interpose/thunks.h"
#include "tracer/events/events.h"
#include "tracer/events/locks.h"
#include "tracer/options/descriptions.h"

#include <link.h>

#define HIDDEN __attribute__((visibility("hidden")))

/* For all the libraries of one file. */
struct family {
    struct api api;
    bool is_off;          /* a function could not be bound, and the others alone would mislead */
    bool may_lock_unseen; /* a function that is not described may take a lock */
};

struct handle_type {
    struct object_type object;
    struct lock_type lock;
    const struct described_type *said;
    char prefix[2];
    bool is_thread_safe; /* the program has made it so */
    bool is_untied;      /* its locks may move to other threads */
};

/* Constant once `all` is set. */
extern struct described {
    const struct descriptions *all;
    struct family *families; /* by a file's first library */
    struct handle_type *types;
    bool has_wide_vectors;
} described HIDDEN;

/* One function of one loaded library, behind the thunk with the same index. */
struct hook {
    void *real;
    const struct described_function *function;
    const struct effect *effects;
    struct family *family;
    const char *name;
    uintptr_t library_start, library_end;
    bool only_uses; /* objects that it is given in registers */
};

extern struct hook hooks[DESCRIBED_THUNK_COUNT] HIDDEN;
extern char described_thunks[] HIDDEN, described_thunks_returns[] HIDDEN, described_thunks_unwinds[] HIDDEN;

/* One effect in one call. */
struct act {
    const struct effect *effect;
    uintptr_t parameter; /* that its object comes from */
    const void *handle;  /* NULL for none, and while it is not known */
    uintptr_t memory;
    uint64_t bytes;
    struct object_ref released;
    bool is_on;   /* false where an outer call stands for it */
    bool is_open; /* it has begun something that must end with the call */
};

struct invocation {
    uintptr_t bp; /* define_call_through knows these three */
    const void *caller, *unwinds;
    const uintptr_t *stack;
    const struct hook *hook;
    struct strand *strand;
    struct invocation *older; /* in its strand */
    struct invocation *tail;  /* the latest tail call under it, which returns with it; and so on from that */
    struct call call;
    unsigned generation;
    bool is_internal; /* the library calls itself */
    bool is_abandoned, is_refused, hides_locks;
    bool is_within_creation, is_within_call;
    ARRAY(const void *) watched;
    struct act acts[];
};

#define ACTS_EACH(item, in) \
    for (struct act *item = (in)->acts; item < (in)->acts + (in)->hook->function->effect_count; item++)

static inline struct handle_type *type_of(const struct effect *effect)
{
    return &described.types[effect->type];
}

enum { LOWEST_ADDRESS = 1 << 16 }; /* a handle below it is a number */

/* A negative int is no object. */
static inline const void *as_handle(struct operand operand, uintptr_t word)
{
    return (const void *)(!operand.is_int ? word : (int32_t)word < 0 ? 0 : (uint32_t)word);
}

/* Numbers and addresses that stand for objects of two types are two things. The result is never read. */
static inline const void *with_type(const struct act *act)
{
    enum { UNUSED_ADDRESS_BIT = 52 };
    return (const void *)((uintptr_t)act->handle ^ (uintptr_t)(act->effect->type + 1) << UNUSED_ADDRESS_BIT);
}

/* binding.c. Call it inside dl_iterate_phdr, whose lock keeps others out. Returns an address that changes when the
 * module is loaded anew, or NULL if no symbol was bound. */
const ElfW(Addr) * bind_library(const struct described_library *library, const struct dl_phdr_info *module);

/* effects.c. `registers` and `stack` hold the integer parameters. */
void effects_read(struct invocation *in, const uintptr_t *registers, const uintptr_t *stack);
void effects_compare(struct invocation *in, const struct invocation *outer);
void effects_before(struct invocation *in);
void effects_after(struct invocation *in, uintptr_t result);
void effects_abandon(struct invocation *in);

/* locks.c */
void lock_before(struct invocation *in, struct act *act);
void lock_after(struct invocation *in, struct act *act, bool succeeded);
void locks_untie(struct invocation *in, struct handle_type *type);
void lock_created(const struct act *act);
void lock_destroyed(struct invocation *in, const struct act *act);

/* loans.c: memory that is borrowed for an object. */
enum { LOAN_SLOTS = 4096 };
extern uint32_t loan_counts[LOAN_SLOTS] HIDDEN;

static inline uint32_t *loan_count(const void *handle)
{
    return &loan_counts[((uintptr_t)handle * 0x9e3779b97f4a7c15U >> 40) % LOAN_SLOTS];
}

void loan_add(struct invocation *in, const struct act *act, const void *memory);
void loans_end(const void *handle);
void loans_watch(struct invocation *in, const void *handle);
void memory_watch(struct invocation *in, const void *memory, uint64_t bytes, const char *what);
void watches_end(struct invocation *in, bool compare);

#endif
