#include "report/option_text.h"

#include "report/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool options_anchor_paths(struct options *options, const char *folder, char *error, size_t error_size)
{
    for (const struct option_row *row = option_table; row->name; row++) {
        const char *path = option_field(options, row);
        bool is_relative = row->type == OPTION_PATH && *path && *path != '/';
        if (is_relative && !option_set(options, row, format("%s/%s", folder, path), error, error_size))
            return false;
    }
    return true;
}

/* A double quote goes between single ones. */
static void print_path(FILE *out, const struct option_row *row, const char *path)
{
    fprintf(out, ":%s=\"", row->name);
    for (; *path; path++)
        fputs(*path == '"' ? "\"'\"'\"" : (char[]){*path, '\0'}, out);
    fputc('"', out);
}

static void print_paths(FILE *out, const struct option_row *row, const char *paths)
{
    for (; *paths; paths += strcspn(paths, "\n") + 1)
        print_path(out, row, intern_part(paths, strcspn(paths, "\n")));
}

static void print_choice(FILE *out, const struct option_row *row, int index)
{
    const char *choice = row->argument;
    while (index--)
        choice += strcspn(choice, "|") + 1;
    fprintf(out, ":%s=%.*s", row->name, (int)strcspn(choice, "|"), choice);
}

static void print_kinds(FILE *out, const struct option_row *row, uint32_t kinds)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (kinds >> kind & 1)
            fprintf(out, ":%s=%s", row->name, kind_name(kind));
}

const char *options_as_text(const struct options *options)
{
    static struct options defaults;
    options_set_defaults(&defaults);
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        out_of_memory();
    for (const struct option_row *row = option_table; row->name; row++) {
        const void *value = option_field(options, row), *usual = option_field(&defaults, row);
        if (row->type == OPTION_SWITCH && *(const bool *)value)
            fprintf(out, ":%s=1", row->name);
        else if ((row->type == OPTION_PATH || row->type == OPTION_LIST) && *(const char *)value)
            print_path(out, row, value);
        else if (row->type == OPTION_PATHS)
            print_paths(out, row, value);
        else if (row->type == OPTION_DISABLE)
            print_kinds(out, row, options->refused_kinds);
        else if (row->type == OPTION_ENABLE)
            print_kinds(out, row, ~defaults.enabled_kinds & options->enabled_kinds);
        else if ((row->type == OPTION_STATUS || row->type == OPTION_SECONDS) &&
                 *(const int *)value != *(const int *)usual)
            fprintf(out, ":%s=%d", row->name, *(const int *)value);
        else if (row->type == OPTION_CHOICE && *(const int *)value != *(const int *)usual)
            print_choice(out, row, *(const int *)value);
    }
    if (fclose(out) != 0)
        out_of_memory();
    const char *lasting = intern(length ? text + strlen(":") : "");
    free(text);
    return lasting;
}
