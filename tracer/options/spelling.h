/* Finds the known name that a misspelt one is nearest to. Pure, so any thread may call it. */
#ifndef TRACER_OPTIONS_SPELLING_H
#define TRACER_OPTIONS_SPELLING_H
#include <stddef.h>

/* Returns the index of the name that is nearest to the first `length` bytes of `word`. */
size_t nearest_name(const char *word, size_t length, const char *const *names, size_t count);

#endif
