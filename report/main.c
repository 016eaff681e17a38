#include "report/base/escape.h"
#include "report/commands/commands.h"
#include "tracer/log/record.h"
#include "tracer/options/descriptions.h"
#include "tracer/options/kernel_answer.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(char **words);
} commands[] = {
    {"report", command_report},         {"check-leaks", command_check_leaks},
    {"explain", command_explain},       {"doctor", command_doctor},
    {"--help", command_help},           {"-h", command_help},
    {"--version", command_version},     {RENDER_FLAG, command_render_log},
    {"describe", command_describe},     {DESCRIPTIONS_FLAG, command_read_descriptions},
    {KERNEL_FLAG, command_read_kernel},
};

int main(int count, char **words)
{
    for (size_t i = 0; count > 1 && i < LENGTH_OF(commands); i++) {
        if (strcmp(words[1], commands[i].name) != 0)
            continue;
        int status = commands[i].run(words + 2);
        if (fflush(stdout) == 0 && !ferror(stdout))
            return status;
        complain("cannot write to stdout: %m");
        return EXIT_OWN_FAILURE;
    }
    return command_run(words + (count > 0));
}
