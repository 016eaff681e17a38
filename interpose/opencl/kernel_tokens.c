#include "interpose/opencl/kernel_tokens.h"

static bool goes_on_number(const char *at)
{
    return *at == '.' || ((*at == '+' || *at == '-') && strchr("eEpP", at[-1]));
}

static size_t token_length(const char *at)
{
    size_t length = 1;
    while (is_in_word(*at) && (is_in_word(at[length]) || (isdigit((unsigned char)*at) && goes_on_number(at + length))))
        length++;
    if (*at == '"' || *at == '\'') {
        while (at[length] && at[length] != '\n' && at[length] != *at)
            length += at[length] == '\\' && at[length + 1] ? 2 : 1;
        return length + (at[length] == *at);
    }
    bool is_pair = at[1] == '=' || (at[1] == *at && strchr("&|<>+-", *at)) || (*at == '-' && at[1] == '>');
    return length + (is_pair && strchr("&|<>+-*/%^!=", *at));
}

/* For the one whose name is the last token. An #include may define anything, unless a guard keeps it out. */
static bool take_directive(struct tokens *tokens)
{
    cursor name = tokens->all.at + tokens->all.count - 1;
    if (is(name, "define"))
        *ARRAY_NEXT(tokens->macros) = tokens->all.count;
    if (!is(name, "include$"))
        return true;
    ARRAY_EACH (macro, tokens->macros)
        if (*macro && name - tokens->all.at > 3 && is(name - 3, "ifndef") &&
            are_equal(tokens->all.at + *macro, name - 2))
            return true;
    return false;
}

/* In options, each that begins with a dash counts as a directive. */
static bool add_tokens(struct tokens *tokens, const char *at, bool are_options)
{
    uint32_t directive = 0;
    bool is_quoted = false;
    for (const char *first = at, *end; *at; at = end) {
        end = at + 1;
        directive = *at == '\n' && !are_options ? 0 : directive;
        if (are_options && strchr("\"'", *at)) {
            is_quoted = !is_quoted;
        } else if (are_options && *at == '=' && tokens->macros.at[tokens->macros.count - 1] + 1 == tokens->all.count) {
            continue;
        } else if (are_options && !is_quoted && *at == '-' && (at == first || isspace((unsigned char)at[-1]))) {
            directive = tokens->all.count;
            if (*end == 'D' && end++)
                *ARRAY_NEXT(tokens->macros) = tokens->all.count;
        } else if (*at == '\\') {
            end += strspn(end, "\r") + (end[strspn(end, "\r")] == '\n');
        } else if (*at == '/' && *end == '/' && !are_options) {
            while (*(end = strchrnul(end + 1, '\n')) && end[-1] == '\\')
                continue;
        } else if (*at == '/' && *end == '*' && strstr(at + 2, "*/")) {
            end = strstr(at + 2, "*/") + 2;
        } else if (!isspace((unsigned char)*at)) {
            directive = *at == '#' && !directive ? tokens->all.count : directive;
            end = at + token_length(at);
            *ARRAY_NEXT(tokens->all) = (struct token){at, end - at, directive};
            if (!are_options && directive && directive + 2 == tokens->all.count && !take_directive(tokens))
                return false;
        }
    }
    return true;
}

bool tokens_read(struct tokens *tokens, const char *source, const char *options)
{
    *ARRAY_NEXT(tokens->all) = (struct token){.text = ""};
    *ARRAY_NEXT(tokens->macros) = 0; /* which no word equals */
    bool is_whole = add_tokens(tokens, options, true) && add_tokens(tokens, source, false);
    for (int i = 0; i < 2; i++)
        *ARRAY_NEXT(tokens->all) = (struct token){.text = ""};
    cursor end = tokens->all.at + tokens->all.count - 2;
    for (cursor at = tokens->all.at; at < end && is_whole; at++) /* a subscript may then give only a row's address */
        is_whole = !is(at, "typedef") || !is((at = find(at, end, ";")) - 1, "]");
    return is_whole;
}

cursor tokens_macro(const struct tokens *tokens, cursor word, cursor previous)
{
    for (uint32_t i = 0; i < tokens->macros.count; i++) {
        cursor name = tokens->all.at + tokens->macros.at[i];
        if (name->directive && (!previous || name > previous) && are_equal(name, word))
            return name;
    }
    return NULL;
}

void tokens_free(struct tokens *tokens)
{
    ARRAY_FREE(tokens->all);
    ARRAY_FREE(tokens->macros);
}
