/* The registers that a stack walk follows on x86-64. Include tracer/os/arch.h instead. */
#ifndef TRACER_OS_ARCH_X86_64_REGISTERS_H
#define TRACER_OS_ARCH_X86_64_REGISTERS_H
#include "tracer/os/compiler.h"

#define UNWINDER_LIBRARY "libunwind-x86_64.so.8"
#define UNWINDER_IP UNW_X86_64_RIP
#define UNWINDER_SP UNW_X86_64_RSP
#define UNWINDER_BP UNW_X86_64_RBP
#define UNWINDER_LINK (-1)

enum { HAS_LINK_REGISTER = false, LINK_BELOW_INTERRUPTED_IP = 0 };
enum { RETURN_ADDRESS_BELOW_CALLER = 8 }; /* bytes under the caller's stack pointer, where a call leaves it */

struct registers {
    uintptr_t ip, sp, bp;
};

/* They can be walked from until the function that this is inlined into returns. */
ALWAYS_INLINE struct registers registers_here(void)
{
    struct registers now;
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0" : "=a"(now.ip), "=c"(now.sp), "=d"(now.bp));
    return now;
}

ALWAYS_INLINE uintptr_t plain_return_address(uintptr_t saved)
{
    return saved;
}

#endif
