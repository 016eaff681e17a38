/* A kernel may write only inside the memory that it is given, and not at all where that is read-only. */
#include "tracer/deep/stray_writes.h"
#include "tracer/checks/describe.h"
#include "tracer/deep/inspection.h"
#include "tracer/os/other_tools.h"

#include <string.h>

static const uint64_t not_copied = 0xc3d1e5f70b19273d;

void mark_as_not_copied(struct sample *sample)
{
    memcpy(sample->after, &not_copied, smaller(sample->bytes, sizeof not_copied));
    if (sample->before)
        memcpy(sample->before, &not_copied, smaller(sample->bytes, sizeof not_copied));
}

static bool was_copied(const unsigned char *copy, size_t bytes)
{
    return bytes < sizeof not_copied || memcmp(copy, &not_copied, sizeof not_copied) != 0;
}

bool find_stray_write(struct sample *sample)
{
    const unsigned char *before = sample->before ? sample->before : guard_pattern, *after = sample->after;
    tools_ignore_undefined(before, sample->bytes);
    tools_ignore_undefined(after, sample->bytes);
    sample->is_lost = !was_copied(before, sample->bytes) || !was_copied(after, sample->bytes);
    if (sample->is_lost)
        return true;
    if (memcmp(before, after, sample->bytes) == 0)
        return false;
    struct run run = {0, sample->bytes};
    while (before[run.begin] == after[run.begin])
        run.begin++;
    while (before[run.end - 1] == after[run.end - 1])
        run.end--;
    sample->changed = run;
    return true;
}

static bool is_declared_const(const struct sample *sample)
{
    const struct signature *signature = sample->inspection->origin.signature;
    return !touch_is_exact(&sample->touch) && LOAD(signature->known) &&
           signature->parameters[sample->touch.argument].use == PARAMETER_READ;
}

static struct name route_name(const struct sample *sample)
{
    const struct origin *origin = &sample->inspection->origin;
    return touch_is_exact(&sample->touch) ? name_printf("%s of %s", sample->touch.parameter, command_name(origin).text)
                                          : argument_name(origin->signature, sample->touch.argument);
}

static void say_where(struct finding *finding, const struct sample *sample)
{
    int64_t first = sample->from_start + (int64_t)sample->changed.begin;
    int64_t last = sample->from_start + (int64_t)sample->changed.end - 1;
    bool reaches_edge = first < 0 ? sample->changed.begin == 0 : sample->changed.end == sample->bytes;
    finding_rule(finding, sample->kind == SAMPLE_READ_ONLY ? "read-only-written" : "guard-written",
                 FACT("use", route_name(sample).text), FACT("memory", memory_name(&sample->touch).text),
                 FACT("bytes", sample->object_bytes), FACT("first", first), FACT("last", last),
                 FACT("is_before", first < 0), FACT("host_may_write", sample->host_may_write),
                 FACT("may_go_on", sample->kind == SAMPLE_GUARD && reaches_edge));
}

static void report(const struct sample *sample)
{
    const struct origin *origin = &sample->inspection->origin;
    struct object *object = object_recall(sample->touch.object);
    struct finding *finding =
        finding_begin(sample->kind == SAMPLE_READ_ONLY ? KIND_EXTERNAL_MUTATION : KIND_OUT_OF_BOUNDS, SEVERITY_ERROR,
                      origin->api->name, origin->place, object ? place_of_stack(object->site->stack) : NOWHERE);
    if (!finding)
        return;
    finding_facts(finding, FACT("function", origin->function));
    say_where(finding, sample);
    finding_add_command(finding, "enqueued", origin);
    finding_add_creation(finding, object);
    finding_end(finding);
}

/* Other commands and the host have every right to write what is no guard. */
static bool is_the_kernels_doing(const struct sample *sample)
{
    if (sample->kind == SAMPLE_GUARD)
        return true;
    return LOAD(sample->inspection->is_over) && !sample->is_disturbed &&
           !(sample->is_host_memory && is_declared_const(sample));
}

static bool is_same_fault(const struct sample *a, const struct sample *b)
{
    return a->root == b->root && (a->kind == SAMPLE_READ_ONLY) == (b->kind == SAMPLE_READ_ONLY) &&
           (a->from_start < 0) == (b->from_start < 0);
}

/* One memory may be several arguments: the first that is not const takes the blame. */
static const struct sample *best_witness(const struct sample *sample)
{
    const struct sample *best = NULL;
    LIST_EACH (const struct sample, other, sample->inspection->samples, in_inspection)
        if (other->changed.end && is_the_kernels_doing(other) && is_same_fault(sample, other) &&
            (!best || (is_declared_const(best) && !is_declared_const(other))))
            best = other;
    return best;
}

void report_stray_writes(const struct inspection *inspection, const void *context)
{
    LIST_EACH (const struct sample, sample, inspection->samples, in_inspection) {
        if (sample->is_lost && !LOAD(inspection->is_cancelled))
            note_unchecked(NOWHERE, NOWHERE,
                           "the device completes copies without making them, so no stray write is seen");
        if (!sample->changed.end || LOAD(inspection->is_cancelled))
            continue;
        if (context && is_the_kernels_doing(sample))
            signature_resolve(inspection->origin.signature, context);
        if (!is_the_kernels_doing(sample))
            note_unchecked(inspection->origin.place, NOWHERE,
                           "%s was not checked for stray writes, as something else may have written there meanwhile",
                           route_name(sample).text);
        else if (best_witness(sample) == sample)
            report(sample);
    }
}
