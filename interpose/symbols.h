/* The dynamic loader's functions, past our hooks. They may wait for another thread's dlopen: hold no lock. */
#ifndef INTERPOSE_SYMBOLS_H
#define INTERPOSE_SYMBOLS_H
#include "tracer/base/compiler.h"

#include <dlfcn.h>

void *real_dlsym(void *handle, const char *name);
int real_dlclose(void *handle);

/* The definition that a hook on the C library hides: another tool's, or the library's own. */
#define NEXT(function)                                                       \
    (__extension__({                                                         \
        static __typeof__(function) *next;                                   \
        if (unlikely(!LOAD(next)))                                           \
            STORE(next, (__typeof__(function) *)next_definition(#function)); \
        LOAD(next);                                                          \
    }))

/* Keeps errno. */
void *next_definition(const char *name);

#endif
