/* The launcher's private folder, in which the processes of a run leave their logs.
 * A launcher that runs under another one leaves its saved run in the outer one's folder. */
#ifndef REPORT_LOG_RUN_FOLDER_H
#define REPORT_LOG_RUN_FOLDER_H
#include "report/log/log.h"
#include "report/threads/glimpses.h"

struct watched_log {
    struct log log;
    const char *path;
    bool unreadable;
    struct glimpses glimpses;
};

struct run_folder {
    const char *path;
    struct report *report;
    int listener; /* see commands/questions.h */
    int rank;
    bool tracing;
    LIST(struct watched_log *) logs; /* of processes that may still write */
    struct table seen;               /* names of files */
};

bool watched_log_is_running(const struct watched_log *watched);

bool run_folder_create(struct run_folder *folder);

/* Digests what is new. The log of a process that has exited is then removed. */
void run_folder_poll(struct run_folder *folder);

/* The folder of the launcher that this process runs under, and that launcher's id. NULL if there is none. */
const char *enclosing_run(int *launcher);

/* Takes the folder away, so that a process that starts later reports for itself, and digests the rest. */
void run_folder_close(struct run_folder *folder);

/* Makes the log's view cover the whole file. */
bool log_map(struct log *log, int file);

#endif
