/* xpusan describe, and the preload's question about descriptions. */
#include "report/base/escape.h"
#include "report/commands/commands.h"
#include "report/descriptions/descriptions.h"

#include <stdio.h>

int command_describe(char **words)
{
    if (!words[0] || words[1] || *words[0] == '-') {
        complain("usage: xpusan describe LIBRARY, which is a shared library or the name of a description that ships");
        return EXIT_OWN_FAILURE;
    }
    if (!shipped_description(words[0]))
        return description_draft(words[0]) ? 0 : EXIT_OWN_FAILURE;
    fputs(shipped_description(words[0]), stdout);
    return 0;
}

int command_read_descriptions(char **words)
{
    static struct descriptions all;
    if (!words[0])
        complain(DESCRIPTIONS_FLAG " is for xpusan's own use");
    if (!words[0] || !descriptions_load(&all, words[0]))
        return EXIT_OWN_FAILURE;
    if (!words[1])
        fwrite(&all, sizeof all, 1, stdout);
    return 0;
}
