#include "report/formats/saved.h"

#include "report/base/escape.h"
#include "report/fingerprint.h"
#include "report/formats/json.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { SAVED_FORMAT = 1, MOST_TIMELINES = 1000, MOST_FRAMES = 4096 };

static void put_timelines(json_t *root, const struct report *report)
{
    json_t *timelines = put_array(root, "timelines");
    foreach (timeline, &report->timelines) {
        json_t *object = add_object(timelines), *samples = put_array(object, "samples");
        put_text(object, "type", timeline->type);
        foreach (sample, &timeline->samples)
            json_array_append_new(samples,
                                  json_pack("[II]", (json_int_t)(sample->seconds * 1e6), (json_int_t)sample->live));
    }
}

static void put_peaks(json_t *root, const struct report *report)
{
    json_t *peaks = put_array(root, "peaks");
    foreach (peak, &report->peaks) {
        json_t *object = add_object(peaks);
        put_text(object, "place", peak->place);
        put_text(object, "type", peak->type);
        put_number(object, "bytes", peak->bytes);
    }
}

static void put_events(json_t *root, const struct report *report)
{
    json_t *events = put_array(root, "events");
    foreach (event, &report->events)
        json_array_append_new(events,
                              json_pack("[iiissIII]", event->type, event->process, event->thread, as_utf8(event->name),
                                        event->queue ? as_utf8(event->queue) : "", (json_int_t)event->id,
                                        (json_int_t)event->begin, (json_int_t)event->end));
}

void write_saved(FILE *out, const struct report *report, const struct saved_run *run)
{
    json_t *root = report_as_json(report, true);
    put_number(root, "saved_format", SAVED_FORMAT);
    put_text(root, "command", report->command);
    put_number(root, "processes", report->processes);
    put_number(root, "incomplete", report->incomplete);
    put_number(root, "program_status", run->program_status);
    put_number(root, "exitcode", run->exitcode);
    put_text(root, "fail_on", severity_name(run->fail_on));
    put_number(root, "baseline", report->baseline);
    put_number(root, "printed", run->printed);
    put_text(root, "job", run->job.name);
    put_number(root, "rank", run->job.rank);
    put_number(root, "ranks", run->job.ranks);
    put_timelines(root, report);
    put_peaks(root, report);
    put_events(root, report);
    dump_json(out, root, JSON_COMPACT);
}

static const char *text_or_empty(const json_t *object, const char *key)
{
    const char *text = get_text(object, key);
    return text ? text : intern("");
}

/* Lines, ids and counts of processes: small enough to add to. */
static int get_small(const json_t *object, const char *key)
{
    uint64_t number = get_number(object, key);
    return number < INT_MAX / 2 ? (int)number : 0;
}

static int get_rank(const json_t *object)
{
    bool known = json_is_integer(json_object_get(object, "rank")) && get_number(object, "rank") < INT_MAX / 2;
    return known ? get_small(object, "rank") : NO_RANK;
}

static enum severity get_severity(const json_t *object, const char *key)
{
    return strcmp(text_or_empty(object, key), severity_name(SEVERITY_WARNING)) == 0 ? SEVERITY_WARNING : SEVERITY_ERROR;
}

/* A frame of another language always has a function and a file. */
static enum record_language get_language(const json_t *frame)
{
    for (enum record_language language = LANGUAGE_NATIVE + 1; language < LANGUAGES; language++)
        if (strcmp(text_or_empty(frame, "language"), language_name(language)) == 0)
            return get_text(frame, "function") && get_text(frame, "file") ? language : LANGUAGE_NATIVE;
    return LANGUAGE_NATIVE;
}

static const struct backtrace *read_trace(const json_t *stack)
{
    struct backtrace *trace = allocate(sizeof *trace);
    trace->excerpt = get_text(stack, "excerpt");
    trace->excerpt_line = get_small(stack, "excerpt_line");
    size_t i;
    json_t *object;
    json_array_foreach (json_object_get(stack, "frames"), i, object) {
        if (i == MOST_FRAMES)
            break;
        const char *file = get_text(object, "file"), *module = text_or_empty(object, "module");
        *list_add(&trace->frames) = (struct frame){.function = get_text(object, "function"),
                                                   .file = file,
                                                   .project_file = file ? get_text(object, "project_file") : NULL,
                                                   .class_name = get_text(object, "class"),
                                                   .module = *module ? module : NULL,
                                                   .offset = get_number(object, "offset"),
                                                   .line = file ? get_small(object, "line") : 0,
                                                   .language = get_language(object),
                                                   .plumbing = get_number(object, "plumbing"),
                                                   .system = !get_number(object, "own")};
    }
    return trace;
}

static stack_list read_stacks(const json_t *owner)
{
    stack_list stacks = {0};
    size_t i;
    json_t *stack;
    json_array_foreach (json_object_get(owner, "stacks"), i, stack)
        *list_add(&stacks) = (struct stack){text_or_empty(stack, "role"),
                                            text_or_empty(stack, "heading"),
                                            text_or_empty(stack, "actor"),
                                            text_or_empty(stack, "subject"),
                                            read_trace(stack),
                                            get_number(stack, "out_of_order")};
    return stacks;
}

static struct former_view read_former_view(const json_t *finding)
{
    if (!json_object_get(finding, "fingerprint_version"))
        return (struct former_view){.fingerprint = get_text(finding, "fingerprint"), .is_all = true};
    json_t *object = json_object_get(finding, "former"), *party;
    struct former_view view = {.subjects = {get_number(object, "warning"), get_number(object, "error")},
                               .native_places = get_number(object, "native_places")};
    size_t i;
    json_array_foreach (json_object_get(object, "parties"), i, party)
        *list_add(&view.parties) = (struct former_stack){get_number(party, "whole"), get_number(party, "shortened")};
    view.fingerprint = former_fingerprint(&view, get_severity(finding, "severity"), 0);
    return view;
}

static struct finding *add_finding(struct report *report, const json_t *object, enum finding_kind kind)
{
    struct finding draft = {.kind = kind,
                            .severity = get_severity(object, "severity"),
                            .api = text_or_empty(object, "api"),
                            .message = text_or_empty(object, "message"),
                            .help = text_or_empty(object, "help"),
                            .test = get_text(object, "test"),
                            .stacks = read_stacks(object),
                            .identity = get_number(object, "identity"),
                            .fingerprint = get_text(object, "fingerprint"),
                            .keeper = get_text(object, "keeper"),
                            .kept_type = text_or_empty(object, "kept_type"),
                            .former = read_former_view(object),
                            .stated_count = get_number(object, "stated_count")};
    /* Identities differ between versions. */
    uint64_t key = identity_across_versions(&draft);
    struct finding *twin = table_get(&report->saved_findings, key);
    if (twin && twin->former.is_all != draft.former.is_all) {
        free(draft.stacks.items);
        free(draft.former.parties.items);
        return twin;
    }
    struct finding *finding = report_finding(report, &draft);
    table_put(&report->saved_findings, key, finding);
    return finding;
}

static enum visibility get_visibility(const json_t *object)
{
    const char *name = text_or_empty(object, "hidden_by");
    if (strcmp(name, hidden_by(SUPPRESSED)) == 0)
        return SUPPRESSED;
    return strcmp(name, hidden_by(IN_BASELINE)) == 0 ? IN_BASELINE : UNJUDGED;
}

/* Returns NULL, or what is wrong. */
static const char *merge_finding(struct report *report, const json_t *object, const struct saved_run *run)
{
    const char *name = text_or_empty(object, "kind");
    enum finding_kind kind;
    char error[256];
    if (!kind_parse(name, strlen(name), &kind, error, sizeof error))
        return intern(error);
    size_t known = report->findings.count, i;
    struct finding *finding = table_get(&report->findings_by_identity, get_number(object, "identity"));
    finding = finding ? finding : add_finding(report, object, kind);
    /* A finding stays hidden only if every run hid it. */
    enum visibility visibility = get_visibility(object);
    bool printed = run->printed && visibility == UNJUDGED;
    /* Each run had all of the baseline to itself, so together they may have hidden more than it holds. */
    if (visibility == IN_BASELINE && run->baseline && run->baseline == report->baseline)
        visibility = UNJUDGED;
    if (report->findings.count > known || (visibility == UNJUDGED && hidden_by(finding->visibility))) {
        finding->visibility = visibility;
        finding->rule = visibility == SUPPRESSED ? text_or_empty(object, "rule") : NULL;
        finding->printed = printed;
    }
    finding->count += get_number(object, "count");
    finding->bytes += get_number(object, "bytes");
    json_t *process;
    json_array_foreach (json_object_get(object, "processes"), i, process)
        *list_add(&finding->origins) =
            (struct origin){text_or_empty(process, "command"), get_small(process, "pid"), get_rank(process)};
    return NULL;
}

static void merge_notes(struct report *report, const json_t *root, bool printed)
{
    size_t i;
    json_t *object;
    for (int topic = 0; topic < NOTE_TOPICS; topic++) {
        json_array_foreach (json_object_get(root, note_keys[topic]), i, object) {
            struct note draft = {
                .message = text_or_empty(object, "message"), .stacks = read_stacks(object), .printed = printed};
            report_note(report, topic, &draft)->count += get_number(object, "count");
        }
    }
}

static void merge_balance(struct report *report, const json_t *root)
{
    size_t i;
    json_t *object;
    json_array_foreach (json_object_get(root, "balance"), i, object) {
        struct balance_row draft = {.api = text_or_empty(object, "api"),
                                    .type = text_or_empty(object, "type"),
                                    .creator = text_or_empty(object, "creator"),
                                    .destroyer = text_or_empty(object, "destroyer")};
        struct balance_row *row = report_balance_row(report, &draft);
        row->created += get_number(object, "created");
        row->live += get_number(object, "live");
    }
    json_array_foreach (json_object_get(root, "peaks"), i, object)
        report_peak(report, (struct peak){text_or_empty(object, "place"), text_or_empty(object, "type"),
                                          get_number(object, "bytes")});
}

static uint64_t number_at(const json_t *array, size_t index)
{
    return json_integer_value(json_array_get(array, index));
}

static const char *text_at(const json_t *array, size_t index)
{
    const char *text = json_string_value(json_array_get(array, index));
    return intern(text ? text : "");
}

/* The clocks of two runs do not line up, so each type keeps the run in which it rose highest. */
static void merge_timeline(struct report *report, const json_t *object)
{
    struct timeline read = {.type = text_or_empty(object, "type")}, *kept = report_timeline(report, read.type);
    size_t i;
    json_t *sample;
    json_array_foreach (json_object_get(object, "samples"), i, sample)
        *list_add(&read.samples) = (struct sample){(double)number_at(sample, 0) / 1e6, number_at(sample, 1)};
    bool higher = timeline_peak(&read) > timeline_peak(kept);
    free(higher ? kept->samples.items : read.samples.items);
    if (higher)
        *kept = read;
}

static void merge_history(struct report *report, const json_t *root)
{
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(root, "timelines"), i, item)
        if (report->timelines.count < MOST_TIMELINES)
            merge_timeline(report, item);
    json_array_foreach (json_object_get(root, "events"), i, item)
        if (number_at(item, 0) < EVENT_TYPES)
            *list_add(&report->events) = (struct event){.type = number_at(item, 0),
                                                        .process = (int)(report->processes + number_at(item, 1)),
                                                        .thread = (int)number_at(item, 2),
                                                        .name = text_at(item, 3),
                                                        .queue = text_at(item, 4),
                                                        .id = number_at(item, 5),
                                                        .begin = number_at(item, 6),
                                                        .end = number_at(item, 7)};
    report->processes = (report->processes + get_small(root, "processes")) % (INT_MAX / 2);
}

static bool merge_findings(struct report *report, const json_t *array, const char *path, const struct saved_run *run)
{
    if (!json_is_array(array))
        return complain("%s: is damaged: a list of findings is missing", path);
    size_t i;
    json_t *object;
    json_array_foreach (array, i, object) {
        const char *fault = merge_finding(report, object, run);
        if (fault)
            return complain("%s: finding %zu: %s", path, i + 1, fault);
    }
    return true;
}

static bool merge(struct report *report, const json_t *root, const char *path, struct saved_run *run)
{
    if (!json_object_get(root, "saved_format"))
        return complain("%s: is not a run saved by xpusan --save", path);
    if (get_number(root, "saved_format") != SAVED_FORMAT)
        return complain("%s: was saved in format %d, and this xpusan reads format %d", path,
                        get_small(root, "saved_format"), SAVED_FORMAT);
    *run = (struct saved_run){.job = {get_text(root, "job"), get_rank(root), get_small(root, "ranks")},
                              .program_status = get_small(root, "program_status") & UINT8_MAX,
                              .exitcode = get_small(root, "exitcode") & UINT8_MAX,
                              .fail_on = get_severity(root, "fail_on"),
                              .printed = get_number(root, "printed"),
                              .baseline = get_number(root, "baseline")};
    report->command = report->command ? report->command : get_text(root, "command");
    report->incomplete |= get_number(root, "incomplete") != 0;
    merge_notes(report, root, run->printed);
    merge_balance(report, root);
    merge_history(report, root);
    return merge_findings(report, json_object_get(root, "findings"), path, run) &&
           merge_findings(report, json_object_get(root, "hidden"), path, run);
}

bool saved_merge(struct report *report, const char *path, struct saved_run *run)
{
    json_t *root = load_json(path);
    bool merged = root && merge(report, root, path, run);
    json_decref(root);
    return merged;
}
