/* Runs the xpusan command on this process's log, where no launcher does it or the answer is needed at once.
 * The program sees no child, signal or descriptor of it. Any thread may call this. */
#ifndef TRACER_LOG_SELF_REPORT_H
#define TRACER_LOG_SELF_REPORT_H
#include <stdbool.h>

/* Deals with the findings made since the last call. Returns whether one of them fails the run, after suppressions
 * and baselines. Under a launcher that is worked out only if `need_verdict`. */
bool self_report_new_findings(bool need_verdict);

/* The status that the process should have instead of 0, or 0. */
int self_report_at_exit(void);

#endif
