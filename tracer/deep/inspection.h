/* With --deep, copies of the bytes that one launch must leave alone. The tracer says which, an adapter has the device
 * copy them around the launch, and checks/stray_writes.c compares them. Any thread may call this.
 *
 *     inspection = on_inspect(call, ...);       after on_launch
 *     write guard_pattern over the guards, and read the other samples into `before`
 *     the launch
 *     read every sample into `after`            the program must not see the launch complete before these
 *     on_inspection_arrived(inspection, ...);   once, when the driver says that all this has ended */
#ifndef TRACER_DEEP_INSPECTION_H
#define TRACER_DEEP_INSPECTION_H
#include "tracer/model/memory/padding.h"
#include "tracer/model/order/command.h"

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

    struct inspection *inspection;
    struct loan loan;
    struct storage *storage;
    struct touch touch; /* of the argument */
    struct run run;     /* in the storage; none for a guard */
    int64_t from_start; /* `offset`, but counted from the argument's object */
    uint64_t object_bytes;
    bool is_host_memory; /* the buffer is made over the program's */
    bool is_disturbed;   /* something else may have written it meanwhile. Guarded by the domain's lock */
    struct run changed;  /* in the sample */
    struct link in_inspection, in_storage;
};

/* The adapter's part. Only `take_back` is called under a lock. */
struct inspector {
    bool (*has_arrived)(void *data); /* for when the program's wait is quicker than the driver's notice */
    void (*end)(void *data);
    struct loan (*lend)(const struct object *context, size_t bytes);
    void (*take_back)(struct loan loan);
};

struct inspection {
    const struct inspector *inspector;
    void *data;
    struct list samples;
    struct origin origin;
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

/* For on_inspect. Adding fails when too many copies are pending. Beginning frees one with no sample, and gives NULL. */
struct inspection *inspection_new(struct command *command, const struct inspector *inspector);
bool inspection_add(struct inspection *inspection, const struct object *context, const struct sample *wanted);
struct inspection *inspection_begin(struct inspection *inspection);

/* For commands. The first comes before the command is forwarded, and the others under the domain's lock. */
void inspections_expect_writers(struct command *command);
void inspections_see_judged(struct access *access);
void inspections_see_ended(struct access *access);
void inspection_command_ended(struct command *command);

/* Reports on launches that the program has never waited for. */
void inspections_at_exit(void);

#endif
