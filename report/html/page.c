/* The HTML report. It reads well without its script, which only filters and jumps. */
#include "report/base/escape.h"
#include "report/embedded.h"
#include "report/formats/families.h"
#include "report/formats/formats.h"
#include "report/formats/wording.h"
#include "report/html/drawings.h"
#include "report/symbols/names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OPEN = 10 };

static void write_element(FILE *out, const char *tag, const char *style, const char *text)
{
    fprintf(out, "<%s%s>%s</%s>\n", tag, *style ? format(" class=\"%s\"", style) : "", as_markup(text), tag);
}

static void write_excerpt(FILE *out, const struct backtrace *trace)
{
    fputs("<pre class=\"excerpt\">", out);
    int number = trace->excerpt_line;
    for (const char *line = trace->excerpt; *line; line += *line == '\n', number++) {
        size_t length = strcspn(line, "\n");
        fprintf(out, "<span%s data-line=\"%d\">%s</span>", number == own_frame(trace)->line ? " class=\"here\"" : "",
                number, as_markup(intern_part(line, length)));
        line += length;
    }
    fputs("</pre>\n", out);
}

static void write_frame(FILE *out, const struct backtrace *trace, size_t index)
{
    const struct frame *frame = &trace->frames.items[index];
    bool own = frame == own_frame(trace);
    fprintf(out, "<div class=\"frame%s\"><i>#%zu</i> <b>%s</b> <span>%s</span></div>\n",
            own             ? " own"
            : frame->system ? " system"
                            : "",
            index, frame->function ? as_markup(readable_name(frame->function)) : "", as_markup(frame_location(frame)));
    if (own && trace->excerpt)
        write_excerpt(out, trace);
}

static void write_stack(FILE *out, const struct stack *stack)
{
    fputs("<div class=\"stack\">", out);
    write_element(out, "h4", "", stack->heading);
    for (size_t i = 0; i < stack->trace->frames.count;) {
        struct fold fold = fold_at(stack->trace, i);
        if (!fold.count) {
            write_frame(out, stack->trace, i++);
        } else if (!fold.label) {
            i += fold.count;
        } else {
            fputs("<details class=\"fold\">", out);
            write_element(out, "summary", "", fold.label);
            for (size_t end = i + fold.count; i < end; i++)
                write_frame(out, stack->trace, i);
            fputs("</details>\n", out);
        }
    }
    fputs("</div>\n", out);
}

static void write_pair(FILE *out, const struct stack *left, const struct stack *right)
{
    fputs("<div class=\"sides\">", out);
    write_stack(out, left);
    write_stack(out, right);
    fputs("</div>", out);
}

static void write_stacks(FILE *out, const struct finding *finding)
{
    struct sides sides = sides_of(finding);
    if (sides.left)
        write_pair(out, sides.left, sides.right);
    const struct stack *stacks = finding->stacks.items;
    size_t i = 0;
    for (; finding->kind == KIND_LOCK_ORDER && i + 1 < finding->stacks.count; i += 2)
        write_pair(out, &stacks[i], &stacks[i + 1]);
    for (; i < finding->stacks.count; i++)
        if (&stacks[i] != sides.left && &stacks[i] != sides.right)
            write_stack(out, &stacks[i]);
}

static const char *level_of(const struct finding *finding)
{
    return finding->visibility == SHOWN ? severity_name(finding->severity) : "hidden";
}

static const char *location_of(const struct finding *finding)
{
    return finding_place(finding) ? frame_location(finding_place(finding)) : "";
}

static void write_finding(FILE *out, const struct finding *finding, const char *location, bool open)
{
    const char *level = level_of(finding);
    fprintf(out, "<details id=\"f%" PRIx64 "\" class=\"finding %s\" data-level=\"%s\" data-kind=\"%s\"%s><summary>",
            finding->identity, level, level, kind_name(finding->kind), open ? " open" : "");
    write_element(out, "span", "badge", level);
    write_element(out, "strong", "", kind_name(finding->kind));
    write_element(out, "code", "", location);
    write_element(out, "span", "count", finding->count > 1 ? format("× %" PRIu64, finding->count) : "");
    write_element(out, "span", "message", finding->message);
    fputs("</summary>\n", out);
    draw_finding(out, finding);
    write_stacks(out, finding);
    fputs("<dl>", out);
    const struct remark *remarks = finding_remarks(finding);
    for (const struct remark *remark = remarks; remark < remarks + REMARKS; remark++) {
        if (remark->text) {
            write_element(out, "dt", "", remark->label);
            write_element(out, "dd", "", remark->text);
        }
    }
    fputs("</dl></details>\n", out);
}

static void write_family(FILE *out, const struct family *family, bool open)
{
    const struct finding *first = *family->members.items;
    write_finding(out, first, location_of(first), open);
    if (family->members.count == 1)
        return;
    fputs("<details class=\"family\">", out);
    write_element(out, "summary", "",
                  format("%zu more of this kind in %s", family->members.count - 1,
                         readable_name(finding_place(first)->function)));
    foreach (member, &family->members)
        if (*member != first)
            write_finding(out, *member, place_in_family(family, *member), false);
    fputs("</details>\n", out);
}

static void write_row(FILE *out, const struct finding *finding, const char *location, bool with_test)
{
    const struct frame *place = finding_place(finding);
    fprintf(out, "<tr class=\"%s\" data-finding=\"f%" PRIx64 "\"><td><span class=\"badge\">%s</span></td>",
            level_of(finding), finding->identity, level_of(finding));
    fprintf(out, "<td><button>%s</button></td>", kind_name(finding->kind));
    write_element(out, "td", "place", location);
    write_element(out, "td", "", place && place->function ? readable_name(place->function) : "");
    if (with_test)
        write_element(out, "td", "", finding->test ? finding->test : "");
    fprintf(out, "<td>%" PRIu64 "</td></tr>\n", finding->count);
}

static family_list errors_first(const struct report *report)
{
    family_list families = families_of(report), sorted = {0};
    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_WARNING; severity--)
        foreach (family, &families)
            if ((int)(*family->members.items)->severity == severity)
                *list_add(&sorted) = *family;
    free(families.items);
    return sorted;
}

static void write_table(FILE *out, const struct report *report, const family_list *families)
{
    if (count_findings(report, TURNED_OFF) == report->findings.count)
        return;
    bool with_tests = false;
    foreach (finding, &report->findings)
        with_tests |= (*finding)->test != NULL;
    fprintf(out, "<section id=\"overview\"><table><tr><th>level<th>kind<th>place<th>function%s<th>count\n",
            with_tests ? "<th>test" : "");
    foreach (family, families) {
        write_row(out, *family->members.items, location_of(*family->members.items), with_tests);
        for (size_t i = 1; i < family->members.count; i++)
            write_row(out, family->members.items[i], place_in_family(family, family->members.items[i]), with_tests);
    }
    foreach (finding, &report->findings)
        if (why_hidden(*finding))
            write_row(out, *finding, location_of(*finding), with_tests);
    fputs("</table></section>\n", out);
}

static void write_findings(FILE *out, const struct report *report, const family_list *families)
{
    foreach (family, families)
        write_family(out, family, family - families->items < MOST_OPEN);
    foreach (finding, &report->findings)
        if (why_hidden(*finding))
            write_finding(out, *finding, location_of(*finding), false);
    fputs("<p id=\"no-match\" hidden>No finding matches the filters.</p>\n", out);
}

static void write_filter(FILE *out, const char *name, const char *value, size_t count)
{
    if (count)
        fprintf(out, "<label><input type=\"checkbox\" name=\"%s\" value=\"%s\" checked>%s <i>%zu</i></label>\n", name,
                value, value, count);
}

static void write_summary(FILE *out, const struct report *report)
{
    size_t errors = count_shown(report, SEVERITY_ERROR), warnings = count_shown(report, SEVERITY_WARNING) - errors;
    size_t hidden = count_findings(report, SUPPRESSED) + count_findings(report, IN_BASELINE), kinds[KIND_COUNT] = {0};
    bool failed = count_shown(report, report->fail_on) || run_fault(report);
    fprintf(out, "<header><h1>xpusan <span class=\"badge %s\">%s</span></h1>\n", failed ? "error" : "passed",
            failed ? "failed" : "passed");
    write_element(out, "code", "", report->command ? report->command : "");
    const char *totals = report_totals(report);
    if (report->notes[NOTE_UNCHECKED].count)
        totals = format("%s, %zu unchecked", totals, report->notes[NOTE_UNCHECKED].count);
    write_element(out, "p", "totals", run_fault(report) ? format("%s; %s", totals, run_fault(report)) : totals);
    fputs("</header>\n", out);
    if (errors + warnings + hidden == 0)
        return;
    fputs("<nav id=\"filters\"><input type=\"search\" placeholder=\"Function, file or text\" aria-label=\"Search\">\n",
          out);
    write_filter(out, "level", "error", errors);
    write_filter(out, "level", "warning", warnings);
    write_filter(out, "level", "hidden", hidden);
    foreach (finding, &report->findings)
        kinds[(*finding)->kind] += (*finding)->visibility == SHOWN || why_hidden(*finding);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        write_filter(out, "kind", kind_name(kind), kinds[kind]);
    fputs("</nav>\n", out);
}

static void write_notes(FILE *out, const struct report *report, enum note_topic topic, const char *title)
{
    if (!report->notes[topic].count)
        return;
    fprintf(out, "<section><h2>%s</h2>\n", title);
    foreach (note, &report->notes[topic]) {
        write_element(out, "p", "", (*note)->message);
        foreach (stack, &(*note)->stacks)
            write_stack(out, stack);
    }
    fputs("</section>\n", out);
}

static void write_handles(FILE *out, const struct report *report)
{
    if (!report->balance.count)
        return;
    fputs("<section><h2>Live handles</h2>\n", out);
    draw_timelines(out, report);
    fputs("<table class=\"handles\"><tr><th>API<th>type<th>created<th>live at the end\n", out);
    balance_list types = balance_by_type(report);
    foreach (row, &types)
        fprintf(out, "<tr><td>%s<td>%s<td>%" PRIu64 "<td>%" PRIu64 "\n", as_markup(row->api), as_markup(row->type),
                row->created, row->live);
    free(types.items);
    fputs("</table></section>\n", out);
}

static void write_peaks(FILE *out, const struct report *report)
{
    if (!report->peaks.count)
        return;
    fputs("<section><h2>Peak bytes held</h2>\n<table class=\"handles\"><tr><th>creating line<th>type<th>bytes\n", out);
    peak_list peaks = highest_peaks(report);
    foreach (peak, &peaks)
        fprintf(out, "<tr><td>%s<td>%s<td>%" PRIu64 "\n", as_markup(peak->place), as_markup(peak->type), peak->bytes);
    free(peaks.items);
    fputs("</table></section>\n", out);
}

void write_html(FILE *out, const struct report *report)
{
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<title>xpusan: %s</title>\n<style>\n%s</style></head><body>\n",
            report_totals(report), page_style);
    draw_definitions(out);
    write_summary(out, report);
    fputs("<main>\n", out);
    family_list families = errors_first(report);
    write_table(out, report, &families);
    write_notes(out, report, NOTE_WAIT, "Waiting when the run was stopped");
    write_findings(out, report, &families);
    families_free(&families);
    write_notes(out, report, NOTE_UNCHECKED, "Unchecked");
    write_notes(out, report, NOTE_GROWTH, "Leak checks");
    write_handles(out, report);
    write_peaks(out, report);
    fprintf(out, "</main><footer>xpusan " PROJECT_VERSION "</footer>\n<script>\n%s</script></body></html>\n",
            page_script);
}
