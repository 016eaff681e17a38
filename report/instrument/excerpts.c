/* A program's source is a string, whose #line directives may name files that exist only where it was built. */
#include "report/instrument/request.h"

#include <stdlib.h>
#include <string.h>

enum { CONTEXT_LINES = 2, LONGEST_LINE = 200 };

static struct table lines;

static uint64_t key_of(const char *file, unsigned line)
{
    return hash_number(hash_text(0, base_name(file)), line);
}

static bool follow_directive(const char *text, const char **file, unsigned *line)
{
    text += strspn(text, " \t");
    if (*text++ != '#')
        return false;
    text += strspn(text, " \t");
    text += starts_with(text, "line") ? strlen("line") : 0;
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (end == text)
        return false;
    *line = number;
    end += strspn(end, " \t");
    if (*end == '"')
        *file = intern_part(end + 1, strcspn(end + 1, "\""));
    return true;
}

void excerpts_add(const char *file, const char *text)
{
    for (unsigned line = 1; *text; text += strcspn(text, "\n"), text += *text == '\n') {
        size_t length = strcspn(text, "\r\n");
        if (length > LONGEST_LINE)
            for (length = LONGEST_LINE; length && (text[length] & 0xc0) == 0x80;)
                length--;
        const char *content = intern_part(text, length);
        if (follow_directive(content, &file, &line))
            continue;
        /* Where two texts claim one line, neither is quoted. */
        const char *other = table_get(&lines, key_of(file, line));
        table_put(&lines, key_of(file, line++),
                  (void *)(other && *other && *content && other != content ? "\n"
                           : other && !*content                            ? other
                                                                           : content));
    }
}

static const char *line_at(const char *file, unsigned line)
{
    const char *text = table_get(&lines, key_of(file, line));
    return text && *text != '\n' ? text : NULL;
}

const char *excerpt_at(const char *file, unsigned line, unsigned *first_line)
{
    if (!line_at(file, line))
        return NULL;
    unsigned first = line;
    while (first + CONTEXT_LINES > line && line_at(file, first - 1))
        first--;
    struct bytes excerpt;
    FILE *out = collect(&excerpt);
    for (unsigned at = first; at <= line + CONTEXT_LINES && line_at(file, at); at++) {
        for (const char *letter = line_at(file, at); *letter; letter++)
            *letter == '\t' ? fputs("    ", out) : fputc(*letter, out);
        fputc('\n', out);
    }
    *first_line = first;
    return collect_interned(out, &excerpt);
}
