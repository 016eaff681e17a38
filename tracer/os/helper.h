/* Runs one of our own programs in a way that the sanitized one cannot notice: with no descriptor, child or signal of
 * its own. Only the calling thread waits. Any thread may call this, but no signal handler. */
#ifndef TRACER_OS_HELPER_H
#define TRACER_OS_HELPER_H
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum { HELPER_PATH_BYTES = PATH_MAX + 64 };
enum { HELPER_NOT_RUN = 127, HELPER_SIGNALLED = 128 }; /* a status; the second plus the signal's number */

struct helper_run {
    const char *path; /* in the folder that xpusan is installed in, such as "bin/xpusan" */
    const char *const *words;
    const void *input;
    size_t input_bytes;
    bool (*prepare)(void); /* or NULL. It runs in the child, and may write more to its standard input */
    unsigned seconds;      /* after which it gets SIGALRM, or 0. It starts with all signals blocked */
    bool takes_output;     /* instead of leaving its standard output as it is, and then drops its standard error */
    char *output;          /* from the arena, with one byte more than `output_bytes`; or NULL */
    size_t output_bytes;
};

int helper_run(struct helper_run *run);
void helper_find(const char *path, char *found, size_t size);

#endif
