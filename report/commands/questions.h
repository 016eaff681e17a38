/* Lets a test runner ask the launcher what a test has done wrong, while the run goes on.
 *
 * The runner connects to the socket "questions" in the run folder, sends the test's name and shuts its side down. The
 * answer is the text of the findings that fail the run, were found in that test, and were in no earlier answer about
 * it. Leaks are never among them. An empty name only says that a runner is there. */
#ifndef REPORT_COMMANDS_QUESTIONS_H
#define REPORT_COMMANDS_QUESTIONS_H
#include "report/log/run_folder.h"
#include "report/session.h"

#include <signal.h>

/* It is sent to the launcher when a runner connects. */
enum { QUESTION_SIGNAL = SIGIO };

/* Sets the folder's `listener`. A run with no runner does not need one, so a failure is left to the runner to report. */
void questions_listen(struct run_folder *folder);

/* Answers those that wait, from the logs as they are now. */
void questions_answer(struct session *session, struct run_folder *folder);

#endif
