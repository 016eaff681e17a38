/* What the kernel saves of a thread that a signal or a watchpoint interrupts. Each folder of arch/ defines these. */
#ifndef TRACER_OS_INTERRUPTIONS_H
#define TRACER_OS_INTERRUPTIONS_H
#include "tracer/os/frame_rule.h"
#include "tracer/os/unwind.h"

/* `context` is the third argument of a handler of SIGSEGV. */
uintptr_t interrupted_instruction(const void *context);
bool interrupted_by_write(const void *context);

/* If handlers return to this address, and no unwind table says so: the way to the interrupted frame. Else all zero. */
struct frame_rule rule_of_signal_return(uintptr_t address);

/* The mask for perf_event_open, and the registers of such a sample, whose `ip` is like a return address. */
enum { SAMPLED_REGISTERS = 4 };
extern const uint64_t sampled_registers;
struct stack_copy copy_of_sample(const uint64_t *values);

#endif
