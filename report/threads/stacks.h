/* Notes on the threads of a stopped process that are in no wait which the preload knows. */
#ifndef REPORT_THREADS_STACKS_H
#define REPORT_THREADS_STACKS_H
#include "report/log/log.h"
#include "report/threads/glimpses.h"

void note_other_threads(struct log *log, const struct glimpses *glimpses);

#endif
