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
    return is(type, "char$ uchar$ short$ ushort$ int$ uint$ long$ ulong$") && type_bytes(type->text, type->length);
}

static bool is_vector_type(cursor type)
{
    return type_is_vector(type->text, type->length);
}

/* The `most` of a variable whose type has these words. */
static enum sign most_kept_by(struct tokens *source, cursor at, cursor end) /* NOLINT(misc-no-recursion): as below */
{
    enum sign most = SIGN_POSITIVE;
    for (; at < end && most; at++) {
        if (!may_go_on(source, source->macros.count) ||
            is(at, "* local __local global __global constant __constant static extern volatile"))
            return SIGN_UNKNOWN;
        cursor name = tokens_macro(source, at, NULL);
        if (!name && !is(at, "const private __private signed unsigned bool int uint long ulong size_t"))
            most = SIGN_ZERO;
        for (; name; name = tokens_macro(source, at, name))
            most = smaller(most, DEEPER(source, most_kept_by(source, name + 1, end_of_directive(name))));
    }
    return most;
}

static enum sign kept_of(enum sign sign, enum sign most)
{
    return sign <= most ? sign : SIGN_UNKNOWN;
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
                return is_integer_type(type) && !is_vector_type(type) && is(at, ", ;")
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

/* Then it is no binary operator. */
static bool may_follow_cast(const struct numbers *numbers, cursor operation)
{
    cursor word = operation - 2;
    return is(operation, "+ - * &") && is(operation - 1, ")") && isalpha((unsigned char)*word->text) &&
           !is(word - 1, ". -> + - * /") && !find_variable(numbers, word);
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
static enum sign sign_of_word(const struct numbers *numbers, cursor word)
{
    cursor name = tokens_macro(numbers->source, word, NULL);
    if (!name)
        return isdigit((unsigned char)*word->text) ? sign_of_constant(whole_number(word))
                                                   : sign_of_variable(numbers, word, NULL);
    if (is_more_than_macro(numbers->source, word))
        return SIGN_UNKNOWN;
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
    if (is(at, "(") && is_vector_type(next - 2))
        return is(next, "(") && past(next) == end ? sign_of_vector(numbers, next, end) : SIGN_UNKNOWN;
    if (is(at, "(") && is_in_word(*at[1].text) && declared_name(at + 1, next - 1) == next - 2 &&
        !is(next, "[ . -> ++ --"))
        return kept_of(numbers_sign_of(numbers, next, end), most_kept_by(numbers->source, at + 1, next - 1));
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
        if (operation && may_follow_cast(numbers, operation))
            return SIGN_UNKNOWN;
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

struct variable *numbers_declare(struct numbers *numbers, cursor type, cursor name, enum sign sign)
{
    enum sign most =
        is(name - 1, "*") ? SIGN_UNKNOWN : most_kept_by(numbers->source, type, declared_name(type, name + 1));
    struct variable *variable = ARRAY_NEXT(numbers->variables);
    *variable = (struct variable){*name, kept_of(sign, most), most, .type = name - 1 - is(name - 1, "const")};
    return variable;
}

static void forget(struct numbers *numbers, cursor name, bool for_good)
{
    numbers->doubts += tokens_macro(numbers->source, name, NULL) != NULL;
    ARRAY_EACH (variable, numbers->variables)
        if (are_equal(&variable->name, name))
            *variable = (struct variable){*name, .most = for_good ? SIGN_UNKNOWN : variable->most};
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
    enum sign sign = assigns ? numbers_sign_of(numbers, operation + 1, end) : SIGN_UNKNOWN;
    if (type)
        numbers_declare(numbers, type, name, sign);
    if (type || !assigns)
        return;
    if (!is(operation, "="))
        sign =
            sign_of_operation(&(struct token){operation->text, 1, 0}, numbers_sign_of(numbers, name, operation), sign);
    forget(numbers, name, false);
    const struct variable *known = find_variable(numbers, name);
    struct variable assigned = {*name, .most = known ? known->most : SIGN_UNKNOWN};
    assigned.sign = kept_of(sign, assigned.most);
    *ARRAY_NEXT(numbers->variables) = assigned;
}
