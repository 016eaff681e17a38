/* Tells the user's code from the system's, and finds a source file's place in its repository. */
#ifndef REPORT_SYMBOLS_OWNERSHIP_H
#define REPORT_SYMBOLS_OWNERSHIP_H
#include "report/model.h"

/* Whether a package manager has put it there. */
bool is_installed(const char *path);

/* Makes the frame's file canonical, and sets `project_file`, `system` and `was_system`. */
void classify_frame(struct frame *frame, bool in_installed_module);

#endif
