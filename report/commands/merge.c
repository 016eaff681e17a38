/* xpusan report: merges saved runs, and renders them as one. */
#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/commands/commands.h"
#include "report/formats/saved.h"
#include "report/outputs.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_GIVEN = -1 };

struct job_tally {
    struct job job;
    struct table ranks_seen;
};

struct merger {
    struct session session;
    struct table files_seen;
    LIST(struct job_tally) jobs;
    int exitcode;
    enum severity fail_on;
};

static void tally_rank(struct merger *merger, const struct job *job)
{
    struct job_tally *tally = NULL;
    foreach (known, &merger->jobs)
        if (known->job.name == job->name)
            tally = known;
    tally = tally ? tally : list_add(&merger->jobs);
    tally->job = *job;
    table_put(&tally->ranks_seen, job->rank, merger);
}

static bool merge_file(struct merger *merger, const char *path)
{
    const char *whole_path = real_path(path);
    if (whole_path && table_get(&merger->files_seen, (uintptr_t)whole_path))
        return true;
    table_put(&merger->files_seen, (uintptr_t)whole_path, merger);
    struct report *report = &merger->session.report;
    struct saved_run run;
    if (!saved_merge(report, path, &run))
        return false;
    if (run.program_status && !report->program_status)
        complain("%s: the program ended with status %d", path, run.program_status);
    /* The strictest run decides. */
    report->program_status = report->program_status ? report->program_status : run.program_status;
    merger->exitcode = merger->exitcode ? merger->exitcode : run.exitcode;
    merger->fail_on = run.fail_on < merger->fail_on ? run.fail_on : merger->fail_on;
    if (run.job.name)
        tally_rank(merger, &run.job);
    return true;
}

static int is_saved_run(const struct dirent *entry)
{
    return ends_with(entry->d_name, SAVED_RUN_SUFFIX) && *entry->d_name != '.';
}

/* What can be read is still reported. */
static void merge_or_note(struct merger *merger, const char *path)
{
    if (is_regular_file(path) ? merge_file(merger, path) : complain("%s: is not a regular file", path))
        return;
    report_unchecked(&merger->session.report, format("%s could not be read, so findings may be missing", path));
    merger->session.broken = true;
}

static bool merge_folder(struct merger *merger, const char *folder)
{
    if (is_regular_file(folder))
        return merge_file(merger, folder);
    struct dirent **entries;
    int count = scandir(folder, &entries, is_saved_run, versionsort);
    if (count < 0)
        return complain("cannot read %s: %m", folder);
    for (int i = 0; i < count; i++) {
        merge_or_note(merger, format("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return count > 0 || complain("%s holds no saved run. Make one with xpusan --save %s PROGRAM", folder, folder);
}

static void note_missing_ranks(struct merger *merger)
{
    foreach (tally, &merger->jobs) {
        int first = 0;
        while (table_get(&tally->ranks_seen, first))
            first++;
        if (first < tally->job.ranks)
            report_unchecked(&merger->session.report,
                             format("only %zu of the %d ranks of %s saved a run; the first that is missing is rank %d",
                                    tally->ranks_seen.count, tally->job.ranks, tally->job.name, first));
    }
}

/* Options given now come on top of those that the runs had. */
static void apply_options(struct merger *merger)
{
    struct options *options = &merger->session.options;
    options->exitcode = options->exitcode == NOT_GIVEN ? merger->exitcode : options->exitcode;
    options->fail_on = (int)options->fail_on == NOT_GIVEN ? merger->fail_on : options->fail_on;
    foreach (entry, &merger->session.report.findings) {
        struct finding *finding = *entry;
        bool lone = finding->count <= finding->origins.count;
        if (finding->kind == KIND_HANDLE_LEAK &&
            (options->leaks == LEAKS_OFF || (options->leaks == LEAKS_REPEATED && lone)))
            finding->visibility = TURNED_OFF;
        else if (finding->visibility == IN_BASELINE && *options->baseline)
            finding->visibility = UNJUDGED;
    }
}

int command_report(char **words)
{
    static struct merger merger = {.fail_on = SEVERITY_ERROR};
    struct session *session = &merger.session;
    struct options *options = &session->options;
    options_set_defaults(options);
    options->exitcode = NOT_GIVEN;
    options->fail_on = (enum severity)NOT_GIVEN;
    options->enabled_kinds = UINT32_MAX; /* what a run found, it had turned on */
    if (!read_options_variable(options))
        return EXIT_OWN_FAILURE;
    *options->save = '\0'; /* a job that exports save=DIR does not mean to add its own report to DIR */
    static LIST(const char *) folders;
    while (*words) {
        if (!read_flags(options, &words))
            return EXIT_OWN_FAILURE;
        if (*words)
            *list_add(&folders) = *words++;
    }
    if (!folders.count) {
        complain("no folder to report on. usage: xpusan report [OPTIONS] DIR...");
        return EXIT_OWN_FAILURE;
    }
    if (!session_load_filters(session) || !outputs_check(options))
        return EXIT_OWN_FAILURE;
    foreach (folder, &folders)
        if (!merge_folder(&merger, *folder))
            return EXIT_OWN_FAILURE;
    session->job = (struct job){.rank = NO_RANK};
    session->start_time = hash_text(merger.files_seen.count, real_path(*folders.items));
    session->sees_whole_run = true;
    note_missing_ranks(&merger);
    apply_options(&merger);
    session_judge(session);
    outputs_write(session, true);
    session_print_rest(session);
    return session_status(session);
}
