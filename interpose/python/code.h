/* Turns a place in a Python code object into a frame: its function, file and line. Any thread may call this, for code
 * that it is running. */
#ifndef INTERPOSE_PYTHON_CODE_H
#define INTERPOSE_PYTHON_CODE_H
#include "interpose/python/layout.h"
#include "tracer/os/frame.h"

/* It changes when code that we have seen is freed, as other code may then get its address. */
extern uintptr_t code_epoch __attribute__((visibility("hidden")));

/* Reads nothing untried. */
bool is_code_object(const struct python_layout *layout, uintptr_t object);

/* `offset` is in bytes from the first instruction. The module is 0 for a stub of the interpreter's own. */
struct record_frame code_frame(const struct python_layout *layout, uintptr_t code, intptr_t offset);

#endif
