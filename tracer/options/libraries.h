/* All that xpusan knows about other people's libraries by their file names. Shared by the preload and the xpusan
 * command. Any thread may call this. */
#ifndef TRACER_OPTIONS_LIBRARIES_H
#define TRACER_OPTIONS_LIBRARIES_H
#include <stdbool.h>

enum library_trait {
    LIBRARY_RUNTIME = 1 << 0,       /* never the user's code, wherever it is installed: its frames are folded */
    LIBRARY_STARTS_UP = 1 << 1,     /* it is at the bottom of every stack */
    LIBRARY_OWNS_LOCKS = 1 << 2,    /* rules that we cannot see keep the cycles among its locks from closing */
    LIBRARY_POOLS_MEMORY = 1 << 3,  /* it hands out in parts what it allocates */
    LIBRARY_LOADER = 1 << 4,        /* it exports its API: we stand in for its symbols */
    LIBRARY_DRIVER = 1 << 5,        /* it is below its API's loader */
    LIBRARY_LAYER = 1 << 6,         /* it is between the two */
    LIBRARY_PLUMBING = 1 << 7,      /* an interpreter or a foreign-function layer: the calls it makes are not its own */
    LIBRARY_WRAPS_THREADS = 1 << 8, /* it starts them for its caller, whose threads they are */
    LIBRARY_CACHES_HANDLES = 1 << 9,     /* what is created below it may wait there for a later use, and is no leak */
    LIBRARY_CLOSED_KERNELS = 1 << 10,    /* they are NVIDIA's, and their code is not read */
    LIBRARY_PASSES_VIEWS = 1 << 11,      /* its kernels get a pointer to the part of a tensor that they work on */
    LIBRARY_RUNS_ON_HOST = 1 << 12,      /* given a CPU device, it works on that device's memory in place */
    LIBRARY_LOCKS_EACH_OBJECT = 1 << 13, /* it nests the locks of objects that soon go: their order is not followed */
    LIBRARY_LOCKS_AS_DRIVER = 1 << 14,   /* its locks are not checked, as a driver's are not */
    LIBRARY_CLEANS_UP_AT_SIGNALS = 1 << 15, /* its signal handlers set no event */
    LIBRARY_SCANS_MEMORY = 1 << 16,         /* a collector: it reads all blocks for pointers, whatever they hold */
    LIBRARY_MANAGES_BUFFERS = 1 << 17,      /* it chooses their flags, maps and copies, and the user cannot */
    LIBRARY_OBJECTS_OWN_HANDLES = 1 << 18,  /* a binding: it holds none but for the interpreter's objects */
};

struct library {
    /* The file's name without ".so" or ".tmp" and all that follows. It also stands for that name with a version, as in libomp5,
     * libomp-14 or a wheel's libgomp-a34b3233. A '*' at its end stands for anything. */
    const char *name;
    unsigned traits;
    const char *api;   /* of a loader, driver or layer, as in the JSON */
    const char *title; /* of what it is part of, for reports; or NULL */
};

/* `path` may be NULL. A library that is not known has no traits. */
const struct library *known_library(const char *path) __attribute__((returns_nonnull));

/* Whether it has any of the traits. */
bool library_is(const char *path, unsigned traits);
bool library_serves(const char *path, const char *api, unsigned traits);

#endif
