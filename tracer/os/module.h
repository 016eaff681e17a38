/* The executable and libraries that stacks pass through. A module is remembered for ever, as a leak's stack may
 * point into one that was unloaded. Any thread may call this; it takes none of the dynamic loader's locks. */
#ifndef TRACER_OS_MODULE_H
#define TRACER_OS_MODULE_H
#include "tracer/os/frame.h"

#include <stdbool.h>

enum { LONGEST_BUILD_ID = 32 };

struct module {
    unsigned id, traits; /* see options/libraries.h */
    const char *loader_name, *path;
    char build_id[2 * LONGEST_BUILD_ID + 1];
    const void *seen_at;  /* where its build id was last read, */
    uintptr_t seen_in;    /* and in which unwind_epoch */
    unsigned recorded_in; /* for the log: see module_record */
};

/* The module and offset of a return address. Its module is 0 when the code belongs to no file. */
struct record_frame module_frame(uintptr_t address);

struct module *module_with_id(unsigned id);

bool module_is_ours(uintptr_t address);
const char *module_own_path(void);

/* The last part of the path of the module at this address, or "". */
const char *module_file_name(const void *address);

/* Whether the library of a frame, or at an address, has any of the traits. */
bool module_frame_is(struct record_frame frame, unsigned traits);
bool module_at_is(const void *address, unsigned traits);

/* The exported function that a frame is in, or "". This one does take the dynamic loader's lock. */
const char *module_frame_function(struct record_frame frame);

/* The path by which the dynamic loader found a frame's library, or "". */
const char *module_frame_path(struct record_frame frame);

#endif
