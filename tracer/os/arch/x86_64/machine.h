/* What C code needs to know of x86-64. Include tracer/os/arch.h instead. */
#ifndef TRACER_OS_ARCH_X86_64_MACHINE_H
#define TRACER_OS_ARCH_X86_64_MACHINE_H
#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

/* The version of the C library's functions that have never changed. */
#define OLDEST_GLIBC_VERSION "GLIBC_2.2.5"

/* Hooked functions that have: how their names start, their oldest version, and their current one. */
#define CHANGED_GLIBC_FUNCTIONS                                                                      \
    {"posix_spawn", OLDEST_GLIBC_VERSION, "GLIBC_2.15"}, {"quick_exit", "GLIBC_2.10", "GLIBC_2.24"}, \
        {"pthread_cond_", OLDEST_GLIBC_VERSION, "GLIBC_2.3.2"},

#define OWN_AUDIT_ARCH AUDIT_ARCH_X86_64

enum { SPIN_LOCK_IS_FREE = 1 };

/* Whether a system call with these first and third arguments is the C library's pause. */
static inline bool is_pause(long number, unsigned long first, unsigned long third)
{
    (void)first, (void)third;
    return number == SYS_pause;
}

static inline size_t system_page_bytes(void)
{
    return 4096;
}

static inline long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* For each round of a loop that waits for another thread. */
static inline void cpu_pause(void)
{
    __builtin_ia32_pause();
}

/* Whether a relocation of this type stores a symbol's address in the global offset table. */
static inline bool relocation_binds_symbol(unsigned type)
{
    return type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT;
}

#endif
