#include "tracer/checks/describe.h"

#include <errno.h>
#include <inttypes.h>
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

struct name bytes_name(const struct touch *touch, struct run run)
{
    if (!touch->object.object)
        return name_printf("%" PRIu64 " bytes of host memory at %#" PRIx64, run.end - run.begin, run.begin);
    return name_printf("bytes %" PRIu64 " to %" PRIu64 " of %s", run.begin - touch->object_begin,
                       run.end - 1 - touch->object_begin, memory_name(touch).text);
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

struct finding *finding_at_call(struct call *call, enum finding_kind kind, enum severity severity, struct place other,
                                const char *role)
{
    if (!kind_is_enabled(kind))
        return NULL;
    struct finding *finding = finding_begin(kind, severity, call->api->name, call_place(call), other);
    if (!finding)
        return NULL;
    finding_message(finding, "%s: ", call->function);
    finding_part(finding, role, call_place(call), call->thread->number, "%s", role);
    finding_add_callbacks(finding);
    return finding;
}

void finding_add_creation(struct finding *finding, struct object *object)
{
    if (object)
        finding_part(finding, "created", place_of_stack(object->site->stack), object->created_by, "%s created with %s",
                     object_name(object).text, object->site->function);
}

void finding_add_release(struct finding *finding, struct object *object)
{
    if (object && object->released.bits)
        finding_part(finding, "released", object->released, object->released_by,
                     object->history ? "last reference to %s released" : "%s released", object_name(object).text);
}

void finding_add_history(struct finding *finding, struct object *object)
{
    const struct history *history = object ? object->history : NULL;
    if (!history)
        return;
    for (const struct history_entry *entry = history->entries; entry < history->entries + history->count; entry++) {
        const char *role = entry->is_retain ? "retained" : "released";
        finding_part(finding, role, entry->place, RECORD_NO_THREAD, "%s %u time%s", role, (unsigned)entry->times,
                     entry->times == 1 ? "" : "s");
    }
    if (history->overflowed)
        finding_part(finding, "retained", NOWHERE, RECORD_NO_THREAD, "and retained or released in more places%s",
                     process.options.deep ? "" : ", which --deep shows");
}

void finding_add_command(struct finding *finding, const char *role, const struct origin *origin)
{
    struct name what = command_name(origin);
    if (origin->replayed.bits)
        finding_part(finding, role, origin->place, RECORD_NO_THREAD, "%s recorded", what.text);
    else
        finding_part(finding, role, origin->place, origin->thread, "%s enqueued on %s", what.text,
                     queue_name(origin).text);
    finding_part_actors(finding, queue_label(origin).text, what.text);
    if (origin->replayed.bits)
        finding_part(finding, "replayed", origin->replayed, origin->thread, "and executed on %s",
                     queue_name(origin).text);
}
