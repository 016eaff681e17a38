/* JUnit XML: one test case for the run itself, and one for each finding. */
#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/formats/formats.h"
#include "report/formats/text.h"
#include "report/formats/wording.h"

static void write_body(FILE *out, const struct report *report, const struct finding *finding)
{
    struct bytes text;
    struct printer printer = {.out = collect(&text), .report = report, .final = true};
    print_finding(&printer, finding);
    fputs(as_markup(collect_interned(printer.out, &text)), out);
}

static void write_case(FILE *out, const struct report *report, const struct finding *finding, struct table *names)
{
    const char *summary = finding_summary(finding), *kind = kind_name(finding->kind);
    const char *name = as_markup(as_line(finding->test ? format("%s (test %s)", summary, finding->test) : summary));
    /* GitLab keeps only one of the cases that share a name. */
    size_t occurrence = table_count_up(names, hash_text(0, name));
    fprintf(out, "    <testcase classname=\"xpusan.%s\" name=\"%s%s\"", kind, name,
            occurrence > 1 ? format(" (%zu)", occurrence) : "");
    const struct frame *place = finding_place(finding);
    if (place && place->project_file)
        fprintf(out, " file=\"%s\"", as_markup(place->project_file));
    fputs(">\n      ", out);
    if (finding->visibility != SHOWN) {
        fprintf(out, "<skipped message=\"%s\"/>", as_markup(why_hidden(finding)));
    } else if (finding->severity >= report->fail_on) {
        fprintf(out, "<failure type=\"%s\" message=\"%s\">", kind, as_markup(finding->message));
        write_body(out, report, finding);
        fputs("</failure>", out);
    } else {
        fputs("<system-out>", out);
        write_body(out, report, finding);
        fputs("</system-out>", out);
    }
    fputs("\n    </testcase>\n", out);
}

static void write_run_case(FILE *out, const struct report *report)
{
    fprintf(out, "    <testcase classname=\"xpusan.run\" name=\"%s\">\n",
            as_markup(report->command ? report->command : "run"));
    if (run_fault(report))
        fprintf(out, "      <error message=\"%s\"/>\n", run_fault(report));
    struct bytes text;
    struct printer printer = {.out = collect(&text), .report = report, .final = true};
    for (int topic = 0; topic < NOTE_TOPICS; topic++)
        foreach (note, &report->notes[topic])
            print_note(&printer, topic, *note);
    const char *notes = collect_interned(printer.out, &text);
    if (*notes)
        fprintf(out, "      <system-out>%s</system-out>\n", as_markup(notes));
    fputs("    </testcase>\n", out);
}

void write_junit(FILE *out, const struct report *report)
{
    size_t skipped = count_findings(report, SUPPRESSED) + count_findings(report, IN_BASELINE);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", out);
    fprintf(out, "  <testsuite name=\"xpusan\" tests=\"%zu\" failures=\"%zu\" errors=\"%d\" skipped=\"%zu\">\n",
            1 + count_findings(report, SHOWN) + skipped, count_shown(report, report->fail_on),
            run_fault(report) != NULL, skipped);
    write_run_case(out, report);
    struct table names = {0};
    foreach (finding, &report->findings)
        if ((*finding)->visibility == SHOWN || why_hidden(*finding))
            write_case(out, report, *finding, &names);
    table_free(&names);
    fputs("  </testsuite>\n</testsuites>\n", out);
}
