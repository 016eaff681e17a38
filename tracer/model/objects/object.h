/* The handles that the program was given, and its references to them. Any thread may call this.
 *
 * An object is alive while the program holds a reference or something pins it, such as a child. A dead one is
 * remembered for a while. Records are reused but never freed, so a stale pointer stays readable. */
#ifndef TRACER_MODEL_OBJECTS_OBJECT_H
#define TRACER_MODEL_OBJECTS_OBJECT_H
#include "tracer/model/objects/site.h"

struct object;

enum object_sort {
    SORT_OTHER,
    SORT_QUEUE,
    SORT_CODE,          /* it has `as_program` */
    SORT_COMMAND_EVENT, /* it serves once, so nobody keeps one for later use */
};

/* By all threads. Beyond a few hundred it moves in steps, so that threads do not fight over it. */
extern uint32_t launches_so_far __attribute__((visibility("hidden")));

static inline void count_launch(struct thread *thread)
{
    enum { STEP_BITS = 8 };
    if (unlikely(++thread->uncounted_launches > LOAD(launches_so_far) >> STEP_BITS)) {
        ADD(launches_so_far, thread->uncounted_launches);
        thread->uncounted_launches = 0;
    }
}

struct object_type { /* NOLINT(clang-analyzer-optin.performance.Padding): tables list the fields in this order */
    struct api *api;
    const char *name;      /* the API's own: "cl_mem" */
    const char *noun;      /* "buffer" */
    const char *prefix;    /* of its short names: "B" */
    const char *destroyer; /* "clReleaseMemObject" */
    int invalid;           /* the API's status for a dead one */
    void (*died)(struct object *object);
    const char *context_hint;   /* how one of these tends to reach another context, if that is worth telling */
    bool forget_on_reuse;       /* a dead one's record is reused with its handle, unless it `is_named_elsewhere` */
    bool may_end_after_context; /* even where children need their parent */
    bool is_part;               /* of the API's other objects: it is no leak of its own when one of those has leaked */
    enum object_sort sort;
    uint32_t last_number;
    uintptr_t highest_handle, lowest_handle_inverted; /* so far. Most numbers that kernels get lie outside */
};

/* Where references were taken and given up, other than the first and the last. */
struct history {
    uint8_t count, capacity;
    bool overflowed;
    struct __attribute__((packed, aligned(4))) history_entry {
        struct place place;
        uint32_t is_retain : 1;
        uint32_t times : 31;
    } entries[];
};

static inline struct history_entry *history_find(struct history *history, struct place place, bool is_retain)
{
    struct history_entry *entry = history->entries;
    for (unsigned left = history->count; left; left--, entry++)
        if (entry->place.bits == place.bits && entry->is_retain == is_retain)
            return entry;
    return NULL;
}

struct object {
    struct object *next_unused;
    uint32_t generation, number; /* the first outlasts a reuse of the record */
    const void *handle;
    struct object_type *type;
    struct object *parent;
    struct object *context; /* itself for a context; NULL if it has none */
    struct site *site;
    struct history *history;
    struct place released;
    uint32_t references, pins;
    int32_t created_by, released_by;
    struct lock lock;
    bool dead, in_table;
    bool has_grave, is_buried; /* the first outlasts a reuse of the record by the same handle */
    bool has_died_again;       /* since it got that grave, or was last passed over there */
    bool is_borrowed;          /* the driver's own, which the program may use and need not release */
    bool is_named_elsewhere;   /* by something that may outlive it: an argument, a recording or an access. Atomic */
    struct dependents *dependents;
    uint64_t bytes;
    uint32_t created_in_round, used_in_round; /* a round ends with a launch. The second is for lifetime/growth.c */
    union {                                   /* by the kind of object: see the header of that name */
        struct {
            struct domain *domain;
            const void *platform;
            void *adapter_data;
        } as_context;
        struct {
            struct command *command;
            struct command *reset; /* the latest command that resets it */
            uint8_t state, kind;
            bool was_polled, was_put_off;
            bool is_doubtful; /* `state` may be wrong */
            bool resets_after_signal;
            const struct recording *recorded_in; /* if a recorded command was the last to be given it. Atomic */
            void *adapter_data;
        } as_event;
        struct {
            struct storage *storage;
            union {
                struct image_layout *layout;
                struct allocation *allocation;
            };
            struct padding *padding; /* with --deep */
            uint64_t offset;         /* in the storage */
            uint8_t kernel_mode;     /* enum access_mode: the most that a kernel may do to it */
            bool starts_unwritten;
            bool wraps_shared_block; /* a buffer over an allocation that the host may always touch */
        } as_memory;
        struct queue *as_queue;
        struct kernel *as_kernel;
        struct code *as_program;
        void *as_other; /* the adapter's own */
    };
};

/* For two contexts. A platform that is not known may be any. */
static inline bool platforms_differ(const struct object *a, const struct object *b)
{
    return a->as_context.platform && b->as_context.platform && a->as_context.platform != b->as_context.platform;
}

/* Names an object without keeping it. */
struct object_ref {
    struct object *object;
    uint32_t generation;
};

static inline struct object_ref object_ref(struct object *object)
{
    return (struct object_ref){object, object ? object->generation : 0};
}

/* For a reference that may be asked about after the object's death. */
static inline struct object_ref object_lasting_ref(struct object *object)
{
    if (object && unlikely(!LOAD(object->is_named_elsewhere)))
        STORE(object->is_named_elsewhere, true);
    return object_ref(object);
}

/* The object, dead or alive, or NULL once it has been forgotten. */
static inline struct object *object_recall(struct object_ref ref)
{
    return ref.object && LOAD(ref.object->generation) == ref.generation ? ref.object : NULL;
}

static inline struct object *object_if_alive(struct object_ref ref)
{
    struct object *object = object_recall(ref);
    return object && !LOAD(object->dead) ? object : NULL;
}

/* With one reference, and the parent's context. It takes the place of any object with the same handle and type. */
struct object *object_create(struct call *call, struct object_type *type, const void *handle, struct object *parent,
                             uint64_t bytes);

static inline bool may_be_handle(const struct object_type *type, const void *word)
{
    return (uintptr_t)word <= LOAD(type->highest_handle) && ~(uintptr_t)word <= LOAD(type->lowest_handle_inverted);
}

struct object *object_look_up(struct thread *thread, const struct object_type *type, const void *handle);

static inline size_t object_cache_index(const void *handle)
{
    return ((uintptr_t)handle * 0x9e3779b97f4a7c15U >> 40) % THREAD_CACHED_OBJECTS;
}

/* The object if this thread has used it lately and the program holds it. Takes no lock. */
static inline struct object *object_find_cached(struct thread *thread, const struct object_type *type,
                                                const void *handle)
{
    struct object *object = thread->cached_objects[object_cache_index(handle)];
    return likely(object) && likely(LOAD(object->references)) && likely(object->handle == handle) &&
                   likely(object->type == type)
               ? object
               : NULL;
}

/* Dead or alive; NULL for a handle that we do not know. */
static inline struct object *object_find(struct thread *thread, const struct object_type *type, const void *handle)
{
    struct object *object = object_find_cached(thread, type, handle);
    return likely(object) ? object : object_look_up(thread, type, handle);
}

/* Counts a retain, or a release that is not the last, at a place that the history has already. Else does nothing. */
ALWAYS_INLINE bool object_count_again(struct object *object, struct place place, bool is_retain)
{
    struct history *history = LOAD(object->history);
    if (!history || unlikely(!lock_try(&object->lock)))
        return false;
    struct history_entry *entry = object->references > !is_retain ? history_find(history, place, is_retain) : NULL;
    if (likely(entry)) {
        entry->times++;
        STORE(object->references, object->references + (is_retain ? 1 : -1));
    }
    lock_drop(&object->lock);
    return entry;
}

/* These fail on a dead object, and a release also when the program holds no reference. */
bool object_retain(struct object *object, struct place place);
bool object_release(struct object *object, struct place place, int thread);
bool object_pin(struct object *object);
void object_unpin(struct object *object);

/* For a new object that turns out to be the driver's own. */
void object_borrow(struct object *object);

/* From now on the handle is one that we do not know. */
void object_forget(struct object *object);

/* Visits each object that the program holds, under a lock of the table. */
void object_each_held(void (*visit)(struct object *object, void *argument), void *argument);

/* Numbers are given on first use: a counter that all threads share is too slow for every event. */
uint32_t object_number(struct object *object);

#endif
