#include "report/session.h"

#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/embedded.h"
#include "report/filters/kept.h"
#include "report/formats/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool session_load_filters(struct session *session)
{
    const struct options *options = &session->options;
    bool loaded = (!*options->suppressions || suppressions_load(&session->suppressions, options->suppressions)) &&
                  (!options->suppress_known || suppressions_parse(&session->suppressions, known_suppressions, NULL)) &&
                  (!*options->baseline || baseline_load(&session->baseline, options->baseline));
    session->report.baseline = session->baseline.digest;
    return loaded;
}

/* --kernels asks for what it finds, also of a kind that is off by default. */
static bool is_turned_off(const struct options *options, const struct finding *finding)
{
    const struct frame *place = finding_place(finding);
    return (place && place->language == LANGUAGE_KERNEL ? options->refused_kinds : ~options->enabled_kinds) >>
               finding->kind &
           1;
}

static void apply_rules(struct session *session, struct finding *finding)
{
    const struct suppression *rule = suppressions_match(&session->suppressions, finding);
    if (is_turned_off(&session->options, finding)) {
        finding->visibility = TURNED_OFF;
    } else if (rule) {
        finding->visibility = SUPPRESSED;
        finding->rule = rule->text;
    }
}

void session_judge(struct session *session)
{
    session->report.fail_on = session->options.fail_on;
    LIST(struct finding *) fresh = {0};
    foreach (finding, &session->report.findings) {
        if ((*finding)->visibility == UNJUDGED)
            apply_rules(session, *finding);
        if ((*finding)->visibility == UNJUDGED)
            *list_add(&fresh) = *finding;
    }
    for (int likeness = 0; likeness < LIKENESSES; likeness++)
        foreach (finding, &fresh)
            if ((*finding)->visibility == UNJUDGED && baseline_take(&session->baseline, *finding, likeness))
                (*finding)->visibility = IN_BASELINE;
    foreach (finding, &fresh) {
        if ((*finding)->visibility == UNJUDGED && (*finding)->keeper)
            fold_kept(&session->report, *finding);
        else if ((*finding)->visibility == UNJUDGED)
            (*finding)->visibility = SHOWN;
    }
    free(fresh.items);
    sum_up_kept(&session->report);
}

static bool wants_color(const struct options *options)
{
    if (options->color != COLOR_AUTO)
        return options->color == COLOR_ALWAYS;
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return !*options->log_path && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           isatty(STDERR_FILENO);
}

static struct printer begin_text(const struct session *session, struct bytes *text)
{
    return (struct printer){collect(text), &session->report, wants_color(&session->options), session->report.pid == 0};
}

static bool append_to_log(const struct session *session, const struct bytes *text)
{
    const char *path = format("%s.%d", session->options.log_path, session->report.pid ? session->report.pid : getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    bool written = file >= 0 && write_all(file, text->data, text->size);
    if (!written && !session->broken)
        complain("cannot write %s: %m", path);
    if (file >= 0)
        close(file);
    return written;
}

/* One write, so that the program's own output does not cut into it. */
static void end_text(struct session *session, const struct printer *printer, struct bytes *text)
{
    collect_end(printer->out);
    bool logged = text->size && *session->options.log_path && append_to_log(session, text);
    session->broken |= text->size && *session->options.log_path && !logged;
    if (!logged)
        write_all(STDERR_FILENO, text->data, text->size);
    free(text->data);
}

/* The runner reads stderr too, but only commands that start a line. */
static void annotate(const struct session *session, const struct finding *finding)
{
    const char *actions = getenv("GITHUB_ACTIONS");
    if (!actions || strcmp(actions, "true") != 0)
        return;
    struct bytes text;
    FILE *out = collect(&text);
    fputs(*session->options.log_path ? "\n" : "", out);
    print_annotation(out, finding);
    collect_end(out);
    write_all(STDERR_FILENO, text.data, text.size);
    free(text.data);
}

/* A library's warning waits for all processes. With --balance, the leaks wait to go under the table. */
static bool is_due(const struct session *session, const struct finding *finding, bool is_last)
{
    bool waits = finding->keeper || (finding->kind == KIND_HANDLE_LEAK && session->options.balance);
    return finding->visibility == SHOWN && !finding->printed && (is_last || !waits);
}

static void print_rules(FILE *out, const struct finding *finding)
{
    struct table printed = {0};
    fprintf(out, "# to suppress it:\n");
    if (!finding->places.count)
        fprintf(out, "%s\n", suppression_for(finding));
    foreach (place, &finding->places)
        if (table_count_up(&printed, (uintptr_t)suppression_for(*place)) == 1)
            fprintf(out, "%s\n", suppression_for(*place));
    table_free(&printed);
}

/* A runner that crashes takes its reports with it. */
static bool was_printed_by_runner(const struct session *session, const struct finding *finding)
{
    enum { STATUS_OF_FAILED_TESTS = 1 };
    return finding->is_told_to_runner && session->report.program_status == STATUS_OF_FAILED_TESTS &&
           !*session->options.log_path && !session->options.gen_suppressions;
}

static void print_member(struct session *session, const struct family *family, size_t index)
{
    struct finding *finding = family->members.items[index];
    finding->printed = true;
    if (was_printed_by_runner(session, finding)) {
        annotate(session, finding);
        return;
    }
    struct bytes text;
    struct printer printer = begin_text(session, &text);
    /* Whoever writes suppressions needs each finding's stacks. */
    bool folded = index && !session->options.gen_suppressions;
    if (folded) {
        print_folded(&printer, family, index);
    } else {
        fputs(session->last_was_folded ? "\n" : "", printer.out);
        print_finding(&printer, finding);
        if (session->options.gen_suppressions)
            print_rules(printer.out, finding);
        fputc('\n', printer.out);
    }
    session->last_was_folded = folded;
    end_text(session, &printer, &text);
    annotate(session, finding);
}

static void print_findings(struct session *session, bool is_last)
{
    bool any_due = false;
    foreach (finding, &session->report.findings)
        any_due |= is_due(session, *finding, is_last);
    if (!any_due)
        return;
    family_list families = families_of(&session->report);
    foreach (family, &families)
        for (size_t i = 0; i < family->members.count; i++)
            if (is_due(session, family->members.items[i], is_last))
                print_member(session, family, i);
    families_free(&families);
}

void session_print_findings(struct session *session)
{
    print_findings(session, false);
}

void session_print_notes(struct session *session, enum note_topic topic)
{
    foreach (note, &session->report.notes[topic]) {
        if ((*note)->printed)
            continue;
        (*note)->printed = true;
        struct bytes text;
        struct printer printer = begin_text(session, &text);
        print_note(&printer, topic, *note);
        end_text(session, &printer, &text);
    }
}

/* What another run or another filter hid did occur. This comes last, so that it takes no entry from a shown finding. */
static void count_hidden_as_matched(struct session *session)
{
    foreach (finding, &session->report.findings)
        suppressions_match(&session->suppressions, *finding);
    for (int likeness = 0; likeness < LIKENESSES; likeness++)
        foreach (finding, &session->report.findings)
            if ((*finding)->visibility != SHOWN)
                baseline_take(&session->baseline, *finding, likeness);
}

static void print_stale_filters(struct session *session, const struct printer *printer)
{
    const struct baseline *baseline = &session->baseline;
    count_hidden_as_matched(session);
    foreach (rule, &session->suppressions.rules)
        if (rule->file && !rule->used)
            print_remark(printer, format("%s:%d: unused suppression %s", rule->file, rule->line, rule->text));
    if (baseline->unused)
        print_remark(printer,
                     format("%s: %s did not occur", session->options.baseline, counted(baseline->unused, "finding")));
    if (baseline->blunt)
        print_remark(printer, format("%s: an older xpusan recorded it, and could not tell %s here from new ones. "
                                     "Record it again with --json to make it sharper",
                                     session->options.baseline, counted(baseline->blunt, "finding")));
}

static void print_known_hint(const struct session *session, const struct printer *printer)
{
    struct suppressions known = {0};
    size_t count = 0;
    if (suppressions_parse(&known, known_suppressions, NULL))
        foreach (finding, &session->report.findings)
            count += (*finding)->visibility == SHOWN && !(*finding)->keeper && suppressions_match(&known, *finding);
    suppressions_free(&known);
    if (count)
        print_remark(printer, format("--suppress-known would hide %s about handles that a library keeps for good",
                                     counted(count, "finding")));
}

void session_print_rest(struct session *session)
{
    struct bytes text;
    session_print_findings(session);
    if (session->options.balance) {
        struct printer printer = begin_text(session, &text);
        print_balance(printer.out, &session->report);
        end_text(session, &printer, &text);
    }
    print_findings(session, true);
    for (int topic = NOTE_TOPICS; topic-- > 0;)
        session_print_notes(session, topic);
    struct printer printer = begin_text(session, &text);
    if (session->sees_whole_run)
        print_stale_filters(session, &printer);
    print_known_hint(session, &printer);
    print_totals(&printer);
    end_text(session, &printer, &text);
}

bool session_has_failing_findings(const struct session *session)
{
    return count_shown(&session->report, session->options.fail_on) > 0;
}

int session_status(const struct session *session)
{
    if (session->broken)
        return EXIT_OWN_FAILURE;
    if (session->report.program_status)
        return session->report.program_status;
    if (session_has_failing_findings(session) && session->options.exitcode)
        return session->options.exitcode;
    return session->report.incomplete ? EXIT_OWN_FAILURE : 0;
}
