/* The kinds of finding. Shared by the preload and the xpusan command. */
#ifndef TRACER_OPTIONS_KINDS_H
#define TRACER_OPTIONS_KINDS_H
#include <stdbool.h>
#include <stddef.h>

/* X(constant, name, on by default) */
#define FINDING_KINDS(X)                                       \
    X(KIND_HANDLE_LEAK, "handle-leak", true)                   \
    X(KIND_USE_AFTER_RELEASE, "use-after-release", true)       \
    X(KIND_DOUBLE_RELEASE, "double-release", true)             \
    X(KIND_INVALID_FREE, "invalid-free", true)                 \
    X(KIND_CROSS_CONTEXT, "cross-context", true)               \
    X(KIND_DOUBLE_LOCK, "double-lock", true)                   \
    X(KIND_BAD_UNLOCK, "bad-unlock", true)                     \
    X(KIND_LOCK_ORDER, "lock-order", true)                     \
    X(KIND_CALLBACK_LOCK, "callback-lock", true)               \
    X(KIND_BLOCKING_IN_CALLBACK, "blocking-in-callback", true) \
    X(KIND_DEADLOCK, "deadlock", true)                         \
    X(KIND_REENTRANT_EXECUTION, "reentrant-execution", true)   \
    X(KIND_CONCURRENT_USE, "concurrent-use", true)             \
    X(KIND_USE_AFTER_FORK, "use-after-fork", true)             \
    X(KIND_EXTERNAL_MUTATION, "external-mutation", true)       \
    X(KIND_QUEUE_RACE, "queue-race", true)                     \
    X(KIND_HOST_RACE, "host-race", true)                       \
    X(KIND_FREE_IN_FLIGHT, "free-in-flight", true)             \
    X(KIND_MAP_MISUSE, "map-misuse", true)                     \
    X(KIND_OUT_OF_BOUNDS, "out-of-bounds", true)               \
    X(KIND_KERNEL_RACE, "kernel-race", true)                   \
    X(KIND_BARRIER_DIVERGENCE, "barrier-divergence", true)     \
    X(KIND_MISSING_FLUSH, "missing-flush", false)              \
    X(KIND_UNINITIALIZED_READ, "uninitialized-read", false)    \
    X(KIND_API_ERROR, "api-error", false)                      \
    X(KIND_BAD_LAUNCH, "bad-launch", true)                     \
    X(KIND_HOST_ACCESS, "host-access", true)

enum finding_kind {
#define KIND_CONSTANT(constant, name, on) constant,
    FINDING_KINDS(KIND_CONSTANT)
#undef KIND_CONSTANT
        KIND_COUNT
};

enum severity { SEVERITY_WARNING, SEVERITY_ERROR };

const char *kind_name(enum finding_kind kind);
const char *severity_name(enum severity severity);

/* Finds the kind whose name is the first `length` bytes of `name`. On failure, `error` names the nearest one. */
bool kind_parse(const char *name, size_t length, enum finding_kind *kind, char *error, size_t error_size);

#endif
