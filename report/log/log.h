/* Digests the log of one process (tracer/log/record.h) into a report, a piece at a time as it grows.
 * A log is not trusted: the process may have overwritten it, and may be writing it now. */
#ifndef REPORT_LOG_LOG_H
#define REPORT_LOG_LOG_H
#include "report/model.h"

struct log_site {
    size_t offset; /* of its record */
    uint32_t stack;
    struct balance_row *row;
    uint64_t created, live, bytes;        /* as last read */
    uint64_t checked_live, checked_bytes; /* at the last leak check */
};

/* A record whose count goes on changing, and how much of that the report has. */
struct log_counter {
    size_t offset;
    uint64_t seen, *total;
};

struct log_command {
    size_t offset; /* of its record */
    size_t event;  /* its index in the report */
};

struct log_suspicion {
    size_t offset, end; /* of its record */
};

struct log {
    struct report *report;
    const char *data; /* the caller's view of the log; it may move and grow between calls */
    size_t size;
    size_t digested;
    uint64_t used; /* what the header claimed when it was last read: if that is more than `size`, widen the view */
    struct origin origin;
    const char *folder; /* where the process started, or NULL */
    uint64_t start_time;
    int process; /* see struct event */
    bool exited, damaged, tracing;
    size_t findings, finding_limit; /* digesting pauses before a finding that would pass the limit */
    unsigned leak_checks;
    const char *inherited_test, *ctest; /* the strings of the record_test for all stacks, or NULL */
    struct table modules, lines, stacks, sites_by_id, origin_of;
    LIST(struct log_line *) all_lines;
    LIST(struct log_stack *) all_stacks;
    LIST(struct log_site *) sites;
    LIST(struct log_counter) counters;
    LIST(struct log_command) commands;
    LIST(struct log_suspicion) suspicions;
    LIST(size_t) waits; /* offsets of their records */
};

struct log log_start(struct report *report, int rank, bool tracing);

/* Takes in the new records, and the live fields of the old ones. */
void log_digest(struct log *log);

/* For a log that will not be read again. A damaged one makes the report incomplete. */
void log_finish(struct log *log);

/* The process has crashed, so what it still suspected becomes a finding. */
void log_note_crash(struct log *log);

/* Notes what each thread is blocked in. */
void log_note_waits(struct log *log);

/* Adds to the report what each line has held at most. log_finish does that. */
void log_note_peaks(struct log *log);

/* Notes which places hold more handles than at the last check. `trigger` is the stack that asked, or 0. */
void log_note_growth(struct log *log, uint32_t trigger);

/* These take the system's id of a thread. The first may give RECORD_NO_THREAD. */
int log_thread_number(const struct log *log, int system_id);
bool log_thread_waits(const struct log *log, int system_id);

/* For those who make notes. */
void name_entry_point(struct backtrace *trace);
struct stack log_stack(struct log *log, uint32_t id, const char *role, const char *heading);
const char *log_process_name(const struct log *log);

#endif
