/* Repeatable pseudo-random numbers, for weights and inputs that nobody gave. */
#ifndef RUNTIME_COMMAND_SEEDED_H
#define RUNTIME_COMMAND_SEEDED_H
#include <stdint.h>

/* Uniform in [-1, 1), from the top bits of Knuth's MMIX generator. */
static inline float seeded_float(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (float)(*state >> 40) * 0x1p-23F - 1;
}

#endif
