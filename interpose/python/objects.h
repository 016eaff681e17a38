/* Reads the parts of Python's objects that never change, which needs no GIL. Any thread may call this. */
#ifndef INTERPOSE_PYTHON_OBJECTS_H
#define INTERPOSE_PYTHON_OBJECTS_H
#include "interpose/python/layout.h"

/* A str as UTF-8, cut off between characters if it is too long. The bytes of a file's name that Python could not
 * decode become those bytes again. */
void python_copy_text(const struct python_layout *layout, uintptr_t text, char *copy, size_t size);

/* The line of the instruction at `offset` bytes, or 0 if it has none. */
int python_line_at(const struct python_layout *layout, uintptr_t code, intptr_t offset);

#endif
