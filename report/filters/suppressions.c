#include "report/filters/suppressions.h"

#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/symbols/names.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE = 1 << 20, MOST_RULES = 10000 };

/* The no-break space comes with text that was copied from a web page, the byte order mark with joined files. */
static const char *const blanks[] = {" ", "\t", "\f", "\xc2\xa0", "\xef\xbb\xbf"};

static const char *trimmed(const char *text, size_t length)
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

/* Returns NULL, or what is wrong. */
static const char *parse_rule(struct suppression *rule, const char *line)
{
    size_t colon = strcspn(line, ":");
    if (!line[colon])
        return format("expected kind:pattern, as in handle-leak:my_function, not '%.80s'", line);
    const char *name = trimmed(line, colon);
    enum finding_kind kind = 0;
    char error[256];
    if (strcmp(name, "*") != 0 && !kind_parse(name, strlen(name), &kind, error, sizeof error))
        return intern(error);
    rule->kind = strcmp(name, "*") == 0 ? ANY_KIND : (int)kind;
    rule->pattern = trimmed(line + colon + 1, strlen(line + colon + 1));
    rule->text = format("%s:%s", name, rule->pattern);
    return *rule->pattern ? NULL : format("the pattern is missing; %s:* hides them all", name);
}

bool suppressions_parse(suppression_list *rules, const char *text, const char *file)
{
    for (int number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        const char *line = trimmed(text, length);
        line = trimmed(line, length_before_comment(line));
        text += length;
        text += starts_with(text, "\r\n") ? 2 : *text != '\0';
        if (!*line)
            continue;
        struct suppression rule = {.file = file, .line = number};
        const char *fault =
            rules->count < MOST_RULES ? parse_rule(&rule, line) : format("more than %d rules", MOST_RULES);
        if (fault)
            return complain("%s:%d: %s", file ? file : "known.supp", number, fault);
        *list_add(rules) = rule;
    }
    return true;
}

bool suppressions_load(suppression_list *rules, const char *path)
{
    struct bytes content;
    if (!read_text(path, LARGEST_FILE, &content))
        return false;
    bool parsed = suppressions_parse(rules, content.data, intern(path));
    free(content.data);
    return parsed;
}

/* A pattern matches anywhere in the text, unless '^' or '$' ties it to an end. */
static bool pattern_matches(const char *pattern, const char *text)
{
    if (!text)
        return false;
    bool tied_to_start = *pattern == '^', tied_to_end = ends_with(pattern, "$");
    const char *end = pattern + strlen(pattern) - tied_to_end;
    for (pattern += tied_to_start;; tied_to_start = false) {
        const char *star = memchr(pattern, '*', end - pattern);
        size_t length = (star ? star : end) - pattern, left = strlen(text);
        if (!star && tied_to_end)
            return (tied_to_start ? left == length : left >= length) &&
                   memcmp(text + left - length, pattern, length) == 0;
        const char *found = memmem(text, left, pattern, length);
        if (!found || (tied_to_start && found != text))
            return false;
        if (!star)
            return true;
        text = found + length;
        pattern = star + 1;
    }
}

static bool path_matches(const char *pattern, const char *path)
{
    return path && (pattern_matches(pattern, path) || (*pattern == '^' && pattern_matches(pattern, base_name(path))));
}

static bool rule_matches(const struct suppression *rule, const struct finding *finding)
{
    if (rule->kind != ANY_KIND && rule->kind != (int)finding->kind)
        return false;
    foreach (stack, &finding->stacks)
        foreach (frame, &stack->trace->frames)
            if (pattern_matches(rule->pattern, frame->function) || path_matches(rule->pattern, frame->file) ||
                pattern_matches(rule->pattern, frame->project_file) || path_matches(rule->pattern, frame->module))
                return true;
    return strcmp(rule->pattern, "*") == 0;
}

const struct suppression *suppressions_match(suppression_list *rules, const struct finding *finding)
{
    const struct suppression *first = NULL;
    foreach (rule, rules) {
        if ((first && rule->used) || !rule_matches(rule, finding))
            continue;
        rule->used = true;
        first = first ? first : rule;
    }
    return first;
}

/* What could not be printed, or read back, becomes a wildcard. */
static const char *as_pattern(const char *name)
{
    char *copy = strcpy(allocate(strlen(name) + 1), name); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    bool printable = as_line(name) == name;
    for (unsigned char *at = (unsigned char *)copy; *at; at++)
        if (*at == '#' || (!printable && (*at < ' ' || *at > '~')))
            *at = '*';
    const char *pattern = intern(copy);
    free(copy);
    return pattern;
}

const char *suppression_for(const struct finding *finding)
{
    const struct frame *place = finding_place(finding);
    const char *kind = kind_name(finding->kind);
    if (place && place->function)
        return format("%s:^%s$", kind, as_pattern(place->function));
    if (place && place->module)
        return format("%s:^%s*", kind, as_pattern(unversioned_name(place->module)));
    return format("%s:*", kind);
}
