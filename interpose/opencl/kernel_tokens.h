/* OpenCL C as a row of tokens, with no preprocessing. Any thread may call this. */
#ifndef INTERPOSE_OPENCL_KERNEL_TOKENS_H
#define INTERPOSE_OPENCL_KERNEL_TOKENS_H
#include "tracer/os/array.h"

#include <ctype.h>
#include <string.h>

struct token {
    const char *text;
    uint32_t length, directive; /* the second numbers the preprocessor's lines, and is 0 for code */
};
typedef const struct token *cursor;

struct tokens {
    ARRAY(struct token) all; /* between empty ones */
    ARRAY(uint32_t) macros;  /* the index of each one's name */
};

/* They point into both texts. Fails if the source includes a file, and must be freed either way. */
bool tokens_read(struct tokens *tokens, const char *source, const char *options);
void tokens_free(struct tokens *tokens);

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

#endif
