/* Who waits for whom. A thread waits for a lock's holders, for a thread to end, or for a command behind an event that
 * any thread might set. All but the first function are called under the thread list's lock. */
#ifndef TRACER_MODEL_THREADS_WAIT_GRAPH_H
#define TRACER_MODEL_THREADS_WAIT_GRAPH_H
#include "tracer/model/order/command.h"
#include "tracer/model/threads/held_locks.h"

/* Replaces the calling thread's wait. */
void wait_graph_set(struct thread *thread, const struct endless_wait *wait);
extern unsigned threads_awaiting_commands; /* atomic */

/* If `start` waits for itself by way of locks and joins, each thread on that way gets its waiter in `awaited_by`. */
bool wait_graph_has_cycle(struct thread *start, bool follow_joins);

/* What keeps a thread's command from running. `event` gets the origin of the event, if it is one. */
enum obstacle { NO_OBSTACLE, UNSET_EVENT, RELEASED_EVENT, COMMAND_CYCLE };
enum obstacle wait_graph_obstacle(const struct thread *thread, struct origin *event);

/* Whether no callback can run, and each of the program's threads waits for another or has an obstacle. `ending` is a
 * thread that will do nothing more, or NULL. */
bool wait_graph_is_stuck(const struct thread *ending);

/* Not 0 if `holder` is in a driver that no thread works for, apart from those that wait for its locks. The number stays
 * the same for as long as none of them wakes. */
uint64_t wait_graph_driver_standstill(struct thread *holder);

#endif
