#include "report/formats/text.h"

#include "report/base/escape.h"
#include "report/formats/wording.h"
#include "report/symbols/names.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_REPEAT_LINES = 50, MOST_FOLDED_LINES = 100 };
enum style { PLAIN, BOLD, FAINT, RED, MAGENTA, GREEN, CYAN };

/* All of the user's text goes through here. */
static void paint(const struct printer *printer, enum style style, const char *text)
{
    static const char *const codes[] = {
        [BOLD] = "1", [FAINT] = "2", [RED] = "1;31", [MAGENTA] = "1;35", [GREEN] = "1;32", [CYAN] = "36"};
    if (printer->color && style != PLAIN)
        fprintf(printer->out, "\033[%sm%s\033[0m", codes[style], as_line(text));
    else
        fputs(as_line(text), printer->out);
}

static void paint_line(const struct printer *printer, const char *indent, enum style style, const char *text)
{
    fputs(indent, printer->out);
    paint(printer, style, text);
    fputc('\n', printer->out);
}

static void print_labelled(const struct printer *printer, const char *label, const char *text)
{
    if (!text)
        return;
    fputs("  ", printer->out);
    paint(printer, GREEN, format("%s:", label));
    paint_line(printer, " ", PLAIN, text);
}

static void print_frame(const struct printer *printer, const struct backtrace *trace, size_t index)
{
    const struct frame *frame = &trace->frames.items[index];
    bool own = frame == own_frame(trace), faint = frame->system && own_frame(trace);
    paint(printer, GREEN, own ? "  > " : "    ");
    fprintf(printer->out, "#%zu ", index);
    if (frame->function) {
        paint(printer, own ? BOLD : faint ? FAINT : PLAIN, readable_name(frame->function));
        fputs("  ", printer->out);
    }
    paint_line(printer, "", faint ? FAINT : CYAN, frame_location(frame));
    if (own && own_source_line(trace)) {
        paint(printer, FAINT, format("%10d |", frame->line));
        paint_line(printer, " ", PLAIN, own_source_line(trace));
    }
}

static void print_stacks(const struct printer *printer, const stack_list *stacks)
{
    foreach (stack, stacks) {
        const struct backtrace *trace = stack->trace;
        paint_line(printer, "  ", PLAIN, trace->frames.count ? format("%s:", stack->heading) : stack->heading);
        for (size_t i = 0; i < trace->frames.count;) {
            struct fold fold = fold_at(trace, i);
            if (!fold.count)
                print_frame(printer, trace, i++);
            else if (fold.label)
                paint_line(printer, "       ", FAINT, format("… %s …", fold.label));
            i += fold.count;
        }
    }
}

static bool is_from_the_program_itself(const struct report *report, const struct finding *finding)
{
    const struct origin *origin = finding->origins.items;
    return finding->origins.count == 1 && origin->pid == report->pid && origin->command == report->command &&
           origin->rank == NO_RANK;
}

void print_finding(const struct printer *printer, const struct finding *finding)
{
    bool error = finding->severity == SEVERITY_ERROR;
    int pid = finding->origins.count ? finding->origins.items->pid : 0;
    paint_line(printer, "", error ? RED : MAGENTA,
               format("==%d==%s: xpusan: %s", pid, error ? "ERROR" : "WARNING", kind_name(finding->kind)));
    paint_line(printer, "", BOLD, finding->message);
    print_stacks(printer, &finding->stacks);
    struct remark *remarks = finding_remarks(finding);
    if (finding->kind != KIND_HANDLE_LEAK && !printer->final)
        remarks[REMARK_AMOUNT].text = NULL;
    if (is_from_the_program_itself(printer->report, finding))
        remarks[REMARK_ORIGINS].text = NULL;
    for (int i = 0; i < REMARKS; i++)
        print_labelled(printer, remarks[i].label, remarks[i].text);
    paint_line(printer, "", PLAIN, format("SUMMARY: xpusan: %s", finding_summary(finding)));
}

void print_remark(const struct printer *printer, const char *text)
{
    paint(printer, BOLD, "xpusan:");
    paint_line(printer, " ", PLAIN, text);
}

void print_folded(const struct printer *printer, const struct family *family, size_t index)
{
    const struct finding *finding = family->members.items[index];
    const char *kind = kind_name(finding->kind);
    if (index > MOST_FOLDED_LINES) {
        if (index == MOST_FOLDED_LINES + 1)
            print_remark(printer, format("more findings like %s are left out; --json has each",
                                         finding_summary(*family->members.items)));
        return;
    }
    const char *text = format("also %s %s: %s", kind, place_in_family(family, finding), finding->message);
    const struct remark *remarks = finding_remarks(finding);
    if (finding->test)
        text = format("%s (test %s)", text, finding->test);
    if (printer->final && remarks[REMARK_AMOUNT].text)
        text = format("%s (%s)", text, remarks[REMARK_AMOUNT].text);
    if (remarks[REMARK_ORIGINS].text && remarks[REMARK_ORIGINS].text != finding_origins(*family->members.items))
        text = format("%s (from %s)", text, remarks[REMARK_ORIGINS].text);
    print_remark(printer, text);
}

void print_note(const struct printer *printer, enum note_topic topic, const struct note *note)
{
    const char *text = topic == NOTE_UNCHECKED ? format("unchecked: %s", note->message) : note->message;
    bool repeated = topic == NOTE_UNCHECKED && note->count > 1;
    print_remark(printer, repeated ? format("%s (%s)", text, counted(note->count, "time")) : text);
    print_stacks(printer, &note->stacks);
}

static void print_repeats(const struct printer *printer)
{
    int lines = 0;
    foreach (entry, &printer->report->findings) {
        const struct finding *finding = *entry;
        bool several = finding->origins.count > 1;
        if (finding->visibility != SHOWN || !finding_amount(finding) || (finding->kind == KIND_HANDLE_LEAK && !several))
            continue;
        if (lines++ == MOST_REPEAT_LINES) {
            print_remark(printer, "more findings were repeated; --json has every count");
            return;
        }
        const char *text = format("%s: %s", finding_summary(finding), finding_amount(finding));
        print_remark(printer, several ? format("%s: %s", text, finding_origins(finding)) : text);
    }
}

static bool lacks_lines(const struct report *report)
{
    foreach (finding, &report->findings) {
        const struct frame *place = finding_place(*finding);
        if ((*finding)->visibility == SHOWN && place && !place->system && !place->line)
            return true;
    }
    return false;
}

void print_totals(const struct printer *printer)
{
    if (count_findings(printer->report, TURNED_OFF) == printer->report->findings.count)
        return;
    if (!printer->final)
        print_repeats(printer);
    if (lacks_lines(printer->report))
        print_remark(printer, "build with -g to see files and lines");
    print_remark(printer, report_totals(printer->report));
}
