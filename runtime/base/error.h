/* Failures: a status to return, and a message kept for the calling thread. Any thread may call. */
#ifndef RUNTIME_BASE_ERROR_H
#define RUNTIME_BASE_ERROR_H
#include "runtime/xgraph.h"

enum { MESSAGE_BYTES = 4096 };

__attribute__((format(printf, 1, 2))) void error_set(const char *format, ...);
/* Puts "place: " before the current message. */
__attribute__((format(printf, 1, 2))) void error_prefix(const char *format, ...);
const char *error_message(void);

#define FAIL(status, ...) (error_set(__VA_ARGS__), (status))
#define OUT_OF_MEMORY() FAIL(XGRAPH_OUT_OF_MEMORY, "out of memory")

/* For work that goes on after a failure. Gives the status that belongs to the message. */
static inline xgraph_status latest_failure(xgraph_status earlier, xgraph_status later)
{
    return later ? later : earlier;
}

#define TRY(call)                      \
    do {                               \
        xgraph_status tried_ = (call); \
        if (tried_ != XGRAPH_OK)       \
            return tried_;             \
    } while (0)

/* TRY that adds to the message where it happened. */
#define TRY_IN(call, ...)              \
    do {                               \
        xgraph_status tried_ = (call); \
        if (tried_ != XGRAPH_OK) {     \
            error_prefix(__VA_ARGS__); \
            return tried_;             \
        }                              \
    } while (0)

#define REQUIRE(condition, status, ...)       \
    do {                                      \
        if (!(condition))                     \
            return FAIL(status, __VA_ARGS__); \
    } while (0)

#define REQUIRE_MODEL(condition, ...) REQUIRE(condition, XGRAPH_INVALID_MODEL, __VA_ARGS__)
#define REQUIRE_ARGUMENT(condition, ...) REQUIRE(condition, XGRAPH_INVALID_ARGUMENT, __VA_ARGS__)
#define REQUIRE_NOT_NULL(all) REQUIRE_ARGUMENT(all, "%s: a required argument is NULL", __func__)
#define REQUIRE_MEMORY(pointer) REQUIRE(pointer, XGRAPH_OUT_OF_MEMORY, "out of memory")

#endif
