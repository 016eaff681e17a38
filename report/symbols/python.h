/* Tells whose code a Python frame is. A Python frame has no module, so only its file's name can say. */
#ifndef REPORT_SYMBOLS_PYTHON_H
#define REPORT_SYMBOLS_PYTHON_H
#include "report/model.h"

/* `folder` is where the process started, or NULL. */
struct frame python_frame(const char *function, const char *file, int line, const char *folder);

/* Code with no file is the user's or not by what else is on its stack. Call this when the stack is whole. */
void classify_code_without_file(struct backtrace *trace);

#endif
