/* Finds descriptions, and passes them to a run's processes through its folder. */
#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/descriptions/descriptions.h"
#include "report/embedded.h"
#include "tracer/options/spelling.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 20 };

static const char *const shipped_names[] = {"abseil", "arm-compute", "clfft", "fftw", "llama", "openmp"};
static const char *const shipped_texts[] = {abseil_description, arm_compute_description, clfft_description,
                                            fftw_description,   llama_description,       openmp_description};

static struct descriptions *of_run; /* NULL if there are none */

const char *shipped_description(const char *name)
{
    for (size_t i = 0; i < LENGTH_OF(shipped_names); i++)
        if (strcmp(name, shipped_names[i]) == 0)
            return shipped_texts[i];
    return NULL;
}

static bool load(struct descriptions *all, const char *source)
{
    struct bytes content;
    if (shipped_description(source))
        return descriptions_parse(all, shipped_description(source), source);
    if (!strchr(source, '/') && !ends_with(source, ".xpusan") && access(source, F_OK) != 0)
        return complain("--describe: '%s' is no file, and no description that ships; the nearest is '%s'", source,
                        shipped_names[nearest_name(source, strlen(source), shipped_names, LENGTH_OF(shipped_names))]);
    if (!read_text(source, LARGEST_FILE, &content))
        return false;
    bool parsed = descriptions_parse(all, content.data, source);
    free(content.data);
    return parsed;
}

static const char *take_source(const char **sources)
{
    const char *source = intern_part(*sources, strcspn(*sources, "\n"));
    *sources += strlen(source) + ((*sources)[strlen(source)] != '\0');
    return source;
}

bool descriptions_load(struct descriptions *all, const char *sources)
{
    while (*sources)
        if (!load(all, take_source(&sources)))
            return false;
    return true;
}

/* The program may change its folder before it starts another launcher. */
bool descriptions_load_for_run(struct options *options)
{
    char error[400];
    const struct option_row *row = option_find("describe", strlen("describe"), "", error, sizeof error);
    const char *sources = intern(options->describe);
    if (*sources)
        of_run = allocate(sizeof *of_run);
    for (*options->describe = '\0'; *sources;) {
        const char *source = take_source(&sources), *anchored = source;
        size_t before = strlen(options->describe);
        if (*source != '/' && !shipped_description(source) && real_path("."))
            anchored = format("%s/%s", real_path("."), source);
        if (!option_set(options, row, anchored, error, sizeof error))
            return complain("--%s", error);
        if (strlen(options->describe) != before && !load(of_run, source))
            return false;
    }
    if (of_run)
        memcpy(of_run->sources, options->describe, strlen(options->describe));
    return true;
}

bool descriptions_leave_in(const char *folder)
{
    if (!of_run)
        return true;
    int file = open(format("%s/" DESCRIPTIONS_FILE, folder), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool written = file >= 0 && write_all(file, (const char *)of_run, sizeof *of_run);
    if (!written)
        complain("cannot write the descriptions to %s: %m", folder);
    if (file >= 0)
        close(file);
    return written;
}

void descriptions_note_unloaded(struct report *report, const char *folder, const char *outer_folder)
{
    bool was_loaded[MOST_DESCRIBED_LIBRARIES] = {false};
    for (unsigned i = 0; of_run && i < of_run->library_count; i++)
        was_loaded[i] = access(format(LOADED_MARK, folder, i), F_OK) == 0;
    for (unsigned i = 0; of_run && i < of_run->library_count; i++) {
        if (library_was_missed(of_run, i, was_loaded))
            report_unchecked(report, format(NEVER_LOADED, of_run->text + of_run->libraries[i].patterns));
        /* The outer launcher's descriptions come first among ours. */
        if (was_loaded[i] && outer_folder)
            close(open(format(LOADED_MARK, outer_folder, i), O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
    }
}
