/* Walks the calling thread's stack with cached rules. Known frames cost no lock and no system call. */
#ifndef TRACER_BASE_UNWIND_H
#define TRACER_BASE_UNWIND_H
#include "tracer/record.h"

/* Fills `frames`, innermost first and without our own, and returns how many there are. */
unsigned unwind(struct record_frame *frames, unsigned capacity);

/* A module was unloaded, and another may take its address. */
void unwind_forget_rules(void);

/* The same for a copy, as far as that reaches. */
struct stack_copy;
unsigned unwind_copy(const struct stack_copy *copy, struct record_frame *frames, unsigned capacity);

#endif
