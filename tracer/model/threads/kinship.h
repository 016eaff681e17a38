/* Which thread started or joined which. A thread that does either to another has given it work, and knows of what it
 * did. Memory is fixed, so the answer may be no for a distant or long-gone relative. Any thread may call this. */
#ifndef TRACER_MODEL_THREADS_KINSHIP_H
#define TRACER_MODEL_THREADS_KINSHIP_H
#include "tracer/os/thread.h"

void kinship_started(struct thread *creator, struct thread *thread);

/* Whether `thread` descends from one that `ancestor` started after that point of its life. */
bool kinship_started_since(const struct thread *thread, struct thread_age ancestor);

/* Joins are kept only for the threads that this has been called for. */
void kinship_follow(const struct thread *thread);
void kinship_joined(const struct thread *joiner, pthread_t ended);

/* Whether `joiner` has joined thread `number`, or a thread that had. */
bool kinship_has_joined(const struct thread *joiner, int number);

#endif
