#include "report/symbols/source.h"

#include "report/base/files.h"

#include <stdlib.h>
#include <string.h>

enum { CONTEXT_LINES = 2, LONGEST_LINE = 200, LARGEST_SOURCE = 16 << 20, TAB_WIDTH = 4 };

const line_list *source_lines(const char *file)
{
    static struct table sources;
    line_list *lines = table_get(&sources, (uintptr_t)file);
    if (lines)
        return lines;
    lines = allocate(sizeof *lines);
    table_put(&sources, (uintptr_t)file, lines);
    struct bytes content;
    if (!is_regular_file(file) || !read_file(file, LARGEST_SOURCE, &content) || !decode_text(&content))
        return lines;
    for (char *rest = content.data; rest && *rest;)
        *list_add(lines) = strsep(&rest, "\n");
    return lines;
}

static void quote_line(FILE *out, const char *line)
{
    size_t length = strcspn(line, "\r"), shown = length < LONGEST_LINE ? length : LONGEST_LINE;
    while (shown < length && shown > 0 && (line[shown] & 0xc0) == 0x80)
        shown--;
    for (size_t i = 0; i < shown; i++) {
        if (line[i] == '\t')
            fprintf(out, "%*s", TAB_WIDTH, "");
        else
            fputc(line[i], out);
    }
    fputs(shown < length ? "…\n" : "\n", out);
}

void attach_excerpt(struct backtrace *trace)
{
    const struct frame *own = own_frame(trace);
    const line_list *lines = own && own->line ? source_lines(own->file) : NULL;
    if (!lines || (size_t)own->line > lines->count)
        return;
    trace->excerpt_line = own->line > CONTEXT_LINES ? own->line - CONTEXT_LINES : 1;
    struct bytes excerpt;
    FILE *out = collect(&excerpt);
    for (size_t line = trace->excerpt_line; line <= lines->count && line <= (size_t)own->line + CONTEXT_LINES; line++)
        quote_line(out, lines->items[line - 1]);
    trace->excerpt = collect_interned(out, &excerpt);
}
