/* What the driver implements of Level Zero beyond version 1.4, where Debian 12's headers end.
 * Types and constants have names of our own, so that this compiles with newer headers too. */
#ifndef ZE_DRIVER_NEWER_API_H
#define ZE_DRIVER_NEWER_API_H
#include <level_zero/ze_api.h>

enum { QUEUE_FLAG_IN_ORDER = 1 << 1, LIST_FLAG_IN_ORDER = 1 << 3, DRIVER_TYPE_GPU = 1 << 0 };
enum { STRUCTURE_COUNTER_BASED_POOL = 0x20014, STRUCTURE_DRIVER_TYPE = 0x20021 };

/* The layout of ze_init_driver_type_desc_t and of ze_event_pool_counter_based_exp_desc_t. */
struct flags_desc {
    uint32_t stype;
    const void *next;
    uint32_t flags;
};

ze_result_t init_drivers(uint32_t *count, ze_driver_handle_t *drivers, const struct flags_desc *desc);
ze_result_t create_counter_based_event(ze_context_handle_t context, ze_device_handle_t device, const void *desc,
                                       ze_event_handle_t *event);

ze_result_t zeDeviceGetRootDevice(ze_device_handle_t device, ze_device_handle_t *root);
ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t list, uint64_t timeout);
ze_result_t zeCommandListGetDeviceHandle(ze_command_list_handle_t list, ze_device_handle_t *device);
ze_result_t zeCommandListGetContextHandle(ze_command_list_handle_t list, ze_context_handle_t *context);
ze_result_t zeCommandListIsImmediate(ze_command_list_handle_t list, ze_bool_t *immediate);
ze_result_t zeCommandListImmediateAppendCommandListsExp(ze_command_list_handle_t immediate, uint32_t count,
                                                        ze_command_list_handle_t *lists, ze_event_handle_t signal,
                                                        uint32_t wait_count, ze_event_handle_t *waits);
#endif
