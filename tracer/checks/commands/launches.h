/* Launches and arguments that a driver has refused, or that another would refuse or get wrong. Each place gets one
 * warning. Any thread may call this, with no lock: a kernel's code may have to be read. */
#ifndef TRACER_CHECKS_COMMANDS_LAUNCHES_H
#define TRACER_CHECKS_COMMANDS_LAUNCHES_H
#include "tracer/model/objects/kernel.h"

/* `shape` says what the launch was given. */
void report_bad_launch(struct call *call, const struct signature *signature, int status, const char *shape);

/* A size that breaks a rule. `status` is 0 unless the driver has refused the call. */
void report_launch_size(struct call *call, const struct object *kernel, int status, const char *fault);

/* `has_value` is false for NULL. */
void report_refused_argument(struct call *call, const struct object *kernel, int status, uint32_t index, size_t bytes,
                             bool has_value);

void report_empty_launch(struct call *call, const struct object *kernel);

/* True if they are. */
bool check_arguments_are_set(struct call *call, const struct object *kernel, int status);

/* For DOUBT_ARGUMENTS, which it settles unless they need a look at each launch. `device_reaches` is asked about
 * pointers that are in no allocation. */
void check_doubtful_arguments(struct call *call, const struct object *kernel,
                              bool (*device_reaches)(const struct object *kernel, const void *pointer));

#endif
