/* A kernel stores its arguments, so threads that share one can launch it with each other's. */
#include "tracer/checks/describe.h"
#include "tracer/checks/locks/checks.h"
#include "tracer/model/objects/kernel.h"

void note_shared_launch(struct call *call, struct object *object)
{
    struct kernel *kernel = object->as_kernel;
    kernel->launcher.thread = call->thread;
    kernel->launcher.place = call_place(call);
    kernel->launcher.may_tell = call->api->events_come_first || !call->command || call->command->touches_host;
    STORE(model_of(call->thread)->launching, kernel);
    call->unusual = true;
    if (process.options.deep)
        check_kernel_is_protected(call, object, true);
}

/* The two calls overlap, so no hand-over lies between them. */
static void report_set_during_launch(struct call *call, struct object *object, const struct argument *argument)
{
    const struct kernel *kernel = object->as_kernel;
    struct finding *finding =
        finding_at_call(call, KIND_CONCURRENT_USE, kernel->launcher.may_tell ? SEVERITY_WARNING : SEVERITY_ERROR,
                        kernel->launcher.place, "overwritten");
    if (!finding)
        return;
    finding_rule(finding, "set-during-launch", FACT("thread", call->thread->number),
                 FACT("other_thread", argument->set.thread),
                 FACT("argument", argument_name(kernel->signature, argument - kernel->arguments).text));
    finding_part(finding, "launched", kernel->launcher.place, argument->set.thread);
    finding_add_creation(finding, object);
    finding_end(finding);
}

void note_argument_replaced(struct call *call, struct object *object, struct argument *argument, uint64_t value)
{
    struct kernel *kernel = object->as_kernel;
    struct thread *thread = call->thread;
    const struct thread *launcher = kernel->launcher.thread;
    const struct setting *old = &argument->set;
    bool replaces_anothers = old->place.bits && old->thread != thread->number && old->value != value;
    kernel->is_shared |= replaces_anothers;
    if (replaces_anothers && launcher && launcher->number == old->thread &&
        LOAD(model_of(launcher)->launching) == kernel)
        report_set_during_launch(call, object, argument);
    bool loser_has_launched =
        argument->launch_since.place.bits && argument->launch_since.moment.thread == argument->lost.thread;
    if (argument->lost.thread == thread->number || loser_has_launched)
        argument->lost.place = NOWHERE;
    if (replaces_anothers && old->launches == kernel->launches) {
        argument->lost = *old;
        argument->launch_since.place = NOWHERE;
    }
    if (argument->lost.place.bits)
        argument->replaced = handover_moment(thread);
}

/* Two threads have launched with the value of one of them. */
struct mix_up {
    struct origin launch; /* the loser's. It holds the signature while it is `suspected` */
    struct setting lost, set;
    uint32_t index;
    struct object_ref kernel, buffer; /* the second is the loser's */
    uint64_t launches;                /* in the context, with those two */
    struct kernel_use read;           /* of that buffer, if nothing had written it since */
};

static FORK_RESET struct lock suspected_lock;
static FORK_RESET struct mix_up suspected, harmful; /* the second is the first to be `read` */
FORK_RESET const struct object *buffer_left_out;

static void report_mix_up(const struct mix_up *mix_up)
{
    const struct origin *launch = &mix_up->launch;
    bool was_read = mix_up->read.place.bits;
    struct finding *finding = finding_begin(KIND_CONCURRENT_USE, was_read ? SEVERITY_ERROR : SEVERITY_WARNING,
                                            launch->api->name, launch->place, NOWHERE);
    if (!finding)
        return;
    finding_rule(finding, "argument-replaced", FACT("function", launch->function), FACT("thread", mix_up->lost.thread),
                 FACT("other_thread", mix_up->set.thread),
                 FACT("argument", argument_name(launch->signature, mix_up->index).text));
    finding_part(finding, "launched", launch->place, mix_up->lost.thread);
    if (!was_read && thread_self()->number == mix_up->lost.thread)
        finding_add_callbacks(finding);
    finding_part(finding, "set", mix_up->lost.place, mix_up->lost.thread);
    finding_part(finding, "overwritten", mix_up->set.place, mix_up->set.thread);
    if (was_read)
        finding_part(finding, "read", mix_up->read.place, mix_up->read.moment.thread,
                     OBJECT_FACT("object", object_recall(mix_up->buffer)));
    finding_add_creation(finding, object_recall(mix_up->kernel));
    finding_end(finding);
}

/* Only the latest is followed. Returns the one before, whose signature the caller drops. */
static struct mix_up suspect_instead(struct mix_up mix_up)
{
    lock_take(&suspected_lock);
    struct mix_up former = suspected;
    suspected = mix_up;
    STORE(buffer_left_out, mix_up.buffer.object);
    lock_drop(&suspected_lock);
    return former;
}

/* Whether the program fetches the result of a launch that never got the buffer, which nothing else can have made. */
void check_result_was_made(struct call *call, struct object *buffer, enum access_mode mode)
{
    struct mix_up mix_up = suspect_instead((struct mix_up){0});
    struct signature *signature = mix_up.launch.signature;
    if (mode == ACCESS_READS && mix_up.buffer.object == buffer && mix_up.buffer.generation == buffer->generation &&
        activity_count(&domain_of(buffer)->kernels, false) == mix_up.launches &&
        signature_resolve(signature, buffer->context->handle) &&
        touch_mode(&mix_up.launch, &(struct touch){.argument = mix_up.index, .mode = buffer->as_memory.kernel_mode}) >=
            ACCESS_MAY_WRITE) {
        mix_up.read = (struct kernel_use){{.thread = call->thread->number}, call_place(call)};
        lock_take(&suspected_lock);
        if (!harmful.read.place.bits)
            harmful = mix_up, signature = NULL;
        lock_drop(&suspected_lock);
    }
    signature_drop(signature);
}

/* Threads can hand a kernel over unseen, and the reader may want the buffer's old bytes. Such a program makes the same
 * calls as a faulty one, so only its own failure is evidence. */
void check_failure_by_mix_up(void)
{
    lock_take(&suspected_lock);
    struct mix_up mix_up = harmful;
    lock_drop(&suspected_lock);
    if (mix_up.read.place.bits)
        report_mix_up(&mix_up);
}

/* A thread may prepare a launch for another. So it counts only once both have launched with the value of one of them.
 * If they ran the same code and no hand-over was seen, each seems to have meant its own. One by a lock is not followed,
 * but the thread would have had to let go of one since it set its value. */
void check_own_argument(struct call *call, struct object *kernel, uint32_t index)
{
    struct argument *argument = &kernel->as_kernel->arguments[index];
    struct setting lost = argument->lost, set = argument->set;
    struct kernel_use earlier = argument->launch_since;
    bool is_loser = lost.thread == call->thread->number;
    if (!is_loser && set.thread != call->thread->number)
        return;
    bool both_launched = earlier.place.bits && (earlier.moment.thread == lost.thread) != is_loser;
    bool is_handed_over = handover_orders(is_loser ? argument->replaced : earlier.moment, call->thread);
    bool was_cleared = argument->is_memory && !lost.value;
    struct kernel_use launch = argument->launch_since =
        (struct kernel_use){handover_moment(call->thread), call_place(call)};
    if (both_launched || (is_loser && is_handed_over))
        argument->lost.place = NOWHERE;
    if (!both_launched || was_cleared || lost.value == set.value || (is_handed_over && !is_loser))
        return;
    struct mix_up mix_up = {
        {call->api, call->function, is_loser ? launch.place : earlier.place, .signature = kernel->as_kernel->signature},
        lost,
        set,
        index,
        .kernel = object_ref(kernel)};
    report_mix_up(&mix_up);
    bool is_same_code = lost.place.bits == set.place.bits && earlier.place.bits == launch.place.bits;
    bool has_unlocked = locks_of(call->thread)->unlocks != (is_loser ? lost : set).unlocks;
    const struct object *given = argument->is_memory ? object_recall(argument->object) : NULL;
    struct object *buffer = given ? object_find(call->thread, given->type, (const void *)lost.value) : NULL;
    if (!is_same_code || is_handed_over || has_unlocked || !buffer || !domain_of(buffer))
        return;
    mix_up.buffer = object_ref(buffer);
    mix_up.launches = activity_count(&domain_of(buffer)->kernels, false) + 1;
    signature_hold(mix_up.launch.signature);
    signature_drop(suspect_instead(mix_up).launch.signature);
}

static void report_unprotected(struct call *call, struct object *kernel, bool launches, const struct kernel_use *other)
{
    struct finding *finding =
        finding_at_call(call, KIND_CONCURRENT_USE, SEVERITY_WARNING, other->place, launches ? "launched" : "set");
    if (!finding)
        return;
    bool other_launched = other == &kernel->as_kernel->last_launch;
    finding_rule(finding, "unprotected-kernel", FACT("thread", call->thread->number),
                 FACT("other_thread", other->moment.thread), OBJECT_FACT("object", kernel),
                 FACT("kernel", kernel->as_kernel->signature->name));
    finding_part(finding, other_launched ? "launched/last-launch" : "set/last-set", other->place, other->moment.thread);
    finding_add_creation(finding, kernel);
    finding_end(finding);
}

/* Launches alone do not conflict: only setting an argument is not thread-safe. */
void check_kernel_is_protected(struct call *call, struct object *object, bool launches)
{
    struct kernel *kernel = object->as_kernel;
    const struct kernel_use *rival = NULL;
    if (!launches && !handover_orders(kernel->last_launch.moment, call->thread))
        rival = &kernel->last_launch;
    else if (!handover_orders(kernel->last_set.moment, call->thread))
        rival = &kernel->last_set;
    if (rival) {
        if (!handover_was_seen_complete(kernel->last_launch.moment.stamp))
            report_unprotected(call, object, launches, rival);
        kernel->last_set = kernel->last_launch = (struct kernel_use){0}; /* either way it has changed hands */
    }
    struct kernel_use use = {handover_moment(call->thread), call_place(call)};
    *(launches ? &kernel->last_launch : &kernel->last_set) = use;
    if (launches && call->command)
        call->command->launch_stamp = use.moment.stamp;
}
