#include "report/base/escape.h"
#include "report/commands/commands.h"
#include "report/manual.h"

#include <stdio.h>
#include <string.h>

static void print_section(enum finding_kind kind)
{
    printf("%s\n\n", kind_name(kind));
    bool in_code = false;
    for (const char *line = kind_section(kind); *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        if (starts_with(line, "```"))
            in_code = !in_code;
        else
            printf("%s%.*s\n", in_code ? "    " : "", length, line);
        line += length;
    }
}

int command_explain(char **words)
{
    if (!*words || **words == '-') {
        for (int kind = 0; kind < KIND_COUNT; kind++)
            printf("%-22s %s\n", kind_name(kind), kind_summary(kind));
        return 0;
    }
    for (; *words; words++) {
        enum finding_kind kind;
        char error[256];
        if (!kind_parse(*words, strlen(*words), &kind, error, sizeof error)) {
            complain("%s. xpusan explain lists them all", error);
            return EXIT_OWN_FAILURE;
        }
        print_section(kind);
        fputs(words[1] ? "\n" : "", stdout);
    }
    return 0;
}
