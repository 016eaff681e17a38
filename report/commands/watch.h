/* Follows a running program: prints its findings as they come, and passes signals on to it. */
#ifndef REPORT_COMMANDS_WATCH_H
#define REPORT_COMMANDS_WATCH_H
#include "report/log/run_folder.h"
#include "report/session.h"

#include <signal.h>

/* Asks a launcher for a leak check. Any other process ignores it. */
enum { LEAK_CHECK_SIGNAL = SIGURG };

/* Call this before the program starts. `before` gets the mask to start it with. */
void watch_block_signals(sigset_t *before);

/* Returns the program's wait status when it has ended, with its logs digested and the folder still open. */
int watch_program(struct session *session, struct run_folder *folder);

#endif
