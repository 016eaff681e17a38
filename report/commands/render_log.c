/* xpusan --render-log MODE SKIP: reports for a process that has no launcher. tracer/log/record.h has the protocol. */
#include "report/base/clock.h"
#include "report/base/escape.h"
#include "report/commands/commands.h"
#include "report/log/run_folder.h"
#include "report/outputs.h"
#include "report/symbols/symbolizer.h"
#include "tracer/log/record.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Judges the old findings first, as the earlier runs did, so that a baseline hides the same ones. */
static size_t digest(struct session *session, struct log *log, size_t skip)
{
    log->finding_limit = skip;
    log_digest(log);
    session_judge(session);
    foreach (finding, &session->report.findings)
        (*finding)->printed = true;
    size_t failing_before = count_shown(&session->report, session->options.fail_on);
    log->finding_limit = SIZE_MAX;
    log_digest(log);
    session->report.pid = log->origin.pid;
    session->report.command = log->origin.command;
    session->start_time = log->start_time;
    log_finish(log);
    session_judge(session);
    return count_shown(&session->report, session->options.fail_on) - failing_before;
}

/* Every process of the run has the same file names. None may replace a report that says more than its own. */
static void write_files(struct session *session, bool final)
{
    int launcher;
    const char *folder = enclosing_run(&launcher);
    if (folder && access(folder, F_OK) != 0) {
        if (*session->options.save)
            outputs_save(session, session->options.save, false);
        return;
    }
    if (!session->report.findings.count)
        outputs_keep_recent(&session->options, monotonic_seconds() - (double)session->start_time / 1e9);
    outputs_write(session, final);
}

static bool is_mode(const char *word)
{
    return strcmp(word, RENDER_LIVE) == 0 || strcmp(word, RENDER_FINAL) == 0 || strcmp(word, RENDER_VERDICT) == 0;
}

int command_render_log(char **words)
{
    static struct session session;
    session.job = job_from_environment();
    options_set_defaults(&session.options);
    if (!read_options_variable(&session.options) || !session_load_filters(&session))
        return EXIT_OWN_FAILURE;
    static struct log log;
    log = log_start(&session.report, session.job.rank, *session.options.trace);
    if (!words[0] || !words[1] || !is_mode(words[0]) || !log_map(&log, STDIN_FILENO)) {
        complain(RENDER_FLAG " is for libxpusan.so, which gives it a mode, a count and a log as standard input");
        return EXIT_OWN_FAILURE;
    }
    symbolizer_configure(session.options.debuginfod);
    bool failed = digest(&session, &log, strtoul(words[1], NULL, 10)) > 0;
    if (strcmp(words[0], RENDER_LIVE) == 0) {
        write_files(&session, false);
        session.options.balance = false; /* no table may follow, so nothing waits for one */
        session_print_findings(&session);
    } else if (strcmp(words[0], RENDER_FINAL) == 0) {
        write_files(&session, true);
        session.sees_whole_run = session.report.findings.count && session.job.ranks <= 1 && !enclosing_run(&(int){0});
        session_print_rest(&session);
        failed = session_has_failing_findings(&session);
    }
    if (session.broken || (session.report.incomplete && !failed))
        return EXIT_OWN_FAILURE;
    return failed ? RENDER_FAILED : RENDER_PASSED;
}
