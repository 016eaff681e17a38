/* Tells Python functions of one name apart, by their class and their package. Both come from the source, because only
 * some versions of Python know a function's class, and a fingerprint must be the same in all. */
#ifndef REPORT_SYMBOLS_PYTHON_SCOPE_H
#define REPORT_SYMBOLS_PYTHON_SCOPE_H
#include "report/model.h"

/* The classes around the frame's function, as "Outer.Inner". NULL if there are none, or the source is not at hand. */
const char *python_class_of(const struct frame *frame);

/* The end of an interned path that an import would name, as "tests/unit/test_add.py". */
const char *python_import_path(const char *file);

#endif
