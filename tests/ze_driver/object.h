/* Handles, lifetimes and the one lock that guards all of the driver's state.
 *
 * The program's handle is one reference to an object; children and pending commands hold others, so
 * destroying something in use harms nothing. An object's storage is only ever reused for its own type,
 * which makes a stale handle safe to look at. Everything here but the lock itself needs the lock. */
#ifndef ZE_DRIVER_OBJECT_H
#define ZE_DRIVER_OBJECT_H
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "tests/ze_driver/newer_api.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

struct object_type {
    size_t size;
    void (*finalize)(void *object); /* may be NULL */
    struct object *unused;
};

struct object {
    struct object_type *type;
    struct object *next_unused;
    size_t references;
    bool destroyed;
};

/* Zeroed, with one reference. NULL when memory is short. */
void *object_new(struct object_type *type);
/* Both take NULL. */
void *retain(void *object);
void release(void *object);
/* Ends the program's handle. */
ze_result_t object_destroy(void *handle, const struct object_type *type);
ze_result_t check_handle(const void *handle, const struct object_type *type);

#define TRY(call)                       \
    do {                                \
        ze_result_t tried = (call);     \
        if (tried != ZE_RESULT_SUCCESS) \
            return tried;               \
    } while (0)
#define REQUIRE(condition, error) TRY((condition) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_##error)

/* Declares `struct TYPE *TYPE` for a live handle, or returns an error. */
#define RESOLVE(type, handle)                \
    TRY(check_handle(handle, &type##_type)); \
    struct type *type = (struct type *)(handle)

void driver_lock(void);
void driver_unlock(void);
void driver_unlock_at_scope_end(const int *scope);
/* Holds the lock until the enclosing block ends. */
#define LOCK_SCOPE() __attribute__((cleanup(driver_unlock_at_scope_end), unused)) const int scope = (driver_lock(), 0)

/* These let go of the lock while they sleep. */
void driver_sleep(pthread_cond_t *condition);
/* Whether `done` came true within `timeout` nanoseconds. It is asked again after each announce_progress(). */
bool await_progress(bool (*done)(const void *subject), const void *subject, uint64_t timeout);
void announce_progress(void);

/* The device's clock, in nanoseconds. Needs no lock. */
uint64_t clock_now(void);
#endif
