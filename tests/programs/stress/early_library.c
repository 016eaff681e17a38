/* A library whose constructor runs before xpusan's, and registers handlers that release what it makes later. */
#include "xpusan.h"

#include <pthread.h>
#include <stdlib.h>

static char handles[2];

static void destroy_before_fork(void)
{
    xpusan_destroyed("widget", &handles[0]);
}

static void destroy_at_exit(int status, void *handle)
{
    (void)status;
    xpusan_destroyed("widget", handle);
}

__attribute__((constructor)) static void register_handlers(void)
{
    pthread_atfork(destroy_before_fork, NULL, NULL);
    on_exit(destroy_at_exit, &handles[1]);
}

void use_library(void)
{
    xpusan_created("widget", &handles[0]);
    xpusan_created("widget", &handles[1]);
}
