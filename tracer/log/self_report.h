/* Runs the xpusan command on this process's log, where no launcher does it or the answer is needed at once.
 * The program sees no child, signal or descriptor of it. Any thread may call this. */
#ifndef TRACER_LOG_SELF_REPORT_H
#define TRACER_LOG_SELF_REPORT_H
#include <stdbool.h>
#include <stddef.h>

/* Runs it for anything else that the preload must not do itself. `words` end in NULL. False if there is no whole answer. */
struct question {
    const void *input;
    void *answer;
    size_t input_bytes, answer_bytes;
};
bool ask_command(const char *const *words, const struct question *question);

/* Deals with the findings made since the last call. Returns whether one of them fails the run, after suppressions
 * and baselines. Under a launcher that is worked out only if `need_verdict`. */
bool self_report_new_findings(bool need_verdict);

/* Says that the checks have stopped. Takes no lock, and leaves the log alone. */
void self_report_stop(const char *reason);

/* These take the program's status, and return the one that the process should have. The second is for _exit and its
 * kin, which a child may call after vfork. */
int self_report_at_exit(int status);
int self_report_at_early_end(int status);

#endif
