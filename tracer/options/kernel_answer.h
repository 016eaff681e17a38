/* How the preload asks the xpusan command what a CUDA kernel does with its parameters. It runs
 * `xpusan KERNEL_FLAG NAME ARCHITECTURE`, where 90 means sm_90, with the kernel's fat binary, cubin or PTX as stdin.
 * It gets a struct kernel_answer on stdout. */
#ifndef TRACER_OPTIONS_KERNEL_ANSWER_H
#define TRACER_OPTIONS_KERNEL_ANSWER_H
#include <stdint.h>

#define KERNEL_FLAG "--read-kernel"

/* How a fat binary begins. */
#define FAT_MAGIC 0xba55ed50
struct fat_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t bytes; /* after the header */
};

/* Parameters are counted in aligned words, as a pointer may be anywhere in a structure. */
enum { KERNEL_WORD_BYTES = 8, MOST_KERNEL_WORDS = 4096 };

enum word_use {
    WORD_UNKNOWN, /* it may be a pointer that is followed, or a stale one */
    WORD_UNUSED,
    WORD_READ,
    WORD_WRITTEN,
    WORD_ATOMIC, /* it is changed only by atomic or volatile operations */
    WORD_POLLED, /* it is only read, and by such operations */
};

/* Where a kernel touches the memory behind a pointer. */
enum reach {
    REACH_UNTOLD,       /* anywhere from the pointer on, if at all */
    REACH_ELSEWHERE,    /* at an offset that other parameters, a constant or data decide */
    REACH_IN_TENSOR,    /* the same, in a framework whose kernels get a pointer to each view */
    REACH_LIKELY_FIRST, /* at the pointer itself, unless a size is zero or data says otherwise */
    REACH_FIRST,        /* at the pointer itself, on every path */
};

struct kernel_answer {
    char failure[160]; /* why its code could not be read, or empty */
    uint8_t waits;     /* it loops until memory changes, so it may order itself after other work */
    struct word_answer {
        uint8_t use, reach;
    } words[MOST_KERNEL_WORDS];
};

#endif
