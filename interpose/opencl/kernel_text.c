/* Follows the paths through a kernel, and through the functions to which it passes the pointer. Whatever is not
 * understood ends the search, and shows no need. */
#include "interpose/opencl/kernel_text.h"

#include "interpose/opencl/kernel_tokens.h"
#include "tracer/limits.h"

#include <stdlib.h>
#include <string.h>

/* A variable that some of the kernel's parameters have gone into. */
struct number {
    cursor variable;
    uint64_t parameters;
};

struct text {
    const struct signature *kernel;
    struct tokens source;
    uint64_t steps, depth;
    ARRAY(struct number) numbers;
    uint64_t bounds; /* as in the signature */
};

/* What the worst of the paths to a place has done. Where paths meet, the larger holds. */
enum path { TOUCHED, PAST_BOUND, IDLE, WORKING };

struct names {
    struct token at[MOST_FOLLOWED_NAMES];
    unsigned count;
};

/* Of one function. */
struct reading {
    struct text *text;
    cursor next;
    struct names pointers, indices; /* variables that hold the pointer, or come from the work-item's index */
    enum path returned, broken_off; /* the paths that have left the function, and a loop's body */
    uint64_t named;                 /* the kernel's parameters that have gone into the last expression */
};

/* NOLINTBEGIN(misc-no-recursion): may_go_on bounds it */
static bool may_go_on(struct text *text, uint64_t steps)
{
    text->steps += text->depth > DEEPEST_FOLLOWED_CALL ? MOST_TEXT_STEPS : steps;
    return text->steps < MOST_TEXT_STEPS;
}
#define DEEPER(text, call)           \
    (__extension__({                 \
        (text)->depth++;             \
        __auto_type result = (call); \
        (text)->depth--;             \
        result;                      \
    }))

static bool has_name(const struct names *names, cursor word)
{
    for (unsigned i = 0; i < names->count; i++)
        if (are_equal(&names->at[i], word))
            return true;
    return false;
}

static void add_name(struct names *names, cursor word)
{
    if (names->count < MOST_FOLLOWED_NAMES && is_in_word(*word->text) && !has_name(names, word))
        names->at[names->count++] = *word;
}

static bool is_index(const struct reading *reading, cursor word)
{
    return is(word, "get_global_id get_group_id get_local_id") || has_name(&reading->indices, word);
}

/* Each clause orders an index and something else, as in `x < w && y < h`. */
static bool tests_bounds(const struct reading *reading, cursor at, cursor end)
{
    bool has_index = false, has_order = false;
    for (; at < end && !is(at, "&& || ?"); at++) {
        has_index |= is_index(reading, at);
        has_order |= is(at, "< <= > >=");
    }
    return has_index && has_order &&
           (at >= end || (may_go_on(reading->text, 1) && DEEPER(reading->text, tests_bounds(reading, at + 1, end))));
}

/* The kernel's parameters that a word is, or that have gone into it. */
static uint64_t parameters_in(const struct reading *reading, cursor word)
{
    const struct signature *kernel = reading->text->kernel;
    uint64_t parameters = 0;
    for (uint32_t i = 0; i < kernel->count; i++)
        parameters |= is(word, kernel->parameters[i].name) ? parameter_bit(i) : 0;
    const struct number *numbers = reading->text->numbers.at;
    for (uint32_t i = 0; i < reading->text->numbers.count; i++)
        parameters |= are_equal(numbers[i].variable, word) ? numbers[i].parameters : 0;
    return parameters;
}

/* For the expression that is_plain has just read. */
static void note_assignments(const struct reading *reading, cursor at, cursor end)
{
    for (; reading->named && at < end; at++)
        if (is(at + 1, "= += -= *= /= %= &= |="))
            *ARRAY_NEXT(reading->text->numbers) = (struct number){at, reading->named};
}

/* For the test that was read last. */
static enum path past_bound(const struct reading *reading)
{
    reading->text->bounds |= reading->named;
    return PAST_BOUND;
}

/* As `a`, `a + i` and `&a[i]` are, also behind casts. */
static bool is_address(const struct reading *reading, cursor at, cursor end)
{
    while (at < end && is(at, "(") && is(past(at) - 2, "*"))
        at = past(at);
    if (at < end && is(at, "&") && is(past(at + 1), "[") && past(past(at + 1)) == end)
        end = past(++at);
    cursor next = past(at);
    if (at >= end || (next != end && (!is(next, "+") || find(next, end, "? ,") != end)))
        return false;
    return is(at, "(") ? may_go_on(reading->text, 1) && DEEPER(reading->text, is_address(reading, at + 1, next - 1))
                       : has_name(&reading->pointers, at);
}

static bool function_touches(struct text *text, cursor name, uint32_t index, cursor parameter);

/* Whether each evaluation of the expressions, which commas part, reads or writes through the pointer. They are the
 * arguments of `function`, unless that is NULL. */
static bool list_touches(const struct reading *reading, cursor at, cursor end, cursor function);

/* For a star, or what a subscript follows. A member or a row may be an array, of which only the address is taken. */
static bool dereferences(const struct reading *reading, cursor at)
{
    cursor next = past(at);
    if (!is(at, "*"))
        return is(next, "[") && !is(at - 1, ". ->") && !is(past(next), ". [") && is_address(reading, at, next);
    while (is(next, "(") && is(past(next) - 2, "*"))
        next = past(next);
    return !is(past(next), "[ . -> (") && is_address(reading, at + 1, past(next));
}

static bool touches(const struct reading *reading, cursor at, cursor end)
{
    for (; at < end && !is(at, "&& || & sizeof vec_step typeof"); at = past(at)) {
        if (is(at, "?")) {
            cursor colon = find(at, end, ":");
            return list_touches(reading, at + 1, colon, NULL) && list_touches(reading, colon + 1, end, NULL);
        }
        if (is_in_word(*at->text) && is(at + 1, "(")) {
            cursor function = at++;
            if (!is(function, "_$") && list_touches(reading, at + 1, past(at) - 1, function))
                return true;
        } else if (dereferences(reading, at) ||
                   (is(at, "( [") && !is(past(at), ".") && list_touches(reading, at + 1, past(at) - 1, NULL))) {
            return true;
        }
    }
    return false;
}

static bool list_touches(const struct reading *reading, cursor at, cursor end, cursor function)
{
    struct text *text = reading->text;
    for (uint32_t index = 0; at < end && may_go_on(text, end - at); index++) {
        cursor comma = find(at, end, ", ?");
        while (comma < end && is(comma, "?"))
            comma = find(find(comma, end, ":"), end, ", ?");
        if (DEEPER(text, touches(reading, at, comma) || (function && is_address(reading, at, comma) &&
                                                         function_touches(text, function, index, NULL))))
            return true;
        at = comma + 1;
    }
    return false;
}

/* Whether the variable is declared again or assigned, or gives its address or its distance from another away. */
static bool may_change(cursor variable, cursor first)
{
    bool has_star = is(variable - 1, "*"), has_subscript = is(variable + 1, "[");
    cursor type = variable - 1 - has_star;
    bool is_declared = type >= first && is_in_word(*type->text) &&
                       (!has_star || !has_subscript || (type > first && is_in_word(*type[-1].text)));
    return is_declared || (is(variable + 1, "=") && (!has_star || is(type, ","))) ||
           (is(variable - 1, "& -") && !has_subscript);
}

/* Whether it neither jumps nor changes the pointer, and has no macro but for a number or a type. */
static bool is_plain(struct reading *reading, cursor first, cursor end, bool is_macro, enum path *path)
{
    struct text *text = reading->text;
    cursor assigned = NULL;
    for (cursor at = first; at < end; at++) {
        if (!may_go_on(text, 1 + text->source.macros.count + text->numbers.count) || (at->directive && !is_macro) ||
            is(at, "if else for while do switch goto return break continue asm __asm$ __builtin_$") ||
            (has_name(&reading->pointers, at) && (is_macro || may_change(at, first))) ||
            (is_macro && !is_in_word(*at->text) && !is(at, "( ) + - * /")))
            return false;
        ARRAY_EACH (macro, text->source.macros) {
            cursor name = text->source.all.at + *macro, last = name;
            while (are_equal(name, at) && name->directive && last[1].directive == name->directive)
                last++;
            if (are_equal(name, at) &&
                (is(at + 1, "(") || !DEEPER(text, is_plain(reading, name + 1, last + 1, true, path))))
                return false;
        }
        for (const struct parameter *other = text->kernel->parameters;
             *path && other < text->kernel->parameters + text->kernel->count; other++)
            *path = other->use >= PARAMETER_READ && is(at, other->name) ? WORKING : *path;
        reading->named |= parameters_in(reading, at);
        assigned = is(at, "=") ? at - 1 : assigned;
        if (assigned && is_index(reading, at))
            add_name(&reading->indices, assigned);
    }
    return true;
}

static enum path read_expression(struct reading *reading, cursor at, cursor end, enum path path)
{
    reading->named = 0;
    if (path && !is_plain(reading, at, end, false, &path))
        return reading->returned = WORKING;
    if (!path || list_touches(reading, at, end, NULL))
        return TOUCHED;
    if (path == IDLE)
        note_assignments(reading, at, end);
    cursor sign = find(at, end, "=");
    if (sign < end && sign - at > 2 && is(sign - 2, "*") && is_in_word(*sign[-3].text) &&
        is_address(reading, sign + 1, end))
        add_name(&reading->pointers, sign - 1);
    return path;
}

static enum path read_statement(struct reading *reading, cursor end, enum path path);

static enum path read_block(struct reading *reading, cursor opening, enum path path)
{
    cursor closing = past(opening) - 1;
    for (reading->next = opening + 1; path && reading->next < closing && reading->returned <= PAST_BOUND;)
        path = read_statement(reading, closing, path);
    reading->next = closing + 1;
    return path;
}

/* `test` is the parenthesis. */
static enum path read_if(struct reading *reading, cursor test, cursor end, enum path path)
{
    cursor body = reading->next = past(test);
    enum path taken = read_expression(reading, test + 1, body - 1, path), other = taken;
    if (taken == IDLE && tests_bounds(reading, test, body))
        *(is(body + is(body, "{"), "return") ? &taken : &other) = past_bound(reading);
    taken = read_statement(reading, end, taken);
    if (is(reading->next, "else")) {
        reading->next++;
        other = read_statement(reading, end, other);
    }
    return larger(taken, other);
}

static enum path read_for(struct reading *reading, cursor head, cursor end, enum path path)
{
    cursor body = reading->next = past(head), test = find(head + 1, body - 1, ";") + 1,
           step = find(test, body - 1, ";");
    if (step >= body - 1)
        return reading->returned = WORKING;
    path = read_expression(reading, test, step, read_expression(reading, head + 1, test - 1, path));
    bool counts_up = test - head > 4 && step == test + 3 && are_equal(test - 4, test) && is(test - 3, "=") &&
                     is(test - 2, "0") && is(test + 1, "< <=") && strtol(test[2].text, NULL, 0) > 0;
    enum path skipped = counts_up                                           ? TOUCHED
                        : path == IDLE && tests_bounds(reading, test, step) ? past_bound(reading)
                                                                            : path;
    enum path outer = reading->broken_off;
    reading->broken_off = TOUCHED;
    path = read_statement(reading, end, path);
    path = larger(path, reading->broken_off);
    reading->broken_off = outer;
    enum path stepped = read_expression(reading, step + 1, body - 1, path);
    return larger(skipped, larger(path, stepped));
}

/* Returns the paths that go on to the next one. */
static enum path read_statement(struct reading *reading, cursor end, enum path path)
{
    cursor at = reading->next;
    while (at < end && is(at, "#") && is(at + 1, "pragma"))
        for (uint32_t line = at->directive; at->directive == line && line;)
            at++;
    if (at >= end || at->directive || !may_go_on(reading->text, 1))
        return reading->returned = WORKING;
    if (is(at, "{ if for")) {
        unsigned outer_pointers = reading->pointers.count;
        path = DEEPER(reading->text, is(at, "{")    ? read_block(reading, at, path)
                                     : is(at, "if") ? read_if(reading, at + 1, end, path)
                                                    : read_for(reading, at + 1, end, path));
        reading->pointers.count = outer_pointers;
        return path;
    }
    enum path *left = is(at, "return") ? &reading->returned : is(at, "break continue") ? &reading->broken_off : NULL;
    cursor semicolon = find(at, end, ";");
    path = read_expression(reading, at + (left != NULL), semicolon, path);
    reading->next = semicolon + 1;
    if (left)
        *left = larger(*left, path);
    return left ? TOUCHED : path;
}

/* `parameter` is the name of the kernel's, and NULL in a call. The preprocessor may choose any of the definitions. */
static bool function_touches(struct text *text, cursor name, uint32_t index, cursor parameter)
{
    bool is_defined = false;
    ARRAY_EACH (at, text->source.all) {
        if (!are_equal(at, name) || !is(at + 1, "(") || !is(past(at + 1), "{ # __attribute__"))
            continue;
        struct reading reading = {text, .next = past(at + 1)};
        cursor closing = reading.next - 1, comma = at + 1;
        for (uint32_t i = 0; i <= index && comma < closing; i++)
            comma = find(comma + 1, closing, ",");
        if (!is(reading.next, "{") || !(parameter ? are_equal(parameter, comma - 1)
                                                  : is_plain(&reading, at + 2, closing, false, &(enum path){0})))
            return false;
        add_name(&reading.pointers, comma - 1);
        enum path path = read_statement(&reading, past(reading.next), parameter ? IDLE : WORKING);
        if (larger(path, reading.returned) > PAST_BOUND)
            return false;
        is_defined = true;
    }
    return may_go_on(text, text->source.all.count) &&
           (is_defined || (!parameter && is(name, "vload$ vstore$ atomic_$ atom_$ read_image$ write_image$")));
}
/* NOLINTEND(misc-no-recursion) */

bool text_shows_need(const char *source, const char *options, struct signature *kernel, uint32_t index)
{
    struct text text = {.kernel = kernel};
    const char *name = kernel->parameters[index].name;
    bool shows = tokens_read(&text.source, source, options) &&
                 function_touches(&text, &(struct token){kernel->name, strlen(kernel->name), 0}, index,
                                  &(struct token){name, strlen(name), 0});
    if (shows)
        __atomic_or_fetch(&kernel->bounds, text.bounds, __ATOMIC_RELAXED);
    ARRAY_FREE(text.numbers);
    tokens_free(&text.source);
    return shows;
}
