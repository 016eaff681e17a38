/* With --deep, copies of the bytes that one launch must leave alone. The tracer says which, an adapter has the device
 * copy them around the launch, and stray_writes.c compares them. Any thread may call this.
 *
 *     inspection = on_inspect(call, ...);       after on_launch
 *     write guard_pattern over the guards, and read the other samples into `before`
 *     the launch
 *     read every sample into `after`            the program must not see the launch complete before these
 *     on_inspection_arrived(inspection, ...);   once, when the driver says that all this has ended
 *
 * A driver may hold its own locks while it calls back, so it is never asked anything from a callback. */
#ifndef TRACER_DEEP_INSPECTION_H
#define TRACER_DEEP_INSPECTION_H
#include "tracer/model/memory/padding.h"
#include "tracer/model/order/command.h"

struct call;

enum sample_kind {
    SAMPLE_GUARD,
    SAMPLE_NEIGHBOUR, /* the bytes of a buffer that lie next to a view of it */
    SAMPLE_READ_ONLY,
};

/* Memory that the adapter lends for a sample's copies. All zero if it has none. */
struct loan {
    unsigned char *memory;
    void *source;
};

struct sample {
    enum sample_kind kind;
    struct object *root; /* the buffer or allocation to copy from. Valid during the launch's call */
    int64_t offset;      /* in the root, so negative for the front guard */
    uint64_t bytes;
    unsigned char *before, *after; /* a guard has no `before` */
    bool is_taken;                 /* the adapter has enqueued its copies */
    bool host_may_write;           /* at any time, also while the launch is pending */

    struct inspection *inspection;
    struct loan loan;
    struct storage *storage;
    struct touch touch; /* of the argument */
    struct run run;     /* in the storage; none for a guard */
    int64_t from_start; /* `offset`, but counted from the argument's object */
    uint64_t object_bytes;
    bool is_host_memory; /* the buffer is made over the program's */
    bool is_disturbed;   /* something else may have written it meanwhile. Guarded by the domain's lock */
    bool is_lost;        /* the device has not made its copies */
    struct run changed;  /* in the sample */
    struct sample_track *track;
    struct link in_inspection, in_track;
};

/* The adapter's part. Only `take_back` is called under a lock. */
struct inspector {
    bool (*has_arrived)(void *data);              /* for when the program's wait is quicker than the driver's notice */
    void (*let_go)(void *data, bool has_arrived); /* the program has seen the launch end */
    void (*end)(void *data);                      /* ... and the driver's notice has come too */
    struct loan (*lend)(const struct object *context, size_t bytes);
    void (*take_back)(struct loan loan);
};

struct inspection {
    const struct inspector *inspector;
    void *data;
    struct list samples;
    bool is_blocked; /* the launch names an event that is blocked */
    struct origin origin;
    struct object_ref context;
    struct command *command; /* until it is complete or discarded. Guarded by the domain's lock */
    uint64_t host_functions; /* the domain's count when it was last idle */
    uint32_t holders;        /* atomic: the command, and the driver */
    struct lock lock;        /* guards the rest, and each `changed` */
    bool is_compared, is_over, is_listed;
    bool is_cancelled; /* by a failed event, so any of the copies may be missing. Set before `is_over` */
    struct link link;
};

extern unsigned char guard_pattern[GUARD_BYTES];

/* NULL if there is nothing to look at. Views are left out unless their root may be read beside them. */
struct inspection *on_inspect(struct call *call, const struct inspector *inspector, bool may_read_roots);
void on_inspection_arrived(struct inspection *inspection, bool succeeded);
void on_copy_refused(struct sample *sample);

/* During the launch's call: whether a wait for its queue would end without the program's help. */
bool inspection_may_wait(const struct inspection *inspection);

/* Whether the calling thread is in a driver's callback, be it the program's or ours. */
static inline bool driver_is_calling_back(void)
{
    return !current_thread || current_thread->in_driver || current_thread->callback_depth;
}

/* For on_inspect. Adding fails when too many copies are pending. Beginning frees one with no sample, and gives NULL. */
struct inspection *inspection_new(struct command *command, struct object *context, const struct inspector *inspector);
bool inspection_add(struct inspection *inspection, const struct sample *wanted);
struct inspection *inspection_begin(struct inspection *inspection);

/* For inspection.c, under the domain's lock. Other writers are looked for between these two. Not for guards. */
void sample_begin(struct sample *sample);
void sample_end(struct sample *sample);

/* For commands. The first comes before the command is forwarded, and the others under the domain's lock. */
void inspections_expect_writers(struct command *command);
void inspections_see_judged(struct access *access);
void inspections_see_ended(struct access *access);
void inspection_command_ended(struct command *command);

/* For the start of a call: reports what was found in a callback. */
void inspections_report_postponed(void);

/* Reports the rest, also on launches that the program has never waited for. */
void inspections_at_exit(void);

#endif
