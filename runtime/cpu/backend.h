/* The CPU back end. Its queues run each command before they return. Any thread may call. */
#ifndef RUNTIME_CPU_BACKEND_H
#define RUNTIME_CPU_BACKEND_H
#include "runtime/core/backend.h"

extern const struct backend cpu_backend;
/* Folds constants for every back end, on the calling thread. */
step_evaluator cpu_evaluate;

#endif
