#include "tracer/deep/fresh_memory.h"

#include "tracer/deep/allowance.h"
#include "tracer/limits.h"
#include "tracer/log/finding.h"
#include "tracer/os/other_tools.h"

#include <string.h>

/* A quiet NaN as a half, a bfloat16, a float and a double, and far from 0 and -1 as an integer. */
static const unsigned char pattern[] = {0xfa, 0x7f};

/* The program is about to touch these pages anyway, so the fill adds little. */
enum { BYTES_FOR_EACH_COUNTED = 8 };

bool fresh_memory_is_due(struct call *call, uint64_t bytes)
{
    if (!process.options.deep || other_tools.valgrind) /* which knows better what is unwritten */
        return false;
    if (bytes <= (uint64_t)LARGEST_FILLED_MEGABYTES << 20)
        return allowance_take(call_place(call), "new memory is filled with NaNs", 0, bytes / BYTES_FOR_EACH_COUNTED);
    note_unchecked(NOWHERE, NOWHERE, "new memory of over %d MB is not filled with NaNs", LARGEST_FILLED_MEGABYTES);
    return false;
}

void fresh_memory_fill(void *memory, uint64_t bytes)
{
    enum { LARGEST_STEP_BYTES = 16 << 10 }; /* its source stays in the cache */
    uint64_t done = smaller(bytes, sizeof pattern);
    memcpy(memory, pattern, done);
    for (uint64_t step; (step = smaller(smaller(done, bytes - done), LARGEST_STEP_BYTES)); done += step)
        memcpy((char *)memory + done, memory, step);
}
