/* What C code needs to know of aarch64. Include tracer/os/arch.h instead. */
#ifndef TRACER_OS_ARCH_AARCH64_MACHINE_H
#define TRACER_OS_ARCH_AARCH64_MACHINE_H
#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

/* The version of the C library's functions that have never changed. */
#define OLDEST_GLIBC_VERSION "GLIBC_2.17"

/* Hooked functions that have: how their names start, their oldest version, and their current one. */
#define CHANGED_GLIBC_FUNCTIONS {"quick_exit", OLDEST_GLIBC_VERSION, "GLIBC_2.24"},

#define OWN_AUDIT_ARCH AUDIT_ARCH_AARCH64

enum { SPIN_LOCK_IS_FREE = 0 };

/* Whether a system call with these first and third arguments is the C library's pause. */
static inline bool is_pause(long number, unsigned long first, unsigned long third)
{
    return number == SYS_ppoll && !first && !third;
}

static inline size_t system_page_bytes(void)
{
    return getauxval(AT_PAGESZ);
}

static inline long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

/* For each round of a loop that waits for another thread. */
static inline void cpu_pause(void)
{
    __asm__ volatile("isb" ::: "memory"); /* yield takes no time on most cores */
}

/* Whether a relocation of this type stores a symbol's address in the global offset table. */
static inline bool relocation_binds_symbol(unsigned type)
{
    return type == R_AARCH64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT;
}

/* x86_64/machine.h explains the rest. */
static inline bool relocation_stores_address(unsigned type)
{
    return type == R_AARCH64_ABS64;
}

static inline bool relocation_copies(unsigned type)
{
    return type == R_AARCH64_COPY;
}

enum { REGISTER_PARAMETERS = 8, RESULT_PLACE_PARAMETERS = 0 };

static inline bool call_is_direct(const unsigned char *returns_to)
{
    return returns_to[-1] >> 2 == 0x25; /* bl */
}

struct wide_vectors {
    char none;
};

static inline bool wide_vectors_exist(void)
{
    return false;
}

static inline void wide_vectors_save(struct wide_vectors *saved)
{
    saved->none = 0;
}

static inline void wide_vectors_restore(const struct wide_vectors *saved)
{
    (void)saved;
}

#endif
