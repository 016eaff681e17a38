/* What is known of a whole number in a kernel's first work-item. One that may be negative is unknown. Sizes are taken
 * not to overflow, so what looks like hashing or the unpacking of bits is unknown too. */
#ifndef TRACER_MODEL_OBJECTS_ESTIMATE_H
#define TRACER_MODEL_OBJECTS_ESTIMATE_H
#include "tracer/os/compiler.h"

#include <stdbool.h>
#include <stdint.h>

struct estimate {
    bool is_known, is_exact;
    bool was_shifted_left; /* just now, perhaps to drop its high bits */
    uint32_t least;
};

#define UNKNOWN_NUMBER ((struct estimate){0})

static inline struct estimate estimate_from(uint64_t least, bool is_known, bool is_exact)
{
    return is_known && least <= INT32_MAX ? (struct estimate){true, is_exact, .least = least} : UNKNOWN_NUMBER;
}

static inline struct estimate exactly(uint64_t value)
{
    return estimate_from(value, true, true);
}

static inline struct estimate at_least(uint64_t value)
{
    return estimate_from(value, true, false);
}

static inline bool is_surely_true(struct estimate a)
{
    return a.least > 0;
}

static inline bool is_surely_zero(struct estimate a)
{
    return a.is_exact && !a.least;
}

/* For an operation, or a type, that keeps nothing else. */
static inline struct estimate estimate_if_zero(struct estimate a)
{
    return is_surely_zero(a) ? a : UNKNOWN_NUMBER;
}

static inline struct estimate estimate_either(struct estimate a, struct estimate b)
{
    return estimate_from(smaller(a.least, b.least), a.is_known && b.is_known,
                         a.is_exact && b.is_exact && a.least == b.least);
}

static inline struct estimate estimate_sum(struct estimate a, struct estimate b)
{
    return estimate_from((uint64_t)a.least + b.least, a.is_known && b.is_known, a.is_exact && b.is_exact);
}

static inline struct estimate estimate_difference(struct estimate a, struct estimate b)
{
    return estimate_from((uint64_t)a.least - b.least, a.is_known && b.is_exact, a.is_exact);
}

static inline struct estimate estimate_product(struct estimate a, struct estimate b)
{
    enum { LARGEST_FACTOR_OF_A_SIZE = 4096 };
    if (is_surely_zero(a) || is_surely_zero(b))
        return exactly(0);
    bool may_wrap = a.is_exact != b.is_exact && (a.is_exact ? a : b).least > LARGEST_FACTOR_OF_A_SIZE;
    return estimate_from((uint64_t)a.least * b.least, a.is_known && b.is_known && !may_wrap, a.is_exact && b.is_exact);
}

/* With a remainder it is not exact, as it may be a division of floats. */
static inline struct estimate estimate_quotient(struct estimate a, struct estimate b)
{
    return b.is_exact && b.least ? estimate_from(a.least / b.least, a.is_known, a.is_exact && a.least % b.least == 0)
                                 : estimate_if_zero(a);
}

/* What a shift by this much multiplies or divides by. */
static inline struct estimate estimate_power(struct estimate bits)
{
    return bits.is_exact && bits.least < 32 ? exactly(UINT64_C(1) << bits.least) : UNKNOWN_NUMBER;
}

static inline struct estimate estimate_shift_left(struct estimate a, struct estimate bits)
{
    struct estimate shifted = estimate_product(a, estimate_power(bits));
    shifted.was_shifted_left = !shifted.is_exact;
    return shifted;
}

static inline struct estimate estimate_shift_right(struct estimate a, struct estimate bits)
{
    return a.was_shifted_left ? UNKNOWN_NUMBER : estimate_quotient(a, estimate_power(bits));
}

static inline struct estimate estimate_minimum(struct estimate a, struct estimate b)
{
    struct estimate low = a.least < b.least ? a : b;
    return estimate_from(low.least, a.is_known && b.is_known, low.is_exact);
}

static inline struct estimate estimate_truth(bool is_true, bool is_false)
{
    return estimate_from(is_true, is_true || is_false, true);
}

static inline struct estimate estimate_not(struct estimate a)
{
    return estimate_truth(is_surely_zero(a), is_surely_true(a));
}

static inline struct estimate estimate_and(struct estimate a, struct estimate b)
{
    return estimate_truth(is_surely_true(a) && is_surely_true(b), is_surely_zero(a) || is_surely_zero(b));
}

static inline struct estimate estimate_or(struct estimate a, struct estimate b)
{
    return estimate_not(estimate_and(estimate_not(a), estimate_not(b)));
}

static inline struct estimate estimate_less(struct estimate a, struct estimate b)
{
    return estimate_truth(a.is_exact && a.least < b.least, a.is_known && b.is_exact && a.least >= b.least);
}

static inline struct estimate estimate_unequal(struct estimate a, struct estimate b)
{
    return estimate_or(estimate_less(a, b), estimate_less(b, a));
}

#endif
