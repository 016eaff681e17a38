#include "report/base/escape.h"
#include "report/commands/commands.h"

#include <stdlib.h>
#include <string.h>

enum { ERROR_BYTES = 400 };

bool read_options_variable(struct options *options)
{
    char error[ERROR_BYTES];
    const char *text = getenv(OPTIONS_VARIABLE);
    return !text || options_parse(options, text, error, sizeof error) || complain(OPTIONS_VARIABLE ": %s", error);
}

static bool read_flag(struct options *options, char ***words)
{
    char error[ERROR_BYTES];
    const char *name = **words + strspn(**words, "-");
    bool two_dashes = name == **words + 2;
    size_t length = strcspn(name, "=");
    const struct option_row *row = option_find(name, length, "--", error, sizeof error);
    if (!row)
        return complain("%s. See xpusan --help", error);
    if (!two_dashes)
        return complain("unknown option '%s'; the nearest is '--%s'", **words, row->name);
    const char *value = name[length]                 ? name + length + 1
                        : row->type == OPTION_SWITCH ? "1"
                        : row->alone                 ? row->alone
                                                     : *++*words;
    /* An unset shell variable must not turn `--json $FILE --deep` into a file named --deep. */
    if (!value || !*value || (!name[length] && starts_with(value, "--")))
        return complain("--%s needs a value: --%s%c%s", row->name, row->name, row->alone ? '=' : ' ',
                        row->argument ? row->argument : "");
    if (option_set(options, row, value, error, sizeof error))
        return true;
    return starts_with(error, row->name) ? complain("--%s", error) : complain("--%s: %s", row->name, error);
}

bool read_flags(struct options *options, char ***words)
{
    for (; **words && ***words == '-'; ++*words) {
        if (strcmp(**words, "--") == 0) {
            ++*words;
            break;
        }
        if (strcmp(**words, "--help") == 0 || strcmp(**words, "-h") == 0)
            exit(command_help(*words));
        if (!read_flag(options, words))
            return false;
    }
    return true;
}
