/* Host, device and shared allocations, which are all pages of the host. Callers hold the driver's lock. */
#ifndef ZE_DRIVER_MEMORY_H
#define ZE_DRIVER_MEMORY_H
#include "tests/ze_driver/object.h"

/* The allocation, live or lately freed, that `address` points into. A reference keeps its pages mapped.
 * NULL for any other memory. */
struct block *block_at(const void *address);
/* Refuses a range that starts in `block` and leaves it, or a freed block. NULL passes. */
ze_result_t check_range(const struct block *block, const void *address, size_t size);
#endif
