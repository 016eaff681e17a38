/* Follows which test is running, by what test runners put into the environment. tracer/log/record.h says what. */
#include "interpose/symbols.h"
#include "tracer/events/process.h"
#include "tracer/events/stacks.h"
#include "tracer/os/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_BYTES = 60 << 10, MOST_FILES_OF_CTEST = 64 };

/* The name without the phase, or "". */
static const char *copy_name(const char *value)
{
    const char *phase = strrchr(value, '(');
    size_t length = phase && phase > value && phase[-1] == ' ' ? (size_t)(phase - 1 - value) : strlen(value);
    return memcpy(arena_alloc(length + 1), value, length);
}

static bool is_phase(const char *value, const char *phase)
{
    return strlen(value) > strlen(phase) && !strcmp(value + strlen(value) - strlen(phase), phase);
}

/* A test lasts from its set-up to the end of its teardown, also if it clears or restores the environment meanwhile. */
static void follow_pytest(const char *name, const char *value)
{
    static bool is_ending;
    if (!name || strcmp(name, PYTEST_VARIABLE) != 0)
        return;
    if (value && is_phase(value, " (setup)"))
        stacks_enter_test(copy_name(value));
    else if (!value && is_ending)
        stacks_enter_test(NULL);
    is_ending = value && is_phase(value, " (teardown)");
}

EXPORTED int setenv(const char *name, const char *value, int replace)
{
    follow_pytest(name, value);
    return NEXT(setenv)(name, value, replace);
}

EXPORTED int unsetenv(const char *name)
{
    follow_pytest(name, NULL);
    return NEXT(unsetenv)(name);
}

static size_t read_of_process(int pid, const char *name, char *text, size_t size, bool is_link)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    long length =
        is_link ? SYSTEM(readlinkat, AT_FDCWD, path, text, size - 1) : (long)system_read_file(path, text, size);
    text[length > 0 ? length : 0] = '\0';
    return length > 0 ? length : 0;
}

static char *add_command(char *end, int pid, size_t most_bytes)
{
    for (size_t left = read_of_process(pid, "cmdline", end, most_bytes, false); left; left--, end++)
        *end = (char)(*end ? *end : *CTEST_END_OF_WORD);
    return stpcpy(end, CTEST_END_OF_FIELD);
}

/* `text` has room for two of TEXT_BYTES, and `inherited` for one. */
static void describe_ctest_test(int ctest, int test, char *text, char *inherited)
{
    char *end = stpcpy(text + read_of_process(ctest, "exe", text, PATH_MAX, true), CTEST_END_OF_FIELD), name[16];
    end = add_command(end, ctest, PATH_MAX);
    for (int file = 0; file < MOST_FILES_OF_CTEST && !strstr(end, CTEST_LOG); file++) {
        snprintf(name, sizeof name, "fd/%d", file);
        read_of_process(ctest, name, end, PATH_MAX, true);
    }
    end = stpcpy(end + strlen(end), CTEST_END_OF_FIELD);
    end = stpcpy(end + read_of_process(test, "cwd", end, PATH_MAX, true), CTEST_END_OF_FIELD);
    end = add_command(end, test, TEXT_BYTES);
    size_t inherited_bytes = read_of_process(ctest, "environ", inherited, TEXT_BYTES, false);
    for (char **setting = environ; *setting && end + strlen(*setting) + 3 < text + 2L * TEXT_BYTES; setting++)
        if (!memmem(inherited, inherited_bytes, *setting, strlen(*setting) + 1))
            end = stpcpy(stpcpy(end, *setting), CTEST_END_OF_WORD);
    stpcpy(end, CTEST_END_OF_FIELD);
}

__attribute__((constructor)) static void find_inherited_test(void)
{
    process_start();
    int test = process.pid, parent = process.parent;
    char status[128];
    read_of_process(parent, "stat", status, sizeof status, false);
    if (parent == process.launcher && strrchr(status, ')')) { /* then CTest may have started that */
        test = parent;
        parent = (int)strtol(strrchr(status, ')') + strlen(") S"), NULL, 10);
        read_of_process(parent, "stat", status, sizeof status, false);
    }
    if (!getenv(CTEST_VARIABLE) && (strstr(status, " (ctest) ") || strstr(status, " (ctest3) "))) {
        char *text = arena_alloc(3L * TEXT_BYTES);
        describe_ctest_test(parent, test, text, text + 2L * TEXT_BYTES);
        setenv(CTEST_VARIABLE, text, 1);
        arena_free(text, 3L * TEXT_BYTES);
    }
    process.tests[0] = copy_name(getenv(PYTEST_VARIABLE) ? getenv(PYTEST_VARIABLE) : "");
    process.tests[1] = arena_copy_string(getenv(CTEST_VARIABLE) ? getenv(CTEST_VARIABLE) : "");
}
