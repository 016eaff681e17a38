#include "tracer/events/recordings.h"

#include "tracer/checks/describe.h"
#include "tracer/model/order/dependents.h"
#include "tracer/model/order/event.h"

struct replay {
    struct recording *recording;
    struct link link;
};

void on_record(struct call *call, struct recording *recording)
{
    if (!recording)
        return;
    struct origin *origin = &(call->command = draft_begin(recording->domain, NULL))->origin;
    origin->api = call->api;
    origin->function = call->function;
    origin->place = call_place(call);
}

/* A wait on a renewing event means the signal that it stood for when the wait was recorded. */
static void settle_renewing_waits(const struct recording *recording, struct command *command)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < command->wait_count; i++) {
        const struct object *event = object_recall(command->waits[i]);
        if (!event || event->as_event.kind != EVENT_RENEWING)
            command->waits[kept++] = command->waits[i];
        else if (LOAD(event->as_event.recorded_in) == recording)
            command->waits_for_queue = true;
        else
            command->waits_for_unknown = true;
    }
    command->wait_count = kept;
}

void on_recorded(struct call *call, struct recording *recording, uint32_t label, const uint32_t *after, uint32_t count)
{
    struct command *command = call->command;
    if (!command || !command->is_recorded)
        return;
    call->command = NULL;
    domain_lock(recording->domain);
    settle_renewing_waits(recording, command);
    ARRAY_EACH (held, command->touches)
        object_lasting_ref(object_recall(held->touch.object));
    struct object *event = object_recall(command->origin.event);
    if (event)
        STORE(event->as_event.recorded_in, recording);
    struct recorded *item = recording_add(recording, command, label);
    item->may_outlive_event = event && event->as_event.kind != EVENT_MANUAL;
    for (uint32_t i = 0; after && i < count; i++)
        item->waits_for_queue |= !recording_add_edge(recording, after[i]);
    domain_unlock(recording->domain);
}

void on_recording_edited(struct call *call, struct recording *recording)
{
    if (!recording)
        return;
    STORE(recording->was_edited, true);
    note_unchecked(call_place(call), NOWHERE, "%s changes recorded launches, so their memory went unchecked",
                   call->function);
}

void on_recording_events_replaced(struct recording *recording)
{
    if (!recording)
        return;
    domain_lock(recording->domain);
    for (uint32_t i = 0; i < recording->items.count; i++) {
        struct recorded *item = &recording->items.at[i];
        item->event = object_ref(NULL);
        item->waits.count = 0;
    }
    domain_unlock(recording->domain);
}

void on_recording_idle(struct recording *recording)
{
    if (!recording)
        return;
    domain_lock(recording->domain);
    struct node *end = recording_end(recording);
    if (end && end->state == NODE_PENDING)
        order_seen_complete(&recording->domain->order, end);
    domain_unlock(recording->domain);
}

void on_recording_copied(struct recording *copy, const struct recording *original)
{
    if (!copy || !original)
        return;
    domain_lock(original->domain);
    recording_copy(copy, original);
    domain_unlock(original->domain);
}

/* What the recording has pinned passes, as it is not dead. Returns whether the object is fine. */
static bool is_usable(const struct call *call, struct object_ref ref)
{
    const struct object *object = object_recall(ref);
    if (!ref.object || !object)
        return !ref.object;
    if (!call->api->children_need_parent)
        return !LOAD(object->dead);
    return LOAD(object->references) && (!object->parent || LOAD(object->parent->references));
}

static void report_stored(struct call *call, const struct recorded *item, struct object_ref ref, struct name what,
                          int refusal)
{
    struct name name = name_printf("%s, in a recorded command,", what.text);
    struct object *object = object_recall(ref);
    if (object)
        on_use_object(call, object, name.text, item->place);
    else
        report_forgotten_use(call, name.text, item->place, refusal);
}

/* For memory that is gone. Resolving a scanned signature calls no driver, so the lock may be held. */
static RARELY_CALLED bool is_surely_needed(struct call *call, const struct recording *recording,
                                           const struct recorded *item, const struct touch *touch)
{
    if (touch->parameter || (!item->signature->is_scanned && touch->argument < item->signature->count))
        return true;
    signature_resolve(item->signature, recording->domain->context);
    enum certainty need = touch_need(item->signature, touch);
    if (need == CERTAINTY_DECLARED)
        report_doubtful_use(call, object_recall(touch->object), argument_name(item->signature, touch->argument).text,
                            item->place);
    return need == CERTAINTY_KNOWN;
}

static void check_stored(struct call *call, const struct recording *recording, const struct recorded *item, int refusal)
{
    if (!item->may_outlive_event && !is_usable(call, item->event))
        report_stored(call, item, item->event, name_printf("the event of %s", item->function), refusal);
    PART_EACH (i, item->waits)
        if (!is_usable(call, recording->waits.at[i]))
            report_stored(call, item, recording->waits.at[i], name_printf("a wait of %s", item->function), refusal);
    if (recording->was_edited && item->kernel.object)
        return;
    if (!is_usable(call, item->kernel))
        report_stored(call, item, item->kernel, name_printf("the kernel of %s", item->function), refusal);
    PART_EACH (i, item->touches) {
        const struct touch *touch = &recording->touches.at[i];
        if (!is_usable(call, touch->object) && is_surely_needed(call, recording, item, touch))
            report_stored(call, item, touch->object,
                          recording->stored_as ? name_printf("%s", recording->stored_as)
                          : touch->parameter   ? name_printf("%s of %s", touch->parameter, item->function)
                                               : argument_name(item->signature, touch->argument),
                          refusal);
    }
}

void on_recording_use(struct call *call, struct recording *recording, int refusal)
{
    if (!recording)
        return;
    domain_lock(recording->domain);
    ARRAY_EACH (item, recording->items)
        check_stored(call, recording, item, refusal);
    domain_unlock(recording->domain);
}

/* The copies may run before they are entered. What they write must not count as the host's change to a source, and they
 * may tell another thread that they have run. */
static void expect_copies(struct recording *recording, struct command *command)
{
    domain_lock(command->domain);
    recording_add_host_writes(recording, command);
    LIST_EACH (struct access, access, command->accesses, in_command)
        access_expect_on_host(access);
    command_drop_accesses(command);
    if (recording->told_of) {
        command->touches_any_memory = true;
        command_tell_early(command, true);
    }
    domain_unlock(command->domain);
}

void on_replay(struct call *call, struct recording *recording, int refusal)
{
    count_launch(call->thread);
    struct command *command = call->command;
    if (!command)
        return;
    if (!recording || recording->domain != command->domain) {
        command->waits_for_unknown = command->touches_any_memory = true;
        return;
    }
    on_recording_use(call, recording, refusal);
    if (!call->api->events_come_first)
        expect_copies(recording, command);
    struct replay *replay = arena_alloc(sizeof *replay);
    replay->recording = recording;
    list_append(&command->replays, &replay->link);
}

static struct queue *lane_for(struct recording *recording, const struct command *outer)
{
    bool runs_alone = outer->queue->in_order || outer->holds_back_queue;
    bool follows_last = runs_alone && recording->lane && recording->lane_queue_number == outer->origin.queue_number &&
                        recording->lane_queue_type == outer->origin.queue_type;
    if (!follows_last) {
        queue_drop(recording->lane);
        recording->lane = queue_new(recording->in_order, false);
        recording->lane->starts_in_order = outer->queue->starts_in_order;
        recording->lane->runs_alone = runs_alone;
        recording->lane_queue_number = outer->origin.queue_number;
        recording->lane_queue_type = outer->origin.queue_type;
    }
    return recording->lane;
}

static void enter_copy(const struct command *outer, struct command *copy)
{
    command_count_activity(copy);
    command_expect_on_host(copy);
    if (!copy->origin.api->events_come_first)
        take_source_checksums(copy);
    command_submit(copy);
    if (!command_needs_its_list(copy))
        return;
    struct object *event = object_if_alive(outer->origin.event);
    dependents_add(object_if_alive(outer->owner), copy);
    dependents_add(event && event->as_event.kind == EVENT_MANUAL ? event : NULL, copy);
}

/* Takes the command that the execution comes after, and returns the one that ends it. */
static struct command *execute(const struct command *outer, struct recording *recording, struct command *before)
{
    struct queue *lane = lane_for(recording, outer);
    struct command *begin = command_new_marker(outer, lane);
    begin->holds_back_queue = true;
    command_enter_after(begin, &before, 1);
    command_drop(before);
    command_drop(begin);

    size_t bytes = ((size_t)recording->items.count + recording->edges.count) * sizeof(struct command *);
    struct command **copies = arena_alloc(bytes), **edges = copies + recording->items.count;
    for (uint32_t i = 0; i < recording->items.count; i++) {
        const struct recorded *item = &recording->items.at[i];
        PART_EACH (edge, item->edges)
            edges[edge] = copies[recording->edges.at[edge]];
        copies[i] = recording_make_command(recording, item, &outer->origin);
        copies[i]->after = edges + item->edges.first;
        copies[i]->after_count = item->edges.count;
        copies[i]->ran_from = i < larger(recording->run_by_call, recording->told_of) ? outer->node.overlaps_from : 0;
        enter_copy(outer, copies[i]);
        if (i + 1 == recording->run_by_call)
            order_seen_complete(&outer->domain->order, &copies[i]->node);
    }
    for (uint32_t i = 0; i < recording->items.count; i++)
        command_drop(copies[i]);
    arena_free(copies, bytes);

    struct command *end = command_new_marker(outer, lane);
    end->waits_for_queue = true;
    command_enter(end, false);
    return end;
}

void replay_enter(struct command *command)
{
    struct command *last = command_new_marker(command, command->queue);
    last->node.overlaps_from = command->node.overlaps_from;
    last->waits_for_queue = command->waits_for_queue;
    last->waits_for_unknown = command->waits_for_unknown;
    for (uint32_t i = 0; i < command->wait_count; i++)
        command_add_wait(last, command->waits[i]);
    command->wait_count = 0;
    command->waits_for_unknown = false;
    command_submit(last);
    command->prologue = command_of(order_hold(&last->node));
    LIST_EACH (const struct replay, replay, command->replays, link)
        last = execute(command, replay->recording, last);
    command_enter_after(command, &last, 1);
    command_drop(last);
}

void replay_discard(struct command *command)
{
    if (command->prologue)
        command_drop(command->prologue);
    command->prologue = NULL;
    for (struct replay *replay; (replay = LIST_ITEM(command->replays.first, struct replay, link));) {
        list_remove(&command->replays, &replay->link);
        arena_free(replay, sizeof *replay);
    }
}
