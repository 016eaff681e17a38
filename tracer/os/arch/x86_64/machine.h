/* What C code needs to know of x86-64. Include tracer/os/arch.h instead. */
#ifndef TRACER_OS_ARCH_X86_64_MACHINE_H
#define TRACER_OS_ARCH_X86_64_MACHINE_H
#include <cpuid.h>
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

/* Whether one stores it anywhere else, and whether one copies a library's table into the program. */
static inline bool relocation_stores_address(unsigned type)
{
    return type == R_X86_64_64;
}

static inline bool relocation_copies(unsigned type)
{
    return type == R_X86_64_COPY;
}

/* How many integers and pointers a call passes in registers, and how many of those say where a large result goes. */
enum { REGISTER_PARAMETERS = 6, RESULT_PLACE_PARAMETERS = 1 };

/* Whether the call with this return address names its target, rather than following a pointer. */
static inline bool call_is_direct(const unsigned char *returns_to)
{
    return returns_to[-5] == 0xe8 || (returns_to[-6] == 0xff && returns_to[-5] == 0x15);
}

/* The parts of vector arguments beyond 128 bits. Our own code leaves them alone, but the C library's clears them. */
struct wide_vectors {
    _Alignas(64) unsigned long long legacy[64], header[8], parts[136];
};
enum { WIDE_VECTOR_PARTS = 1 << 2 | 1 << 6 };

static inline bool wide_vectors_exist(void)
{
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_OSXSAVE);
}

static inline void wide_vectors_save(struct wide_vectors *saved)
{
    for (volatile unsigned long long *word = saved->header; word < saved->header + 8; word++)
        *word = 0;
    __asm__ volatile("xsave %0" : "+m"(*saved) : "a"(WIDE_VECTOR_PARTS), "d"(0) : "memory");
}

static inline void wide_vectors_restore(const struct wide_vectors *saved)
{
    __asm__ volatile("xrstor %0" ::"m"(*saved), "a"(WIDE_VECTOR_PARTS), "d"(0) : "memory");
}

#endif
