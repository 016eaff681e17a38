/* Takes access to pages away, and catches the fault that follows. The signal handler is in place only while pages
 * are shut: drivers and programs have their own. One module uses this, and calls it under a lock of its own. */
#ifndef TRACER_DEEP_PAGE_TRAP_H
#define TRACER_DEEP_PAGE_TRAP_H
#include <stdbool.h>
#include <stdint.h>

struct fault {
    uintptr_t address; /* 0 for a signal that was sent */
    uintptr_t instruction;
    bool is_write;
};

/* `caught` runs in the handler, for any SIGSEGV, and the instruction is then tried again. So it must open the page,
 * or, if that is none of its own, stop the trap. */
void page_trap_start(void (*caught)(const struct fault *fault));
void page_trap_stop(void);

/* For the whole pages within the range. The first says whether there were any. */
bool pages_shut(uintptr_t begin, uintptr_t end);
void pages_open(uintptr_t begin, uintptr_t end);

/* Call it before pages of the calling thread's stack are shut: the handler then needs another. It takes no lock. */
void page_trap_prepare_stack(void);

#endif
