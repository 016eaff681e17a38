/* The registers and the stack of each thread of a running process, for the report on a run that is stopped.
 *
 * A signal to the whole process group ends the program before the launcher can look, so it looks beforehand. */
#ifndef REPORT_THREADS_GLIMPSES_H
#define REPORT_THREADS_GLIMPSES_H
#include "report/base/memory.h"
#include "report/threads/registers.h"

struct glimpse {
    int thread;
    uint64_t sleeps;         /* how often the thread had gone to sleep at the last look */
    double still_since;      /* the first look that found that number */
    double taken, confirmed; /* when the rest was read, and last known to be true. 0 if never */
    long system_call;        /* that it is blocked in */
    bool has_all_registers;  /* or only the stack and instruction pointers */
    uint64_t registers[REGISTERS];
    char *stack; /* from the stack pointer up */
    size_t stack_bytes;
};

struct glimpses {
    char *maps; /* /proc/PID/maps, or NULL */
    LIST(struct glimpse) threads;
};

/* Whether the process has this file mapped. An id from a log may be one of another PID namespace. */
bool process_maps_file(int pid, const char *path);

/* Unless it `is_last`, only threads that stand still are interrupted. What cannot be read any more stays as it was. */
void glimpses_take(struct glimpses *glimpses, int pid, bool is_last);

void glimpses_free(struct glimpses *glimpses);

#endif
