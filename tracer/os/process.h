/* What is known of the sanitized process, and how its checks end early. Any thread may call this. */
#ifndef TRACER_OS_PROCESS_H
#define TRACER_OS_PROCESS_H
#include "tracer/options/options.h"
#include "tracer/os/compiler.h"

/* Written at start-up and in a forked child; read-only otherwise, except `checking`, `is_exiting`, `routine`,
 * `cuts_short` and `takes_whole_stacks`. */
extern struct process {
    bool checking;           /* false before start-up and after a fatal shortage: every hook passes through */
    bool is_sandboxed;       /* a filter may end it for an unusual system call */
    bool is_exiting;         /* the destructors of a driver's libraries may have run */
    unsigned generation;     /* 1, and one more in each forked child */
    unsigned routine;        /* `generation` while calls need no more than the usual checks; else no generation */
    bool cuts_short;         /* calls are routine, and the options ask for no more than short cuts record */
    bool takes_whole_stacks; /* also for the hottest calls: with --deep, or where an address says nothing */
    int pid, parent;         /* not what getpid() says in a vfork child, which shares our memory */
    int launcher;
    const char *run_folder; /* NULL with no launcher */
    const char *start_folder;
    const char *library;                       /* our own absolute path; NULL before start-up */
    const char *options_setting, *run_setting; /* "NAME=VALUE" as at start-up, or NULL */
    bool asan_is_told;                         /* ASAN_LINK_ORDER was set at start-up */
    const char *tests[3];                      /* the strings of a record_test, as at start-up, and NULL */
    uint64_t start_time;
    void (*tell_of_stop)(const char *reason); /* may be called under any of our locks */
    struct options options;
} process __attribute__((visibility("hidden")));

/* From now on the program runs unchecked, and the report says so. Takes no lock. `reason` is fit for a file name. */
void process_stop_checking(const char *reason);

/* The same, for a thread that will never finish the section of ours that it is in. */
void process_abandon_work(const char *reason);

__attribute__((noreturn)) void process_end_now(int status);

#endif
