/* The accesses to some memory that are not complete yet, by range. The caller holds the lock of the storage's domain.
 * Functions that take a map need accesses_lock too, and the others take that themselves. */
#ifndef TRACER_MODEL_MEMORY_ACCESS_MAP_H
#define TRACER_MODEL_MEMORY_ACCESS_MAP_H
#include "tracer/model/memory/range_map.h"
#include "tracer/model/memory/touch.h"
#include "tracer/os/map.h"

/* An access is expected from before its call is forwarded, or while its command is blocked. */
enum access_list { EXPECTED_READERS, PENDING_READERS, EXPECTED_WRITERS, PENDING_WRITERS, ACCESS_LISTS };

/* One command's use of one storage. It holds the storage. */
struct access {
    struct touch touch;
    struct range range;
    struct command *command;
    struct storage *storage;
    struct source *source;
    struct mapping *mapping;         /* that it begins or ends */
    struct destination *destination; /* with --deep */
    struct link in_command;
    uint64_t arrival; /* in the address space, which orders the calls of all contexts */
    uint8_t list;     /* enum access_list */
    bool is_listed;
    bool is_forgotten; /* its memory is gone, and the addresses may be another's by now */
    bool ends_mapping;
    bool fills_view;       /* the driver's own write to the host's view of a mapping */
    bool keeps_host_bytes; /* it only brings a buffer up to date with the array that it is made over */
    bool is_silent;        /* it races with nothing */
    bool may_be_flag;      /* the host may poll what it writes */
    bool is_unjudged_writer;
};

/* Host memory that a transfer reads, and that the host must leave as it is. */
struct source {
    struct range range;
    const struct access *access;
    bool is_disturbed; /* something other than the program may have changed it, or it is gone */
    bool has_checksum, was_held_back;
    bool is_summed_whole; /* or else, if it is large, by samples */
    bool was_changed;     /* by the program, before it was disturbed */
    uint64_t checksum;
    uint64_t activity;       /* the domain's, when the checksum was taken */
    uint64_t host_functions; /* of all domains, when it was held back: its gate may wait for one that writes it */
};

struct access_map {
    struct range_map lists[ACCESS_LISTS];
    struct range_map sources; /* the undisturbed ones */

    /* A pool's memory has thousands of accesses, mostly of one chain, which cannot race. While that holds and nobody
     * asks, the pending ones are kept by their keys alone. Then `lists` has none of them. */
    bool is_crowded;
    struct map unsorted;
    const struct chain *unsorted_chain;
};

static inline struct run access_run(const struct access *access)
{
    return (struct run){access->touch.region.begin, access->touch.region.end};
}

/* Whether the bytes may differ after it. A migration counts, as it may copy a buffer back into the host's array. */
bool access_may_change(const struct access *access);

/* Whether its memory is out of reach for kernels that do not name it. */
bool access_is_beyond_other_kernels(const struct access *access);

void access_expect(struct access *access);

/* For an access whose command is now pending. Returns an earlier, equal one that it makes redundant, if there is one. */
struct access *access_make_pending(struct access *access);

/* Makes it a source, which is disturbed from the start if anything may write there. */
void access_add_source(struct access *access);

void access_remove(struct access *access);

/* Visits the pending accesses in `run` that are not ordered before this one, if either of the two may write, and for one
 * that frees also those of blocked commands. It stops when `visit` returns false, and then returns false. */
bool access_each_unordered(const struct access *access, struct run run,
                           bool (*visit)(const struct access *earlier, void *argument), void *argument);

/* The next access in `run`, from list `first` on. `previous` may be NULL, or a copy of one that was removed. */
struct access *accesses_next(struct access_map *map, struct run run, enum access_list first,
                             const struct access *previous);
#define ACCESSES_EACH(item, map, run, first) \
    for (struct access *item = NULL; ((item) = accesses_next(map, run, first, item));) /* NOLINT */

void accesses_disturb(struct access_map *map, struct source *source);
void accesses_forget(struct access_map *map, struct run run);
void accesses_move(struct access_map *to, struct access_map *from);

#endif
