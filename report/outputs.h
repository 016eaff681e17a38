/* The files that a session's options ask for. Failures are complained of, and break the session. */
#ifndef REPORT_OUTPUTS_H
#define REPORT_OUTPUTS_H
#include "report/session.h"

/* Finds out now, not after a long run, that a file cannot be written. */
bool outputs_check(const struct options *options);

/* Forgets the files that `other` will write as well. */
void outputs_leave_to(struct options *options, const struct options *other);

/* Forgets the files that were written in the last `seconds`. */
void outputs_keep_recent(struct options *options, double seconds);

/* Until the report is final, what cannot be written again (a pipe, /dev/stdout) is left alone. */
void outputs_write(struct session *session, bool final);

/* `printed` tells the reader that it need not print the findings again. */
void outputs_save(struct session *session, const char *folder, bool printed);

#endif
