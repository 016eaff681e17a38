/* Follows the first work-item through a kernel, and through the functions to which it passes the pointer. A path is open
 * as long as it has left the pointer alone. Whatever is not understood ends the search, and shows no need. */
#include "interpose/opencl/kernel_text.h"

#include "interpose/opencl/kernel_numbers.h"

struct names {
    struct token at[MOST_FOLLOWED_NAMES];
    unsigned count;
};

/* Of one function. */
struct reading {
    struct tokens *source;
    cursor next;
    struct names pointers; /* variables that hold the pointer */
    struct numbers numbers;
    bool returns, breaks, continues; /* an open path has left the function, or the innermost loop's body */
};

/* The arguments of a call, or with no `caller` those of the launch. */
struct passing {
    const struct reading *caller;
    cursor first, end;
    uint32_t pointer; /* the index of the one that is followed */
};

/* NOLINTBEGIN(misc-no-recursion): may_go_on bounds it */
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
    return is(at, "(") ? may_go_on(reading->source, 1) && DEEPER(reading->source, is_address(reading, at + 1, next - 1))
                       : has_name(&reading->pointers, at);
}

static bool function_touches(const struct numbers *outer, cursor name, struct passing passing);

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

/* For what comes before a question mark, an "and" or an "or". */
static struct estimate estimate_test(const struct reading *reading, cursor at, cursor end)
{
    for (cursor sign; (sign = find(at, end, ASSIGNMENTS)) < end;)
        at = sign + 1;
    return numbers_estimate(&reading->numbers, at, end);
}

static bool touches(const struct reading *reading, cursor first, cursor end)
{
    for (cursor at = first; at < end && !is(at, "& sizeof vec_step typeof"); at = past(at)) {
        struct estimate test = is(at, "? && ||") ? estimate_test(reading, first, at) : UNKNOWN_NUMBER;
        if (is(at, "?")) {
            cursor colon = colon_of(at, end);
            return (is_surely_zero(test) || list_touches(reading, at + 1, colon, NULL)) &&
                   (is_surely_true(test) || list_touches(reading, colon + 1, end, NULL));
        }
        if (is(at, "&& ||") && !(is(at, "&&") ? is_surely_true(test) : is_surely_zero(test)))
            return false;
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
    struct passing passing = {reading, at, end, 0};
    for (; at < end && may_go_on(reading->source, end - at); passing.pointer++) {
        cursor comma = end_of_item(at, end);
        if (DEEPER(reading->source,
                   touches(reading, at, comma) || (function && is_address(reading, at, comma) &&
                                                   function_touches(&reading->numbers, function, passing))))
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
    cursor before = variable - 1, after = variable + 1;
    while (before > first - 1 && is(before, "(") && is(after, ")"))
        before--, after++;
    return is_declared || (is(after, "=") && (!is(before, "*") || is(before - 1, ","))) ||
           (is(before, "& -") && !is(after, "["));
}

/* Whether it neither jumps nor changes the pointer, and has no macro but for a number or a type. */
static bool is_plain(struct reading *reading, cursor first, cursor end, bool is_macro)
{
    struct tokens *source = reading->source;
    for (cursor at = first; at < end; at++) {
        if (!may_go_on(source, 1 + source->macros.count) || (at->directive && !is_macro) ||
            is(at, "if else for while do switch goto return break continue asm __asm$ __builtin_$") ||
            (has_name(&reading->pointers, at) && (is_macro || may_change(at, first))) ||
            (is_macro && !is_in_word(*at->text) && !is(at, "( ) + - * /")))
            return false;
        for (cursor name = NULL; (name = tokens_macro(source, at, name));)
            if (is(at + 1, "(") || !DEEPER(source, is_plain(reading, name + 1, end_of_directive(name), true)))
                return false;
    }
    return true;
}

static bool give_up(struct reading *reading)
{
    return reading->returns = true;
}

/* This and the other readers take and return whether a path is open. */
static bool read_expression(struct reading *reading, cursor first, cursor end, bool is_open)
{
    if (!is_open)
        return false;
    if (!is_plain(reading, first, end, false))
        return give_up(reading);
    cursor type =
        is_in_word(*first->text) && declared_name(first, end) > first && !is(first - 1, "return") && is(end, ";")
            ? first
            : NULL;
    for (cursor at = first, comma; at < end; at = comma + 1) {
        comma = end_of_item(at, end);
        if (type && has_name(&reading->pointers, declared_name(at, comma)))
            return give_up(reading);
        numbers_forget_changed(&reading->numbers, at, comma);
        if (list_touches(reading, at, comma, NULL))
            return false;
        numbers_take_assignment(&reading->numbers, type, at, comma);
    }
    cursor sign = find(first, end, "=");
    if (sign < end && sign - first > 2 && is(sign - 2, "*") && is_in_word(*sign[-3].text) &&
        is_address(reading, sign + 1, end))
        add_name(&reading->pointers, sign - 1);
    return true;
}

static bool read_statement(struct reading *reading, cursor end, bool is_open);

/* What it assigns, or declares, is not known after it. */
#define IN_SCOPE(reading, call)                                                                        \
    (__extension__({                                                                                   \
        uint32_t pointers = (reading)->pointers.count, variables = (reading)->numbers.variables.count; \
        bool stays_open = DEEPER((reading)->source, call);                                             \
        (reading)->pointers.count = pointers;                                                          \
        (reading)->numbers.variables.count = variables;                                                \
        stays_open;                                                                                    \
    }))

static bool read_branch(struct reading *reading, cursor end, bool is_open)
{
    return IN_SCOPE(reading, read_statement(reading, end, is_open));
}

static bool read_block(struct reading *reading, cursor opening, bool is_open)
{
    cursor closing = past(opening) - 1;
    for (reading->next = opening + 1; is_open && reading->next < closing && !reading->returns;)
        is_open = read_statement(reading, closing, is_open);
    reading->next = closing + 1;
    return is_open;
}

/* `test` is the parenthesis. */
static bool read_if(struct reading *reading, cursor test, cursor end, bool is_open)
{
    cursor body = reading->next = past(test);
    is_open = read_expression(reading, test + 1, body - 1, is_open);
    struct estimate outcome = numbers_estimate(&reading->numbers, test + 1, body - 1);
    bool taken = read_branch(reading, end, is_open && !is_surely_zero(outcome)),
         other = is_open && !is_surely_true(outcome);
    if (is(reading->next, "else")) {
        reading->next++;
        other = read_branch(reading, end, other);
    }
    return taken || other;
}

/* Returns whether an open path goes round again, and adds those that leave the loop to `breaks`. */
static bool read_round(struct reading *reading, cursor test, cursor body, cursor end, bool is_open)
{
    cursor step = find(test, body - 1, ";");
    is_open = read_expression(reading, test, step, is_open);
    struct estimate outcome = numbers_estimate(&reading->numbers, test, step);
    reading->breaks |= is_open && !is_surely_true(outcome);
    reading->next = body;
    is_open = read_branch(reading, end, is_open && !is_surely_zero(outcome));
    return read_expression(reading, step + 1, body - 1, is_open || reading->continues);
}

/* Estimates are those of the first round. One more, with none, stands for all others. */
static bool read_for(struct reading *reading, cursor head, cursor end, bool is_open)
{
    cursor body = past(head), test = find(head + 1, body - 1, ";") + 1;
    if (find(test, body - 1, ";") >= body - 1)
        return give_up(reading);
    bool outer_breaks = reading->breaks, outer_continues = reading->continues, has_estimates = !reading->numbers.doubts;
    reading->breaks = reading->continues = false;
    if (read_round(reading, test, body, end, read_expression(reading, head + 1, test - 1, is_open)) && has_estimates) {
        reading->numbers.doubts++;
        read_round(reading, test, body, end, true);
        reading->numbers.doubts--;
    }
    is_open = reading->breaks;
    reading->breaks = outer_breaks;
    reading->continues = outer_continues;
    return is_open;
}

static bool read_statement(struct reading *reading, cursor end, bool is_open)
{
    cursor at = reading->next;
    while (at < end && is(at, "#") && is(at + 1, "pragma") && at->directive)
        at = end_of_directive(at);
    if (at >= end || at->directive || !may_go_on(reading->source, 1))
        return give_up(reading);
    if (is(at, "{ if for"))
        return IN_SCOPE(reading, is(at, "{")    ? read_block(reading, at, is_open)
                                 : is(at, "if") ? read_if(reading, at + 1, end, is_open)
                                                : read_for(reading, at + 1, end, is_open));
    bool *leaves = is(at, "return")     ? &reading->returns
                   : is(at, "break")    ? &reading->breaks
                   : is(at, "continue") ? &reading->continues
                                        : NULL;
    cursor semicolon = find(at, end, ";");
    at += leaves != NULL;
    reading->next = semicolon + 1;
    if (!is_open && !is_plain(reading, at, semicolon, false)) /* it may end elsewhere */
        return give_up(reading);
    is_open = read_expression(reading, at, semicolon, is_open);
    if (leaves)
        *leaves |= is_open;
    return is_open && !leaves;
}

/* `at` is the parenthesis of the definition's parameters. Returns whether they are as expected. */
static bool take_parameters(struct reading *reading, cursor at, struct passing passing)
{
    const struct signature *kernel = reading->numbers.kernel;
    cursor closing = past(at) - 1, given = passing.first;
    if (passing.caller && !is_plain(reading, at + 1, closing, false))
        return false;
    for (uint32_t i = 0; at < closing; i++) {
        cursor type = at + 1, comma = passing.caller ? end_of_item(given, passing.end) : NULL;
        at = find(type, closing, ",");
        struct variable *variable =
            numbers_declare(&reading->numbers, type, at - 1,
                            comma ? numbers_estimate(&passing.caller->numbers, given, comma) : UNKNOWN_NUMBER);
        given = comma ? comma + 1 : NULL;
        if (!passing.caller && i < kernel->count && is(at - 1, kernel->parameters[i].name))
            variable->argument = &kernel->parameters[i];
        if (i == passing.pointer && (passing.caller || variable->argument))
            add_name(&reading->pointers, at - 1);
    }
    return reading->pointers.count;
}

/* The preprocessor may choose any of the definitions. */
static bool function_touches(const struct numbers *outer, cursor name, struct passing passing)
{
    struct tokens *source = outer->source;
    bool is_defined = false;
    ARRAY_EACH (at, source->all) {
        if (!are_equal(at, name) || !is(at + 1, "(") || !is(past(at + 1), "{ # __attribute__"))
            continue;
        struct reading reading = {source, past(at + 1), .numbers = {source, .kernel = outer->kernel}};
        is_defined = is(reading.next, "{") && take_parameters(&reading, at + 1, passing) &&
                     !read_statement(&reading, past(reading.next), true) && !reading.returns;
        ARRAY_FREE(reading.numbers.variables);
        if (!is_defined)
            return false;
    }
    return may_go_on(source, source->all.count) &&
           (is_defined || (passing.caller && is(name, "vload$ vstore$ atomic_$ atom_$ read_image$ write_image$")));
}
/* NOLINTEND(misc-no-recursion) */

bool text_shows_need(const char *source, const char *options, const struct signature *kernel, uint32_t index)
{
    struct tokens tokens = {0};
    bool shows =
        tokens_read(&tokens, source, options) &&
        function_touches(&(struct numbers){&tokens, .kernel = kernel},
                         &(struct token){kernel->name, strlen(kernel->name), 0}, (struct passing){.pointer = index});
    tokens_free(&tokens);
    return shows;
}
