#include "interpose/opencl/kernel_text.h"

#include "tracer/os/arena.h"

#include <ctype.h>
#include <string.h>

enum { DEEPEST_NESTING = 12, LONGEST_KERNEL_BYTES = 16 << 10 };

struct text {
    const char *begin, *end;
};

struct reading {
    struct text parameters, body;
    const char *wanted;
    unsigned conditionals; /* the preprocessor's, that are open */
    bool is_used;
    bool is_in_doubt; /* later uses count for nothing */
};

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static const char *after_spaces(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (is_in_word(at[length]))
        length++;
    return length;
}

static const char *find_word(struct text text, const char *word, size_t length)
{
    for (const char *at = text.begin; length && (at = memmem(at, text.end - at, word, length)); at++)
        if (word_length(at) == length && (at == text.begin || !is_in_word(at[-1])))
            return at;
    return NULL;
}

/* Where the word is that the sign follows, or NULL. */
static const char *find_before(struct text text, const char *word, char sign)
{
    for (; (text.begin = find_word(text, word, strlen(word))); text.begin += strlen(word))
        if (*after_spaces(text.begin + strlen(word)) == sign)
            break;
    return text.begin;
}

static bool starts_with(const char *at, const char *word)
{
    return word_length(at) == strlen(word) && strncmp(at, word, strlen(word)) == 0;
}

static struct text enclosed(const char *opening, char closing)
{
    const char *at = opening + (*opening != '\0');
    for (int depth = 1; *at && (depth += (*at == *opening) - (*at == closing));)
        at++;
    return (struct text){opening + (*opening != '\0'), at};
}

static const char *after(struct text enclosed_text)
{
    return after_spaces(enclosed_text.end + (*enclosed_text.end != '\0'));
}

static bool names_parameter(const struct reading *reading, const char *at)
{
    return !isdigit((unsigned char)*at) && find_word(reading->parameters, at, word_length(at));
}

/* Each clause compares something that is no parameter with something that has a name, as in `x < w && y < h`. */
static bool tests_against_bounds(const struct reading *reading, struct text condition)
{
    for (const char *at = condition.begin; at < condition.end; at += strcspn(at, "&|") + 2) {
        const char *sign = at + strcspn(at, "<>&|");
        if (sign >= condition.end || !strchr("<>", *sign) || sign[-1] == '-' || sign[1] == *sign ||
            !isalpha((unsigned char)sign[1 + strspn(sign + 1, "= ")]) ||
            names_parameter(reading, at + strspn(at, " \t\r\n(")))
            return false;
    }
    return true;
}

/* One that counts from a number up to a variable runs for no work-item if that is 0. */
static bool loop_may_not_run(struct text head)
{
    const char *start = memchr(head.begin, '=', head.end - head.begin);
    if (!start || !isdigit((unsigned char)*after_spaces(start + 1)))
        return !start;
    const char *bound = memchr(start, '<', head.end - start);
    return !bound || !isdigit((unsigned char)bound[1 + strspn(bound + 1, "= ")]);
}

static bool mentions(const struct reading *reading, const char *begin, const char *end)
{
    return find_word((struct text){begin, end}, reading->wanted, strlen(reading->wanted));
}

/* As in `p = a + i`, where another pointer may take its place in `p` later. */
static bool is_replaced_later(const struct reading *reading, struct text expression)
{
    const char *end = memchr(expression.begin, '=', expression.end - expression.begin), *begin;
    while (end && end > expression.begin && isspace((unsigned char)end[-1]))
        end--;
    for (begin = end; begin && begin > expression.begin && is_in_word(begin[-1]);)
        begin--;
    struct text rest = {expression.end, reading->body.end};
    for (; begin && rest.begin < rest.end && (rest.begin = find_word(rest, begin, end - begin)); rest.begin++) {
        const char *sign = after_spaces(rest.begin + (end - begin));
        if (sign[0] == '=' && sign[1] != '=')
            return true;
    }
    return false;
}

static bool uses(const struct reading *reading, struct text text)
{
    const char *choice = text.begin + smaller(text.end - text.begin, strcspn(text.begin, "?{"));
    const char *second = *choice == '?' ? memchr(choice, ':', text.end - choice) : NULL;
    if (second && mentions(reading, choice, second) && mentions(reading, second, text.end))
        return true;
    const char *shortcut = memmem(text.begin, choice - text.begin, "&&", 2);
    struct text first = {text.begin, shortcut ? shortcut : choice};
    return find_before(first, reading->wanted, '[') ||
           (mentions(reading, first.begin, first.end) && choice == text.end && !is_replaced_later(reading, text));
}

static void read_expression(struct reading *reading, struct text text, bool is_chosen)
{
    bool leaves =
        starts_with(text.begin, "return") || starts_with(text.begin, "break") || starts_with(text.begin, "continue");
    const char *assigned = find_before(text, reading->wanted, '=');
    bool swaps = assigned && strchr(assigned, '=')[1] != '=';
    is_chosen |= reading->conditionals != 0;
    reading->is_in_doubt |= starts_with(text.begin, "goto") || swaps || (is_chosen && leaves);
    reading->is_used |= !is_chosen && !reading->is_in_doubt && uses(reading, text);
}

/* Returns where the next one begins. It `is_chosen` if a launch may leave it out for all its work-items. */
static const char *read_statement(struct reading *reading, const char *at,
                                  bool is_chosen, /* NOLINT(misc-no-recursion) */
                                  unsigned depth)
{
    if (depth > DEEPEST_NESTING) {
        reading->is_in_doubt = true;
        return strchr(at, '\0');
    }
    if (*at == '{') {
        struct text block = enclosed(at, '}');
        for (at = after_spaces(block.begin); at < block.end;)
            at = read_statement(reading, at, is_chosen, depth + 1);
        return after(block);
    }
    if (*at == '}') /* after a directive */
        return at + 1;
    if (*at == '#') {
        const char *directive = after_spaces(at + 1);
        reading->conditionals += strncmp(directive, "if", strlen("if")) == 0;
        reading->conditionals -= reading->conditionals && starts_with(directive, "endif");
        return read_statement(reading, after_spaces(strchrnul(at, '\n')), is_chosen, depth + 1);
    }
    const char *next = after_spaces(at + word_length(at));
    if (starts_with(at, "else") || starts_with(at, "do"))
        return read_statement(reading, next, true, depth + 1);
    struct text head = *next == '(' ? enclosed(next, ')') : (struct text){next, next};
    if (starts_with(at, "if")) {
        struct reading trial = *reading;
        bool has_else = starts_with(read_statement(&trial, after(head), true, depth + 1), "else");
        return read_statement(reading, after(head), is_chosen || has_else || !tests_against_bounds(reading, head),
                              depth + 1);
    }
    if (starts_with(at, "for"))
        return read_statement(reading, after(head), is_chosen || loop_may_not_run(head), depth + 1);
    if (*next == '(' && (*after(head) == '{' || is_in_word(*after(head)))) /* while, switch, or a macro */
        return read_statement(reading, after(head), true, depth + 1);
    struct text expression = {at, strchrnul(at, ';')};
    read_expression(reading, expression, is_chosen);
    return after(expression);
}

static void blank_comments(char *at)
{
    for (; (at = strchr(at, '/')); at++) {
        const char *closing = at[1] == '/' ? "\n" : at[1] == '*' ? "*/" : NULL;
        const char *end = closing ? strstr(at + 2, closing) : NULL;
        if (end)
            memset(at, ' ', end - at + (at[1] == '*' ? 2 : 0));
    }
}

static bool may_pass_over(const char *parameters, const char *parameter)
{
    struct reading reading = {enclosed(parameters, ')'), .wanted = parameter};
    const char *opening = after(reading.parameters);
    reading.body = enclosed(opening, '}');
    if (*opening != '{' || !*reading.body.end || !mentions(&reading, parameters, reading.parameters.end))
        return false;
    read_statement(&reading, opening, false, 0);
    return !reading.is_used;
}

bool text_may_pass_over(const char *source, const char *kernel, const char *parameter)
{
    struct text rest = {source, source ? strchr(source, '\0') : NULL};
    bool may = false;
    while (source && !may && (rest.begin = find_before(rest, kernel, '('))) { /* the preprocessor may choose one */
        rest.begin = strchr(rest.begin, '(');
        size_t length = smaller(rest.end - rest.begin, LONGEST_KERNEL_BYTES);
        char *plain = memcpy(arena_alloc(length + 1), rest.begin, length);
        blank_comments(plain);
        may = may_pass_over(plain, parameter);
        arena_free(plain, length + 1);
    }
    return may;
}
