/* Small macros that the whole preload uses. */
#ifndef TRACER_OS_COMPILER_H
#define TRACER_OS_COMPILER_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define RARELY_CALLED __attribute__((cold, noinline))
#define EXPORTED __attribute__((visibility("default")))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define CALLER __builtin_return_address(0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define ADD(variable, amount) __atomic_add_fetch(&(variable), amount, __ATOMIC_ACQ_REL)

/* A variable that is zeroed in a forked child. The parent's other threads vanish in mid-step, so the child can
 * trust no lock of ours and nothing that one guards: it starts with empty tables and abandons the old memory. */
#ifdef __clang__
#define FORK_RESET __attribute__((section("fork_reset")))
#else /* The rest keeps it out of the file, and comments out the flags that gcc adds. */
#define FORK_RESET __attribute__((section("fork_reset,\"aw\",@nobits\n#")))
#endif

/* The smallest page of any system. What is mapped or protected needs system_page_bytes(). */
enum { PAGE_BYTES = 4096, CACHE_LINE_BYTES = 64 };

static inline uint64_t hash_word(uint64_t word)
{
    word *= 0x9e3779b97f4a7c15U;
    return word ^ (word >> 32);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const char *next = bytes;
    for (uint64_t word; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        __builtin_memcpy(&word, next, sizeof word);
        hash = hash_word(hash ^ word);
    }
    while (size--)
        hash = hash_word(hash ^ (unsigned char)*next++) + 1;
    return hash;
}

static inline uint64_t hash_text(const char *text)
{
    return hash_bytes(0, text, __builtin_strlen(text));
}

/* For a small, constant size. Given it whole, the compiler takes `rep stos`, which is slow to start. */
ALWAYS_INLINE void *zero_record(void *record, size_t bytes)
{
    enum { PIECE_BYTES = 64 };
#pragma GCC unroll 8
    for (size_t done = 0; done < bytes; done += PIECE_BYTES)
        __builtin_memset((char *)record + done, 0, bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES);
    return record;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Atomic. */
static inline void raise_to(uint64_t *word, uint64_t least)
{
    uint64_t old = LOAD(*word);
    while (unlikely(old < least) &&
           !__atomic_compare_exchange_n(word, &old, least, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        continue;
}

/* Sizes come from the program, so a result that overflows sticks at the top, where it fits nothing. */
static inline uint64_t capped_sum(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline uint64_t capped_product(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* `unit` is a power of two. */
static inline size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

#endif
