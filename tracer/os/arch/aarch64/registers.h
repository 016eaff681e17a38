/* The registers that a stack walk follows on aarch64. Include tracer/os/arch.h instead. */
#ifndef TRACER_OS_ARCH_AARCH64_REGISTERS_H
#define TRACER_OS_ARCH_AARCH64_REGISTERS_H
#include "tracer/os/compiler.h"

#define UNWINDER_LIBRARY "libunwind-aarch64.so.8"
#define UNWINDER_IP UNW_AARCH64_PC
#define UNWINDER_SP UNW_AARCH64_SP
#define UNWINDER_BP UNW_AARCH64_X29
#define UNWINDER_LINK UNW_AARCH64_X30

/* A call leaves the return address in a register, where a function that calls none keeps it. */
enum { HAS_LINK_REGISTER = true, RETURN_ADDRESS_BELOW_CALLER = 0 };
enum { LINK_BELOW_INTERRUPTED_IP = 16 }; /* bytes, in a signal's frame */

struct registers {
    uintptr_t ip, sp, bp;
};

/* They can be walked from until the function that this is inlined into returns. It must have saved its link by now. */
ALWAYS_INLINE struct registers registers_here(void)
{
    struct registers now;
    __asm__ volatile("mov %2, x29; mov %1, sp; adr %0, . + 4" : "=&r"(now.ip), "=&r"(now.sp), "=&r"(now.bp)::"x30");
    return now;
}

/* Without the signature that pointer authentication puts in its top bits. */
ALWAYS_INLINE uintptr_t plain_return_address(uintptr_t saved)
{
    register uintptr_t link __asm__("x30") = saved;
    __asm__("hint #7" : "+r"(link)); /* xpaclri */
    return link;
}

#endif
