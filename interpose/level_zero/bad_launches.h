/* Says what is wrong with a launch or a group's size. Each takes NULL for a kernel that is not known. */
#ifndef INTERPOSE_LEVEL_ZERO_BAD_LAUNCHES_H
#define INTERPOSE_LEVEL_ZERO_BAD_LAUNCHES_H
#include "interpose/level_zero/level_zero.h"

/* `groups` is NULL where the device reads them. The first is for a kernel that has doubts, and returns whether it has
 * named a reason for which the driver may refuse it. */
bool ze_vet_launch(struct call *call, struct object *kernel, const ze_group_count_t *groups);
void ze_explain_launch(struct call *call, struct object *kernel, const ze_group_count_t *groups, ze_result_t status);
void ze_explain_group(struct call *call, struct object *kernel, const uint32_t size[3], ze_result_t status);

/* modules.c */
ze_device_handle_t ze_device_of(const struct object *kernel);

#endif
