/* Host memory that a driver may touch at any moment: that of pending transfers, and that which a buffer wraps.
 * Any thread may call this, also under a domain's lock. */
#ifndef TRACER_MODEL_MEMORY_HOST_SPAN_H
#define TRACER_MODEL_MEMORY_HOST_SPAN_H
#include "tracer/model/memory/touch.h"
#include "tracer/os/interval.h"

struct host_span {
    struct interval interval;
    struct region region; /* addresses */
    struct origin origin; /* with no signature */
    const char *parameter;
    struct storage *wrapped_by; /* if set, there is no origin */
    bool is_written;            /* by the driver */
    bool is_plain;              /* the program got it from the heap or the system, not from an API */
    bool is_disturbed;          /* something other than the program may have changed it, or it is gone */
    bool has_checksum;
    bool was_changed; /* by the program, before it was disturbed */
    uint64_t checksum;
    uint64_t activity; /* the domain's, when the checksum was taken */
};

/* Adding one that is written disturbs the others that it overlaps. */
struct host_span *host_span_add(const struct origin *origin, const char *parameter, const struct region *region,
                                bool is_written, bool is_plain);
struct host_span *host_span_add_wrapped(struct storage *storage, const void *host, uint64_t bytes);
void host_span_remove(struct host_span *span);

/* The most that else claims any of its addresses. */
enum span_company { SPAN_ALONE, SPAN_SHARED, SPAN_WRAPPED };
enum span_company host_span_company(const struct host_span *span);

void host_spans_disturb(struct run run);

/* Visits, under a lock, the undisturbed ones that the driver only reads. */
void host_spans_each_source(struct run run, void (*visit)(struct host_span *span));

/* For memory that is about to be freed: copies a plain span that overlaps it, and disturbs all that do. A transfer's
 * span is preferred. The caller then holds the copy's `wrapped_by`. */
bool host_span_claim(struct run run, struct host_span *copy);

#endif
