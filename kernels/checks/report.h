/* What a twin and the host share while it runs. This is both C and OpenCL C.
 *
 * A twin takes its kernel's arguments, then TWIN_ARGUMENTS, and then XS_WORDS_PER_POINTER for each pointer among the
 * first. Its scratch buffer starts out as zeros, and holds a report, the marks, spare bytes and the shadows. */
#ifndef KERNELS_CHECKS_REPORT_H
#define KERNELS_CHECKS_REPORT_H

enum xs_argument { XS_SCRATCH, XS_LOCAL_SHADOW, XS_LOCAL_WORDS, XS_ARGUMENTS };
enum xs_pointer_word { XS_LEAD, XS_BYTES, XS_LAYOUT, XS_WORDS_PER_POINTER }; /* lead: bytes before the pointer */

/* A layout says where an object's shadow and marks are, in blocks of the scratch buffer, or 0 for none. A local
 * object's shadow is counted in words of the local shadow. A shadow has a word for each granule, and marks two bits. */
enum {
    XS_BLOCK_BYTES = 128,
    XS_GRANULE_MASK = 7, /* the binary logarithm of its bytes */
    XS_WRITE_ONLY = 8,
    XS_SHADOW_SHIFT = 8,
    XS_MARKS_SHIFT = 36,
    XS_PLACE_MASK = (1 << 28) - 1,
    XS_WAS_READ = 1, /* before this launch wrote it */
    XS_WAS_WRITTEN = 2,
    XS_MARKS_PER_WORD = 16,
};

enum xs_fault_kind {
    XS_NO_FAULT,
    XS_OUTSIDE,
    XS_RACE,
    XS_DIVERGENCE,
    XS_STALE,      /* what was read from unwritten local memory has reached a result */
    XS_STALE_COPY, /* ... or other local memory, which is no fault yet */
    XS_WRITE_ONLY_READ,
    XS_MISALIGNED, /* so granules say nothing */
    XS_TOO_MANY_GROUPS,
};

enum {
    XS_FAULTS = 31,
    XS_SITE_BITS = 16,
    XS_ITEM_BITS = 13,
    XS_LAST_SHADOW_SITE = 2047, /* stands for all later ones too */
    XS_STALE_OFFSET_BITS = 20,  /* an offset of all ones means that the value had been copied there */
    XS_SPARE_AT = 1024,         /* where a bad access goes */
    XS_FIRST_FREE_BYTE = 1152,
};

/* Sites count from 1. A work-item is its group's index, shifted by XS_ITEM_BITS, and its index in the group. */
struct xs_fault {
    unsigned tag; /* the kind, shifted by XS_SITE_BITS, and the site */
    unsigned other_site;
    long offset;
    unsigned long item, other_item;
};

struct xs_report {
    unsigned is_missing; /* the host sets this in its own copy, which the read then clears */
    unsigned group_size[3];
    unsigned long reserved[2];
    struct xs_fault faults[XS_FAULTS];
};

#endif
