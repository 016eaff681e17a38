/* This process's log (record.h). It is opened by the first record, and keeps no descriptor: the program may close
 * or reuse any. Any thread may append. */
#ifndef TRACER_LOG_LOG_H
#define TRACER_LOG_LOG_H
#include "tracer/log/record.h"

#include <stdbool.h>
#include <stddef.h>

#define LOG_STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Appends a record, whose type the caller has set, and then `strings`, which end in NULL. Returns the copy in the
 * log, for its live fields; never NULL. The pointer means nothing in a forked child. */
void *log_append(const void *record, size_t bytes, const char *const *strings);

/* Writes a module of os/module.h to this process's log, once. */
void module_record(unsigned id);

bool log_is_empty(void);
uint32_t log_finding_count(void);
bool log_has_notes(void); /* of what went unchecked, or of a leak check on demand */
void log_mark_exited(void);
void log_mark_incomplete(void); /* after the note that says why */

/* Tells the launcher that this process has stopped checking, if there is one to tell. Takes no lock. */
bool log_leave_stop_mark(const char *reason);

/* Whether a launcher will read all of this log. If not, the process must report for itself. */
bool log_has_reader(void);

/* Writes the whole log to a file. Makes system calls only. */
bool log_copy_to(int file);

/* Maps room for some megabytes more, as the file may soon be out of reach. */
void log_prepare_for_sandbox(void);

#endif
