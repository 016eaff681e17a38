/* The signs of the numbers in OpenCL C, which tell kernel_text.c the branches that the first work-item takes. */
#ifndef INTERPOSE_OPENCL_KERNEL_NUMBERS_H
#define INTERPOSE_OPENCL_KERNEL_NUMBERS_H
#include "interpose/opencl/kernel_tokens.h"
#include "tracer/events/events.h"

struct variable {
    struct token name;
    enum sign sign;
    enum sign most; /* that is kept: zero in a narrow type or a vector, and none where others can change it */
    const struct parameter *argument; /* that it still is, or NULL */
    cursor type;                      /* of that */
};

/* Of one function, at the place that is being read. */
struct numbers {
    struct tokens *source;
    const struct signature *kernel;
    ARRAY(struct variable) variables; /* a later one hides an earlier one */
    unsigned doubts;                  /* while there are any, no sign is known */
};

enum sign numbers_sign_of(const struct numbers *numbers, cursor at, cursor end);

/* `type` is the first word of its declaration. */
struct variable *numbers_declare(struct numbers *numbers, cursor type, cursor name, enum sign sign);

/* For an expression or a declarator, before and after anything else is asked about it. `type` is NULL for an expression.
 * What the second learns holds until the caller takes it out of `variables`, where its block or branch ends. */
void numbers_forget_changed(struct numbers *numbers, cursor at, cursor end);
void numbers_take_assignment(struct numbers *numbers, cursor type, cursor at, cursor end);

#endif
