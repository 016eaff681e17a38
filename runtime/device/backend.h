/* The back ends that run on a device. They differ only in their struct driver. */
#ifndef RUNTIME_DEVICE_BACKEND_H
#define RUNTIME_DEVICE_BACKEND_H
#include "runtime/core/backend.h"

extern const struct backend opencl_backend, level_zero_backend;

#endif
