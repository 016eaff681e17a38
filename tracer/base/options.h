/* The options of a run. Flags, XPUSAN_OPTIONS, --help and the man page come from one table.
 * Shared by the preload and the xpusan command, so nothing here allocates or prints. */
#ifndef TRACER_BASE_OPTIONS_H
#define TRACER_BASE_OPTIONS_H
#include "tracer/kinds.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OPTIONS_VARIABLE "XPUSAN_OPTIONS"
enum { EXIT_OWN_FAILURE = 125 };

enum leak_mode { LEAKS_ALL, LEAKS_REPEATED, LEAKS_OFF };

struct options {
    bool deep;
    bool halt_on_error;
    int exitcode;
    enum severity fail_on;
    enum leak_mode leaks;
    uint32_t enabled_kinds; /* a bit for each enum finding_kind */
    char trace[PATH_MAX];
};

void options_set_defaults(struct options *options);

/* Applies text in the syntax of XPUSAN_OPTIONS. On failure, `error` names the cause. */
bool options_parse(struct options *options, const char *text, char *error, size_t error_size);

/* Whether there is something to write even for a run with no finding. */
bool options_ask_for_output(const struct options *options);

#endif
