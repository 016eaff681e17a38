/* The life of the sanitized process: start-up, fork and exit. */
#ifndef TRACER_PROCESS_H
#define TRACER_PROCESS_H
#include "tracer/base/compiler.h"
#include "tracer/base/options.h"

/* Written at start-up and in a forked child; read-only otherwise, except `checking` and `routine`. */
extern struct process {
    bool checking;       /* false before start-up and after a fatal shortage: every hook passes through */
    unsigned generation; /* 1, and one more in each forked child */
    unsigned routine;    /* `generation` while calls need no more than the usual checks; else no generation */
    int launcher;
    const char *run_folder; /* NULL with no launcher */
    const char *start_folder;
    const char *options_setting, *run_setting; /* "NAME=VALUE" as at start-up, or NULL */
    uint64_t start_time;
    struct options options;
} process __attribute__((visibility("hidden")));

/* Our constructor calls it, and so does an API call from a constructor that runs before ours. */
void process_start(void);

/* From now on the program runs unchecked, and the report says so. */
void process_stop_checking(const char *reason);

/* The status for a process that leaves by _exit, where nothing counts as leaked. */
int process_status_at_quick_exit(int status);

__attribute__((noreturn)) void process_end_now(int status);

#endif
