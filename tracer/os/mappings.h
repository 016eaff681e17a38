/* The process's memory mappings, as /proc lists them. That is slow. Any thread may call this. */
#ifndef TRACER_OS_MAPPINGS_H
#define TRACER_OS_MAPPINGS_H
#include "tracer/os/array.h"

struct system_mapping {
    uint64_t begin, end, offset;
    uint64_t file; /* a hash, and 0 for none */
    bool is_writable, is_executable, is_shared, has_name;
};
typedef ARRAY(struct system_mapping) system_mapping_list;

/* In the order of their addresses. It may lack any of them. The caller frees it. */
system_mapping_list system_mappings(void);

/* Whether any of these bytes can be written at another address too. */
bool system_has_alias(uint64_t begin, uint64_t end);

/* Whether any of these bytes are executable. */
bool system_may_execute(uint64_t begin, uint64_t end);

#endif
