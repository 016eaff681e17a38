#include "report/model.h"

#include "report/base/files.h"
#include "report/fingerprint.h"
#include "report/symbols/cudart.h"
#include "tracer/options/libraries.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SAMPLES = 512, MOST_SHOWN_PEAKS = 100 };

const char *language_name(enum record_language language)
{
    static const char *const names[LANGUAGES] = {[LANGUAGE_PYTHON] = "python", [LANGUAGE_KERNEL] = "kernel"};
    return names[language];
}

/* What follows site-packages or dist-packages, or NULL. */
static const char *path_in_packages(const char *path)
{
    const char *folder = path ? strstr(path, "/site-packages/") : NULL;
    folder = folder || !path ? folder : strstr(path, "/dist-packages/");
    return folder ? strchr(folder + 1, '/') + 1 : NULL;
}

const char *frame_package(const struct frame *frame)
{
    const char *path = path_in_packages(frame->language ? frame->file : frame->module);
    return path ? intern_part(path, strcspn(path, "/.")) : NULL;
}

const char *frame_path(const struct frame *frame)
{
    if (frame->project_file)
        return frame->project_file;
    if (frame->language)
        return path_in_packages(frame->file) ? path_in_packages(frame->file) : frame->file;
    const char *include = frame->system ? strstr(frame->file, "/include/") : NULL;
    return include ? include + strlen("/include/") : frame->file;
}

const char *qualified_function(const struct frame *frame)
{
    return frame->class_name ? format("%s.%s", frame->class_name, frame->function) : frame->function;
}

bool has_python_frames(const struct backtrace *trace)
{
    foreach (frame, &trace->frames)
        if (frame->language == LANGUAGE_PYTHON)
            return true;
    return false;
}

bool frame_starts_up(const struct frame *frame)
{
    return library_is(frame->module, LIBRARY_STARTS_UP) || (frame->function && strcmp(frame->function, "_start") == 0);
}

const struct frame *own_frame(const struct backtrace *trace)
{
    foreach (frame, &trace->frames)
        if (!frame->system)
            return frame;
    return NULL;
}

const char *own_source_line(const struct backtrace *trace)
{
    const struct frame *own = own_frame(trace);
    const char *text = own && own->line >= trace->excerpt_line ? trace->excerpt : NULL;
    for (int line = trace->excerpt_line; text && line < own->line; line++) {
        text = strchr(text, '\n');
        text = text ? text + 1 : NULL;
    }
    if (!text)
        return NULL;
    text += strspn(text, " ");
    return intern_part(text, strcspn(text, "\n"));
}

const struct stack *finding_stack(const struct finding *finding)
{
    foreach (stack, &finding->stacks)
        if (own_frame(stack->trace))
            return stack;
    foreach (stack, &finding->stacks)
        if (stack->trace->frames.count)
            return stack;
    return NULL;
}

const struct frame *first_actor(const struct backtrace *trace)
{
    foreach (frame, &trace->frames)
        if (!frame->plumbing && !(frame == trace->frames.items && cudart_call(trace)))
            return frame > trace->frames.items && library_is(frame->module, LIBRARY_STARTS_UP) ? NULL : frame;
    return NULL;
}

const struct frame *finding_place(const struct finding *finding)
{
    const struct stack *stack = finding_stack(finding);
    if (!stack)
        return NULL;
    const struct frame *place = own_frame(stack->trace) ? own_frame(stack->trace) : first_actor(stack->trace);
    return place ? place : stack->trace->frames.items;
}

size_t finding_parties(const struct finding *finding)
{
    size_t most = finding->kind == KIND_QUEUE_RACE || finding->kind == KIND_CONCURRENT_USE ? 2 : 1;
    return finding->kind == KIND_LOCK_ORDER || finding->stacks.count < most ? finding->stacks.count : most;
}

const char *calling_library(const struct backtrace *trace)
{
    const struct frame *caller = first_actor(trace);
    if (caller && caller->system && caller->language)
        return frame_package(caller);
    if (!caller || !caller->system || !caller->module || !strstr(base_name(caller->module), ".so"))
        return NULL;
    /* A header's inline function is compiled into the user's own module. */
    foreach (frame, &trace->frames)
        if (!frame->system && frame->module == caller->module)
            return NULL;
    return base_name(caller->module);
}

const char *finding_owner(const struct finding *finding)
{
    return finding->kind == KIND_HANDLE_LEAK && finding->stacks.count ? calling_library(finding->stacks.items->trace)
                                                                      : NULL;
}

const char *origin_name(const struct origin *origin)
{
    const char *rank = origin->rank == NO_RANK ? "" : format("rank %d, ", origin->rank);
    return format("%sprocess %d (%s)", rank, origin->pid, origin->command);
}

size_t count_findings(const struct report *report, enum visibility visibility)
{
    size_t count = 0;
    foreach (finding, &report->findings)
        count += (*finding)->visibility == visibility;
    return count;
}

size_t count_shown(const struct report *report, enum severity lowest)
{
    size_t count = 0;
    foreach (finding, &report->findings)
        count += (*finding)->visibility == SHOWN && (*finding)->severity >= lowest;
    return count;
}

static void *copy_of(const void *draft, size_t size)
{
    return memcpy(allocate(size), draft, size);
}

static void add_to_test(struct report *report, struct finding *finding, const char *test)
{
    if (!test || finding->kind == KIND_HANDLE_LEAK)
        return;
    finding_list *found = table_get(&report->findings_by_test, (uintptr_t)test);
    if (!found)
        table_put(&report->findings_by_test, (uintptr_t)test, found = allocate(sizeof *found));
    foreach (other, found)
        if (*other == finding)
            return;
    *list_add(found) = finding;
}

/* A command of one test may meet a call of the next, and either may be the finding's own place. */
static void add_to_tests(struct report *report, struct finding *finding, const struct finding *draft)
{
    add_to_test(report, finding, draft->test);
    foreach (stack, &draft->stacks)
        add_to_test(report, finding, stack->trace->test);
}

struct finding *report_finding(struct report *report, struct finding *draft)
{
    draft->identity = draft->identity ? draft->identity : finding_identity(draft);
    struct finding *finding = table_get(&report->findings_by_identity, draft->identity);
    if (finding) {
        add_to_tests(report, finding, draft);
        free(draft->stacks.items);
        free(draft->about.items);
        return finding;
    }
    finding = copy_of(draft, sizeof *draft);
    finding->count = finding->bytes = 0;
    if (!draft->fingerprint) {
        finding->fingerprint = finding_fingerprint(draft);
        finding->former = former_view_of(draft);
    }
    table_put(&report->findings_by_identity, finding->identity, finding);
    add_to_tests(report, finding, draft);
    return *list_add(&report->findings) = finding;
}

struct note *report_note(struct report *report, enum note_topic topic, struct note *draft)
{
    uint64_t identity = hash_text(hash_number(0, topic), draft->message);
    foreach (stack, &draft->stacks)
        identity = hash_number(identity, backtrace_identity(stack->trace));
    struct note *note = table_get(&report->notes_by_identity, identity);
    if (note) {
        free(draft->stacks.items);
        return note;
    }
    note = copy_of(draft, sizeof *draft);
    note->count = 0;
    table_put(&report->notes_by_identity, identity, note);
    return *list_add(&report->notes[topic]) = note;
}

void report_unchecked(struct report *report, const char *message)
{
    report_note(report, NOTE_UNCHECKED, &(struct note){.message = message})->count++;
}

struct balance_row *report_balance_row(struct report *report, const struct balance_row *draft)
{
    uint64_t name =
        hash_text(hash_text(hash_text(hash_text(0, draft->api), draft->type), draft->creator), draft->destroyer);
    struct balance_row *row = table_get(&report->balance_by_name, name);
    if (row)
        return row;
    row = copy_of(draft, sizeof *draft);
    row->created = row->live = 0;
    table_put(&report->balance_by_name, name, row);
    return *list_add(&report->balance) = row;
}

balance_list balance_by_type(const struct report *report)
{
    balance_list types = {0};
    /* With room for every row, the sums never move. */
    types.items = allocate(report->balance.count * sizeof *types.items);
    struct table sums = {0};
    foreach (row, &report->balance) {
        uint64_t name = hash_text(hash_text(0, (*row)->api), (*row)->type);
        struct balance_row *sum = table_get(&sums, name);
        if (!sum) {
            sum = &types.items[types.count++];
            *sum = (struct balance_row){.api = (*row)->api, .type = (*row)->type};
            table_put(&sums, name, sum);
        }
        sum->created += (*row)->created;
        sum->live += (*row)->live;
    }
    table_free(&sums);
    return types;
}

struct timeline *report_timeline(struct report *report, const char *type)
{
    foreach (timeline, &report->timelines)
        if (timeline->type == type)
            return timeline;
    struct timeline *timeline = list_add(&report->timelines);
    timeline->type = type;
    return timeline;
}

void report_peak(struct report *report, struct peak peak)
{
    uint64_t key = hash_text(hash_text(0, peak.place), peak.type);
    if (!table_get(&report->peaks_by_place, key)) {
        *list_add(&report->peaks) = peak;
        table_put(&report->peaks_by_place, key, (void *)report->peaks.count);
    }
    struct peak *known = &report->peaks.items[(uintptr_t)table_get(&report->peaks_by_place, key) - 1];
    known->bytes = peak.bytes > known->bytes ? peak.bytes : known->bytes;
}

static int by_bytes(const void *a, const void *b)
{
    const struct peak *left = a, *right = b;
    return left->bytes == right->bytes ? strcmp(left->place, right->place) : left->bytes < right->bytes ? 1 : -1;
}

peak_list highest_peaks(const struct report *report)
{
    peak_list peaks = {0};
    foreach (peak, &report->peaks)
        *list_add(&peaks) = *peak;
    list_sort(&peaks, by_bytes);
    peaks.count = peaks.count < MOST_SHOWN_PEAKS ? peaks.count : MOST_SHOWN_PEAKS;
    return peaks;
}

uint64_t timeline_peak(const struct timeline *timeline)
{
    uint64_t peak = 0;
    foreach (sample, &timeline->samples)
        peak = sample->live > peak ? sample->live : peak;
    return peak;
}

/* Of the samples in one slice of the run, the highest stays. */
static void thin_out(struct timeline *timeline, double seconds)
{
    struct sample *samples = timeline->samples.items;
    double slice = 2 * seconds / MOST_SAMPLES;
    size_t kept = 1;
    for (size_t i = 1; i < timeline->samples.count; i++) {
        if ((long)(samples[i].seconds / slice) != (long)(samples[kept - 1].seconds / slice))
            samples[kept++] = samples[i];
        else if (samples[i].live > samples[kept - 1].live)
            samples[kept - 1] = samples[i];
    }
    timeline->samples.count = kept;
}

void report_sample(struct report *report, double seconds)
{
    balance_list types = balance_by_type(report);
    foreach (row, &types) {
        struct timeline *timeline = report_timeline(report, row->type);
        if (timeline->samples.count >= MOST_SAMPLES)
            thin_out(timeline, seconds);
        *list_add(&timeline->samples) = (struct sample){seconds, row->live};
    }
    free(types.items);
}
