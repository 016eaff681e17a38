/* Calls OpenCL for ever, on a thread that has come from Python. It never goes back, because some versions of CPython
 * crash by themselves if a thread waits for the GIL while they shut down. */
#include <stddef.h>

void call_for_ever(void *(*create)(void *, int *), int (*release)(void *), void *context, volatile int *has_called)
{
    for (;; *has_called = 1)
        release(create(context, NULL));
}
