/* How to get from a frame to its caller, as libunwind reads it from the module's unwind tables.
 *
 * libunwind's own stack walk is no guest in another's process: it keeps a pipe that eats the program's data once
 * descriptors are reused, hangs in forked children, and trusts its cache after dlclose. So it only steps once
 * over each return address, on symbolic registers, and unwind.c replays what it did. */
#ifndef TRACER_OS_FRAME_RULE_H
#define TRACER_OS_FRAME_RULE_H
#include <stdbool.h>
#include <stdint.h>

enum rule_base { BASE_UNKNOWN, BASE_SP, BASE_BP, BASE_LINK };

/* A register plus an offset, or the word that is stored there. */
struct rule_value {
    int32_t offset;
    uint8_t base; /* enum rule_base */
    bool load;
};

/* The caller's registers. An unknown `sp` ends the stack. An unknown `ip` lies where a call pushes it. */
struct frame_rule {
    struct rule_value sp, bp, ip;
};

/* Opens libunwind. Call it once, at start-up and under no lock. */
void frame_rules_start(void);

/* Threads keep out of libunwind during a fork if they can: a child that inherits its locks must do without it. */
void frame_rules_before_fork(void);
void frame_rules_after_fork(bool in_child);

struct frame_rule frame_rule_for(uintptr_t return_address);

/* Where the function with this return address starts, or 0 if that is unknown. */
uintptr_t function_start(uintptr_t return_address);

/* Why there are no rules, or NULL. */
const char *frame_rules_missing(void);

#endif
