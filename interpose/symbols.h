/* The dynamic loader's functions, past our hooks. They may wait for another thread's dlopen: hold no lock. */
#ifndef INTERPOSE_SYMBOLS_H
#define INTERPOSE_SYMBOLS_H
#include "tracer/os/compiler.h"

#include <dlfcn.h>

void *real_dlsym(void *handle, const char *name);

struct next_definition {
    const char *name;
    void *symbol;
};

/* The definition that a hook on the C library hides: another tool's, or the library's own. All are looked up together
 * at start-up, since a hook may run in a signal handler, after vfork, or while another thread is in dlopen. */
void next_definitions_resolve(const struct next_definition *asked) __attribute__((cold));
#define NEXT(function)                                                                                         \
    (__extension__({                                                                                           \
        static struct next_definition next __attribute__((section("next_definitions"))) = {.name = #function}; \
        if (unlikely(!LOAD(next.symbol)))                                                                      \
            next_definitions_resolve(&next);                                                                   \
        (__typeof__(function) *)LOAD(next.symbol);                                                             \
    }))

/* The same by name, with no look-up. NULL for a function that no hook asks for. */
void *hooked_by(const char *name);

/* Hides one of our exported functions from later look-ups. */
void stop_exporting(const void *function);

/* NULL if there is none. Keeps errno and dlerror. */
void *next_definition(const char *name);

/* The same for the one that the program gets, which need not lead to ours. */
void *first_definition(const char *name);

/* The same in the scope of one loaded library. NULL for a symbol of our own. */
void *definition_in(const char *library, const char *name);

/* Our own calls of the dynamic loader go between these two: each would clear what errno and dlerror have to tell. */
struct error_state {
    int number;
    void *loader_error;
};
struct error_state errors_set_aside(void);
void errors_put_back(struct error_state saved);

#endif
