/* Two uses of one instance must not overlap, unless both tolerate that.
 *
 * A use that was never ended proves nothing: an exception, a longjmp or a forgotten call may have left it. So an
 * overlap is an error at once only if the earlier use is seen to be running. Otherwise it is noted as a doubt, and
 * becomes an error when the earlier use does end, or the program crashes first. */
#include "tracer/checks/annotations/instances.h"

#include "tracer/checks/describe.h"
#include "tracer/limits.h"
#include "tracer/log/nesting.h"
#include "tracer/os/map.h"
#include "tracer/os/system.h"

#include <errno.h>
#include <string.h>

struct use {
    struct stack *stack;
    const char *function;
    const struct use_rule *rule;
    int thread, system_id;
};

/* A use that has begun and not ended. */
struct open_use {
    struct open_use *older; /* of the same instance */
    const void *caller;
    uintptr_t stack_marker; /* 0 for a declared one */
    struct use use;
    struct use intruder; /* the first that overlapped it while that was in doubt */
    uint64_t *doubt;     /* the count of the note that says so */
    uint64_t *suspicion; /* and of the error that a crash would make of it */
    struct object_ref object;
    char what[ANNOTATION_NAME_BYTES];
};

static FORK_RESET struct shared_map newest_uses; /* by instance */

/* Until this one ends, what else goes wrong inside it on this thread has the same cause. */
static THREAD_LOCAL const struct open_use *reentered;

static const struct use_rule declared_rule = {USE_EXCLUSIVE, "entered", NULL};

static struct name instance_name(const struct open_use *open)
{
    struct object *object = object_recall(open->object);
    return object ? object_name(object) : name_printf("%s", open->what);
}

static enum finding_kind kind_of(const struct open_use *outer, const struct use *inner)
{
    return outer->use.thread == inner->thread ? KIND_REENTRANT_EXECUTION : KIND_CONCURRENT_USE;
}

static void describe(struct finding *finding, const struct open_use *outer, const struct use *inner)
{
    bool nested = outer->use.thread == inner->thread;
    struct place inner_place = place_of_stack(inner->stack), outer_place = place_of_stack(outer->use.stack);
    finding_rule(finding, nested ? "nested-use" : "overlapping-use", FACT("function", inner->function),
                 FACT("instance", instance_name(outer).text), FACT("action", inner->rule->verb),
                 FACT("thread", inner->thread), FACT("other_thread", outer->use.thread),
                 FACT("advice", inner->rule->threads_help));
    finding_part(finding, nested ? "inner/use" : "used/use", inner_place, inner->thread);
    finding_part(finding, nested ? "outer/earlier-use" : "other/earlier-use", outer_place, outer->use.thread,
                 FACT("action", outer->use.rule->verb), FACT("function", outer->use.function));
    finding_add_creation(finding, object_recall(outer->object));
}

static void report(const struct api *api, const struct open_use *outer, const struct use *inner)
{
    struct finding *finding = finding_begin(kind_of(outer, inner), SEVERITY_ERROR, api->name,
                                            place_of_stack(inner->stack), place_of_stack(outer->use.stack));
    if (!finding)
        return;
    describe(finding, outer, inner);
    finding_end(finding);
}

static void suspect(const struct api *api, struct open_use *outer, const struct use *inner)
{
    struct finding *finding = suspicion_begin(kind_of(outer, inner), api->name, place_of_stack(inner->stack),
                                              place_of_stack(outer->use.stack), &outer->suspicion);
    if (!finding)
        return;
    describe(finding, outer, inner);
    finding_facts(finding, FACT("has_crashed", true));
    outer->suspicion = suspicion_end(finding);
}

static bool conflicts(const struct open_use *earlier, const struct use *use)
{
    enum use_mode needed = earlier->use.thread == use->thread ? USE_ALLOWS_NESTING : USE_ALLOWS_THREADS;
    return !(earlier->use.rule->mode & use->rule->mode & needed);
}

static bool is_alive(int system_id)
{
    long process_id = SYSTEM(getpid);
    return SYSTEM(tgkill, process_id, system_id, 0) != -ESRCH;
}

static bool is_seen_running(const struct open_use *earlier, const struct open_use *open)
{
    bool spans_call = earlier->stack_marker != 0;
    if (earlier->use.thread != open->use.thread)
        return spans_call && is_alive(earlier->use.system_id);
    if (!spans_call)
        return stack_recurses_in(open->use.stack, earlier->use.stack, earlier->caller);
    return stack_is_within(open->use.stack, earlier->use.stack) ||
           (open->use.stack->native->depth == STACK_DEPTH && open->stack_marker < earlier->stack_marker);
}

static void remove_at(struct open_use **link)
{
    struct open_use *open = *link;
    *link = open->older;
    if (reentered == open)
        reentered = NULL;
    arena_free(open, sizeof *open);
}

static void doubt(const struct api *api, struct open_use *earlier, const struct open_use *open)
{
    suspect(api, earlier, &open->use);
    earlier->intruder = open->use;
    earlier->doubt = note_unchecked(
        place_of_stack(open->use.stack), place_of_stack(earlier->use.stack),
        "%s: %s was entered before and not left. That is %s, unless an exception, a longjmp, the end of a thread or "
        "a missing call has skipped the leave",
        open->use.function, open->what,
        earlier->use.thread == open->use.thread ? "reentrant execution" : "concurrent use");
}

/* Returns the use that the new one is seen to overlap, or NULL. */
static const struct open_use *find_overlap(const struct api *api, struct open_use *open)
{
    struct open_use *doubtful = NULL;
    unsigned declared = 0;
    for (struct open_use **link = &open->older, *earlier; (earlier = *link);) {
        if (conflicts(earlier, &open->use)) {
            if (is_seen_running(earlier, open))
                return earlier;
            if (!earlier->stack_marker && !doubtful)
                doubtful = earlier;
            if (!earlier->stack_marker && ++declared > MOST_OPEN_ENTRIES) {
                remove_at(link);
                continue;
            }
        }
        link = &earlier->older;
    }
    if (doubtful && !doubtful->doubt)
        doubt(api, doubtful, open);
    return NULL;
}

static void begin(struct call *call, const void *instance, struct object *object, const char *what,
                  const struct use_rule *rule)
{
    struct open_use *open = arena_alloc(sizeof *open), outer;
    open->caller = call->caller;
    open->stack_marker = rule == &declared_rule ? 0 : (uintptr_t)call;
    open->use = (struct use){call_stack(call), call->function, rule, call->thread->number, call->thread->system_id};
    open->object = object_ref(object);
    if (what[0])
        memcpy(open->what, what, strnlen(what, ANNOTATION_NAME_BYTES - 1));

    open->older = shared_map_lock(&newest_uses, (uintptr_t)instance);
    const struct open_use *overlapped = find_overlap(call->api, open);
    bool nested = overlapped && overlapped->use.thread == open->use.thread;
    if (nested && reentered)
        overlapped = NULL;
    else if (nested && overlapped->stack_marker)
        reentered = overlapped;
    if (overlapped)
        outer = *overlapped;
    struct use use = open->use;
    shared_map_unlock(&newest_uses, (uintptr_t)instance, open);
    if (overlapped)
        report(call->api, &outer, &use);
}

void instance_enter_for_call(struct call *call, const void *instance, struct object *object, const char *what,
                             const struct use_rule *rule)
{
    if (instance)
        begin(call, instance, object, what, rule);
}

void instance_leave_for_call(struct call *call, const void *instance)
{
    struct open_use *newest = shared_map_lock(&newest_uses, (uintptr_t)instance), **link = &newest;
    while (*link && (*link)->stack_marker != (uintptr_t)call)
        link = &(*link)->older;
    if (*link)
        remove_at(link);
    shared_map_unlock(&newest_uses, (uintptr_t)instance, newest);
}

void instance_enter(struct call *call, const void *instance, const char *what)
{
    if (instance)
        begin(call, instance, NULL, what, &declared_rule);
}

/* The thread's own newest. Failing that the newest of all: a task may move to another thread before it leaves. */
static struct open_use **find_declared(struct open_use **newest, int thread)
{
    struct open_use **other = NULL;
    for (struct open_use **link = newest; *link; link = &(*link)->older) {
        if ((*link)->stack_marker)
            continue;
        if ((*link)->use.thread == thread)
            return link;
        if (!other)
            other = link;
    }
    return other;
}

void instance_leave(struct call *call, const void *instance)
{
    if (!instance)
        return;
    struct open_use ended, *newest = shared_map_lock(&newest_uses, (uintptr_t)instance);
    struct open_use **link = find_declared(&newest, call->thread->number);
    if (link) {
        ended = **link;
        remove_at(link);
    }
    shared_map_unlock(&newest_uses, (uintptr_t)instance, newest);
    if (link && ended.doubt) {
        ADD(*ended.doubt, -1);
        if (ended.suspicion)
            ADD(*ended.suspicion, -1);
        report(call->api, &ended, &ended.intruder);
    } else if (!link && process.generation == 1) {
        note_unchecked(call_place(call), NOWHERE, "%s: this instance was not entered, so the call was ignored",
                       call->function);
    }
}

void report_scratchpad_of_other_thread(struct call *call, struct object *object)
{
    struct finding *finding = finding_at_call(call, KIND_CONCURRENT_USE, SEVERITY_WARNING, NOWHERE, "used");
    if (!finding)
        return;
    finding_rule(finding, "global-scratchpad", OBJECT_FACT("object", object), FACT("thread", call->thread->number),
                 FACT("other_thread", object->created_by));
    finding_add_creation(finding, object);
    finding_end(finding);
}
