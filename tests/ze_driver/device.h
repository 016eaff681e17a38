/* The one driver, its one device and that device's limits. Needs no lock. */
#ifndef ZE_DRIVER_DEVICE_H
#define ZE_DRIVER_DEVICE_H
#include "tests/ze_driver/object.h"

enum { MAX_GROUP_SIZE = 1024, MAX_LOCAL_BYTES = 64 << 10, MAX_ARGUMENT_BYTES = 2048, MAX_PATTERN_BYTES = 128 };
enum { QUEUES_PER_GROUP = 4, MAX_SUBGROUP_SIZE = 32 };
#define MAX_ALLOCATION_BYTES (UINT64_C(4) << 30)

ze_device_handle_t the_device(void);
ze_result_t check_driver(ze_driver_handle_t driver);
ze_result_t check_device(ze_device_handle_t device);

/* The API's two-call enumeration: sets *count, and says how many of `available` items to write to `items`. */
uint32_t enumerate(uint32_t *count, const void *items, uint32_t available);
/* Assigns a properties structure, keeping the caller's stype and pNext. */
#define SET_PROPERTIES(out, ...) \
    (*(out) = (__typeof__(*(out))){.stype = (out)->stype, .pNext = (out)->pNext, __VA_ARGS__})
/* The structure of that type in a pNext chain, or NULL. */
void *find_extension(const void *chain, uint32_t stype);
#endif
