/* Takes access to pages away, and catches the fault that follows. The signal handler is in place only while pages
 * are shut: drivers and programs have their own. Each user calls this under a lock of its own. */
#ifndef TRACER_DEEP_PAGE_TRAP_H
#define TRACER_DEEP_PAGE_TRAP_H
#include <stdbool.h>
#include <stdint.h>

struct fault {
    uintptr_t address; /* 0 for a signal that was sent */
    uintptr_t instruction;
    bool is_write;
};

/* Both functions run in the handler, and the instruction is then tried again. */
struct trap_user {
    bool (*caught)(const struct fault *fault); /* if the page is one that it has shut, it opens that */
    void (*give_up)(void);                     /* the fault is nobody's: it opens all of its pages */
    struct trap_user *next;
    bool is_active;
};

void page_trap_start(struct trap_user *user);
void page_trap_stop(struct trap_user *user);

bool fault_is_the_programs(const struct fault *fault);

/* For the whole pages within the range. The first says whether there were any. */
bool pages_shut(uintptr_t begin, uintptr_t end, bool may_read);
void pages_open(uintptr_t begin, uintptr_t end);

/* Call it before pages of the calling thread's stack are shut: the handler then needs another. It takes no lock. */
void page_trap_prepare_stack(void);

#endif
