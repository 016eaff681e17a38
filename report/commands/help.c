/* The man page, docs/options.md and the bash completion are made from this text. */
#include "report/commands/commands.h"

#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 29, PAGE_WIDTH = 100 };

static void print_wrapped(const char *text, int column)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > HELP_COLUMN && column + 1 + length > PAGE_WIDTH)
            column = printf("\n") - 1;
        column += printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, text);
        text += length + strspn(text + length, " ");
    }
    putchar('\n');
}

int command_help(char **words)
{
    (void)words;
    puts("usage: xpusan [OPTIONS] [--] PROGRAM [ARG...]   run PROGRAM and its child processes under the sanitizer\n"
         "       xpusan report [OPTIONS] DIR...           merge and render runs saved with --save\n"
         "       xpusan check-leaks PID                   make a running xpusan show which places hold more handles\n"
         "       xpusan explain [KIND]                    a finding's rule, with a wrong and a right example\n"
         "       xpusan doctor [PROGRAM]                  the loaders, drivers and debug information found\n"
         "       xpusan describe LIBRARY                  print a draft of a description, for --describe\n"
         "       xpusan --help | --version\n\n"
         "options, also as " OPTIONS_VARIABLE "=name=value:name=value");
    for (const struct option_row *row = option_table; row->name; row++)
        print_wrapped(row->help, printf(row->alone ? "  --%s[=%s]  " : "  --%s %s ", row->name,
                                        row->argument ? row->argument : ""));
    puts("\nexit status: the program's own if it failed; else 66 for an error, 125 if xpusan failed, or 0");
    return 0;
}

int command_version(char **words)
{
    (void)words;
    puts("xpusan " PROJECT_VERSION);
    return 0;
}
