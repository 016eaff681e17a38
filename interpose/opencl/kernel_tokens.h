/* OpenCL C as a row of tokens, with no preprocessing. Any thread may call this. */
#ifndef INTERPOSE_OPENCL_KERNEL_TOKENS_H
#define INTERPOSE_OPENCL_KERNEL_TOKENS_H
#include "tracer/limits.h"
#include "tracer/os/array.h"

#include <ctype.h>
#include <string.h>

#define ASSIGNMENTS "= += -= *= /= %= &= |= ^="

struct token {
    const char *text;
    uint32_t length, directive; /* the second numbers the preprocessor's lines, and is 0 for code */
};
typedef const struct token *cursor;

struct tokens {
    ARRAY(struct token) all; /* between empty ones */
    ARRAY(uint32_t) macros;  /* the index of each one's name */
    uint64_t steps, depth;   /* that their readers have taken */
};

static inline bool may_go_on(struct tokens *tokens, uint64_t steps)
{
    tokens->steps += tokens->depth > DEEPEST_FOLLOWED_CALL ? MOST_TEXT_STEPS : steps;
    return tokens->steps < MOST_TEXT_STEPS;
}
#define DEEPER(tokens, call)         \
    (__extension__({                 \
        (tokens)->depth++;           \
        __auto_type result = (call); \
        (tokens)->depth--;           \
        result;                      \
    }))

/* They point into both texts. Fails if the source includes a file or names an array type, and must be freed either way. */
bool tokens_read(struct tokens *tokens, const char *source, const char *options);
void tokens_free(struct tokens *tokens);

/* The word's name in its next definition as a macro, or NULL. `previous` is NULL for the first. */
cursor tokens_macro(const struct tokens *tokens, cursor word, cursor previous);

static inline cursor end_of_directive(cursor at)
{
    uint32_t directive = at->directive;
    while (directive && at->directive == directive)
        at++;
    return at;
}

static inline bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$' || character & 0x80;
}

static inline bool are_equal(cursor a, cursor b)
{
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

/* Whether it is one of the words, which spaces part. A '$' at the end of one stands for anything. */
static inline bool is(cursor at, const char *words)
{
    for (size_t length; (length = strcspn(words, " $")); words += length + strspn(words + length, " $"))
        if ((at->length == length || (at->length > length && words[length] == '$')) && !memcmp(at->text, words, length))
            return true;
    return false;
}

/* The token after this one, or after what it opens. */
static inline cursor past(cursor at)
{
    int depth = 0;
    do {
        depth += (*at->text && strchr("([{", *at->text)) - (*at->text && strchr(")]}", *at->text));
        at += at->length != 0;
    } while (depth > 0 && at->length);
    return at;
}

/* Outside all brackets, or else `end`. */
static inline cursor find(cursor at, cursor end, const char *words)
{
    while (at < end && !is(at, words))
        at = past(at);
    return at < end ? at : end;
}

/* The name in a declarator, which may begin with its type. */
static inline cursor declared_name(cursor at, cursor end)
{
    cursor name = at;
    for (; at < end && (is_in_word(*at->text) || is(at, "*")) && !is(at, "__attribute__"); at++)
        name = at;
    return name;
}

/* The colon that belongs to this question mark, or else `end`. */
static inline cursor colon_of(cursor question, cursor end)
{
    for (int open = 1; open && question < end; open += is(question, "?") ? 1 : -1)
        question = find(question + 1, end, "? :");
    return question;
}

/* Of an expression in a list that commas part. */
static inline cursor end_of_item(cursor at, cursor end)
{
    while ((at = find(at, end, ", ?")) < end && is(at, "?"))
        at = colon_of(at, end);
    return at;
}

#endif
