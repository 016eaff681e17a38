/* Compiled programs on disk. A cache that is missing, damaged or cannot be written only costs time. Any thread and
 * any number of processes may call. */
#ifndef RUNTIME_DEVICE_CACHE_H
#define RUNTIME_DEVICE_CACHE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Adds bytes to a key, which starts as 0. */
uint64_t cache_hash(uint64_t key, const void *data, size_t bytes);
bool cache_is_on(void);
/* Gives malloc's memory, or NULL. */
void *cache_read(uint64_t key, size_t *bytes);
void cache_write(uint64_t key, const void *data, size_t bytes);

#endif
