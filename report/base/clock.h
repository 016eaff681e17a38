/* The clock that the records use. */
#ifndef REPORT_BASE_CLOCK_H
#define REPORT_BASE_CLOCK_H
#include <time.h>

static inline double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double processor_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

#endif
