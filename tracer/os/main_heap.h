/* What the C library's main heap has grown by since start-up. Most small arrays of a program lie there, and it is known to
 * be readable without the system call that other memory needs. Any thread may call this. */
#ifndef TRACER_OS_MAIN_HEAP_H
#define TRACER_OS_MAIN_HEAP_H
#include <stdbool.h>
#include <stddef.h>

void main_heap_start(void);

/* Before any memory is unmapped or made unreadable. */
void main_heap_may_lose(const void *memory, size_t bytes);

/* As system_can_read. It trusts that the program changes the heap's pages only through the C library. */
bool can_read_programs_data(const void *memory, size_t bytes);

#endif
