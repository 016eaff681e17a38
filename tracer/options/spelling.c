#include "tracer/options/spelling.h"

#include <stdint.h>
#include <string.h>

enum { LONGEST_COMPARED = 48 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static int folded(char letter)
{
    if (letter == '_')
        return '-';
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static size_t edit_distance(const char *word, size_t length, const char *name)
{
    size_t row[LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (folded(word[i - 1]) != folded(*name));
            diagonal = row[i];
            row[i] = least(replaced, least(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

size_t nearest_name(const char *word, size_t length, const char *const *names, size_t count)
{
    length = least(length, LONGEST_COMPARED);
    size_t best = 0, best_distance = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        /* A part of a name, such as "halt", is many edits away from the name that was meant. */
        size_t distance = edit_distance(word, length, names[i]);
        if (length >= 3 && memmem(names[i], strlen(names[i]), word, length))
            distance = least(distance, 1);
        if (distance < best_distance) {
            best = i;
            best_distance = distance;
        }
    }
    return best;
}
