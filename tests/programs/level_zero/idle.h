/* For the scenarios of what the test driver lacks. They run on idle_loader.c. */
#ifndef LEVEL_ZERO_IDLE_H
#define LEVEL_ZERO_IDLE_H
#include "scenario.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <unistd.h>

enum { MUTABLE_LIST = 0x20016, SYSTEM_MEMORY = 0x20037, EVENT_SYNC_MODE = 0x30016, EXTERNAL_COUNTER = 0x2003B };

/* Calls a function that Debian's headers lack, with arguments of the types that they have here. */
#define NEWER(name, ...) ((ze_result_t(*)())newer(#name))(__VA_ARGS__)
/* The same for one that only Intel's driver has. */
#define INTELS(name, ...) ((ze_result_t(*)())extension(#name))(__VA_ARGS__)

static char answer[256]; /* for whatever a query gives */

static ze_module_handle_t module;
static ze_kernel_handle_t kernel;
static const ze_group_count_t one_group = {1, 1, 1};

static inline void open_kernel(const char *name)
{
    module = own_spirv_module();
    CK(zeKernelCreate(module, &(ze_kernel_desc_t){.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name},
                      &kernel));
    for (uint32_t index = 0; index < (strcmp(name, "twice") == 0 ? 2 : 7); index++)
        CK(zeKernelSetArgumentValue(kernel, index, sizeof(void *), &(void *){NULL}));
}

static inline void close_kernel(void)
{
    CK(zeKernelDestroy(kernel));
    CK(zeModuleDestroy(module));
}

extern void (*idle_loader_hook)(void);
extern int (*idle_loader_outcome)(void);
static sem_t has_entered, may_leave;

static inline void stay_inside(void)
{
    idle_loader_hook = NULL;
    sem_post(&has_entered);
    sem_wait(&may_leave);
}

/* Starts a thread, which stays inside the driver's call that `function` makes until leave_call. */
static inline void stay_in_call(pthread_t *thread, void *(*function)(void *), void *argument)
{
    sem_init(&has_entered, 0, 0);
    sem_init(&may_leave, 0, 0);
    idle_loader_hook = stay_inside;
    pthread_create(thread, NULL, function, argument);
    sem_wait(&has_entered);
}

static inline void leave_call(pthread_t thread)
{
    sem_post(&may_leave);
    pthread_join(thread, NULL);
}

static inline void overlap(void *(*first)(void *), void *(*second)(void *), void *argument)
{
    pthread_t thread;
    stay_in_call(&thread, first, argument);
    for (int i = 0; i < 100; i++) {
        second(argument);
        usleep(1000);
    }
    leave_call(thread);
}

static inline ze_context_handle_t own_context(void)
{
    ze_context_handle_t context;
    CK(zeContextCreate(driver, &(ze_context_desc_t){.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));
    return context;
}

#endif
