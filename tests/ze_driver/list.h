/* Command lists: a regular one records commands, an immediate one hands them to its engine.
 * Callers hold the driver's lock. */
#ifndef ZE_DRIVER_LIST_H
#define ZE_DRIVER_LIST_H
#include "tests/ze_driver/engine.h"

ze_result_t list_append(ze_command_list_handle_t handle, struct command *command, command_action *action);
/* Whether all are closed regular lists of that context. */
ze_result_t check_executable(const struct context *context, uint32_t count, const ze_command_list_handle_t *lists);
ze_result_t submit_lists(struct engine *engine, uint32_t count, const ze_command_list_handle_t *lists);
#endif
