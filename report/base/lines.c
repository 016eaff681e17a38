#include "report/base/lines.h"

#include "report/base/memory.h"

#include <stdlib.h>
#include <string.h>

/* The no-break space comes with text that was copied from a web page, the byte order mark with joined files. */
static const char *const blanks[] = {" ", "\t", "\f", "\xc2\xa0", "\xef\xbb\xbf"};

const char *trimmed(const char *text, size_t length)
{
    for (size_t before = SIZE_MAX; length != before;) {
        before = length;
        for (size_t i = 0; i < LENGTH_OF(blanks); i++) {
            size_t width = strlen(blanks[i]);
            if (length >= width && memcmp(text + length - width, blanks[i], width) == 0)
                length -= width;
            if (length >= width && memcmp(text, blanks[i], width) == 0) {
                text += width;
                length -= width;
            }
        }
    }
    return intern_part(text, length);
}

/* Only after a space: a lambda's name has a '#' in it. */
static size_t length_before_comment(const char *line)
{
    size_t length = 0;
    while (line[length] && !(line[length] == '#' && (length == 0 || strchr(" \t", line[length - 1]))))
        length++;
    return length;
}

const char *next_line(struct lines *lines)
{
    while (*lines->rest) {
        size_t length = strcspn(lines->rest, "\r\n");
        const char *line = trimmed(lines->rest, length);
        line = trimmed(line, length_before_comment(line));
        lines->rest += length;
        lines->rest += starts_with(lines->rest, "\r\n") ? 2 : *lines->rest != '\0';
        lines->number++;
        if (*line)
            return line;
    }
    return NULL;
}

static size_t blank_width(const char *text)
{
    for (size_t i = 0; i < LENGTH_OF(blanks); i++)
        if (starts_with(text, blanks[i]))
            return strlen(blanks[i]);
    return 0;
}

const char *with_plain_spaces(const char *text)
{
    char *copy = allocate(strlen(text) + 1), *end = copy;
    while (*text) {
        size_t width = blank_width(text);
        if (!width)
            *end++ = *text;
        else if (end > copy && end[-1] != ' ')
            *end++ = ' ';
        text += width ? width : 1;
    }
    const char *plain = intern(copy);
    free(copy);
    return plain;
}
