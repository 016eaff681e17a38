#include "report/formats/wording.h"

#include "report/base/files.h"
#include "report/filters/kept.h"
#include "report/symbols/names.h"
#include "tracer/options/libraries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COMMANDS = 5, MOST_RANK_RANGES = 8, MOST_FOREIGN_FRAMES = 12, MOST_FOLDED_PACKAGES = 3 };

const char *frame_location(const struct frame *frame)
{
    if (frame->file && frame->line)
        return format("%s:%d", frame_path(frame), frame->line);
    if (frame->language)
        return frame_path(frame);
    if (!frame->module)
        return format("0x%" PRIx64, frame->offset);
    return format("%s+0x%" PRIx64, base_name(frame->module), frame->offset);
}

const char *finding_summary(const struct finding *finding)
{
    const struct frame *place = finding_place(finding);
    const char *summary = kind_name(finding->kind);
    summary = place ? format("%s %s", summary, frame_location(place)) : summary;
    return place && place->function ? format("%s in %s", summary, readable_name(place->function)) : summary;
}

const char *finding_amount(const struct finding *finding)
{
    bool leak = finding->kind == KIND_HANDLE_LEAK;
    if (finding->count <= (leak ? finding->stated_count : 1))
        return NULL;
    const char *amount = counted(finding->count, leak ? "handle" : "time");
    amount = finding->bytes ? format("%s of %s", amount, counted(finding->bytes, "byte")) : amount;
    return finding->origins.count > 1 ? format("%s, in %s", amount, counted(finding->origins.count, "process"))
                                      : amount;
}

static int by_rank(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void print_ranks(FILE *out, const struct finding *finding, const char *command)
{
    LIST(int) ranks = {0};
    foreach (origin, &finding->origins)
        if (origin->command == command && origin->rank != NO_RANK)
            *list_add(&ranks) = origin->rank;
    list_sort(&ranks, by_rank);
    size_t first = 0;
    for (int ranges = 0; first < ranks.count && ranges < MOST_RANK_RANGES; ranges++) {
        size_t last = first;
        while (last + 1 < ranks.count && ranks.items[last + 1] <= ranks.items[last] + 1)
            last++;
        fprintf(out, "%s%d", first ? "," : ranks.count > 1 ? "ranks " : "rank ", ranks.items[first]);
        if (ranks.items[last] != ranks.items[first])
            fprintf(out, "-%d", ranks.items[last]);
        first = last + 1;
    }
    if (ranks.count)
        fputs(first < ranks.count ? ",… of " : " of ", out);
    free(ranks.items);
}

const char *finding_origins(const struct finding *finding)
{
    struct bytes text;
    FILE *out = collect(&text);
    struct table commands = {0};
    foreach (origin, &finding->origins) {
        if (table_get(&commands, (uintptr_t)origin->command))
            continue;
        table_put(&commands, (uintptr_t)origin->command, out);
        if (commands.count > MOST_COMMANDS)
            continue;
        fputs(commands.count > 1 ? "; " : "", out);
        print_ranks(out, finding, origin->command);
        fputs(strstr(origin->command, "exec(eval(sys.stdin.readline()))") ? "an xdist worker" : origin->command, out);
    }
    if (commands.count > MOST_COMMANDS)
        fprintf(out, "; and %zu more", commands.count - MOST_COMMANDS);
    table_free(&commands);
    return collect_interned(out, &text);
}

/* An interpreter whose frames we cannot read runs the user's code too. */
static bool passes_through_users_code(const struct backtrace *trace)
{
    foreach (frame, &trace->frames)
        if (!frame->system || (frame->plumbing && !has_python_frames(trace)))
            return true;
    return false;
}

static const char *finding_blame(const struct finding *finding)
{
    const char *library = finding_owner(finding);
    if (finding->places.count > 1)
        return format("this is the first of %zu places", finding->places.count);
    if (!library || finding->keeper || (finding->bytes && !caller_of_runtime(finding->stacks.items->trace)))
        return NULL;
    const char *title = known_library(library)->title, *owner = title ? format("%s (%s)", title, library) : library;
    if (!passes_through_users_code(finding->stacks.items->trace))
        return format("this leak is in %s: none of your code is on the stack that created it", owner);
    return format(
        "%s created this for itself. If your code destroys all that it got from there, the leak is the library's",
        owner);
}

const char *why_hidden(const struct finding *finding)
{
    if (finding->visibility == SUPPRESSED)
        return format("suppressed by %s", finding->rule);
    return finding->visibility == IN_BASELINE ? "in the baseline" : NULL;
}

struct remark *finding_remarks(const struct finding *finding)
{
    static struct remark remarks[REMARKS];
    remarks[REMARK_TEST] = (struct remark){"test", finding->test};
    remarks[REMARK_AMOUNT] = (struct remark){"in all", finding_amount(finding)};
    remarks[REMARK_ORIGINS] = (struct remark){"from", finding->origins.count ? finding_origins(finding) : NULL};
    remarks[REMARK_HIDDEN] = (struct remark){"hidden", why_hidden(finding)};
    remarks[REMARK_BLAME] = (struct remark){"note", finding_blame(finding)};
    remarks[REMARK_HELP] = (struct remark){"help", *finding->help ? finding->help : NULL};
    return remarks;
}

const char *run_fault(const struct report *report)
{
    if (report->program_status)
        return format("the program ended with status %d", report->program_status);
    return report->incomplete ? "the run could not be checked" : NULL;
}

const char *report_totals(const struct report *report)
{
    size_t errors = count_shown(report, SEVERITY_ERROR), warnings = count_shown(report, SEVERITY_WARNING) - errors;
    size_t suppressed = count_findings(report, SUPPRESSED), known = count_findings(report, IN_BASELINE);
    const char *totals = counted(errors, "error");
    totals = warnings ? format("%s, %s", totals, counted(warnings, "warning")) : totals;
    totals = suppressed ? format("%s, %zu suppressed", totals, suppressed) : totals;
    return known ? format("%s, %zu in the baseline", totals, known) : totals;
}

static const char *fold_label(const struct frame *frames, size_t count)
{
    const char *title = NULL;
    bool headers = true, one_module = true;
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        bool is_inlined_sycl = frame->function && starts_with(frame->function, "sycl::");
        const char *its_title = known_library(is_inlined_sycl ? "libsycl.so" : frame->module)->title;
        title = its_title && (!title || frame->plumbing) ? its_title : title; /* JNA, and not the libffi in it */
        headers &= frame->file && !ends_with(frame->file, ".c") && !ends_with(frame->file, ".cpp");
        one_module &= frame->module && frame->module == frames->module;
    }
    const char *where = one_module ? base_name(frames->module) : "system libraries";
    return format("%s in %s", counted(count, "frame"), title ? title : headers ? "system headers" : where);
}

/* "5 frames in pyopencl and numpy". */
static const char *python_fold_label(const struct frame *frames, size_t count)
{
    const char *names[MOST_FOLDED_PACKAGES] = {0};
    size_t named = 0, shown = 0;
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        if (frame->plumbing || frame_starts_up(frame))
            continue;
        shown++;
        const char *name = frame_package(frame);
        name = name || frame->language || !frame->module ? name : unversioned_name(frame->module);
        for (size_t i = 0; i < named; i++)
            name = names[i] == name ? NULL : name;
        if (name && named < MOST_FOLDED_PACKAGES)
            names[named++] = name;
    }
    const char *where = named ? names[0] : "Python's library";
    for (size_t i = 1; i < named; i++)
        where = format("%s%s%s", where, i + 1 < named ? ", " : " and ", names[i]);
    return format("%s in %s", counted(shown, "frame"), where);
}

/* How many frames are shown before any is folded. With none of the user's to look at, the system's are the story. */
static size_t leading_frames(const struct backtrace *trace)
{
    const struct frame *first = trace->frames.items;
    if (!own_frame(trace))
        return MOST_FOREIGN_FRAMES;
    /* An address in a package's stripped module tells a Python programmer nothing. */
    return !first->function && frame_package(first) && has_python_frames(trace) ? 0 : 1;
}

/* Above the user's frame: the line at which one package uses another, as transformers does torch. Or NULL. */
static const struct frame *line_between_packages(const struct backtrace *trace)
{
    const char *used = NULL;
    for (const struct frame *frame = trace->frames.items; own_frame(trace) && frame < own_frame(trace); frame++) {
        const char *package = frame->plumbing ? NULL : frame_package(frame);
        if (frame->language && package && used && package != used)
            return frame;
        used = package ? package : used;
    }
    return NULL;
}

struct fold fold_at(const struct backtrace *trace, size_t first)
{
    const struct frame *frames = trace->frames.items;
    size_t end = first, start_up = 0, plumbing = 0, leading_plumbing = 0, shown_before = 0;
    const struct frame *shown = line_between_packages(trace);
    for (; end < trace->frames.count && frames[end].system && &frames[end] != shown; end++) {
        start_up += frame_starts_up(&frames[end]) && !frames[end].plumbing;
        plumbing += frames[end].plumbing;
        leading_plumbing += first + plumbing == end + 1;
    }
    for (size_t i = 0; i < first; i++)
        shown_before += !frames[i].plumbing;
    size_t count = end - first;
    bool in_python = has_python_frames(trace), is_below_test = false;
    for (size_t i = first; i < end && in_python && own_frame(trace); i++)
        is_below_test |= frame_package(&frames[i]) == intern("_pytest");
    if (first > 0 && count > 0 && end == trace->frames.count && (start_up + plumbing == count || is_below_test))
        return (struct fold){count, NULL};
    if (count - plumbing >= 2 && shown_before >= leading_frames(trace))
        return (struct fold){count, (in_python ? python_fold_label : fold_label)(frames + first, count)};
    /* Python frames say all that the interpreter's own would. */
    bool is_silent = in_python || !leading_plumbing;
    return (struct fold){leading_plumbing, is_silent ? NULL : fold_label(frames + first, leading_plumbing)};
}
