#include "interpose/system/child_environment.h"

#include "tracer/os/process.h"

#include <string.h>

#define PRELOAD_PREFIX "LD_PRELOAD="
#define ASAN_PREFIX "ASAN_OPTIONS="
#define SEPARATORS ": "
enum { MOST_ADDED = 4 };

/* The values that the program has given, or NULL, and which of ours are missing. */
struct survey {
    size_t count;
    const char *preloads, *asan;
    bool lacks_preload, lacks_asan, lacks_options, lacks_run;
};

static const char *value_after(const char *prefix, const char *setting)
{
    return strncmp(setting, prefix, strlen(prefix)) == 0 ? setting + strlen(prefix) : NULL;
}

/* Any copy will do: a launcher under ours brings its own. */
static bool names_us(const char *item, size_t length)
{
    const char *slash = memrchr(item, '/', length), *name = slash ? slash + 1 : item;
    const char *own_slash = strrchr(process.library, '/'), *own = own_slash ? own_slash + 1 : process.library;
    return (size_t)(item + length - name) == strlen(own) && memcmp(name, own, strlen(own)) == 0;
}

/* A relative path leads nowhere once the program has changed its folder. */
static bool loads_us(const char *preloads)
{
    for (size_t length; preloads && *preloads; preloads += length + strspn(preloads + length, SEPARATORS)) {
        length = strcspn(preloads, SEPARATORS);
        if (names_us(preloads, length) && (*preloads == '/' || !memchr(preloads, '/', length)))
            return true;
    }
    return false;
}

/* Of two settings, the dynamic loader takes the last, and everyone else the first. */
static struct survey survey_of(char *const *environment)
{
    struct survey survey = {.lacks_options = process.options_setting, .lacks_run = process.run_setting};
    for (const char *setting; environment && (setting = environment[survey.count]); survey.count++) {
        if (value_after(PRELOAD_PREFIX, setting))
            survey.preloads = value_after(PRELOAD_PREFIX, setting);
        if (!survey.asan)
            survey.asan = value_after(ASAN_PREFIX, setting);
        survey.lacks_options &= !value_after(OPTIONS_VARIABLE "=", setting);
        survey.lacks_run &= !value_after(RUN_VARIABLE "=", setting);
    }
    survey.lacks_preload = !loads_us(survey.preloads);
    survey.lacks_asan =
        (process.asan_is_told || survey.lacks_preload) && !(survey.asan && strstr(survey.asan, ASAN_LINK_ORDER));
    return survey;
}

size_t child_environment_bytes(char *const *environment)
{
    struct survey survey = survey_of(environment);
    if (!survey.lacks_preload && !survey.lacks_asan && !survey.lacks_options && !survey.lacks_run)
        return 0;
    return (survey.count + MOST_ADDED + 1) * sizeof *environment + sizeof PRELOAD_PREFIX ":" + strlen(process.library) +
           (survey.preloads ? strlen(survey.preloads) : 0) + sizeof ASAN_PREFIX ASAN_LINK_ORDER ":" +
           (survey.asan ? strlen(survey.asan) : 0);
}

/* Both return the end of the setting's text. */
static char *write_preloads(char *text, const char *others)
{
    text = stpcpy(stpcpy(text, PRELOAD_PREFIX), process.library);
    for (size_t length; others && *others; others += length + strspn(others + length, SEPARATORS)) {
        length = strcspn(others, SEPARATORS);
        if (length && !names_us(others, length))
            text = mempcpy(stpcpy(text, ":"), others, length);
    }
    *text = '\0';
    return text + 1;
}

static char *write_asan_options(char *text, const char *others)
{
    text = stpcpy(text, ASAN_PREFIX ASAN_LINK_ORDER);
    return (others && *others ? stpcpy(stpcpy(text, ":"), others) : text) + 1;
}

char **child_environment(char *const *environment, void *room, size_t *added)
{
    struct survey survey = survey_of(environment);
    char **settings = room, **next = settings, *text = (char *)(settings + survey.count + MOST_ADDED + 1);
    if (survey.lacks_preload)
        text = write_preloads(*next++ = text, survey.preloads);
    if (survey.lacks_asan)
        write_asan_options(*next++ = text, survey.asan);
    if (survey.lacks_options)
        *next++ = (char *)process.options_setting;
    if (survey.lacks_run)
        *next++ = (char *)process.run_setting;
    *added = next - settings;
    for (size_t i = 0; i < survey.count; i++)
        if (!(survey.lacks_preload && value_after(PRELOAD_PREFIX, environment[i])) &&
            !(survey.lacks_asan && value_after(ASAN_PREFIX, environment[i])))
            *next++ = environment[i];
    *next = NULL;
    return settings;
}
