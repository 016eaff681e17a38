#include "report/log/ctest.h"

#include "report/base/files.h"
#include "report/formats/json.h"
#include "tracer/log/record.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum field { PROGRAM, OWN_COMMAND, LOG_FILE, FOLDER, COMMAND, SETTINGS, FIELDS };

/* The word after -C, which a build with several configurations needs. */
static const char *configuration_in(const char *command)
{
    static const char *const flags[] = {CTEST_END_OF_WORD "-C", CTEST_END_OF_WORD "--build-config"};
    for (size_t i = 0; i < LENGTH_OF(flags); i++) {
        const char *word = strstr(command, flags[i]);
        if (!word)
            continue;
        word += strlen(flags[i]);
        word += strspn(word, "=" CTEST_END_OF_WORD);
        return intern_part(word, strcspn(word, CTEST_END_OF_WORD));
    }
    return NULL;
}

static bool run_ctest(const char *program, const char *configuration, const char *folder, const char *output)
{
    const char *words[] = {program, "--show-only=json-v1", configuration ? "-C" : NULL, configuration, NULL};
    pid_t child = fork();
    if (child == 0) {
        if (chdir(folder) == 0 && dup2(open(output, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR), STDOUT_FILENO) >= 0 &&
            dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0)
            execv(program, (char **)words);
        _exit(EXIT_FAILURE);
    }
    return child > 0 && waitpid(child, NULL, 0) == child;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

/* In the build's own folder, a second CTest would overwrite the log of the first. */
static json_t *list_tests(const char *program, const char *configuration, const char *build)
{
    enum { OPEN_FOLDERS = 4 };
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/xpusan-XXXXXX", scratch_folder());
    if (!mkdtemp(folder))
        return NULL;
    const char *output = format("%s/tests.json", folder);
    FILE *script = fopen(format("%s/CTestTestfile.cmake", folder), "we");
    if (script)
        fprintf(script, "subdirs([=======[%s]=======])\n", build);
    bool listed = script && fclose(script) == 0 && run_ctest(program, configuration, folder, output);
    json_t *list = listed ? json_load_file(output, 0, NULL) : NULL;
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return list;
}

static const json_t *tests_of(const char *const *fields)
{
    static struct table lists;
    const char *inside = strstr(fields[LOG_FILE], CTEST_LOG), *configuration = configuration_in(fields[OWN_COMMAND]);
    if (!inside || !starts_with(base_name(fields[PROGRAM]), "ctest"))
        return NULL;
    const char *build = intern_part(fields[LOG_FILE], inside - fields[LOG_FILE]);
    uint64_t key = hash_text(hash_text(0, build), configuration);
    if (!table_get(&lists, key)) {
        json_t *list = list_tests(fields[PROGRAM], configuration, build);
        table_put(&lists, key, list ? list : json_null());
    }
    return json_object_get(table_get(&lists, key), "tests");
}

static const json_t *property(const json_t *test, const char *name)
{
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(test, "properties"), i, item)
        if (get_text(item, "name") == intern(name))
            return json_object_get(item, "value");
    return NULL;
}

/* How many of its words and settings the process had, or 0 if it is another test. A script's interpreter stands in
 * front of the test's own words. */
static size_t likeness(const json_t *test, const char *const *fields)
{
    const json_t *words = json_object_get(test, "command"), *settings = property(test, "ENVIRONMENT");
    const char *command = format(CTEST_END_OF_WORD "%s", fields[COMMAND]), *end = command + strlen(command) - 1;
    for (size_t i = json_array_size(words); i-- > 0;) {
        const char *word = json_string_value(json_array_get(words, i));
        size_t length = word ? strlen(word) + 1 : 0;
        if (!word || length > (size_t)(end - command) || *(end -= length) != *CTEST_END_OF_WORD ||
            memcmp(end + 1, word, length - 1) != 0)
            return 0;
    }
    const char *folder = json_string_value(property(test, "WORKING_DIRECTORY"));
    if (!json_array_size(words) || (folder && real_path(folder) != fields[FOLDER]))
        return 0;
    const char *had = format(CTEST_END_OF_WORD "%s", fields[SETTINGS]);
    size_t i, met = 0;
    json_t *setting;
    json_array_foreach (settings, i, setting)
        met += json_is_string(setting) &&
               strstr(had, format(CTEST_END_OF_WORD "%s" CTEST_END_OF_WORD, json_string_value(setting)));
    /* A setting that CTest itself had is not among them, so one that is missing only counts against the test. */
    return (json_array_size(words) << 32) + (met << 16) - (json_array_size(settings) - met);
}

const char *ctest_name(const char *description)
{
    const char *fields[FIELDS], *name = NULL;
    for (int field = 0; field < FIELDS; field++) {
        size_t length = strcspn(description, CTEST_END_OF_FIELD);
        if (!description[length])
            return NULL;
        fields[field] = intern_part(description, length);
        description += length + 1;
    }
    const json_t *tests = tests_of(fields);
    size_t i, best = 0;
    json_t *test;
    json_array_foreach (tests, i, test) {
        size_t fit = likeness(test, fields);
        if (fit && fit >= best)
            name = fit > best ? get_text(test, "name") : NULL;
        best = fit > best ? fit : best;
    }
    return name;
}
