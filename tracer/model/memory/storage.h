/* The bytes behind a buffer and its views, and the pending accesses to them. Guarded by its domain's lock, except
 * where a function says otherwise. */
#ifndef TRACER_MODEL_MEMORY_STORAGE_H
#define TRACER_MODEL_MEMORY_STORAGE_H
#include "tracer/model/memory/touch.h"
#include "tracer/model/order/order.h"
#include "tracer/os/interval.h"

/* One command's use of one storage. It holds the storage. */
struct access {
    struct touch touch;
    struct command *command;
    struct storage *storage;
    struct track *track; /* NULL until the command is pending */
    struct host_span *span;
    struct mapping *mapping;         /* that it begins or ends */
    struct destination *destination; /* with --deep, what follows `span` */
    bool ends_mapping, is_listed, is_unjudged_writer;
    struct link in_command, in_storage;
};

/* The readers or the writers of one storage on one chain, oldest first. So a search stops at the first one that is
 * ordered before it, and ordered commands cost nothing. */
struct track {
    const struct chain *chain;
    struct list accesses;
    struct list *owner;
    struct link link;
};

struct mapping {
    struct side side;
    const void *pointer;
    uint64_t bytes;  /* of the host's view */
    unsigned users;  /* the storage, and the accesses that will begin and end it */
    bool is_active;  /* its map command is pending or complete, and its unmap command is not */
    bool is_claimed; /* an unmap has been enqueued */
    struct link link;
};

struct storage {
    struct domain *domain;
    uint32_t holders; /* atomic */
    struct list reader_tracks, writer_tracks;
    struct list blocked; /* accesses */
    struct list mappings;
    uint32_t spare_unmaps; /* for maps that have no record: repeated ones, and those of unknown extent */

    struct host_span *wrapped; /* the program's own memory, if it is that */
    struct place wrapped_freed;
    int wrapped_freed_by;

    struct interval_set samples; /* with --deep, as is the next: see deep/other_writers.c */
    uint32_t unjudged_writers;   /* atomic: accesses that the driver may know of, but the order does not */

    bool tracks_written; /* for uninitialized-read. `written` is sorted, and its runs do not touch */
    struct run *written;
    uint32_t written_count, written_capacity;
};

/* These four need no lock. */
struct storage *storage_new(struct domain *domain);
struct storage *storage_hold(struct storage *storage);
bool storage_try_hold(struct storage *storage); /* fails once the last holder has dropped it */
void storage_drop(struct storage *storage);

void storage_add_blocked(struct access *access);
void storage_remove(struct access *access);

/* Moves an access whose command is now pending to its track. Returns an earlier, equal access that it makes
 * redundant, if there is one. */
struct access *storage_add_pending(struct access *access);

/* Visits the pending accesses that may conflict with this one and are not ordered before it. Returns false if
 * there were too many to look at. */
bool storage_each_unordered(const struct access *access,
                            void (*visit)(const struct access *earlier, const struct access *later));

/* A blocked or pending access that overlaps `run`, or NULL. */
struct access *storage_find_user(const struct storage *storage, struct run run);

/* The driver has told the program that no command uses it any more, or none through one view of it. */
void storage_seen_unused(struct storage *storage);
void storage_seen_unused_through(struct storage *storage, struct object_ref view);

void mapping_drop(struct mapping *mapping);

#endif
