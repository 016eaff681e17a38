/* Starts the user's program with the preload, as a shell would have started it without. */
#ifndef REPORT_COMMANDS_PROGRAM_H
#define REPORT_COMMANDS_PROGRAM_H
#include "tracer/options/options.h"

#include <signal.h>

/* libxpusan.so, found from the command's own place. Complains and returns NULL if it is missing. */
const char *find_preload(void);

/* The file that exec will start for this name, or NULL. */
const char *find_program(const char *name);

/* Sets the variables that the program and its children need. */
bool prepare_environment(const struct options *options, const char *preload, const char *run_folder);

/* Returns the program's id, or -1. The program gets the signal mask `mask`. */
int start_program(char **words, const sigset_t *mask);

/* Ends this process as the signal ended the program, so that a shell sees the same. */
void die_of(int signal_number);

#endif
