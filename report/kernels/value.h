/* What is known of a register: which parameters it is the sum of, and what it is for the grid's first thread. */
#ifndef REPORT_KERNELS_VALUE_H
#define REPORT_KERNELS_VALUE_H
#include "report/kernels/listing.h"

enum { MOST_TERMS = 4, NO_SWITCH = 0, ANY_SWITCH = -1 };

enum value_trait {
    VALUE_IS_SET = 1 << 0,
    VALUE_HAS_OFFSET = 1 << 1, /* besides its terms and number, it may be other than 0 for the first thread */
    VALUE_VARIES = 1 << 2,     /* with the thread */
    VALUE_FROM_PARAMETERS = 1 << 3,
    VALUE_FROM_DATA = 1 << 4,
    VALUE_FROM_POLL = 1 << 5,
    VALUE_IS_ASSUMED = 1 << 6,   /* on some path it is another */
    VALUE_IS_NUMBER = 1 << 7,    /* and nothing else, for all threads */
    VALUE_IS_PARAMETER = 1 << 8, /* as it was passed */
};

struct value {
    int16_t terms[MOST_TERMS]; /* words of the parameters, from 1, and negative if subtracted. The rest are 0 */
    int32_t number;            /* that is added to them */
    int16_t source;            /* the first parameter that it comes from, in half words from 1; or 0 */
    /* A condition that the parameters alone can decide: ANY_SWITCH, or the source that it only compares with 0. */
    int16_t switch_source;
    uint16_t traits;
    int16_t truth; /* for the first thread, if no size is 0: 1, -1, or 0 if that is not known */
};

/* Of an operand that is no register. */
struct value value_of(struct operand operand);
struct value value_negated(struct value value);
struct value value_computed(enum operation operation, struct value a, struct value b);

/* Where two paths meet. */
struct value value_either(struct value a, struct value b);

#endif
