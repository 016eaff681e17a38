/* Contexts. Callers hold the driver's lock. */
#ifndef ZE_DRIVER_CONTEXT_H
#define ZE_DRIVER_CONTEXT_H
#include "tests/ze_driver/object.h"

struct context {
    struct object object;
    size_t pending; /* commands submitted and not yet finished */
    bool lost;      /* one of its commands failed */
};
extern struct object_type context_type;

ze_result_t context_status(const struct context *context);
/* The program's wait for `done`. Keeps `subject`, an object that holds `context`, alive meanwhile. */
ze_result_t host_wait(const struct context *context, bool (*done)(const void *subject), void *subject,
                      uint64_t timeout);
#endif
