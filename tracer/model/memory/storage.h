/* The bytes behind a buffer and its views, behind an allocation, or all plain host memory as one context sees it. Memory
 * that has addresses is counted by them, and other memory from 0. Guarded by its domain's lock, except where a function
 * says otherwise. */
#ifndef TRACER_MODEL_MEMORY_STORAGE_H
#define TRACER_MODEL_MEMORY_STORAGE_H
#include "tracer/model/memory/address_space.h"
#include "tracer/model/order/order.h"
#include "tracer/os/array.h"

typedef ARRAY(struct run) run_list; /* sorted, and none touches the next */

struct storage {
    struct domain *domain;
    uint32_t holders;          /* atomic */
    bool is_plain;             /* all host memory that is no allocation of this context */
    bool is_on_host;           /* the host may use these very bytes */
    bool is_wrapped;           /* a buffer is made over the program's array, which is `extent` */
    bool is_lent;              /* ... and that has not been freed. Guarded by the address space's lock */
    bool has_forgotten_writer; /* which may still run, so a change is no evidence against the host */
    bool tracks_written;
    struct access_map *accesses;         /* its own, or the address space's */
    const struct allocation *allocation; /* that it is, or NULL */
    struct place wrapped_freed;
    int wrapped_freed_by;

    struct access_map own_accesses;
    struct range extent;
    struct range_map mappings;
    struct ended_view *ended_view;
    uint32_t spare_unmaps; /* for maps that have no record: repeated ones, and those of unknown extent */

    struct range_map samples;  /* with --deep, as is the next: see deep/other_writers.c */
    uint32_t unjudged_writers; /* atomic: accesses that the driver may know of, but the order does not */

    run_list written;    /* with `tracks_written`, for uninitialized-read */
    struct list watched; /* with --kernels too: see checks/kernels/footprints.c */
    uint32_t watched_count;
};

/* These need no lock. */
struct storage *storage_new(struct domain *domain);
struct storage *storage_new_plain(struct domain *domain);
void storage_wrap(struct storage *storage, struct run array); /* for a new one */
void storage_end(struct storage *storage);

static inline void storage_drop(struct storage *storage)
{
    if (storage && unlikely(ADD(storage->holders, -1) == 0))
        storage_end(storage);
}

static inline struct storage *storage_hold(struct storage *storage)
{
    ADD(storage->holders, 1);
    return storage;
}

/* For a buffer that has died, with no lock. Nothing can race with its pending accesses, unless more than they hold it. */
void storage_abandon(struct storage *storage);

/* For an allocation that another context is to use, as plain memory. Takes the lock. */
void storage_share(struct storage *storage);

/* For the buffers that are made over these addresses, with no lock. The second is for when the program frees them. */
bool storages_wrap_any(struct run run);
void storages_unwrap(struct run run, struct place freed, int thread);

/* The driver has told the program that no command uses it any more, or none through `view` if that names an object. */
void storage_seen_unused(struct storage *storage, struct object_ref view);

#endif
