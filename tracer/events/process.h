/* Start-up, fork, exec and exit, for the hooks on the C library. Any thread may call this. */
#ifndef TRACER_EVENTS_PROCESS_H
#define TRACER_EVENTS_PROCESS_H
#include "tracer/os/process.h"

/* Our constructor calls it, and so does an API call from a constructor that runs before ours. */
void process_start(void);

/* Fork handlers. */
void process_before_fork(void);
void process_in_parent(void);
void process_in_child(void);

/* A program is about to be started without us. `obstacle` follows its name. May be called after vfork. */
void on_unchecked_program(const char *name, const char *obstacle, bool replaces_process);

/* Only the first call counts. No exit handler has run by then, so the drivers' memory is still there. */
void on_exit_begun(void);

/* For _exit, where nothing counts as leaked. Returns the status to leave with. */
int on_immediate_exit(int status);
void on_quick_exit(int status);

/* The process is about to give up files or system calls. */
void on_sandbox(bool allows_checks);

#endif
