/* SARIF 2.1.0, as GitHub code scanning reads it: the first location and codeFlows. */
#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/formats/formats.h"
#include "report/formats/json.h"
#include "report/formats/wording.h"
#include "report/manual.h"
#include "report/symbols/names.h"

#include <string.h>

enum { MOST_RESULTS = 25000 }; /* GitHub refuses a file with more */

/* In a message, braces would be placeholders and [text](target) a link. */
static void put_message(json_t *object, const char *text)
{
    struct bytes escaped;
    FILE *out = collect(&escaped);
    bool like_a_link = strstr(text, "](") != NULL;
    for (const char *at = text; *at; at++) {
        if (*at == '{' || *at == '}')
            fputc(*at, out);
        else if (like_a_link && strchr("[]\\", *at))
            fputc('\\', out);
        fputc(*at, out);
    }
    put_text(put_object(object, "message"), "text", collect_interned(out, &escaped));
}

/* Code scanning refuses a result that names no file, so a frame without one names its module. */
static void fill_location(json_t *location, const struct frame *frame)
{
    json_t *physical = put_object(location, "physicalLocation"), *artifact = put_object(physical, "artifactLocation");
    if (frame->project_file) {
        put_text(artifact, "uri", as_uri(frame->project_file));
        put_text(artifact, "uriBaseId", "%SRCROOT%");
    } else {
        const char *path = frame->file ? frame->file : frame->module ? frame->module : "unknown";
        put_text(artifact, "uri", format("%s%s", *path == '/' ? "file://" : "", as_uri(path)));
    }
    put_number(put_object(physical, "region"), "startLine", frame->line ? frame->line : 1);
    if (frame->function)
        put_text(add_object(put_array(location, "logicalLocations")), "fullyQualifiedName", frame->function);
}

/* A flow reads from the outermost caller inwards. */
static void add_flow(json_t *flows, const struct stack *stack)
{
    const struct frame *frames = stack->trace->frames.items, *own = own_frame(stack->trace);
    json_t *flow = add_object(flows), *steps = put_array(add_object(put_array(flow, "threadFlows")), "locations");
    put_message(flow, stack->heading);
    for (size_t i = stack->trace->frames.count; i-- > 0;) {
        if (own && frames[i].system)
            continue;
        json_t *location = put_object(add_object(steps), "location");
        fill_location(location, &frames[i]);
        const char *name = frames[i].function ? readable_name(frames[i].function) : frame_location(&frames[i]);
        put_message(location, &frames[i] == (own ? own : frames) ? format("%s %s", stack->heading, name) : name);
    }
}

static const char *result_text(const struct finding *finding)
{
    const char *text = finding->message;
    const struct remark *remarks = finding_remarks(finding);
    for (const struct remark *remark = remarks; remark < remarks + REMARKS; remark++)
        if (remark->text)
            text = format("%s\n%s: %s", text, remark->label, remark->text);
    return text;
}

static void add_result(json_t *results, const struct finding *finding, struct table *fingerprints)
{
    static const struct frame nowhere;
    json_t *result = add_object(results);
    put_text(result, "ruleId", kind_name(finding->kind));
    put_number(result, "ruleIndex", finding->kind);
    put_text(result, "level", severity_name(finding->severity));
    put_message(result, result_text(finding));
    fill_location(add_object(put_array(result, "locations")),
                  finding_place(finding) ? finding_place(finding) : &nowhere);
    /* GitHub's upload adds primaryLocationLineHash, and warns of any other value that it finds there. */
    size_t occurrence = table_count_up(fingerprints, hash_text(0, finding->fingerprint));
    put_text(put_object(result, "partialFingerprints"), "xpusan/v2",
             format("%s:%zu", finding->fingerprint, occurrence));
    put_number(result, "occurrenceCount", (int64_t)finding->count > 0 ? finding->count : 1);
    json_t *flows = put_array(result, "codeFlows");
    foreach (stack, &finding->stacks)
        if (stack->trace->frames.count)
            add_flow(flows, stack);
}

static void put_tool(json_t *run)
{
    json_t *driver = put_object(put_object(run, "tool"), "driver");
    put_text(driver, "name", "xpusan");
    put_text(driver, "semanticVersion", PROJECT_VERSION);
    json_t *rules = put_array(driver, "rules");
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        json_t *rule = add_object(rules);
        put_text(rule, "id", kind_name(kind));
        put_text(put_object(rule, "shortDescription"), "text", kind_summary(kind));
        put_text(put_object(rule, "fullDescription"), "text", kind_summary(kind));
        json_t *help = put_object(rule, "help");
        put_text(help, "text", kind_section(kind));
        put_text(help, "markdown", kind_section(kind));
    }
}

static void add_notification(json_t *notifications, const char *text)
{
    json_t *notification = add_object(notifications);
    put_text(notification, "level", "warning");
    put_message(notification, text);
}

static void put_invocation(json_t *run, const struct report *report)
{
    json_t *invocation = add_object(put_array(run, "invocations"));
    put_text(invocation, "commandLine", report->command);
    json_object_set_new(invocation, "executionSuccessful", json_boolean(!report->incomplete));
    json_t *notifications = put_array(invocation, "toolExecutionNotifications");
    foreach (note, &report->notes[NOTE_UNCHECKED])
        add_notification(notifications, format("unchecked: %s", (*note)->message));
    if (count_findings(report, SHOWN) > MOST_RESULTS)
        add_notification(notifications, format("only %d of %s are listed", MOST_RESULTS, report_totals(report)));
}

/* Hidden findings are only counted: code scanning would show a suppressed result as an open alert. */
void write_sarif(FILE *out, const struct report *report)
{
    json_t *root = json_object();
    put_text(root, "$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    put_text(root, "version", "2.1.0");
    json_t *run = add_object(put_array(root, "runs"));
    put_tool(run);
    put_invocation(run, report);
    json_t *results = put_array(run, "results"), *properties = put_object(run, "properties");
    struct table fingerprints = {0};
    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_WARNING; severity--)
        foreach (finding, &report->findings)
            if ((*finding)->visibility == SHOWN && (int)(*finding)->severity == severity &&
                json_array_size(results) < MOST_RESULTS)
                add_result(results, *finding, &fingerprints);
    table_free(&fingerprints);
    put_number(properties, "suppressed", count_findings(report, SUPPRESSED));
    put_number(properties, "inBaseline", count_findings(report, IN_BASELINE));
    dump_json(out, root, JSON_COMPACT);
}
