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

static enum sign sign_of_operation(cursor operation, enum sign a, enum sign b)
{
    return is(operation, "||")            ? sign_of_or(a, b)
           : is(operation, "&& *")        ? sign_of_product(a, b)
           : is(operation, "+ |")         ? sign_of_sum(a, b)
           : is(operation, "-")           ? sign_of_difference(a, b)
           : is(operation, "/ % << >> &") ? sign_of_part(a)
           : is(operation, "!=")          ? sign_of_unequal(a, b)
           : is(operation, "==")          ? sign_of_not(sign_of_unequal(a, b))
           : is(operation, "<")           ? sign_of_less(a, b)
           : is(operation, ">")           ? sign_of_less(b, a)
           : is(operation, ">=")          ? sign_of_not(sign_of_less(a, b))
           : is(operation, "<=")          ? sign_of_not(sign_of_less(b, a))
                                          : SIGN_UNKNOWN;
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
    return is(type, "char$ uchar$ short$ ushort$ int$ uint$ long$ ulong$ unsigned size_t") &&
           (is(type, "unsigned size_t") || type_bytes(type->text, type->length));
}

/* The brace of the only structure that has this tag or type name, or NULL. */
static cursor definition_of(struct tokens *source, cursor name)
{
    cursor found = NULL;
    ARRAY_EACH (at, source->all) {
        if (is(at, "pragma") && is(at + 1, "pack"))
            return NULL;
        if (!is(at, "struct") || !may_go_on(source, 1))
            continue;
        cursor brace = at + 1 + !is(at + 1, "{");
        if (!is(brace, "{") || !(are_equal(at + 1, name) || are_equal(past(brace), name)))
            continue;
        if (found || is(past(brace), "__attribute__"))
            return NULL;
        found = brace;
    }
    return found;
}

/* For a member that only scalars, vectors and arrays of those come before. */
static enum sign sign_of_member(struct tokens *source, const struct variable *whole, cursor member)
{
    cursor at = definition_of(source, whole->type);
    for (uint64_t offset = 0; at && !(++at)->directive;) {
        at += is(at, "unsigned") && is_integer_type(at + 1);
        cursor type = at;
        uint64_t bytes = tokens_macro(source, type, NULL) ? 0 : type_bytes(type->text, type->length);
        do {
            if (!bytes || !is_in_word(*(++at)->text))
                return SIGN_UNKNOWN;
            offset = round_up(offset, bytes);
            if (are_equal(at++, member))
                return is_integer_type(type) && !type_is_vector(type->text, type->length) && is(at, ", ;")
                           ? parameter_sign(whole->argument, offset, bytes)
                           : SIGN_UNKNOWN;
            bool is_array = is(at, "[") && whole_number(at + 1) <= UINT16_MAX && is(at + 2, "]");
            offset += bytes * (is_array ? whole_number(at + 1) : 1);
            at = is_array ? past(at) : at;
        } while (is(at, ","));
        at = is(at, ";") ? at : NULL;
    }
    return SIGN_UNKNOWN;
}

static enum sign sign_of_lane(const struct variable *vector, cursor lane)
{
    const char *const names = "xyzw", *name = lane->length == 1 ? strchr(names, *lane->text) : NULL;
    unsigned bytes = is(vector->type, "int$ uint$") ? 4 : is(vector->type, "long$ ulong$") ? 8 : 0;
    return name ? parameter_sign(vector->argument, (name - names) * bytes, bytes) : SIGN_UNKNOWN;
}

static struct variable *find_variable(const struct numbers *numbers, cursor name)
{
    for (uint32_t i = numbers->variables.count; i-- > 0;)
        if (are_equal(&numbers->variables.at[i].name, name))
            return &numbers->variables.at[i];
    return NULL;
}

/* `member` may be NULL. */
static enum sign sign_of_variable(const struct numbers *numbers, cursor name, cursor member)
{
    const struct variable *variable = find_variable(numbers, name);
    if (!variable || !variable->argument)
        return !variable ? SIGN_UNKNOWN : member ? sign_of_part(variable->sign) : variable->sign;
    const char *type = variable->argument->type;
    if (!member)
        return parameter_is_integer(variable->argument) ? parameter_own_sign(variable->argument) : SIGN_UNKNOWN;
    if (tokens_macro(numbers->source, member, NULL))
        return SIGN_UNKNOWN;
    return type_is_vector(type, strlen(type)) ? sign_of_lane(variable, member)
                                              : sign_of_member(numbers->source, variable, member);
}

static enum sign sign_of_call(const struct numbers *numbers, cursor function)
{
    if (is(function, "get_global_id"))
        return signature_first_index(numbers->kernel);
    return is(function, "get_local_id get_group_id") ? SIGN_ZERO
           : is(function, "get_global_size get_local_size get_num_groups get_image_width get_image_height")
               ? SIGN_POSITIVE
               : SIGN_UNKNOWN;
}

/* NOLINTBEGIN(misc-no-recursion): may_go_on bounds it */

/* The preprocessor may choose any of a macro's definitions. */
static enum sign sign_of_word(const struct numbers *numbers, cursor word)
{
    cursor name = tokens_macro(numbers->source, word, NULL);
    if (!name)
        return isdigit((unsigned char)*word->text) ? sign_of_constant(whole_number(word))
                                                   : sign_of_variable(numbers, word, NULL);
    enum sign sign = numbers_sign_of(numbers, name + 1, end_of_directive(name));
    while ((name = tokens_macro(numbers->source, word, name)))
        sign = sign_of_either(sign, numbers_sign_of(numbers, name + 1, end_of_directive(name)));
    return sign;
}

/* `at` is the parenthesis of its lanes. */
static enum sign sign_of_vector(const struct numbers *numbers, cursor at, cursor end)
{
    for (cursor comma = at; comma < end - 1; at = comma)
        if (numbers_sign_of(numbers, at + 1, comma = end_of_item(at + 1, end - 1)) != SIGN_ZERO)
            return SIGN_UNKNOWN;
    return SIGN_ZERO;
}

static enum sign sign_of_operand(const struct numbers *numbers, cursor at, cursor end)
{
    cursor next = past(at);
    if (is(at, "!"))
        return sign_of_not(numbers_sign_of(numbers, next, end));
    if (next == end)
        return is(at, "(") ? numbers_sign_of(numbers, at + 1, end - 1) : sign_of_word(numbers, at);
    if (is(at, "(") && is_integer_type(next - 2) && type_is_vector(next[-2].text, next[-2].length))
        return is(next, "(") && past(next) == end ? sign_of_vector(numbers, next, end) : SIGN_UNKNOWN;
    if (is(at, "("))
        return is_integer_type(next - 2) ? numbers_sign_of(numbers, next, end) : SIGN_UNKNOWN;
    if (tokens_macro(numbers->source, at, NULL))
        return SIGN_UNKNOWN;
    if (is(next, "(") && past(next) == end)
        return sign_of_call(numbers, at);
    return is(next, ".") && next + 2 == end ? sign_of_variable(numbers, at, next + 1) : SIGN_UNKNOWN;
}

static enum sign sign_of_expression(const struct numbers *numbers, cursor at, cursor end)
{
    static const char *const by_precedence[] = {
        (", ? " ASSIGNMENTS), "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"};
    for (size_t level = 0; level < COUNT_OF(by_precedence); level++) {
        cursor operation = last_binary(at, end, by_precedence[level]);
        if (operation)
            return sign_of_operation(operation, numbers_sign_of(numbers, at, operation),
                                     numbers_sign_of(numbers, operation + 1, end));
    }
    return sign_of_operand(numbers, at, end);
}

enum sign numbers_sign_of(const struct numbers *numbers, cursor at, cursor end)
{
    struct tokens *source = numbers->source;
    if (at >= end || numbers->doubts || !may_go_on(source, end - at + source->macros.count + numbers->variables.count))
        return SIGN_UNKNOWN;
    return DEEPER(source, sign_of_expression(numbers, at, end));
}
/* NOLINTEND(misc-no-recursion) */

void numbers_forget_changed(struct numbers *numbers, cursor first, cursor end)
{
    for (cursor at = first; at < end; at++) {
        cursor before = at - 1, after = at + 1;
        if (!is_in_word(*at->text) || is(before, ". ->") || !may_go_on(numbers->source, numbers->variables.count))
            continue;
        while (before >= first && is(before, "("))
            before--;
        bool is_indexed = is(after, "[");
        while (after < end && is(after, ". [ )"))
            after = is(after, ".") ? after + 2 : is(after, "[") ? past(after) : after + 1;
        bool is_addressed = before >= first && is(before, "&") && !is_indexed && !is_in_word(*before[-1].text);
        numbers->is_address_out |= is_addressed;
        if (!is_addressed && !(before >= first && is(before, "++ --")) &&
            !is(after + is(after, "<< >>"), "++ -- " ASSIGNMENTS))
            continue;
        numbers->doubts += tokens_macro(numbers->source, at, NULL) != NULL;
        ARRAY_EACH (variable, numbers->variables)
            if (are_equal(&variable->name, at))
                *variable = (struct variable){.name = *at};
    }
}

void numbers_take_assignment(struct numbers *numbers, cursor at, cursor end)
{
    cursor sign = find(at, end, "= ? && ||"), word = at;
    while (word < sign && is_in_word(*word->text))
        word++;
    if (sign == end || !is(sign, "=") || word != sign || numbers->is_address_out)
        return;
    struct variable assigned = {sign[-1], .sign = numbers_sign_of(numbers, sign + 1, end)};
    *ARRAY_NEXT(numbers->variables) = assigned;
}
