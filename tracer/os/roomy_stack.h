/* Runs work that needs a large stack, such as a driver's compiler, on a thread or coroutine that may have a small one.
 * Any thread may call this, but no signal handler. */
#ifndef TRACER_OS_ROOMY_STACK_H
#define TRACER_OS_ROOMY_STACK_H

/* The thread cannot be cancelled meanwhile. Where there is no memory for a stack, `work` is not run. */
void run_on_roomy_stack(void (*work)(void *), void *argument);

#endif
