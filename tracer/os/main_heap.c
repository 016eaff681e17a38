#include "tracer/os/main_heap.h"

#include "tracer/os/system.h"

#include <unistd.h>

/* From here up to the break. */
static uint64_t readable_from = UINT64_MAX;

void main_heap_start(void)
{
    STORE(readable_from, (uintptr_t)sbrk(0));
}

void main_heap_may_lose(const void *memory, size_t bytes)
{
    if (LOAD(readable_from) != UINT64_MAX && (uintptr_t)memory < (uintptr_t)sbrk(0))
        raise_to(&readable_from, capped_sum((uintptr_t)memory, capped_sum(bytes, system_page_bytes())));
}

bool can_read_programs_data(const void *memory, size_t bytes)
{
    uintptr_t begin = (uintptr_t)memory;
    return (begin >= LOAD(readable_from) && capped_sum(begin, bytes) <= (uintptr_t)sbrk(0)) ||
           system_can_read(memory, bytes);
}
