#include "interpose/opencl/kernel_text.h"

#include "tracer/os/compiler.h"

#include <ctype.h>
#include <string.h>

struct text {
    const char *begin, *end;
};

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Where the sign is that follows the word, or NULL. */
static const char *sign_after(struct text text, const char *word, char sign)
{
    for (const char *at = text.begin; *word && (at = memmem(at, text.end - at, word, strlen(word))); at++) {
        const char *next = at + strlen(word) + strspn(at + strlen(word), " \t\r\n");
        if (*next == sign && (at == text.begin || !is_in_word(at[-1])))
            return next;
    }
    return NULL;
}

static struct text enclosed(const char *opening, char closing)
{
    const char *at = opening + 1;
    for (int depth = 1; *at && (depth += (*at == *opening) - (*at == closing));)
        at++;
    return (struct text){opening, at};
}

static bool tests_against_bound(struct text condition)
{
    const char *sign = strpbrk(condition.begin, "<>");
    return sign && sign < condition.end && sign[-1] != '-' && sign[1] != *sign &&
           isalpha((unsigned char)sign[1 + strspn(sign + 1, "= ")]);
}

bool text_always_uses(const char *source, const char *kernel, const char *parameter, bool is_image)
{
    static const char *const choices[] = {"?", "&&", "||", "else", "switch", "for", "while", "goto"};
    if (!source || strchr(source, '#')) /* a macro can hide any of those */
        return false;
    const char *head = sign_after((struct text){source, strchr(source, 0)}, kernel, '(');
    const char *opening = head ? strpbrk(head, "{;") : NULL;
    if (!opening || *opening != '{')
        return false;
    struct text body = enclosed(opening, '}');
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (memmem(body.begin, body.end - body.begin, choices[i], strlen(choices[i])))
            return false;
    const char *test = sign_after(body, "if", '(');
    if (test && (!tests_against_bound(enclosed(test, ')')) || sign_after((struct text){test, body.end}, "if", '(')))
        return false;
    return sign_after(body, parameter, is_image ? ',' : '[');
}
