#include "tracer/os/interruptions.h"

#include "tracer/os/system.h"

#include <asm/perf_regs.h>
#include <signal.h>
#include <ucontext.h>

const uint64_t sampled_registers =
    1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_LR | 1ULL << PERF_REG_ARM64_SP | 1ULL << PERF_REG_ARM64_PC;

/* The trap comes before the instruction. */
struct stack_copy copy_of_sample(const uint64_t *values)
{
    return (struct stack_copy){.bp = values[0], .link = values[1], .sp = values[2], .ip = values[3] + sizeof(uint32_t)};
}

uintptr_t interrupted_instruction(const void *context)
{
    return ((const ucontext_t *)context)->uc_mcontext.pc;
}

/* For an emulator that does not say why an access failed. */
static bool is_store(uint32_t instruction)
{
    bool is_vector = instruction >> 26 & 1, loads = instruction >> 22 & 1, extends_sign = instruction >> 23 & 1;
    if ((instruction & 0xfe000000) == 0xe4000000 || (instruction & ~31U) == 0xd50b7420) /* SVE's, and dc zva */
        return true;
    if ((instruction & 0x3b200c00) == 0x38200000) /* atomic */
        return true;
    if ((instruction & 0x3a000000) == 0x38000000) /* of one register */
        return !loads && (is_vector || !extends_sign);
    return (instruction & 0x1a000000) == 0x08000000 && !loads; /* of several, or exclusive */
}

bool interrupted_by_write(const void *context)
{
    enum { WRITE_NOT_READ = 1 << 6 };
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    for (const struct _aarch64_ctx *part = (const void *)machine->__reserved; part->magic && part->size;
         part = (const void *)((const char *)part + part->size))
        if (part->magic == ESR_MAGIC)
            return ((const struct esr_context *)part)->esr & WRITE_NOT_READ;
    const uint32_t *instruction = (const uint32_t *)machine->pc;
    return system_can_read(instruction, sizeof *instruction) && is_store(*instruction);
}

#define SAVED(field) ((struct rule_value){sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.field), BASE_SP, true})

struct frame_rule rule_of_signal_return(uintptr_t address)
{
    const uint32_t move_rt_sigreturn = 0xd2801168, call_system = 0xd4000001, *code = (const uint32_t *)address;
    if (address % sizeof *code || !system_can_read(code, 2 * sizeof *code) || code[0] != move_rt_sigreturn ||
        code[1] != call_system)
        return (struct frame_rule){0};
    return (struct frame_rule){.sp = SAVED(sp), .bp = SAVED(regs[29]), .ip = SAVED(pc)};
}
