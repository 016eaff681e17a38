/* Plays a row's roles around the real call.
 *
 * oneDNN calls its own API too, and caches what it makes for longer than the program's objects last. So its own calls
 * create and use nothing here. They count only as executions, which is how two partitions that share a kernel show. */
#include "interpose/onednn/onednn.h"
#include "tracer/events/annotations.h"
#include "tracer/os/array.h"
#include "tracer/os/module.h"

enum { STATUS_LAST_IMPLEMENTATION = 4 }; /* the usual end of a list of them */
enum { OLDEST_MAJOR = 2, NEWEST_MAJOR = 3, NEWEST_MINOR = 13 };
enum { ARGUMENT_SCRATCHPAD = 80, QUERY_FIRST_MD = 128, QUERY_LAST_MD = 255 };
enum { ENGINE_QUERIES = 1 << 1 | 1 << 7 | 1 << 9 | 1 << 10 };

struct execution_argument {
    int index;
    const void *memory;
};

struct invocation {
    struct call call;
    const struct onednn_target *target;
    const uint16_t *roles;
    bool is_internal, executes;
    ARRAY(const void *) entered;
    word words[ONEDNN_MOST_WORDS];
};

/* Of the innermost call on this thread. A tail call of the library has us as its caller. */
static THREAD_LOCAL struct {
    const void *real;
    uintptr_t closed_below; /* set in a call that runs none of the program's code, to its place on the stack */
} running;

/* In oneDNN 2 a memory descriptor is a plain struct. */
static struct object_type *type_of(const struct invocation *in, unsigned role)
{
    enum onednn_type type = role & 0xff;
    return type == _ || (type == MD && in->target->major == 2) ? NULL : &onednn_types[type];
}

/* A newer version may have made another handle at that address, with a function that has no row. */
static bool is_beyond_our_table(struct invocation *in, const struct object_type *type, const void *handle)
{
    if (likely(in->target->major < NEWEST_MAJOR || in->target->minor <= NEWEST_MINOR))
        return false;
    struct object *object = object_find(in->call.thread, type, handle);
    if (!object || !LOAD(object->dead))
        return false;
    note_unchecked(call_place(&in->call), object->released,
                   "%s: a %s at this address was destroyed. That is a use after release, unless a function that oneDNN "
                   "has gained since %d.%d has made another",
                   in->call.function, type->name, NEWEST_MAJOR, NEWEST_MINOR);
    object_forget(object);
    return true;
}

static struct object *use(struct invocation *in, const struct object_type *type, const void *handle)
{
    if (in->is_internal || is_beyond_our_table(in, type, handle))
        return NULL;
    return on_use(&in->call, type, handle, "an argument");
}

/* A shared_ptr's deleter may run in any module, so a handle that the program holds is released whoever calls. */
static void destroy(struct invocation *in, const struct object_type *type, const void *handle)
{
    if (in->is_internal ? live_object(&in->call, type, handle) != NULL : !is_beyond_our_table(in, type, handle))
        on_release(&in->call, type, handle, "an argument");
}

static void make(struct invocation *in, struct object_type *type, const void *handle)
{
    struct object *object = in->is_internal ? NULL : on_create(&in->call, type, handle, NULL, 0);
    if (object)
        object->as_other = in->target->real;
    else
        on_reveal(&in->call, type, handle);
}

static void enter(struct invocation *in, const struct object_type *type, const void *handle,
                  const struct use_rule *rule)
{
    if (in->call.refusal || !handle)
        return;
    const char *own = type == &onednn_types[MEMORY] ? "a memory object of oneDNN's own" : "a primitive of oneDNN's own";
    instance_enter_for_call(&in->call, handle, live_object(&in->call, type, handle), in->is_internal ? own : type->noun,
                            rule);
    *ARRAY_NEXT(in->entered) = handle;
}

static void execute(struct invocation *in, const struct object_type *type, const void *handle)
{
    static const struct use_rule state_for_each_thread = {USE_ALLOWS_THREADS, "executed", NULL};
    static const struct use_rule one_scratchpad = {
        USE_EXCLUSIVE, "executed",
        "its executions share one scratchpad. Give each thread a primitive of its own, or set "
        "dnnl_scratchpad_mode_user and pass each execution a scratchpad."};
    in->executes = true;
    struct object *object = use(in, type, handle);
    if (in->is_internal || type == &onednn_types[COMPILED]) {
        enter(in, type, handle, &state_for_each_thread);
    } else if (!in->call.refusal && onednn_has_library_scratchpad(in->target, handle)) {
        if (object && object->created_by != in->call.thread->number && onednn_has_global_scratchpad(in->target, handle))
            report_scratchpad_of_other_thread(&in->call, object);
        enter(in, type, handle, &one_scratchpad);
    }
}

/* It goes by the data, which two memory objects may share. */
static void work_in_scratchpad(struct invocation *in, struct object *memory)
{
    static const struct use_rule scratchpad = {
        USE_EXCLUSIVE, "used as a scratchpad",
        "give each execution that may run at the same time a scratchpad of its own."};
    const void *data = memory && !in->call.refusal
                           ? onednn_user_scratchpad(in->target, (const void *)in->words[0], memory->handle)
                           : NULL;
    if (!data)
        return;
    instance_enter_for_call(&in->call, data, memory, memory->type->noun, &scratchpad);
    *ARRAY_NEXT(in->entered) = data;
}

static void execute_on(struct invocation *in, const struct execution_argument *arguments, int count)
{
    static const struct use_rule argument = {USE_SHARED, "passed to an execution", NULL};
    if (count <= 0 || (!in->is_internal && !array_is_readable(arguments, count, sizeof *arguments)))
        return;
    for (int i = 0; i < count; i++) {
        struct object *memory = use(in, &onednn_types[MEMORY], arguments[i].memory);
        if (unlikely(process.options.deep))
            onednn_check_extent(&in->call, in->target, memory);
        enter(in, &onednn_types[MEMORY], arguments[i].memory, &argument);
        if (arguments[i].index == ARGUMENT_SCRATCHPAD)
            work_in_scratchpad(in, memory);
    }
}

/* In oneDNN 3 a third parameter chooses among a sparse memory's buffers, which are left unchecked. */
static void rebind(struct invocation *in, const void *memory, const void *pointer, bool has_third)
{
    static const struct use_rule by_program = {USE_EXCLUSIVE, "pointed at other data", NULL};
    static const struct use_rule by_library = {USE_ALLOWS_THREADS, "pointed at other data", NULL};
    void *old = NULL;
    use(in, &onednn_types[MEMORY], memory);
    if (in->call.refusal || (has_third && in->target->major > 2 && (int)in->words[2]))
        return;
    if (in->target->get_data_handle && in->target->get_data_handle(memory, &old) == 0 && old != pointer)
        enter(in, &onednn_types[MEMORY], memory, in->is_internal ? &by_library : &by_program);
}

static void before(struct invocation *in, unsigned index, unsigned count)
{
    const struct object_type *type = type_of(in, in->roles[index]);
    const void *value = (const void *)in->words[index];
    switch (type ? in->roles[index] >> 8 : ACTION_ANSWER) {
    case ACTION_USES:
        use(in, type, value);
        break;
    case ACTION_USES_EACH:
        if (!in->is_internal && array_is_readable(value, in->words[index - 1], sizeof value))
            for (size_t i = 0; i < in->words[index - 1]; i++)
                use(in, type, ((const void *const *)value)[i]);
        break;
    case ACTION_DESTROYS:
        destroy(in, type, value);
        break;
    case ACTION_EXECUTES:
        execute(in, type, value);
        break;
    case ACTION_ARGUMENTS:
        execute_on(in, value, (int)in->words[index - 1]);
        break;
    case ACTION_REBINDS:
        rebind(in, value, (const void *)in->words[index + 1], count > 2);
        break;
    }
}

static const struct object_type *type_of_answer(const struct invocation *in, unsigned query)
{
    if (query >= QUERY_FIRST_MD && query <= QUERY_LAST_MD)
        return type_of(in, MD);
    return query < 32 && ENGINE_QUERIES >> query & 1 ? type_of(in, ENGINE) : NULL;
}

/* `handles` is where the call has put what `role` stands for, and `count` the parameter before that. */
static void after(struct invocation *in, unsigned role, const void *const *handles, size_t count)
{
    struct object_type *type = type_of(in, role);
    enum onednn_action action = role >> 8;
    if (!handles)
        return;
    if (action == ACTION_ANSWER && type_of_answer(in, (unsigned)in->words[1]))
        on_reveal(&in->call, type_of_answer(in, (unsigned)in->words[1]), *handles);
    else if (type && action == ACTION_GIVES)
        on_reveal(&in->call, type, *handles);
    else if (type && action == ACTION_MAKES)
        make(in, type, *handles);
    else if (type && action == ACTION_MAKES_EACH)
        for (size_t i = 0; i < count; i++)
            make(in, type, handles[i]);
}

#define FIVE_WORDS(first) words[first], words[(first) + 1], words[(first) + 2], words[(first) + 3], words[(first) + 4]
#define TEN_WORDS(first) FIVE_WORDS(first), FIVE_WORDS((first) + 5)

static word forward(const struct invocation *in, const double *floats)
{
    typedef word function(double, double, double, ...); /* on Linux, passed as named parameters would be */
    const word *words = in->words;
    __typeof__(running) outer = running;
    running.real = in->target->real;
    running.closed_below = in->executes ? 0 : (uintptr_t)in;
    word result =
        ((function *)in->target->real)(floats[0], floats[1], floats[2], TEN_WORDS(0), TEN_WORDS(10), TEN_WORDS(20));
    running = outer;
    return result;
}

/* An address in the module whose copy of oneDNN the call is meant for. */
static const void *user_of(const struct onednn_row *row, const void *caller, word first)
{
    if (row->roles[0] >> 8 == ACTION_DESTROYS && current_thread) {
        const struct object *object = object_find(current_thread, &onednn_types[row->roles[0] & 0xff], (void *)first);
        if (object && !LOAD(object->dead) && object->as_other)
            return object->as_other;
    }
    return module_is_ours((uintptr_t)caller) && running.real ? running.real : caller;
}

static bool begin(struct invocation *in, const struct onednn_row *row, const void *caller)
{
    const struct onednn_target *target = in->target;
    if (!call_begin(&in->call, &onednn, row->entry->name, caller))
        return false;
    if (target->major < OLDEST_MAJOR || target->major > NEWEST_MAJOR) {
        note_unchecked(NOWHERE, NOWHERE, "oneDNN %d.%d is unknown to xpusan, and its calls were passed through",
                       target->major, target->minor);
        call_end(&in->call, true, 0);
        return false;
    }
    in->roles = target->major == 2 ? row->roles_in_2 : row->roles;
    in->is_internal = (uintptr_t)in < running.closed_below || onednn_module_at(caller) == target->library ||
                      (running.real && module_is_ours((uintptr_t)caller));
    return true;
}

word onednn_call(struct onednn_row *row, const void *caller, const word *named, va_list rest, const double *floats)
{
    struct invocation in = {.target = onednn_target_for(row, user_of(row, caller, named[0]))};
    for (unsigned i = 0; i < ONEDNN_NAMED_WORDS; i++)
        in.words[i] = named[i];
    for (unsigned i = ONEDNN_NAMED_WORDS; i < row->count; i++)
        in.words[i] = va_arg(rest, word);
    if (!begin(&in, row, caller))
        return forward(&in, floats);

    for (unsigned i = 0; i < row->count; i++)
        before(&in, i, row->count);
    word result = row->result == RETURNS_STATUS ? in.call.refusal : 0;
    if (call_forward(&in.call)) {
        result = forward(&in, floats);
        call_returned(&in.call);
    }
    while (in.entered.count)
        instance_leave_for_call(&in.call, in.entered.at[--in.entered.count]);
    ARRAY_FREE(in.entered);
    int status = row->result == RETURNS_STATUS ? (int)result : in.call.refusal;
    for (unsigned i = 0; !status && i < row->count; i++)
        after(&in, in.roles[i], (const void *const *)in.words[i], i ? in.words[i - 1] : 0);
    if (row->result != RETURNS_STATUS)
        after(&in, row->result, &(const void *){(const void *)result}, 1);
    call_end(&in.call, !status, in.is_internal || status == STATUS_LAST_IMPLEMENTATION ? 0 : status);
    return result;
}
