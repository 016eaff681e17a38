#include "report/formats/json.h"

#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/formats/formats.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_JSON = 256 << 20 };

const char *const note_keys[NOTE_TOPICS] = {
    [NOTE_UNCHECKED] = "unchecked", [NOTE_WAIT] = "waits", [NOTE_GROWTH] = "leak_checks"};

const char *hidden_by(enum visibility visibility)
{
    return visibility == SUPPRESSED ? "suppression" : visibility == IN_BASELINE ? "baseline" : NULL;
}

static json_t *put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) != 0)
        out_of_memory();
    return value;
}

void put_text(json_t *object, const char *key, const char *text)
{
    if (text)
        put(object, key, json_string_nocheck(as_utf8(text)));
}

void put_number(json_t *object, const char *key, uint64_t number)
{
    put(object, key, json_integer((json_int_t)number));
}

json_t *put_object(json_t *object, const char *key)
{
    return put(object, key, json_object());
}

json_t *put_array(json_t *object, const char *key)
{
    return put(object, key, json_array());
}

json_t *add_object(json_t *array)
{
    json_t *object = json_object();
    if (json_array_append_new(array, object) != 0)
        out_of_memory();
    return object;
}

const char *get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? intern(text) : NULL;
}

uint64_t get_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

void dump_json(FILE *out, json_t *value, size_t flags)
{
    if (json_dumpf(value, out, flags) != 0 && !ferror(out))
        out_of_memory();
    fputc('\n', out);
    json_decref(value);
}

json_t *load_json(const char *path)
{
    struct bytes content;
    if (!read_text(path, LARGEST_JSON, &content))
        return NULL;
    json_error_t error;
    errno = 0;
    json_t *value = json_loadb(content.data, content.size, 0, &error);
    if (!value && !content.data[strspn(content.data, " \t\r\n")])
        complain("%s:1: is empty, and should be JSON", path);
    else if (!value && errno == ENOMEM) /* Jansson gives no cause, or a wrong one */
        complain("cannot read %s: %s", path, strerror(ENOMEM));
    else if (!value)
        complain("%s:%d: is not JSON: %s", path, error.line, error.text);
    free(content.data);
    return value;
}

static void put_place(json_t *object, const struct frame *frame, const char *file)
{
    put_text(object, "function", frame->function);
    put_text(object, "file", file);
    if (frame->line)
        put_number(object, "line", frame->line);
}

static void put_frames(json_t *stack, const struct backtrace *trace, bool whole)
{
    json_t *frames = put_array(stack, "frames");
    foreach (frame, &trace->frames) {
        json_t *object = add_object(frames);
        put_place(object, frame, frame->file);
        put_text(object, "language", language_name(frame->language));
        put_text(object, "module", frame->module ? frame->module : "");
        put_number(object, "offset", frame->offset);
        if (whole && frame->plumbing)
            put_number(object, "plumbing", 1);
        if (whole && !frame->system) {
            put_number(object, "own", 1);
            put_text(object, "project_file", frame->project_file);
            put_text(object, "class", frame->class_name);
        }
    }
}

static void put_stacks(json_t *owner, const stack_list *stacks, bool whole)
{
    json_t *array = put_array(owner, "stacks");
    foreach (stack, stacks) {
        json_t *object = add_object(array);
        put_text(object, "role", stack->role);
        put_text(object, "heading", stack->heading);
        put_frames(object, stack->trace, whole);
        if (!whole)
            continue;
        put_text(object, "actor", stack->actor);
        put_text(object, "subject", stack->subject);
        put_number(object, "out_of_order", stack->out_of_order);
        put_text(object, "excerpt", stack->trace->excerpt);
        put_number(object, "excerpt_line", stack->trace->excerpt_line);
    }
}

static void put_location(json_t *object, const struct finding *finding)
{
    const struct frame *place = finding_place(finding);
    if (!place || !place->file || place->plumbing)
        return;
    json_t *location = put_object(object, "location");
    put_place(location, place, frame_path(place));
    put_text(location, "source", own_source_line(finding_stack(finding)->trace));
}

static void put_origins(json_t *object, const struct finding *finding)
{
    json_t *processes = put_array(object, "processes");
    foreach (origin, &finding->origins) {
        json_t *process = add_object(processes);
        put_text(process, "command", origin->command);
        put_number(process, "pid", origin->pid);
        if (origin->rank != NO_RANK)
            put_number(process, "rank", origin->rank);
    }
}

static void put_former_view(json_t *finding, const struct former_view *view)
{
    json_t *object = put_object(finding, "former"), *parties = put_array(object, "parties");
    put_number(object, "warning", view->subjects[SEVERITY_WARNING]);
    put_number(object, "error", view->subjects[SEVERITY_ERROR]);
    put_number(object, "native_places", view->native_places);
    foreach (stack, &view->parties) {
        json_t *party = add_object(parties);
        put_number(party, "whole", stack->whole);
        put_number(party, "shortened", stack->shortened);
    }
}

static json_t *add_finding(json_t *array, const struct finding *finding, bool whole)
{
    json_t *object = add_object(array);
    put_text(object, "kind", kind_name(finding->kind));
    put_text(object, "severity", severity_name(finding->severity));
    put_text(object, "api", finding->api);
    put_text(object, "message", finding->message);
    put_text(object, "help", finding->help);
    put_number(object, "count", finding->count);
    if (finding->bytes)
        put_number(object, "bytes", finding->bytes);
    put_text(object, "fingerprint", finding->fingerprint);
    if (!finding->former.is_all)
        put_number(object, "fingerprint_version", FINGERPRINT_VERSION);
    put_text(object, "test", finding->test);
    put_text(object, "library", finding_owner(finding));
    put_text(object, "hidden_by", hidden_by(finding->visibility));
    put_text(object, "rule", finding->rule);
    put_location(object, finding);
    put_stacks(object, &finding->stacks, whole);
    put_origins(object, finding);
    if (whole) {
        put_number(object, "identity", finding->identity);
        put_number(object, "stated_count", finding->stated_count);
        put_text(object, "keeper", finding->keeper);
        put_text(object, "kept_type", finding->kept_type);
        put_former_view(object, &finding->former);
    }
    return object;
}

/* A saved run has a library's places one by one, as other filters may judge them later. */
static void add_with_places(json_t *array, const struct finding *finding, bool whole)
{
    if (!finding->places.count)
        add_finding(array, finding, whole);
    else if (!whole)
        array = put_array(add_finding(array, finding, whole), "places");
    foreach (place, &finding->places)
        add_finding(array, *place, whole);
}

static void add_balance_row(json_t *array, const struct balance_row *row)
{
    json_t *object = add_object(array);
    put_text(object, "api", row->api);
    put_text(object, "type", row->type);
    put_text(object, "creator", row->creator);
    put_text(object, "destroyer", row->destroyer);
    put_number(object, "created", row->created);
    put_number(object, "live", row->live);
}

static void put_balance(json_t *root, const struct report *report, bool whole)
{
    json_t *array = put_array(root, "balance");
    if (whole) {
        foreach (row, &report->balance)
            add_balance_row(array, *row);
        return;
    }
    balance_list types = balance_by_type(report);
    foreach (row, &types)
        add_balance_row(array, row);
    free(types.items);
}

json_t *report_as_json(const struct report *report, bool whole)
{
    json_t *root = json_object();
    put_number(root, "format", REPORT_FORMAT);
    json_t *shown = put_array(root, "findings"), *hidden = put_array(root, "hidden");
    foreach (finding, &report->findings)
        if ((*finding)->visibility != TURNED_OFF && (*finding)->visibility != FOLDED)
            add_with_places(hidden_by((*finding)->visibility) ? hidden : shown, *finding, whole);
    put_balance(root, report, whole);
    for (int topic = 0; topic < NOTE_TOPICS; topic++) {
        json_t *notes = put_array(root, note_keys[topic]);
        foreach (note, &report->notes[topic]) {
            json_t *object = add_object(notes);
            put_text(object, "message", (*note)->message);
            put_number(object, "count", (*note)->count);
            put_stacks(object, &(*note)->stacks, whole);
        }
    }
    return root;
}

void write_json(FILE *out, const struct report *report)
{
    dump_json(out, report_as_json(report, false), JSON_INDENT(2));
}
