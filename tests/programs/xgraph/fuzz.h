/* What the libFuzzer targets share. */
#ifndef TESTS_PROGRAMS_XGRAPH_FUZZ_H
#define TESTS_PROGRAMS_XGRAPH_FUZZ_H
#include "runtime/base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The path of a file in memory that holds the input. It is in no folder, so a model can name no other file. */
static inline const char *as_file(const uint8_t *data, size_t size)
{
    static int descriptor;
    static char path[32];
    if (!*path) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    if (ftruncate(descriptor, (off_t)size) || pwrite(descriptor, data, size, 0) != (ssize_t)size)
        abort();
    return path;
}

/* Every failure must come with one line that says why. */
static inline bool succeeded(xgraph_status status)
{
    if (status && (!*error_message() || strchr(error_message(), '\n')))
        abort();
    error_set("%s", "");
    return !status;
}

#endif
