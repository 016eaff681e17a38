/* One use of the command: a report, with the options that say what to hide in it and where to put it.
 * The launcher, --render-log and `xpusan report` fill the report, and share everything after that. */
#ifndef REPORT_SESSION_H
#define REPORT_SESSION_H
#include "report/filters/baseline.h"
#include "report/filters/suppressions.h"
#include "report/job.h"
#include "tracer/options/options.h"

struct session {
    struct options options;
    struct report report;
    struct job job;
    uint64_t start_time; /* with the report's pid, it names the saved run */
    struct suppressions suppressions;
    struct baseline baseline;
    bool sees_whole_run; /* so a rule that nothing matched is worth a remark */
    bool broken;         /* something could not be written */
    bool has_runner;     /* a test runner asks for findings, so printing them waits until it has ended */
    bool last_was_folded;
};

/* Loads the suppressions and the baseline. Complains and returns false if they are wrong. */
bool session_load_filters(struct session *session);

/* Decides which of the new findings are shown. */
void session_judge(struct session *session);

/* These print what has not been printed yet. */
void session_print_findings(struct session *session);
void session_print_notes(struct session *session, enum note_topic topic);
void session_print_rest(struct session *session);

bool session_has_failing_findings(const struct session *session);

/* The exit status of the whole run. */
int session_status(const struct session *session);

#endif
