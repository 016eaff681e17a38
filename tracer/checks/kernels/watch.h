/* With --kernels, one launch of a kernel's twin, and what that has to tell. Any thread may call this.
 *
 *     watch = watch_new(...);        after on_launch; then the adapter fills in the geometry and the arguments
 *     watch_plan(watch, ...);        where in the scratch buffer everything goes
 *     clear the scratch buffer, launch the twin, read the buffer's start into `results`, then clear `is_running`
 *     watch_begin(watch, command);   the program must not see the launch complete before that */
#ifndef TRACER_CHECKS_KERNELS_WATCH_H
#define TRACER_CHECKS_KERNELS_WATCH_H
#include "kernels/checks/report.h"
#include "tracer/checks/describe.h"
#include "tracer/model/objects/kernel.h"
#include "tracer/model/order/command.h"
#include "tracer/options/twin_format.h"

/* One argument. */
struct watched {
    struct object_ref object;             /* none for local memory, a null pointer, or memory that we do not know */
    uint64_t words[XS_WORDS_PER_POINTER]; /* that the twin gets for it */
    bool is_unknown;                      /* ... so it has no bounds */

    bool is_followed; /* its marks tell all that the launch does to it. It has none if the kernel never uses it */
    struct watch *watch;
    struct storage *storage; /* while the launch is pending, if that has unwritten bytes; then the next four are set */
    uint64_t object_begin;
    run_list written; /* before this launch */
    bool is_order_unsure;
    struct link in_storage;
};

struct watch {
    struct origin origin;
    const struct twin_reply *reply;
    const struct twin_kernel *twin;
    unsigned dimensions;
    uint64_t global_offset[3], global_size[3];
    uint64_t scratch_bytes, result_bytes, local_words;
    struct xs_report *results; /* and the marks after it */
    uint8_t *is_running;       /* atomic: the driver clears it, unless the launch fails */

    bool (*ask_if_ended)(void *data); /* the driver */
    void (*let_go)(void *data);       /* nothing needs `results` or the driver's objects any more */
    void *data;

    uint32_t users;   /* atomic: the command, each postponed race, a thread that asks, and one until it is judged */
    bool has_arrived; /* atomic: `results` are whole */
    bool is_overdue;  /* atomic: it may have failed, which only the driver can tell */
    bool is_taken;    /* atomic: some thread judges it */
    bool is_judged;   /* guarded by the lock of watch.c, as are the rest */
    struct list postponed;
    struct link link;     /* among the unjudged, or the standing */
    unsigned faults_told; /* of a standing one */
    uint32_t count;
    struct watched arguments[];
};

bool kernel_is_wanted(const char *name);

struct watch *watch_new(const struct command *command, const struct twin_reply *reply, const struct twin_kernel *twin);

/* A pointer argument is a handle of this type, or with none an address. */
void watch_see_argument(struct watch *watch, const struct kept *kept, const struct object_type *handle_type);
void watch_discard(struct watch *watch); /* one that has not begun */

/* What does not fit these sizes is left out, with a note. */
struct watch_room {
    uint64_t scratch_bytes, result_bytes, local_bytes;
};
void watch_plan(struct watch *watch, struct watch_room room);

/* Those that only the twin has. `set` returns 0 for success. */
typedef int argument_setter(void *instance, uint32_t index, size_t size, const void *value);
bool watch_pass_arguments(const struct watch *watch, const void *scratch, argument_setter *set, void *instance);

/* `command` is NULL if the twin was not launched after all, but something was that must be asked about. */
void watch_begin(struct watch *watch, struct command *command);

/* For the observer, under the domain's lock. */
void watch_command_ended(struct command *command, bool is_seen_complete);

/* These judge the launches that have ended. The first stops at one that has not. */
void watches_settle_some(void);
void watches_settle_all(void);

void watches_at_exit(void); /* when the driver may be gone */

/* Under the domain's lock: `pair`, of these two commands, is to be judged by what they really touch. */
void watch_postpone(struct deferred *pair, const struct command *earlier, const struct command *later);

/* standing.c: instead of all the above from watch_plan on, `results` may be the scratch buffer itself, in host memory,
 * for any number of equal launches. Only overruns are found so. The second frees the watch. */

void watch_stand(struct watch *watch);
void watch_retire(struct watch *watch);
void watches_look(void); /* after a wait */

/* faults.c */

void watch_report_faults(const struct watch *watch);
bool watch_is_precise(const struct watch *watch); /* it has arrived, and its marks can be trusted */

/* For a finding at a site of the twin. The second adds the kernel's frames, and then the launch. */
struct finding *watch_begin_finding(const struct watch *watch, enum finding_kind kind, enum severity severity,
                                    uint32_t site, uint32_t other_site);
void watch_add_places(struct finding *finding, const struct watch *watch, const char *role, uint32_t site);

/* footprints.c */

/* The first run of bytes at or after `from`, counted in the object, that has one of these marks. */
bool watched_next_run(const struct watched *argument, unsigned marks, uint64_t from, struct run *run);

/* Narrows a pair to bytes that both really touch. False if there are none. Either watch may be NULL. */
bool footprints_conflict(struct deferred *pair, const struct watch *earlier, const struct watch *later);

/* For uninitialized-read, under the domain's lock. The first says whether it has taken the access over. */
bool footprint_follow_writes(const struct access *access);
bool footprint_will_tell(const struct access *access); /* what it reads, or what has been written */
void footprints_held_back(struct watch *watch);
void footprints_end(struct watch *watch);

/* The argument behind a command's touch, if its marks will tell what happens there. */
static inline struct watched *watched_of(const struct command *command, const struct touch *touch)
{
    struct watch *watch = command->watch;
    bool is_argument = watch && !touch->parameter && touch->argument < watch->count; /* not a struct's member */
    return is_argument && watch->arguments[touch->argument].is_followed ? &watch->arguments[touch->argument] : NULL;
}

static inline const struct twin_parameter *watch_parameter(const struct watch *watch, uint32_t index)
{
    return TWIN_AT(struct twin_parameter, watch->reply, watch->twin->parameters) + index;
}

#endif
