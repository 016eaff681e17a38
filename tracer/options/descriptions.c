#include "tracer/options/descriptions.h"

#include <string.h>

/* A '*' stands for any text. */
static bool fits(const char *pattern, size_t pattern_length, const char *text, size_t length)
{
    size_t at = 0, after_star = 0, star_end = 0;
    for (size_t done = 0; done < length;) {
        if (at < pattern_length && pattern[at] == '*') {
            after_star = ++at;
            star_end = done;
        } else if (at < pattern_length && pattern[at] == text[done]) {
            at++, done++;
        } else if (after_star) {
            at = after_star;
            done = ++star_end;
        } else {
            return false;
        }
    }
    while (at < pattern_length && pattern[at] == '*')
        at++;
    return at == pattern_length;
}

bool library_fits(const char *patterns, const char *path)
{
    const char *slash = strrchr(path, '/');
    while (*patterns) {
        size_t length = strcspn(patterns, " ");
        const char *name = slash && !memchr(patterns, '/', length) ? slash + 1 : path;
        if (fits(patterns, length, name, strlen(name)))
            return true;
        patterns += length + strspn(patterns + length, " ");
    }
    return false;
}

/* Where the parameters of a C++ function start, or the end. */
static const char *parameters_of(const char *function)
{
    int depth = 0;
    for (const char *at = strrchr(function, ')'); at && at > function; at--)
        if (!(depth += (*at == ')') - (*at == '(')))
            return strcmp(at, "()") == 0 && at - function >= 8 && !strncmp(at - 8, "operator", 8) ? at + 2 : at;
    return function + strlen(function);
}

/* Among parameters and in an operator's name, a '*' is itself. A name with no parameters stands for every overload. */
static bool stands_for(const char *name, const char *function, const char *parameters)
{
    if (*name != '*' && *name != *function)
        return false;
    const char *wanted = parameters_of(name);
    if (*wanted && strcmp(wanted, parameters) != 0)
        return false;
    size_t name_length = wanted - name, length = parameters - function;
    if (strstr(name, "operator*"))
        return name_length == length && strncmp(name, function, length) == 0;
    return fits(name, name_length, function, length);
}

size_t first_name_for(const char *function, const char *const *names, size_t count)
{
    const char *parameters = parameters_of(function);
    for (size_t i = 0; i < count; i++)
        if (stands_for(names[i], function, parameters))
            return i + 1;
    return 0;
}

/* Where all the libraries of a file are optional, one of them is still expected. */
bool library_was_missed(const struct descriptions *all, unsigned library, const bool *was_loaded)
{
    if (!all->libraries[library].is_optional)
        return !was_loaded[library];
    for (unsigned i = library; i < all->library_count && all->libraries[i].first_of_file == library; i++)
        if (was_loaded[i] || !all->libraries[i].is_optional)
            return false;
    return all->libraries[library].first_of_file == library;
}
