/* Walks the calling thread's stack with cached rules. Known frames cost no lock and no system call. */
#ifndef TRACER_BASE_UNWIND_H
#define TRACER_BASE_UNWIND_H
#include "tracer/record.h"

/* Fills `frames`, innermost first and without our own, and returns how many there are. */
unsigned unwind(struct record_frame *frames, unsigned capacity);

/* A module was unloaded, and another may take its address. */
void unwind_forget_rules(void);

#endif
