/* What is known of a whole number in a kernel's first work-item. False is zero, and truth is positive. A result that
 * overflows is not foreseen. */
#ifndef TRACER_MODEL_OBJECTS_SIGN_H
#define TRACER_MODEL_OBJECTS_SIGN_H
#include "tracer/os/compiler.h"

#include <stdint.h>

enum sign { SIGN_UNKNOWN, SIGN_ZERO, SIGN_POSITIVE };

static inline enum sign sign_of_constant(uint64_t value)
{
    return !value ? SIGN_ZERO : value <= INT32_MAX ? SIGN_POSITIVE : SIGN_UNKNOWN;
}

static inline enum sign sign_of_either(enum sign a, enum sign b)
{
    return a == b ? a : SIGN_UNKNOWN;
}

static inline enum sign sign_of_sum(enum sign a, enum sign b)
{
    return a && b ? larger(a, b) : SIGN_UNKNOWN;
}

static inline enum sign sign_of_difference(enum sign a, enum sign b)
{
    return b == SIGN_ZERO ? a : SIGN_UNKNOWN;
}

/* Also of a logical and. */
static inline enum sign sign_of_product(enum sign a, enum sign b)
{
    return a == SIGN_ZERO || b == SIGN_ZERO ? SIGN_ZERO : sign_of_either(a, b);
}

/* Of what a division, a remainder, a shift or a mask leaves of it. */
static inline enum sign sign_of_part(enum sign whole)
{
    return whole == SIGN_ZERO ? SIGN_ZERO : SIGN_UNKNOWN;
}

static inline enum sign sign_of_not(enum sign a)
{
    return !a ? SIGN_UNKNOWN : a == SIGN_ZERO ? SIGN_POSITIVE : SIGN_ZERO;
}

static inline enum sign sign_of_or(enum sign a, enum sign b)
{
    return sign_of_not(sign_of_product(sign_of_not(a), sign_of_not(b)));
}

static inline enum sign sign_of_less(enum sign a, enum sign b)
{
    return a == SIGN_ZERO ? b : a && b == SIGN_ZERO ? SIGN_ZERO : SIGN_UNKNOWN;
}

static inline enum sign sign_of_unequal(enum sign a, enum sign b)
{
    return sign_of_or(sign_of_less(a, b), sign_of_less(b, a));
}

#endif
