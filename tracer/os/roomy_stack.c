#include "tracer/os/roomy_stack.h"

#include "tracer/os/system.h"

#include <pthread.h>
#include <sys/mman.h>

enum { ENOUGH_BYTES = 4 << 20, SPARE_STACK_BYTES = 8 << 20 };

void call_on_stack(void *argument, void (*work)(void *), void *top);

/* A coroutine's stack lies outside its thread's, and has a size that nobody tells. */
static bool has_enough_room(void)
{
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t bytes = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
    uintptr_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return left >= ENOUGH_BYTES && left < bytes;
}

static void run_on_spare_stack(void (*work)(void *), void *argument)
{
    char *spare = system_map_for_program(SPARE_STACK_BYTES);
    if (!spare)
        return;
    SYSTEM(mprotect, spare, PAGE_BYTES, PROT_NONE);
    call_on_stack(argument, work, spare + SPARE_STACK_BYTES);
    SYSTEM(munmap, spare, SPARE_STACK_BYTES);
}

void run_on_roomy_stack(void (*work)(void *), void *argument)
{
    int may_be_cancelled;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &may_be_cancelled);
    if (has_enough_room())
        work(argument);
    else
        run_on_spare_stack(work, argument);
    pthread_setcancelstate(may_be_cancelled, NULL);
}
