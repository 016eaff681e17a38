/* Hooks on the ways out. A process that leaves without exit's handlers still owes its status to the findings. */
#include "interpose/symbols.h"
#include "tracer/events/process.h"

#include <stdlib.h>
#include <unistd.h>

EXPORTED void _exit(int status)
{
    status = on_immediate_exit(status);
    NEXT(_exit)(status);
    process_end_now(status);
}

EXPORTED void exit(int status)
{
    on_exit_begun();
    NEXT(exit)(status);
    process_end_now(status);
}

/* From a constructor that runs before ours. Our handler must be the older, to run after this one's releases. */
EXPORTED int on_exit(void (*handler)(int, void *), void *argument)
{
    process_start();
    return NEXT(on_exit)(handler, argument);
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}

EXPORTED void quick_exit(int status)
{
    on_quick_exit(status);
    NEXT(quick_exit)(status);
    process_end_now(status);
}
