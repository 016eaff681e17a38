#include "report/base/escape.h"

#include "report/base/files.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_ESCAPE = 6 }; /* for one byte: "&quot;" */
enum { LONGEST_COMMAND = 1024 };
enum dialect { UTF8, LINE, MARKUP };

/* The length of the character at `text`, or 0 if it is not valid UTF-8. */
static size_t decode(const unsigned char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *character = *text;
    if (*text < 0x80)
        return 1;
    size_t length = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 0;
    uint32_t value = *text & 0x7f >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text[i] & 0x3f);
    }
    *character = value;
    return value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff) ? 0 : length;
}

/* Control codes, line separators, the marks that reverse text, and what XML forbids. */
static bool is_invisible(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069) ||
           character == 0xfffe || character == 0xffff;
}

static const char *entity(uint32_t character)
{
    static const char *const entities[] = {['\t'] = "&#9;",  ['\n'] = "&#10;", ['"'] = "&quot;", ['&'] = "&amp;",
                                           ['\''] = "&#39;", ['<'] = "&lt;",   ['>'] = "&gt;"};
    return character < LENGTH_OF(entities) ? entities[character] : NULL;
}

/* CI runners obey "##[" and "##vso[" anywhere, and "::" after leading white space of any script. */
static bool opens_command(const char *at, bool only_space_before)
{
    return starts_with(at, "##[") || starts_with(at, "##vso[") || (only_space_before && starts_with(at, "::"));
}

static const char *escape(const char *text, enum dialect dialect)
{
    char *escaped = allocate(strlen(text) * LONGEST_ESCAPE + 1), *out = escaped;
    bool only_space = true;
    for (const char *at = text; *at;) {
        uint32_t character;
        size_t length = decode((const unsigned char *)at, &character);
        if (length && dialect == MARKUP && entity(character)) {
            out = stpcpy(out, entity(character));
            at++;
        } else if (!length || (dialect != UTF8 && is_invisible(character)) ||
                   (dialect == LINE && opens_command(at, only_space))) {
            out += sprintf(out, "\\x%02x", (unsigned char)*at++);
        } else {
            out = mempcpy(out, at, length);
            at += length;
        }
        only_space &= character == ' ' || character >= 0x80;
    }
    const char *result = strcmp(escaped, text) == 0 ? text : intern(escaped);
    free(escaped);
    return result;
}

const char *as_utf8(const char *text)
{
    return escape(text, UTF8);
}

const char *as_line(const char *text)
{
    return escape(text, LINE);
}

const char *as_markup(const char *text)
{
    return escape(text, MARKUP);
}

const char *as_uri(const char *path)
{
    char *escaped = allocate(strlen(path) * 3 + 1), *out = escaped;
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        out += sprintf(out, isalnum(*at) || strchr("/-._~+", *at) ? "%c" : "%%%02X", *at);
    const char *result = intern(escaped);
    free(escaped);
    return result;
}

static const char *as_shell_word(const char *text)
{
    const char *at = text;
    while (*at && (isalnum((unsigned char)*at) || strchr("/-._+=:,@%", *at)))
        at++;
    if (*text && !*at)
        return text;
    char *escaped = allocate(strlen(text) * 4 + 1), *out = escaped;
    for (at = text; *at; at++)
        out = *at == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, at, 1);
    const char *result = format("'%s'", escaped);
    free(escaped);
    return result;
}

const char *cut_short(const char *text, size_t most_bytes)
{
    size_t length = strnlen(text, most_bytes);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    return format("%.*s%s", (int)length, text, text[length] ? "…" : "");
}

const char *as_command(const char *const *words)
{
    struct bytes command;
    FILE *out = collect(&command);
    for (size_t i = 0; words[i] && ftell(out) <= LONGEST_COMMAND; i++)
        fprintf(out, "%s%s", i ? " " : "", as_shell_word(words[i]));
    collect_end(out);
    const char *result = cut_short(command.data, LONGEST_COMMAND);
    free(command.data);
    return result;
}

bool complain(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    fprintf(stderr, "xpusan: %s\n", as_line(format_list(pattern, arguments)));
    va_end(arguments);
    return false;
}
