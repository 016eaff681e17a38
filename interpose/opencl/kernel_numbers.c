#include "interpose/opencl/kernel_numbers.h"

#include <stdlib.h>

static bool ends_operand(cursor at)
{
    return is_in_word(*at->text) || is(at, ") ] ++ --");
}

static cursor last_binary(cursor at, cursor end, const char *operators)
{
    cursor last = NULL;
    for (at = past(at); at < end; at = past(at))
        last = is(at, operators) && ends_operand(at - 1) ? at : last;
    return last;
}

static struct estimate estimate_operation(cursor operation, struct estimate a, struct estimate b)
{
    return is(operation, "||")    ? estimate_or(a, b)
           : is(operation, "&&")  ? estimate_and(a, b)
           : is(operation, "*")   ? estimate_product(a, b)
           : is(operation, "+")   ? estimate_sum(a, b)
           : is(operation, "-")   ? estimate_difference(a, b)
           : is(operation, "/")   ? estimate_quotient(a, b)
           : is(operation, ">>")  ? estimate_shift_right(a, b)
           : is(operation, "<<")  ? estimate_shift_left(a, b)
           : is(operation, "% &") ? estimate_if_zero(a)
           : is(operation, "!=")  ? estimate_unequal(a, b)
           : is(operation, "==")  ? estimate_not(estimate_unequal(a, b))
           : is(operation, "<")   ? estimate_less(a, b)
           : is(operation, ">")   ? estimate_less(b, a)
           : is(operation, ">=")  ? estimate_not(estimate_less(a, b))
           : is(operation, "<=")  ? estimate_not(estimate_less(b, a))
                                  : UNKNOWN_NUMBER;
}

/* UINT64_MAX for any other token. */
static uint64_t whole_number(cursor at)
{
    char *suffix;
    uint64_t value = strtoull(at->text, &suffix, 0);
    return isdigit((unsigned char)*at->text) && suffix + strspn(suffix, "uUlL") == at->text + at->length ? value
                                                                                                         : UINT64_MAX;
}

static bool is_integer_type(cursor type)
{
    return type_has_integers(type->text, type->length);
}

static bool is_vector_type(cursor type)
{
    return type_is_vector(type->text, type->length);
}

/* For the words of a type. */
static enum keeps kept_by(struct tokens *source, cursor at, cursor end) /* NOLINT(misc-no-recursion): as below */
{
    enum keeps keeps = KEEPS_ALL;
    for (; at < end && keeps; at++) {
        if (!may_go_on(source, source->macros.count) ||
            is(at, "* local __local global __global constant __constant static extern volatile"))
            return KEEPS_NOTHING;
        cursor name = tokens_macro(source, at, NULL);
        if (!name && !is(at, "const private __private signed unsigned int uint long ulong size_t"))
            keeps = smaller(keeps, (enum keeps)(is(at, "bool") ? KEEPS_TRUTH : KEEPS_ZERO));
        for (; name; name = tokens_macro(source, at, name))
            keeps = smaller(keeps, DEEPER(source, kept_by(source, name + 1, end_of_directive(name))));
    }
    return keeps;
}

static struct estimate kept_of(struct estimate estimate, enum keeps keeps)
{
    if (keeps == KEEPS_TRUTH)
        return estimate_not(estimate_not(estimate));
    return keeps == KEEPS_ALL ? estimate : keeps ? estimate_if_zero(estimate) : UNKNOWN_NUMBER;
}

/* The brace of the only structure that has this tag or type name, or NULL. */
static cursor definition_of(struct tokens *source, cursor name)
{
    cursor found = NULL;
    ARRAY_EACH (at, source->all) {
        if ((is(at, "pragma") && is(at + 1, "pack")) || (is(at, "_Pragma") && is(at + 2, "\"pack$")))
            return NULL;
        if (!is(at, "struct") || !may_go_on(source, 1))
            continue;
        cursor brace = at + 1 + !is(at + 1, "{");
        if (!is(brace, "{") || !(are_equal(at + 1, name) || are_equal(past(brace), name)))
            continue;
        cursor after = past(brace);
        if (found || !is(after + !is(after, ";"), ";") || tokens_macro(source, after, NULL) ||
            tokens_macro(source, at + 1, NULL))
            return NULL;
        found = brace;
    }
    return found;
}

/* For a member that only scalars, vectors and arrays of those come before. */
static struct estimate estimate_member(struct tokens *source, const struct variable *whole, cursor member)
{
    cursor at = definition_of(source, whole->type);
    for (uint64_t offset = 0; at && !(++at)->directive;) {
        at += is(at, "unsigned") && is_integer_type(at + 1);
        cursor type = at;
        uint64_t bytes = tokens_macro(source, type, NULL) ? 0 : type_bytes(type->text, type->length);
        do {
            if (!bytes || !is_in_word(*(++at)->text))
                return UNKNOWN_NUMBER;
            offset = round_up(offset, bytes);
            if (are_equal(at++, member))
                return is_integer_type(type) && !is_vector_type(type) && is(at, ", ;")
                           ? parameter_estimate(whole->argument, offset, bytes)
                           : UNKNOWN_NUMBER;
            bool is_array = is(at, "[") && whole_number(at + 1) <= UINT16_MAX && is(at + 2, "]");
            offset += bytes * (is_array ? whole_number(at + 1) : 1);
            at = is_array ? past(at) : at;
        } while (is(at, ","));
        at = is(at, ";") ? at : NULL;
    }
    return UNKNOWN_NUMBER;
}

static struct estimate estimate_lane(const struct variable *vector, cursor lane)
{
    const char *const names = "xyzw", *name = lane->length == 1 ? strchr(names, *lane->text) : NULL;
    unsigned bytes = is(vector->type, "int$ uint$") ? 4 : is(vector->type, "long$ ulong$") ? 8 : 0;
    return name ? parameter_estimate(vector->argument, (name - names) * bytes, bytes) : UNKNOWN_NUMBER;
}

static struct variable *find_variable(const struct numbers *numbers, cursor name)
{
    for (uint32_t i = numbers->variables.count; i-- > 0;)
        if (are_equal(&numbers->variables.at[i].name, name))
            return &numbers->variables.at[i];
    return NULL;
}

/* `member` may be NULL. */
static struct estimate estimate_variable(const struct numbers *numbers, cursor name, cursor member)
{
    const struct variable *variable = find_variable(numbers, name);
    if (!variable || !variable->argument)
        return !variable ? UNKNOWN_NUMBER : member ? estimate_if_zero(variable->estimate) : variable->estimate;
    cursor type = &(struct token){variable->argument->type, strlen(variable->argument->type), 0};
    if (!member)
        return is_integer_type(type) && !is_vector_type(type) ? parameter_own_estimate(variable->argument)
                                                              : UNKNOWN_NUMBER;
    if (tokens_macro(numbers->source, member, NULL))
        return UNKNOWN_NUMBER;
    return is_vector_type(type) ? estimate_lane(variable, member) : estimate_member(numbers->source, variable, member);
}

/* Then it is no binary operator. */
static bool may_follow_cast(const struct numbers *numbers, cursor operation)
{
    cursor word = operation - 2;
    return is(operation, "+ - * &") && is(operation - 1, ")") && isalpha((unsigned char)*word->text) &&
           !is(word - 1, ". -> + - * /") && !find_variable(numbers, word);
}

/* NOLINTBEGIN(misc-no-recursion): may_go_on bounds it */
static struct estimate estimate_argument(const struct numbers *numbers, cursor function, unsigned index)
{
    cursor at = function + 2, end = past(function + 1) - 1;
    while (index-- && at < end)
        at = end_of_item(at, end) + 1;
    return numbers_estimate(numbers, at, end_of_item(at, end));
}

static struct estimate estimate_call(const struct numbers *numbers, cursor function)
{
    if (is(function, "get_global_id"))
        return signature_first_index(numbers->kernel);
    if (is(function, "get_local_id get_group_id"))
        return exactly(0);
    if (is(function, "get_global_size get_local_size get_num_groups get_image_width get_image_height"))
        return at_least(1);
    if (!is(function, "min mul24 mad24"))
        return UNKNOWN_NUMBER;
    struct estimate a = estimate_argument(numbers, function, 0), b = estimate_argument(numbers, function, 1);
    if (is(function, "min"))
        return estimate_minimum(a, b);
    return estimate_sum(estimate_product(a, b),
                        is(function, "mad24") ? estimate_argument(numbers, function, 2) : exactly(0));
}

/* Whether it is a macro whose operators mix with those around it. */
static bool is_loose(struct tokens *source, cursor word)
{
    for (cursor name = NULL; (name = tokens_macro(source, word, name));)
        if (!may_go_on(source, source->macros.count) || past(name + 1) < end_of_directive(name) ||
            DEEPER(source, is_loose(source, name + 1)))
            return true;
    return false;
}

/* Whether the name may mean something else where no definition of the macro holds. */
static bool is_more_than_macro(struct tokens *source, cursor word)
{
    ARRAY_EACH (at, source->all)
        if (are_equal(at, word) && (is(at - 1, "undef") || (!at->directive && (is(at + 1, "= }") || is(at - 1, "{") ||
                                                                               is_integer_type(at - 1)))))
            return true;
    return !may_go_on(source, source->all.count);
}

/* The preprocessor may choose any of a macro's definitions. */
static struct estimate estimate_word(const struct numbers *numbers, cursor word)
{
    cursor name = tokens_macro(numbers->source, word, NULL);
    if (!name)
        return isdigit((unsigned char)*word->text) ? exactly(whole_number(word))
                                                   : estimate_variable(numbers, word, NULL);
    if (is_more_than_macro(numbers->source, word))
        return UNKNOWN_NUMBER;
    struct estimate estimate = numbers_estimate(numbers, name + 1, end_of_directive(name));
    while ((name = tokens_macro(numbers->source, word, name)))
        estimate = estimate_either(estimate, numbers_estimate(numbers, name + 1, end_of_directive(name)));
    return estimate;
}

/* `at` is the parenthesis of its lanes. */
static struct estimate estimate_vector(const struct numbers *numbers, cursor at, cursor end)
{
    for (cursor comma = at; comma < end - 1; at = comma)
        if (!is_surely_zero(numbers_estimate(numbers, at + 1, comma = end_of_item(at + 1, end - 1))))
            return UNKNOWN_NUMBER;
    return exactly(0);
}

static struct estimate estimate_operand(const struct numbers *numbers, cursor at, cursor end)
{
    cursor next = past(at);
    if (is(at, "!"))
        return estimate_not(numbers_estimate(numbers, next, end));
    if (next == end)
        return is(at, "(") ? numbers_estimate(numbers, at + 1, end - 1) : estimate_word(numbers, at);
    if (is(at, "(") && is_vector_type(next - 2))
        return is(next, "(") && past(next) == end ? estimate_vector(numbers, next, end) : UNKNOWN_NUMBER;
    if (is(at, "(") && is_in_word(*at[1].text) && declared_name(at + 1, next - 1) == next - 2 &&
        !is(next, "[ . -> ++ --"))
        return kept_of(numbers_estimate(numbers, next, end), kept_by(numbers->source, at + 1, next - 1));
    if (tokens_macro(numbers->source, at, NULL))
        return UNKNOWN_NUMBER;
    if (is(next, "(") && past(next) == end)
        return estimate_call(numbers, at);
    return is(next, ".") && next + 2 == end ? estimate_variable(numbers, at, next + 1) : UNKNOWN_NUMBER;
}

static struct estimate estimate_expression(const struct numbers *numbers, cursor at, cursor end)
{
    static const char *const by_precedence[] = {
        (", ? " ASSIGNMENTS), "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"};
    for (cursor word = at; word < end && end > at + 1; word = past(word))
        if (is_loose(numbers->source, word))
            return UNKNOWN_NUMBER;
    for (size_t level = 0; level < COUNT_OF(by_precedence); level++) {
        cursor operation = last_binary(at, end, by_precedence[level]);
        if (operation && may_follow_cast(numbers, operation))
            return UNKNOWN_NUMBER;
        if (operation)
            return estimate_operation(operation, numbers_estimate(numbers, at, operation),
                                      numbers_estimate(numbers, operation + 1, end));
    }
    return estimate_operand(numbers, at, end);
}

struct estimate numbers_estimate(const struct numbers *numbers, cursor at, cursor end)
{
    struct tokens *source = numbers->source;
    if (at >= end || numbers->doubts || !may_go_on(source, end - at + source->macros.count + numbers->variables.count))
        return UNKNOWN_NUMBER;
    return DEEPER(source, estimate_expression(numbers, at, end));
}
/* NOLINTEND(misc-no-recursion) */

struct variable *numbers_declare(struct numbers *numbers, cursor type, cursor name, struct estimate estimate)
{
    enum keeps keeps =
        is(name - 1, "*") ? KEEPS_NOTHING : kept_by(numbers->source, type, declared_name(type, name + 1));
    struct variable *variable = ARRAY_NEXT(numbers->variables);
    *variable = (struct variable){*name, kept_of(estimate, keeps), keeps, .type = name - 1 - is(name - 1, "const")};
    return variable;
}

static void forget(struct numbers *numbers, cursor name, bool for_good)
{
    numbers->doubts += tokens_macro(numbers->source, name, NULL) != NULL;
    ARRAY_EACH (variable, numbers->variables)
        if (are_equal(&variable->name, name))
            *variable = (struct variable){*name, .keeps = for_good ? KEEPS_NOTHING : variable->keeps};
}

void numbers_forget_changed(struct numbers *numbers, cursor first, cursor end)
{
    numbers->doubts += is(first, "enum typedef");
    for (cursor at = first + is(first + 1, ASSIGNMENTS); at < end; at++) {
        cursor before = at - 1, after = at + 1;
        if (!is_in_word(*at->text) || is(before, ". ->") || !may_go_on(numbers->source, numbers->variables.count))
            continue;
        while (before >= first && is(before, "("))
            before--;
        bool is_indexed = is(after, "[");
        while (after < end && is(after, ". [ )"))
            after = is(after, ".") ? after + 2 : is(after, "[") ? past(after) : after + 1;
        bool is_addressed = before >= first && is(before, "&") && !is_indexed && !is_in_word(*before[-1].text);
        if (is_addressed || (before >= first && is(before, "++ --")) ||
            is(after + is(after, "<< >>"), "++ -- " ASSIGNMENTS))
            forget(numbers, at, is_addressed);
    }
}

void numbers_take_assignment(struct numbers *numbers, cursor type, cursor at, cursor end)
{
    cursor name = type ? declared_name(at, end) : at, operation = name + 1;
    bool assigns = operation < end && is(operation, ASSIGNMENTS);
    struct estimate estimate = assigns ? numbers_estimate(numbers, operation + 1, end) : UNKNOWN_NUMBER;
    if (type)
        numbers_declare(numbers, type, name, estimate);
    if (type || !assigns)
        return;
    if (!is(operation, "="))
        estimate = estimate_operation(&(struct token){operation->text, 1, 0},
                                      numbers_estimate(numbers, name, operation), estimate);
    forget(numbers, name, false);
    const struct variable *known = find_variable(numbers, name);
    struct variable assigned = {*name, .keeps = known ? known->keeps : KEEPS_NOTHING};
    assigned.estimate = kept_of(estimate, assigned.keeps);
    *ARRAY_NEXT(numbers->variables) = assigned;
}
