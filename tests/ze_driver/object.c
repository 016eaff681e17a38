#include "tests/ze_driver/object.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NANOSECONDS = 1000000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

void *object_new(struct object_type *type)
{
    struct object *object = type->unused;
    if (object)
        type->unused = object->next_unused;
    else if (!(object = malloc(type->size)))
        return NULL;
    memset(object, 0, type->size);
    object->type = type;
    object->references = 1;
    return object;
}

void *retain(void *object)
{
    if (object)
        ((struct object *)object)->references++;
    return object;
}

void release(void *object)
{
    struct object *header = object;
    if (!header || --header->references)
        return;
    header->destroyed = true;
    if (header->type->finalize)
        header->type->finalize(object);
    header->next_unused = header->type->unused;
    header->type->unused = header;
}

ze_result_t check_handle(const void *handle, const struct object_type *type)
{
    const struct object *object = handle;
    REQUIRE(object, INVALID_NULL_HANDLE);
    REQUIRE(object->type == type && !object->destroyed, INVALID_ARGUMENT);
    return ZE_RESULT_SUCCESS;
}

ze_result_t object_destroy(void *handle, const struct object_type *type)
{
    TRY(check_handle(handle, type));
    ((struct object *)handle)->destroyed = true;
    release(handle);
    return ZE_RESULT_SUCCESS;
}

void driver_lock(void)
{
    pthread_mutex_lock(&lock);
}

void driver_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void driver_unlock_at_scope_end(const int *scope)
{
    (void)scope;
    driver_unlock();
}

static void forget_parents_waiters(void)
{
    pthread_cond_init(&progress, NULL);
    driver_unlock();
}

__attribute__((constructor)) static void keep_lock_usable_after_fork(void)
{
    pthread_atfork(driver_lock, driver_unlock, forget_parents_waiters);
}

void driver_sleep(pthread_cond_t *condition)
{
    pthread_cond_wait(condition, &lock);
}

uint64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS + now.tv_nsec;
}

bool await_progress(bool (*done)(const void *subject), const void *subject, uint64_t timeout)
{
    if (done(subject))
        return true;
    if (timeout == 0)
        return false;
    bool endless = timeout > INT64_MAX;
    uint64_t end = clock_now() + timeout;
    struct timespec deadline = {.tv_sec = end / NANOSECONDS, .tv_nsec = end % NANOSECONDS};
    while (!done(subject)) {
        if (endless)
            driver_sleep(&progress);
        else if (pthread_cond_clockwait(&progress, &lock, CLOCK_MONOTONIC, &deadline))
            return done(subject);
    }
    return true;
}

void announce_progress(void)
{
    pthread_cond_broadcast(&progress);
}
