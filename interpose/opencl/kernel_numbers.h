/* Estimates of the numbers in OpenCL C, which tell kernel_text.c the branches that the first work-item takes. */
#ifndef INTERPOSE_OPENCL_KERNEL_NUMBERS_H
#define INTERPOSE_OPENCL_KERNEL_NUMBERS_H
#include "interpose/opencl/kernel_tokens.h"
#include "tracer/events/events.h"

/* What a variable is sure to hold as it was given: a narrow type or a vector keeps only zero, and others may change one that
 * is shared. */
enum keeps { KEEPS_NOTHING, KEEPS_ZERO, KEEPS_TRUTH, KEEPS_ALL };

struct variable {
    struct token name;
    struct estimate estimate;
    enum keeps keeps;
    const struct parameter *argument; /* that it still is, or NULL */
    cursor type;                      /* of that */
};

/* Of one function, at the place that is being read. */
struct numbers {
    struct tokens *source;
    const struct signature *kernel;
    ARRAY(struct variable) variables; /* a later one hides an earlier one */
    unsigned doubts;                  /* while there are any, nothing is known */
};

struct estimate numbers_estimate(const struct numbers *numbers, cursor at, cursor end);

/* `type` is the first word of its declaration. */
struct variable *numbers_declare(struct numbers *numbers, cursor type, cursor name, struct estimate estimate);

/* For an expression or a declarator, before and after anything else is asked about it. `type` is NULL for an expression.
 * What the second learns holds until the caller takes it out of `variables`, where its block or branch ends. */
void numbers_forget_changed(struct numbers *numbers, cursor at, cursor end);
void numbers_take_assignment(struct numbers *numbers, cursor type, cursor at, cursor end);

#endif
