/* A traced thread's registers, by their numbers in DWARF. The instruction pointer comes last. */
#ifndef REPORT_THREADS_REGISTERS_H
#define REPORT_THREADS_REGISTERS_H
#include <stdint.h>
#include <string.h>
#include <sys/user.h>

enum { NO_SYSTEM_CALL = -1 };

#ifdef __x86_64__
enum { REGISTER_SP = 7, REGISTER_IP = 16, REGISTERS };

static inline void number_registers(uint64_t *into, const struct user_regs_struct *now)
{
    const uint64_t registers[REGISTERS] = {now->rax, now->rdx, now->rcx, now->rbx, now->rsi, now->rdi,
                                           now->rbp, now->rsp, now->r8,  now->r9,  now->r10, now->r11,
                                           now->r12, now->r13, now->r14, now->r15, now->rip};
    memcpy(into, registers, sizeof registers);
}

/* A call that will be resumed has one of the kernel's own error codes. */
static inline long interrupted_call(const struct user_regs_struct *now, long seen_before)
{
    enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };
    (void)seen_before;
    long result = (long)now->rax;
    return result <= -FIRST_RESTART_CODE && result >= -LAST_RESTART_CODE ? (long)now->orig_rax : NO_SYSTEM_CALL;
}
#else
enum { REGISTER_SP = 31, REGISTER_IP, REGISTERS };

static inline void number_registers(uint64_t *into, const struct user_regs_struct *now)
{
    memcpy(into, now, REGISTERS * sizeof *into);
}

static inline long interrupted_call(const struct user_regs_struct *now, long seen_before)
{
    (void)now;
    return seen_before;
}
#endif

#endif
