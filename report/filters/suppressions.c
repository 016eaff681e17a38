#include "report/filters/suppressions.h"

#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/base/lines.h"
#include "report/symbols/names.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE = 1 << 20, MOST_RULES = 10000, LONGEST_QUOTE = 80 };

/* Returns NULL, or what is wrong. */
static const char *parse_rule(struct suppression *rule, const char *line)
{
    size_t colon = strcspn(line, ":");
    if (!line[colon])
        return format("expected kind:pattern, as in handle-leak:my_function, not '%s'", cut_short(line, LONGEST_QUOTE));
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

bool suppressions_parse(struct suppressions *all, const char *text, const char *file)
{
    struct lines lines = {text, 0};
    int count = 0;
    for (const char *line; (line = next_line(&lines));) {
        struct suppression rule = {.file = file, .line = lines.number};
        const char *fault = count++ < MOST_RULES ? parse_rule(&rule, line) : format("more than %d rules", MOST_RULES);
        if (fault)
            return complain("%s:%d: %s", file ? file : "known.supp", lines.number, fault);
        if (table_count_up(&all->texts, (uintptr_t)rule.text) == 1)
            *list_add(&all->rules) = rule;
    }
    return true;
}

bool suppressions_load(struct suppressions *all, const char *path)
{
    struct bytes content;
    if (!read_text(path, LARGEST_FILE, &content))
        return false;
    bool parsed = suppressions_parse(all, content.data, intern(path));
    free(content.data);
    return parsed;
}

static void index_rules(struct suppressions *all)
{
    const char **patterns = allocate(all->rules.count * sizeof *patterns);
    for (size_t i = 0; i < all->rules.count; i++)
        patterns[i] = all->rules.items[i].pattern;
    pattern_index_build(&all->index, patterns, all->rules.count);
    free(patterns);
}

enum name_sort { WHOLE_NAME, PATH_NAME, NO_NAME };

static bool name_matches(const char *pattern, const char *name, enum name_sort sort)
{
    if (sort == NO_NAME)
        return strcmp(pattern, "*") == 0;
    return pattern_matches(pattern, name) ||
           (sort == PATH_NAME && *pattern == '^' && pattern_matches(pattern, base_name(name)));
}

struct search {
    struct suppressions *all;
    enum finding_kind kind;
    size_t first; /* the position of the first rule that has matched, or the number of rules */
};

/* `name` is interned. Most names stand in many stacks, so each is looked up once for a kind. */
static void try_name(struct search *search, const char *name, enum name_sort sort)
{
    if (!name)
        return;
    struct suppressions *all = search->all;
    uint64_t key = ((uintptr_t)name * KIND_COUNT + search->kind) * (NO_NAME + 1) + sort;
    size_t first = (uintptr_t)table_get(&all->first_by_name, key) - 1;
    if (first == SIZE_MAX) {
        first = all->rules.count;
        position_list candidates = pattern_candidates(&all->index, name);
        foreach (position, &candidates) {
            struct suppression *rule = &all->rules.items[*position];
            if ((rule->kind == ANY_KIND || rule->kind == (int)search->kind) && (!rule->used || *position < first) &&
                name_matches(rule->pattern, name, sort)) {
                rule->used = true;
                first = *position < first ? *position : first;
            }
        }
        free(candidates.items);
        table_put(&all->first_by_name, key, (void *)(first + 1));
    }
    search->first = first < search->first ? first : search->first;
}

/* The Python frame that a stack stands for, or NULL: the user's own, or failing that the innermost. */
static const struct frame *python_place(const struct backtrace *trace)
{
    const struct frame *own = own_frame(trace);
    if (own && own->function)
        return own->language == LANGUAGE_PYTHON ? own : NULL;
    const struct frame *innermost = NULL;
    foreach (frame, &trace->frames) {
        if (frame->language == LANGUAGE_PYTHON && !frame->system)
            return frame;
        innermost = innermost || frame->language != LANGUAGE_PYTHON ? innermost : frame;
    }
    return innermost;
}

/* A function's name alone would not do: every script has a <module>, and most libraries have a run or a __call__. */
static const char *place_name(const struct frame *frame, bool by_line)
{
    const char *file = *frame_path(frame) == '/' ? base_name(frame->file) : frame_path(frame);
    return by_line ? format("%s:%d", file, frame->line) : format("%s:%s", file, qualified_function(frame));
}

static void try_python_place(struct search *search, const struct stack *stack)
{
    const struct frame *place = python_place(stack->trace);
    if (!place)
        return;
    try_name(search, place_name(place, false), PATH_NAME);
    try_name(search, place_name(place, true), PATH_NAME);
}

const struct suppression *suppressions_match(struct suppressions *all, const struct finding *finding)
{
    if (!all->rules.count)
        return NULL;
    if (!all->first_by_name.count)
        index_rules(all);
    struct search search = {all, finding->kind, all->rules.count};
    try_name(&search, "", NO_NAME);
    foreach (stack, &finding->stacks) {
        foreach (frame, &stack->trace->frames) {
            try_name(&search, frame->function, WHOLE_NAME);
            try_name(&search, frame->file, PATH_NAME);
            try_name(&search, frame->project_file, WHOLE_NAME);
            try_name(&search, frame->module, PATH_NAME);
        }
    }
    for (size_t i = 0; i < finding_parties(finding); i++)
        try_python_place(&search, &finding->stacks.items[i]);
    if (finding_stack(finding))
        try_python_place(&search, finding_stack(finding));
    return search.first < all->rules.count ? &all->rules.items[search.first] : NULL;
}

void suppressions_free(struct suppressions *all)
{
    free(all->rules.items);
    pattern_index_free(&all->index);
    table_free(&all->texts);
    table_free(&all->first_by_name);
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
    const struct frame *python = place ? python_place(finding_stack(finding)->trace) : NULL;
    if (python) /* code outside any function, and a lambda, are known only by their line */
        return format("%s:^%s$", kind, as_pattern(place_name(python, *python->function == '<')));
    if (place && place->function)
        return format("%s:^%s$", kind, as_pattern(place->function));
    if (place && place->module)
        return format("%s:^%s*", kind, as_pattern(unversioned_name(place->module)));
    return format("%s:*", kind);
}
