#include "tracer/os/interruptions.h"

#include <asm/perf_regs.h>
#include <ucontext.h>

const uint64_t sampled_registers =
    1 << PERF_REG_X86_AX | 1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP;

/* The trap comes after the instruction. The first register only fills the sample up. */
struct stack_copy copy_of_sample(const uint64_t *values)
{
    return (struct stack_copy){.bp = values[1], .sp = values[2], .ip = values[3]};
}

uintptr_t interrupted_instruction(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

bool interrupted_by_write(const void *context)
{
    enum { FAULT_WAS_WRITE = 2 };
    return ((const ucontext_t *)context)->uc_mcontext.gregs[REG_ERR] & FAULT_WAS_WRITE;
}

struct frame_rule rule_of_signal_return(uintptr_t address)
{
    (void)address;
    return (struct frame_rule){0};
}
