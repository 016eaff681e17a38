#include "report/base/escape.h"
#include "report/formats/text.h"
#include "report/formats/wording.h"

#include <string.h>

/* as_line leaves no newline, so only these need the runner's own escapes. */
static void print_escaped(FILE *out, const char *text, const char *special)
{
    for (const char *at = as_line(text); *at; at++)
        fprintf(out, strchr(special, *at) ? "%%%02X" : "%c", *at);
}

static void print_further_line(FILE *out, const char *label, const char *text)
{
    if (!text)
        return;
    fprintf(out, "%%0A%s: ", label);
    print_escaped(out, text, "%");
}

void print_annotation(FILE *out, const struct finding *finding)
{
    const struct frame *place = finding_place(finding);
    fprintf(out, "::%s ", severity_name(finding->severity));
    if (place && place->project_file && place->line) {
        fputs("file=", out);
        print_escaped(out, place->project_file, "%:,");
        fprintf(out, ",line=%d,", place->line);
    }
    fprintf(out, "title=xpusan%%3A %s::", kind_name(finding->kind));
    print_escaped(out, finding->message, "%");
    print_further_line(out, "at", place && !place->project_file ? frame_location(place) : NULL);
    const struct remark *remarks = finding_remarks(finding);
    for (int i = 0; i < REMARKS; i++)
        print_further_line(out, remarks[i].label, remarks[i].text);
    fputc('\n', out);
}
