/* Plays the effects of a described call, before it and after it.
 *
 * A description may leave out functions, and a library may do to its objects what no call shows. Where that could
 * explain what is seen, the object is forgotten and no error is reported. */
#include "interpose/described/described.h"
#include "tracer/events/annotations.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

/* In `as_other` of a live object: it may have references that were not counted. A dead one has its remains there. */
#define HAS_UNSEEN_HOLDERS ((void *)1)

static uintptr_t parameter(const struct invocation *in, struct operand operand, const uintptr_t *registers,
                           const uintptr_t *stack)
{
    unsigned index = operand.index + (in->hook->function->returns_struct ? RESULT_PLACE_PARAMETERS : 0);
    if (operand.source != FROM_PARAMETER && operand.source != FROM_POINTEE)
        return 0;
    if (index < REGISTER_PARAMETERS)
        return registers[index];
    const uintptr_t *place = &stack[index - REGISTER_PARAMETERS];
    return system_can_read(place, sizeof *place) ? *place : 0;
}

static const void *pointee(struct operand operand, uintptr_t address)
{
    uintptr_t word = 0;
    size_t bytes = operand.is_int ? sizeof(int32_t) : sizeof word;
    if (!address || !system_can_read((const void *)address, bytes))
        return NULL;
    __builtin_memcpy(&word, (const void *)address, bytes);
    tell_valgrind(TOOL_IGNORE_UNDEFINED, &word, sizeof word);
    return as_handle(operand, word);
}

static const void *value_of(const struct effect *effect, struct operand operand, uintptr_t given, uintptr_t result)
{
    if (operand.source == FROM_TYPE)
        return type_of(effect);
    if (operand.source == FROM_POINTEE)
        return pointee(operand, given);
    return as_handle(operand, operand.source == FROM_RESULT ? result : given);
}

/* What must be known before the call is read before it, also through a pointer. */
static bool is_known_only_after(const struct effect *effect)
{
    if (effect->object.source == FROM_POINTEE)
        return effect->verb == VERB_CREATES || effect->verb == VERB_GIVES || effect->verb == VERB_RETAINS ||
               effect->verb == VERB_USES || effect->verb == VERB_BORROWS;
    return effect->object.source == FROM_RESULT;
}

void effects_read(struct invocation *in, const uintptr_t *registers, const uintptr_t *stack)
{
    const struct effect *effect = in->hook->effects;
    ACTS_EACH (act, in) {
        *act = (struct act){effect, parameter(in, effect->object, registers, stack), .is_on = true};
        if (!is_known_only_after(effect))
            act->handle = value_of(effect, effect->object, act->parameter, 0);
        act->memory = parameter(in, effect->memory, registers, stack);
        if (effect->verb == VERB_CREATES && effect->object.source == FROM_POINTEE) /* to see whether it changes */
            act->memory = (uintptr_t)pointee(effect->object, act->parameter);
        act->bytes = effect->bytes;
        for (const struct operand *factor = effect->factors; factor < effect->factors + MOST_SIZE_FACTORS; factor++)
            if (factor->source)
                act->bytes =
                    capped_product(act->bytes, (uintptr_t)as_handle(*factor, parameter(in, *factor, registers, stack)));
        effect++;
    }
}

static bool stands_for(const struct effect *outer, const struct effect *inner)
{
    if (inner->verb == VERB_USES)
        return true;
    return outer->type == inner->type &&
           (outer->verb == inner->verb || (verb_is_about_lock(outer->verb) && verb_is_about_lock(inner->verb)));
}

/* What a library does to an object inside a call that says the same of it is part of that call. */
void effects_compare(struct invocation *in, const struct invocation *outer)
{
    in->is_within_call = true;
    for (const struct act *other = outer->acts; other < outer->acts + outer->hook->function->effect_count; other++) {
        in->is_within_creation |= other->effect->verb == VERB_CREATES;
        ACTS_EACH (act, in)
            if (in->is_internal && act->handle && act->handle == other->handle &&
                stands_for(other->effect, act->effect))
                act->is_on = false;
    }
}

/* A digest of the first bytes at a handle. Freed memory keeps them, and a new object in it changes them. */
static void *remains_at(const void *handle)
{
    uint64_t words[2] = {0};
    if (!other_tools.valgrind && system_can_read(handle, sizeof words))
        __builtin_memcpy(words, handle, sizeof words);
    return (void *)(hash_word(hash_word(words[0]) + words[1]) << 1);
}

/* The act's object, dead or alive, unless there is reason to doubt a dead one. */
static struct object *find(struct invocation *in, const struct act *act)
{
    const struct handle_type *type = type_of(act->effect);
    struct object *object = object_find(in->call.thread, &type->object, act->handle);
    if (!object || LOAD(object->references))
        return object;
    bool is_librarys = in->is_within_creation ||
                       (in->is_internal && (type->said->is_counted || (uintptr_t)act->handle < LOWEST_ADDRESS));
    if (!is_librarys && (act->effect->object.source == FROM_TYPE || LOAD(object->as_other) == remains_at(act->handle)))
        return object;
    if (!is_librarys && !in->is_internal && !type->said->may_be_kept)
        note_unchecked(call_place(&in->call), object->released,
                       "%s: a %s at this address was released, and the memory has changed since. That is a use after "
                       "release, unless a function that is not described has made another",
                       in->call.function, type->object.name);
    object_forget(object);
    return NULL;
}

static struct name parameter_name(struct operand operand)
{
    if (operand.source == FROM_RESULT || operand.source == FROM_TYPE)
        return name_printf("%s", operand.source == FROM_RESULT ? "the result" : "what it works on");
    return name_printf("%sargument %d", operand.source == FROM_POINTEE ? "the target of " : "", operand.index + 1);
}

static struct object *use(struct invocation *in, const struct act *act)
{
    struct object *object = find(in, act);
    if (!object || LOAD(object->references))
        return object;
    return on_use_object(&in->call, object, parameter_name(act->effect->object).text, NOWHERE);
}

static void retain(struct invocation *in, const struct act *act)
{
    if (use(in, act))
        on_retain(&in->call, &type_of(act->effect)->object, act->handle, "");
}

/* A release counts once it has returned, since the library and its callbacks may use the object until then. */
static void begin_release(struct invocation *in, struct act *act)
{
    const struct handle_type *type = type_of(act->effect);
    struct object *object = find(in, act);
    if (object && !LOAD(object->references)) {
        on_release(&in->call, &type->object, act->handle, "");
        in->is_refused = kind_is_enabled(KIND_DOUBLE_RELEASE) && !in->hook->function->returns_struct;
        return;
    }
    act->released = object_ref(object);
    if (object && in->is_internal && type->said->is_counted)
        STORE(object->as_other, HAS_UNSEEN_HOLDERS);
    if (object && LOAD(object->references) > 1)
        return;
    loans_end(act->handle);
    if (type->said->is_lock)
        lock_destroyed(in, act);
}

/* By now another thread may have been given the same handle, whose object has then taken this one's place. */
static void end_release(struct invocation *in, const struct act *act)
{
    struct object *object = object_if_alive(act->released);
    if (!object)
        return;
    bool is_last = LOAD(object->references) == 1;
    if (is_last && LOAD(object->as_other) == HAS_UNSEEN_HOLDERS) {
        object_forget(object);
        return;
    }
    if (LOAD(object->as_other) != HAS_UNSEEN_HOLDERS)
        STORE(object->as_other, remains_at(act->handle));
    object_release(object, is_last ? call_place(&in->call) : call_brief_place(&in->call), in->call.thread->number);
}

/* How many of the program's calls execute this object, or one that shares its slot. */
static uint32_t *executions_of(const struct act *act)
{
    enum { EXECUTION_SLOTS = 1024 };
    static uint32_t counts[EXECUTION_SLOTS];
    return &counts[hash_word((uintptr_t)with_type(act)) % EXECUTION_SLOTS];
}

/* The library's own threads may work for the call that has the object. */
static void execute(struct invocation *in, struct act *act)
{
    static const struct use_rule alone = {USE_EXCLUSIVE, "used", NULL};
    const struct handle_type *type = type_of(act->effect);
    struct object *object = use(in, act);
    act->is_open = !LOAD(type->is_thread_safe) && !(in->is_internal && LOAD(*executions_of(act)));
    if (act->is_open && !in->is_internal)
        ADD(*executions_of(act), 1);
    if (act->is_open)
        instance_enter_for_call(&in->call, with_type(act), object, name_printf("the %s", type->object.name).text,
                                &alone);
}

static void create(struct invocation *in, const struct act *act)
{
    struct handle_type *type = type_of(act->effect);
    const struct object *old = object_find(in->call.thread, &type->object, act->handle);
    /* A cache gives one object many times. The library's own record of it stands for the same creation. */
    bool may_be_shared = old && act->effect->object.source != FROM_PARAMETER &&
                         (LOAD(old->references) > (old->is_borrowed && !type->said->may_be_kept) ||
                          (LOAD(old->references) && LOAD(old->as_other) == HAS_UNSEEN_HOLDERS));
    struct object *object = on_create(&in->call, &type->object, act->handle, NULL, 0);
    if (may_be_shared)
        STORE(object->as_other, HAS_UNSEEN_HOLDERS);
    if (type->said->may_be_kept || (in->is_internal && in->is_within_call))
        object_borrow(object);
    if (type->said->is_lock && !may_be_shared)
        lock_created(act);
    if (is_known_only_after(act->effect) && !(old && old->is_borrowed && !type->said->may_be_kept))
        loans_end(act->handle);
}

static void before(struct invocation *in, struct act *act)
{
    const struct object_type *type = &type_of(act->effect)->object;
    switch (act->effect->verb) {
    case VERB_CREATES:
        on_reveal(&in->call, type, act->handle);
        loans_end(act->handle);
        break;
    case VERB_RETAINS:
        retain(in, act);
        break;
    case VERB_RELEASES:
        begin_release(in, act);
        break;
    case VERB_USES:
        use(in, act);
        break;
    case VERB_EXECUTES:
        execute(in, act);
        break;
    case VERB_MAKES_THREAD_SAFE:
        STORE(type_of(act->effect)->is_thread_safe, true);
        break;
    case VERB_UNTIES:
        locks_untie(in, type_of(act->effect));
        break;
    case VERB_UNBORROWS:
        loans_end(act->handle);
        break;
    default:
        if (verb_is_about_lock(act->effect->verb)) {
            use(in, act);
            lock_before(in, act);
        }
    }
}

static bool is_named_earlier(const struct invocation *in, const struct act *act)
{
    for (const struct act *other = in->acts; other < act; other++)
        if (other->handle == act->handle)
            return true;
    return false;
}

void effects_before(struct invocation *in)
{
    bool takes_locks = false, does_more = false;
    ACTS_EACH (act, in) {
        if (act->is_on && act->handle)
            before(in, act);
        bool is_locking = verb_is_about_lock(act->effect->verb) && act->effect->verb != VERB_HOLDS;
        takes_locks |= is_locking;
        does_more |= !is_locking && act->effect->verb != VERB_USES;
    }
    ACTS_EACH (act, in) {
        if (act->effect->verb == VERB_READS)
            memory_watch(in, (const void *)act->memory, act->bytes, parameter_name(act->effect->memory).text);
        else if (act->is_on && act->handle && !is_named_earlier(in, act))
            loans_watch(in, act->handle);
    }
    /* A lock may be made of pthread's, which are then not the program's. */
    if (takes_locks && !does_more)
        in->call.thread->in_driver = in->hides_locks = true;
}

static bool has_succeeded(const struct described_function *function, uintptr_t result)
{
    switch (function->success) {
    case SUCCESS_IS_STATUS:
        return (int32_t)result == function->status;
    case SUCCESS_IS_NONZERO:
        return (int32_t)result != 0;
    case SUCCESS_IS_TRUE:
        return (uint8_t)result != 0;
    default:
        return true;
    }
}

/* A call that fails leaves its output as it was. */
static bool may_have_failed(const struct invocation *in, const struct act *act, uintptr_t result)
{
    return !in->hook->function->success && act->effect->object.source == FROM_POINTEE &&
           act->memory == (uintptr_t)act->handle && (int32_t)result != 0;
}

static void after_success(struct invocation *in, struct act *act, uintptr_t result)
{
    enum verb verb = act->effect->verb;
    if (verb == VERB_CREATES && !may_have_failed(in, act, result))
        create(in, act);
    else if (verb == VERB_CREATES || verb == VERB_GIVES)
        on_reveal(&in->call, &type_of(act->effect)->object, act->handle);
    else if (verb == VERB_RELEASES)
        end_release(in, act);
    else if (verb == VERB_RETAINS && is_known_only_after(act->effect))
        retain(in, act);
    else if (verb == VERB_USES && is_known_only_after(act->effect))
        use(in, act);
}

static void close_acts(struct invocation *in, bool succeeded)
{
    ACTS_EACH (act, in) {
        if (act->effect->verb == VERB_EXECUTES && act->is_open) {
            instance_leave_for_call(&in->call, with_type(act));
            ADD(*executions_of(act), in->is_internal ? 0 : -1);
        } else if (verb_is_about_lock(act->effect->verb) && act->is_on && act->handle) {
            lock_after(in, act, succeeded);
        }
        act->is_open = false;
    }
}

void effects_after(struct invocation *in, uintptr_t result)
{
    bool succeeded = !in->is_refused && has_succeeded(in->hook->function, result);
    watches_end(in, true);
    ACTS_EACH (act, in) {
        if (succeeded && is_known_only_after(act->effect))
            act->handle = value_of(act->effect, act->effect->object, act->parameter, result);
        if (succeeded && act->is_on && act->handle)
            after_success(in, act, result);
    }
    ACTS_EACH (act, in)
        if (succeeded && act->is_on && act->handle && act->effect->verb == VERB_BORROWS)
            loan_add(in, act, value_of(act->effect, act->effect->memory, act->memory, result));
    close_acts(in, succeeded);
}

void effects_abandon(struct invocation *in)
{
    watches_end(in, false);
    close_acts(in, false);
}
