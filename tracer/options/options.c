#include "tracer/options/options.h"

#include "tracer/options/spelling.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS ":, \t\r\n"
#define FIELD(name) offsetof(struct options, name)
#define KIND_DEFAULT_BIT(constant, name, on) | ((uint32_t)(on) << (constant))

enum { DEFAULT_EXITCODE = 66, LONGEST_QUOTED = 64, MOST_DIGITS = 9 };
static const uint32_t default_kinds = 0 FINDING_KINDS(KIND_DEFAULT_BIT);

const struct option_row option_table[] = {
    {"deep", NULL, OPTION_SWITCH, FIELD(deep),
     .help = "Take full stacks on every call, and add the checks that pad, protect or move memory. Slower."},
    {"kernels", "off|bounds|all", OPTION_CHOICE, FIELD(kernels),
     .help = "Check inside kernels: their bounds, or with all, the default, also races, barriers and unwritten "
             "memory.",
     .alone = "all"},
    {"kernel-filter", "PATTERN,...", OPTION_LIST, FIELD(kernel_filter),
     .help = "With --kernels, check only kernels with these names. In a pattern, * stands for any text and ? for one "
             "letter."},
    {"halt-on-error", NULL, OPTION_SWITCH, FIELD(halt_on_error),
     .help = "Stop the program at the first call that fails the run, so that a debugger lands there."},
    {"hang-timeout", "SECONDS", OPTION_SECONDS, FIELD(hang_timeout),
     .help = "Stop a run that has lasted this long, say what each thread waits for, and exit with 124."},
    {"exitcode", "N", OPTION_STATUS, FIELD(exitcode),
     .help = "The exit status of a run that fails only because of its findings. Default: 66."},
    {"fail-on", "warning|error", OPTION_CHOICE, FIELD(fail_on),
     .help = "The lowest severity that fails the run. Default: error."},
    {"leaks", "all|repeated|off", OPTION_CHOICE, FIELD(leaks),
     .help = "Report every leak, only places that leak more than once, or none. Default: all."},
    {"disable", "KIND,...", OPTION_DISABLE, FIELD(enabled_kinds), .help = "Turn these kinds of finding off."},
    {"enable", "KIND,...", OPTION_ENABLE, FIELD(enabled_kinds),
     .help = "Turn these kinds of finding on. Off by default: missing-flush, uninitialized-read, api-error."},
    {"describe", "FILE", OPTION_PATHS, FIELD(describe),
     .help = "Check a shared library from its description: a file, or the name of one that ships. May be repeated."},
    {"suppressions", "FILE", OPTION_PATH, FIELD(suppressions),
     .help = "Hide and count the findings that match a kind:pattern line of FILE."},
    {"suppress-known", NULL, OPTION_SWITCH, FIELD(suppress_known),
     .help = "Also hide the handles that well-known libraries keep for good."},
    {"gen-suppressions", NULL, OPTION_SWITCH, FIELD(gen_suppressions),
     .help = "Print a suppression rule for each finding."},
    {"baseline", "REPORT.json", OPTION_PATH, FIELD(baseline),
     .help = "Hide and count the findings that an earlier JSON report holds, so that only new ones fail the run."},
    {"balance", NULL, OPTION_SWITCH, FIELD(balance),
     .help = "Print a table of create and destroy calls for each type."},
    {"log-path", "PREFIX", OPTION_PATH, FIELD(log_path),
     .help = "Write the text report to PREFIX.PID instead of stderr."},
    {"save", "DIR", OPTION_PATH, FIELD(save),
     .help = "Add this run to DIR, for xpusan report. Many runs may share one DIR."},
    {"json", "FILE", OPTION_PATH, FIELD(json), .help = "Write the report as JSON."},
    {"sarif", "FILE", OPTION_PATH, FIELD(sarif), .help = "Write the report as SARIF 2.1.0, for code scanning."},
    {"junit", "FILE", OPTION_PATH, FIELD(junit), .help = "Write the report as JUnit XML, for GitLab and Jenkins."},
    {"html", "FILE", OPTION_PATH, FIELD(html), .help = "Write the report as one self-contained web page."},
    {"trace", "FILE", OPTION_PATH, FIELD(trace),
     .help = "Record every API call and command, and write them as Chrome trace JSON, for Perfetto."},
    {"color", "auto|always|never", OPTION_CHOICE, FIELD(color),
     .help = "When to colour the text report. Default: auto, on a terminal unless NO_COLOR is set."},
    {"debuginfod", NULL, OPTION_SWITCH, FIELD(debuginfod),
     .help = "Fetch missing debug information from the servers in DEBUGINFOD_URLS."},
    {0},
};

enum { OPTION_COUNT = sizeof option_table / sizeof *option_table - 1 };

void *option_field(const struct options *options, const struct option_row *row)
{
    return (char *)options + row->offset;
}

void options_set_defaults(struct options *options)
{
    for (const struct option_row *row = option_table; row->name; row++)
        if (row->type >= OPTION_PATH) /* only its first byte, so that the rest takes no memory */
            *(char *)option_field(options, row) = '\0';
    memset(options, 0, FIELD(suppressions));
    options->exitcode = DEFAULT_EXITCODE;
    options->fail_on = SEVERITY_ERROR;
    options->enabled_kinds = default_kinds;
}

bool options_ask_for_output(const struct options *options)
{
    return options->balance || *options->save || *options->json || *options->sarif || *options->junit ||
           *options->html || *options->trace;
}

static int quoted_length(size_t length)
{
    return length < LONGEST_QUOTED ? (int)length : LONGEST_QUOTED;
}

static bool is_named(const struct option_row *row, const char *name, size_t length)
{
    if (strlen(row->name) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        if (row->name[i] != (name[i] == '_' ? '-' : name[i]))
            return false;
    return true;
}

const struct option_row *option_find(const char *name, size_t length, const char *dashes, char *error,
                                     size_t error_size)
{
    const char *names[OPTION_COUNT];
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        if (is_named(&option_table[i], name, length))
            return &option_table[i];
        names[i] = option_table[i].name;
    }
    char nearest[LONGEST_QUOTED];
    snprintf(nearest, sizeof nearest, "%s", names[nearest_name(name, length, names, OPTION_COUNT)]);
    for (char *dash = nearest; !*dashes && (dash = strchr(dash, '-'));)
        *dash = '_';
    snprintf(error, error_size, "unknown option '%s%.*s'; the nearest is '%s%s'", dashes, quoted_length(length), name,
             dashes, nearest);
    return NULL;
}

/* The position of `value` among the words of "a|b|c", or -1. */
static int choice_index(const char *choices, const char *value)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (strlen(value) == length && memcmp(choices, value, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

static int parse_number(const char *value, int highest)
{
    size_t digits = strspn(value, "0123456789");
    if (digits == 0 || digits > MOST_DIGITS || value[digits])
        return -1;
    int number = 0;
    for (; *value; value++)
        number = number * 10 + *value - '0';
    return number <= highest ? number : -1;
}

static bool set_kinds(struct options *options, bool on, const char *list, char *error, size_t error_size)
{
    for (list += strspn(list, ", "); *list; list += strspn(list, ", ")) {
        size_t length = strcspn(list, ", ");
        enum finding_kind kind;
        if (!kind_parse(list, length, &kind, error, error_size))
            return false;
        *(on ? &options->enabled_kinds : &options->refused_kinds) |= 1U << kind;
        *(on ? &options->refused_kinds : &options->enabled_kinds) &= ~(1U << kind);
        list += length;
    }
    return true;
}

static bool refuse(const struct option_row *row, const char *wanted, const char *value, char *error, size_t error_size)
{
    snprintf(error, error_size, "%s takes %s, not '%.*s'", row->name, wanted, LONGEST_QUOTED, value);
    return false;
}

static bool add_path(char *paths, const struct option_row *row, const char *path, char *error, size_t error_size)
{
    size_t used = strlen(paths), length = strlen(path);
    if (!length || strchr(path, '\n'))
        return refuse(row, "a name of one line", path, error, error_size);
    for (const char *known = paths; *known; known += strcspn(known, "\n") + 1)
        if (strncmp(known, path, length) == 0 && known[length] == '\n')
            return true;
    if (used + length + 1 >= PATH_MAX)
        return refuse(row, "paths that together are shorter than PATH_MAX", path, error, error_size);
    snprintf(paths + used, PATH_MAX - used, "%s\n", path);
    return true;
}

bool option_set(struct options *options, const struct option_row *row, const char *value, char *error,
                size_t error_size)
{
    void *target = option_field(options, row);
    int number = 0;
    switch (row->type) {
    case OPTION_SWITCH:
        if ((number = choice_index("0|1|no|yes|false|true", value)) < 0)
            return refuse(row, "0 or 1", value, error, error_size);
        *(bool *)target = number % 2;
        return true;
    case OPTION_STATUS:
        if ((number = parse_number(value, UINT8_MAX)) < 0)
            return refuse(row, "a number from 0 to 255", value, error, error_size);
        break;
    case OPTION_SECONDS:
        if ((number = parse_number(value, INT_MAX)) < 0)
            return refuse(row, "a whole number of seconds", value, error, error_size);
        break;
    case OPTION_CHOICE:
        if ((number = choice_index(row->argument, value)) < 0)
            return refuse(row, row->argument, value, error, error_size);
        break;
    case OPTION_DISABLE:
    case OPTION_ENABLE:
        return set_kinds(options, row->type == OPTION_ENABLE, value, error, error_size);
    case OPTION_PATHS:
        return add_path(target, row, value, error, error_size);
    case OPTION_PATH:
    case OPTION_LIST:
        if (strlen(value) >= PATH_MAX)
            return refuse(row, row->type == OPTION_PATH ? "a path shorter than PATH_MAX" : "a shorter list", value,
                          error, error_size);
        memcpy(target, value, strlen(value) + 1);
        return true;
    }
    *(int *)target = number;
    return true;
}

/* A comma separates options, but in `disable=a,b` it goes on with the list. */
static size_t unquoted_length(const char *text, const struct option_row *row)
{
    size_t length = strcspn(text, SEPARATORS);
    while ((row->type == OPTION_DISABLE || row->type == OPTION_ENABLE || row->type == OPTION_LIST) &&
           text[length] == ',') {
        size_t next = length + 1 + strcspn(text + length + 1, SEPARATORS "=");
        if (text[next] == '=')
            break;
        length = next;
    }
    return length;
}

/* Copies a value and moves past it. Quoted pieces that touch are joined, so any path can be written.
 * Returns NULL, or what is wrong. */
static const char *take_value(const char **cursor, const struct option_row *row, char value[PATH_MAX])
{
    const char *text = *cursor;
    size_t used = 0;
    do {
        bool quoted = *text == '"' || *text == '\'';
        size_t length = quoted ? strcspn(text + 1, *text == '"' ? "\"" : "'") : unquoted_length(text, row);
        if (quoted && !text[1 + length])
            return "has a quote that is never closed";
        if (used + length >= PATH_MAX)
            return "is too long";
        memcpy(value + used, text + quoted, length);
        used += length;
        text += length + (quoted ? 2 : 0);
    } while (*text && !strchr(SEPARATORS, *text));
    value[used] = '\0';
    *cursor = text;
    return NULL;
}

bool options_parse(struct options *options, const char *text, char *error, size_t error_size)
{
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        size_t length = strcspn(text, SEPARATORS "=");
        const struct option_row *row = option_find(text, length, "", error, error_size);
        if (!row)
            return false;
        if (text[length] != '=') {
            snprintf(error, error_size, "'%.*s' needs a value, as in %.*s=%s", (int)length, text, (int)length, text,
                     row->argument ? row->argument : "1");
            return false;
        }
        text += length + 1;
        char value[PATH_MAX];
        const char *fault = take_value(&text, row, value);
        if (fault) {
            snprintf(error, error_size, "the value of %s %s", row->name, fault);
            return false;
        }
        if (!option_set(options, row, value, error, error_size))
            return false;
    }
    return true;
}
