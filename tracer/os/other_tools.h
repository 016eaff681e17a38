/* Living in one process with Valgrind or with a compiler's sanitizer: hiding our own doings from them, and telling
 * them what only we know. With no such tool, each of these costs one test. Any thread may call this. */
#ifndef TRACER_OS_OTHER_TOOLS_H
#define TRACER_OS_OTHER_TOOLS_H
#include "tracer/os/compiler.h"

#include <stdbool.h>

/* Written at start-up. */
extern struct other_tools {
    bool valgrind;
    bool sanitizer; /* ASan, TSan or LSan */
    bool heap_is_glibcs;
    bool hide_frees; /* the program's free is Valgrind's, or that of an allocator linked into it */
} other_tools __attribute__((visibility("hidden")));

void tools_start(void);

enum tool_request {
    TOOL_OWN_MEMORY,       /* our locks guard it, which Helgrind does not know */
    TOOL_IGNORE_UNDEFINED, /* a copy or sum of the program's bytes */
    TOOL_FREED,            /* a block that tools_announce_block has taken */
    TOOL_TO_BE_FREED,      /* the same, but commands may still use it */
    TOOL_RELEASE,          /* what this thread has done comes before what follows an acquire of the same address */
    TOOL_ACQUIRE,
    TOOL_FORGET,
    TOOL_BE_QUIET, /* on this thread, while we read the program's memory */
    TOOL_SPEAK,
};

void valgrind_request(enum tool_request request, const void *memory, size_t bytes);

static inline void tell_valgrind(enum tool_request request, const void *memory, size_t bytes)
{
    if (unlikely(other_tools.valgrind))
        valgrind_request(request, memory, bytes);
}

static inline void tools_ignore_undefined(const void *memory, size_t bytes)
{
    tell_valgrind(TOOL_IGNORE_UNDEFINED, memory, bytes);
}

/* Makes a driver's block an allocation to Memcheck. False if it is one already, or out of the host's reach. */
bool tools_announce_block(const void *memory, size_t bytes);

/* Valgrind does not keep all registers exact at a fault, so a program could not go on after one. */
static inline bool tools_allow_page_traps(void)
{
    return !other_tools.valgrind;
}

/* They have a quarantine of their own, and must see each free to report a use after it. */
static inline bool tools_track_the_heap(void)
{
    return other_tools.valgrind || other_tools.sanitizer;
}

/* Has a sanitizer call `hook` before each free. False if there is none. The second gives 0 for no block of its heap. */
bool tools_hook_frees(void (*hook)(const void *block));
size_t tools_heap_block_bytes(const void *block);

/* LeakSanitizer does not search our memory. This is for a place that may hold the only pointer to a heap block. */
void tools_add_root(void *const *place);
void tools_remove_root(void *const *place);

#endif
