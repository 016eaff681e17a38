#include "tracer/checks/describe.h"

#include "tracer/model/threads/callback.h"
#include "tracer/options/libraries.h"
#include "tracer/os/module.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct name name_printf(const char *format, ...)
{
    struct name name;
    int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    errno = saved_errno;
    return name;
}

struct name object_name(struct object *object)
{
    if (!object)
        return (struct name){""};
    return name_printf("%s %s%u", object->type->noun, object->type->prefix, object_number(object));
}

struct name queue_label(const struct origin *origin)
{
    return origin->queue_type ? name_printf("%s%u", origin->queue_type->prefix, origin->queue_number)
                              : (struct name){"host"};
}

struct name queue_name(const struct origin *origin)
{
    return name_printf("%s %s", origin->queue_type ? origin->queue_type->noun : "the", queue_label(origin).text);
}

struct name command_name(const struct origin *origin)
{
    return origin->signature ? name_printf("kernel %s", origin->signature->name) : name_printf("%s", origin->function);
}

struct name argument_name(const struct signature *signature, uint32_t index)
{
    if (signature->is_scanned || index >= signature->count) {
        const struct parameter *word = &signature->parameters[index];
        struct name member =
            word->is_member ? name_printf(" (the pointer at byte %u)", word->offset) : (struct name){""};
        return name_printf("argument %u%s of kernel %s", word->argument, member.text, signature->name);
    }
    if (LOAD(signature->known) && signature->parameters[index].name[0])
        return name_printf("argument %u (%s) of kernel %s", index, signature->parameters[index].name, signature->name);
    return name_printf("argument %u of kernel %s", index, signature->name);
}

struct name memory_name(const struct touch *touch)
{
    struct object *object = object_recall(touch->object);
    if (object)
        return object_name(object);
    return name_printf(touch->object.object ? "a memory object that has been released" : "host memory");
}

struct name accessor_name(const struct origin *origin, const struct touch *touch)
{
    return touch->parameter ? name_printf("%s", origin->function) : argument_name(origin->signature, touch->argument);
}

const char *mode_verb(enum access_mode mode)
{
    static const char *const verbs[] = {[ACCESS_KEEPS] = "uses",
                                        [ACCESS_READS] = "reads",
                                        [ACCESS_MAY_WRITE] = "may write",
                                        [ACCESS_WRITES] = "writes",
                                        [ACCESS_FREES] = "frees"};
    return verbs[mode];
}

bool stack_passes_through(const struct stack *stack, unsigned traits)
{
    for (uint32_t i = 0; i < stack->native->depth; i++)
        if (module_frame_is(stack->native->frames[i], traits))
            return true;
    return false;
}

struct finding *finding_at_call(struct call *call, enum finding_kind kind, enum severity severity, struct place other,
                                const char *role)
{
    if (!kind_is_enabled(kind))
        return NULL;
    struct finding *finding = finding_begin(kind, severity, call->api->name, call_place(call), other);
    if (!finding)
        return NULL;
    finding_facts(finding, FACT("function", call->function));
    finding_part(finding, role, call_place(call), call->thread->number);
    finding_add_callbacks(finding);
    return finding;
}

void finding_add_callbacks(struct finding *finding)
{
    struct thread *thread = thread_self();
    for (unsigned depth = callback_depth(thread); depth-- > 0;) {
        const struct callback *callback = thread->callbacks[depth].callback;
        finding_part(finding, "registered/callback", callback->registered, callback->thread,
                     FACT("callback", callback->kind->description), FACT("run_by", thread->callbacks[depth].run_by),
                     FACT("registrar", callback->registered_with));
    }
}

void finding_add_bytes(struct finding *finding, const struct touch *touch, struct run run)
{
    if (touch->object.object)
        finding_facts(finding, FACT("memory", memory_name(touch).text), FACT("first", run.begin - touch->object_begin),
                      FACT("last", run.end - 1 - touch->object_begin));
    else
        finding_facts(finding, FACT("address", (void *)run.begin), FACT("bytes", run.end - run.begin));
}

void finding_add_creation(struct finding *finding, struct object *object)
{
    if (object)
        finding_part(finding, "created/creation", place_of_stack(object->site->stack), object->created_by,
                     OBJECT_FACT("object", object), FACT("creator", object->site->function));
}

void finding_add_release(struct finding *finding, struct object *object)
{
    if (object && object->released.bits)
        finding_part(finding, "released/release", object->released, object->released_by, OBJECT_FACT("object", object),
                     FACT("was_retained", object->history != NULL));
}

void finding_add_history(struct finding *finding, struct object *object)
{
    const struct history *history = object ? object->history : NULL;
    if (!history)
        return;
    for (const struct history_entry *entry = history->entries; entry < history->entries + history->count; entry++)
        finding_part(finding, entry->is_retain ? "retained/history" : "released/history", entry->place,
                     RECORD_NO_THREAD, FACT("times", (unsigned)entry->times));
    if (history->overflowed)
        finding_part(finding, "retained/more-history", NOWHERE, RECORD_NO_THREAD, FACT("deep", process.options.deep));
}

void finding_add_command(struct finding *finding, const char *role, const struct origin *origin)
{
    bool is_recorded = origin->replayed.bits;
    finding_part(finding, name_printf("%s/command", role).text, origin->place,
                 is_recorded ? RECORD_NO_THREAD : origin->thread, FACT("subject", command_name(origin).text),
                 FACT("actor", queue_label(origin).text), FACT("queue", queue_name(origin).text),
                 FACT("is_recorded", is_recorded), FACT("out_of_order", (bool)origin->is_out_of_order));
    if (is_recorded)
        finding_part(finding, "replayed/replay", origin->replayed, origin->thread,
                     FACT("queue", queue_name(origin).text));
}
