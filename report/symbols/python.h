/* Tells whose code a Python frame is. A Python frame has no module, so only its file's name can say. */
#ifndef REPORT_SYMBOLS_PYTHON_H
#define REPORT_SYMBOLS_PYTHON_H
#include "report/model.h"

/* `folder` is where the process started, or NULL. */
struct frame python_frame(const char *function, const char *file, int line, const char *folder);

/* Judges the frames that only the rest of their stack can tell about. Call this when the stack is whole. */
void classify_python_stack(struct backtrace *trace);

#endif
