#include "report/outputs.h"

#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/formats/formats.h"
#include "report/formats/saved.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const struct output {
    const char *flag;
    size_t path; /* its offset in the options */
    void (*write)(FILE *out, const struct report *report);
} outputs[] = {
    {"--json", offsetof(struct options, json), write_json},
    {"--sarif", offsetof(struct options, sarif), write_sarif},
    {"--junit", offsetof(struct options, junit), write_junit},
    {"--html", offsetof(struct options, html), write_html},
    {"--trace", offsetof(struct options, trace), write_trace},
};

#define foreach_output(output) \
    for (const struct output *output = outputs; output < outputs + LENGTH_OF(outputs); output++)

static char *path_of(const struct options *options, const struct output *output)
{
    return (char *)options + output->path;
}

static const char *whole_name(const char *path)
{
    const char *folder = real_path(format("%s/", folder_of(path)));
    return real_path(path) ? real_path(path) : format("%s/%s", folder ? folder : folder_of(path), base_name(path));
}

static bool overwrites(const struct output *output, const char *path, const char *other_flag, const char *other)
{
    if (!*other || whole_name(path) != whole_name(other))
        return false;
    complain("%s and %s both name %s", output->flag, other_flag, path);
    return true;
}

static bool is_program(const char *path)
{
    char start[SELFMAG + 1] = "";
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    size_t length = fread(start, 1, SELFMAG, file);
    fclose(file);
    return length && (starts_with(start, ELFMAG) || starts_with(start, "#!"));
}

static bool check_output(const struct options *options, const struct output *output)
{
    const char *path = path_of(options, output);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return complain("cannot write %s: it is a folder", path);
    if (is_written_in_place(path))
        return true;
    if (is_program(path)) /* as in `xpusan --html ./app input`, where the report's name was left out */
        return complain("%s would overwrite the program %s: give the report a name of its own", output->flag, path);
    for (const struct output *other = outputs; other < output; other++)
        if (overwrites(output, path, other->flag, path_of(options, other)))
            return false;
    if (overwrites(output, path, "--suppressions", options->suppressions) ||
        overwrites(output, path, "--baseline", options->baseline))
        return false;
    struct output_file file;
    if (!output_open(&file, path))
        return complain("cannot write %s: %m", path);
    output_abandon(&file);
    return true;
}

bool outputs_check(const struct options *options)
{
    foreach_output (output)
        if (*path_of(options, output) && !check_output(options, output))
            return false;
    if (*options->log_path && access(format("%s/", folder_of(options->log_path)), W_OK | X_OK) != 0)
        return complain("cannot write %s.PID: %m", options->log_path);
    if (*options->save && (!make_folders(options->save) || access(format("%s/", options->save), W_OK | X_OK) != 0))
        return complain("cannot save in %s: %m", options->save);
    return true;
}

void outputs_leave_to(struct options *options, const struct options *other)
{
    foreach_output (output)
        if (strcmp(path_of(options, output), path_of(other, output)) == 0)
            *path_of(options, output) = '\0';
    if (strcmp(options->save, other->save) == 0)
        *options->save = '\0';
}

void outputs_keep_recent(struct options *options, double seconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    foreach_output (output) {
        char *path = path_of(options, output);
        struct stat file;
        if (stat(path, &file) != 0 || !file.st_size || is_written_in_place(path))
            continue;
        double age = (double)(now.tv_sec - file.st_mtim.tv_sec) + (double)(now.tv_nsec - file.st_mtim.tv_nsec) / 1e9;
        if (age >= 0 && age < seconds)
            *path = '\0';
    }
}

static void fail(struct session *session, const char *path)
{
    complain("cannot write %s: %m", path);
    session->broken = true;
}

void outputs_save(struct session *session, const char *folder, bool printed)
{
    const char *path = format("%s/%s", folder, job_file_name(&session->job, session->report.pid, session->start_time));
    struct saved_run run = {.job = session->job,
                            .program_status = session->report.program_status,
                            .exitcode = session->options.exitcode,
                            .fail_on = session->options.fail_on,
                            .printed = printed};
    struct output_file file;
    if (!make_folders(folder) || !output_open(&file, path)) {
        fail(session, path);
        return;
    }
    write_saved(file.stream, &session->report, &run);
    if (!output_commit(&file))
        fail(session, path);
}

static void drop_withdrawn_notes(struct report *report)
{
    size_t kept = 0;
    foreach (note, &report->notes[NOTE_UNCHECKED])
        if ((*note)->count)
            report->notes[NOTE_UNCHECKED].items[kept++] = *note;
    report->notes[NOTE_UNCHECKED].count = kept;
}

void outputs_write(struct session *session, bool final)
{
    if (final)
        drop_withdrawn_notes(&session->report);
    if (*session->options.save)
        outputs_save(session, session->options.save, false);
    foreach_output (output) {
        const char *path = path_of(&session->options, output);
        if (!*path || (!final && is_written_in_place(path)))
            continue;
        struct output_file file;
        bool opened = output_open(&file, path);
        if (opened)
            output->write(file.stream, &session->report);
        if (!opened || !output_commit(&file))
            fail(session, path);
    }
}
