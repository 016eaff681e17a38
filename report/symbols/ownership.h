/* Tells the user's code from the system's, and finds a source file's place in its repository. */
#ifndef REPORT_SYMBOLS_OWNERSHIP_H
#define REPORT_SYMBOLS_OWNERSHIP_H
#include "report/model.h"

/* The nearest folder above an absolute path that passes the test, or NULL. */
const char *enclosing(const char *path, bool (*test)(const char *));

/* Whether a package manager has put it there. */
bool is_installed(const char *path);

/* Makes the frame's file canonical, and sets `project_file`, `plumbing`, `system` and `was_system`. */
void classify_frame(struct frame *frame, bool in_installed_module);

#endif
