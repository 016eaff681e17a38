/* The launcher: xpusan [OPTIONS] PROGRAM. */
#include "report/base/clock.h"
#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/commands/commands.h"
#include "report/commands/program.h"
#include "report/commands/questions.h"
#include "report/commands/watch.h"
#include "report/descriptions/descriptions.h"
#include "report/option_text.h"
#include "report/outputs.h"
#include "report/symbols/symbolizer.h"
#include "tracer/options/preloadable.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* In the run folder, for launchers that run under this one. */
#define OPTIONS_FILE "options"
enum { LARGEST_OPTIONS = 1 << 20 };

/* The launcher that this one runs under. It gets our findings too, so that nothing in between can swallow them. */
struct outer_run {
    const char *folder; /* or NULL */
    int launcher;
};

static struct outer_run join_outer_run(struct options *options)
{
    struct outer_run outer;
    outer.folder = enclosing_run(&outer.launcher);
    struct bytes text;
    if (!outer.folder || !read_file(format("%s/" OPTIONS_FILE, outer.folder), LARGEST_OPTIONS, &text))
        return (struct outer_run){0};
    static struct options outer_options;
    char error[1];
    if (options_parse(&outer_options, text.data, error, sizeof error))
        outputs_leave_to(options, &outer_options);
    free(text.data);
    return outer;
}

static void leave_options(const struct options *options, const char *folder)
{
    FILE *file = fopen(format("%s/" OPTIONS_FILE, folder), "wxe");
    if (file) {
        fputs(options_as_text(options), file);
        fclose(file);
    }
}

static bool shares_stderr_with(int pid)
{
    struct stat ours, theirs;
    return fstat(STDERR_FILENO, &ours) == 0 && stat(format("/proc/%d/fd/2", pid), &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static bool read_request(struct session *session, char ***words, struct outer_run *outer)
{
    struct options *options = &session->options;
    options_set_defaults(options);
    if (!read_options_variable(options))
        return false;
    *outer = join_outer_run(options);
    if (!read_flags(options, words))
        return false;
    if (!**words)
        return complain("no program to run. usage: xpusan [OPTIONS] [--] PROGRAM [ARG...], or see xpusan --help");
    return session_load_filters(session) && descriptions_load_for_run(options) && outputs_check(options);
}

/* The program may change its folder before one of its processes has to read the suppressions. */
static bool pass_options_on(const struct options *options, const char *preload, const char *folder)
{
    static struct options anchored;
    char error[400];
    anchored = *options;
    if (real_path(".") && !options_anchor_paths(&anchored, real_path("."), error, sizeof error))
        return complain("%s", error);
    leave_options(&anchored, folder);
    return descriptions_leave_in(folder) && prepare_environment(&anchored, preload, folder);
}

static bool note_obstacle(struct session *session, const char *name)
{
    const char *path = find_program(name), *obstacle = path ? why_not_preloadable(path) : NULL;
    if (obstacle)
        report_unchecked(&session->report, format("%s %s, so xpusan cannot be preloaded into it", name, obstacle));
    return obstacle != NULL;
}

static void note_survivors(struct session *session, const struct run_folder *folder)
{
    foreach (watched, &folder->logs)
        if (!session->report.program_status && watched_log_is_running(*watched))
            report_unchecked(&session->report,
                             format("%s outlives the program; what it finds later is not in this report",
                                    log_process_name(&(*watched)->log)));
}

static int finish(struct session *session, const struct outer_run *outer, int wait_status)
{
    session_judge(session);
    outputs_write(session, true);
    session_print_rest(session);
    if (outer->folder && access(outer->folder, F_OK) == 0)
        outputs_save(session, outer->folder, shares_stderr_with(outer->launcher));
    int status = session_status(session);
    if (WIFSIGNALED(wait_status) && !session->broken)
        die_of(WTERMSIG(wait_status));
    if (status && !session->report.program_status && *session->options.save && !session->broken)
        job_wait_for_ranks(&session->job, session->options.save);
    return status;
}

int command_run(char **words)
{
    static struct session session;
    struct outer_run outer;
    const char *preload = NULL;
    if (!read_request(&session, &words, &outer) || !(preload = find_preload()))
        return EXIT_OWN_FAILURE;
    session.job = job_from_environment();
    session.sees_whole_run = !outer.folder && session.job.ranks <= 1;
    session.start_time = (uint64_t)(monotonic_seconds() * 1e9);
    session.report.command = as_command((const char *const *)words);
    bool out_of_reach = note_obstacle(&session, words[0]);

    sigset_t mask;
    watch_block_signals(&mask);
    static struct run_folder folder;
    folder =
        (struct run_folder){.report = &session.report, .rank = session.job.rank, .tracing = *session.options.trace};
    if (!run_folder_create(&folder))
        return EXIT_OWN_FAILURE;
    questions_listen(&folder);
    if (!pass_options_on(&session.options, preload, folder.path) ||
        (session.report.pid = start_program(words, &mask)) < 0) {
        run_folder_close(&folder);
        return EXIT_OWN_FAILURE;
    }
    symbolizer_configure(session.options.debuginfod);
    int wait_status = watch_program(&session, &folder);
    close(folder.listener);
    note_survivors(&session, &folder);
    descriptions_note_unloaded(&session.report, folder.path, outer.folder);
    run_folder_close(&folder);
    /* A static test driver may start programs that we do see. If we saw none, nothing was checked. */
    session.report.incomplete |= out_of_reach && !session.report.processes;
    return finish(&session, &outer, wait_status);
}
