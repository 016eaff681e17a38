/* The signs of the numbers in OpenCL C, which tell kernel_text.c the branches that the first work-item takes. */
#ifndef INTERPOSE_OPENCL_KERNEL_NUMBERS_H
#define INTERPOSE_OPENCL_KERNEL_NUMBERS_H
#include "interpose/opencl/kernel_tokens.h"
#include "tracer/events/events.h"

struct variable {
    struct token name;
    enum sign sign;
    const struct parameter *argument; /* that it still is, or NULL */
    cursor type;                      /* of that */
};

/* Of one function, at the place that is being read. */
struct numbers {
    struct tokens *source;
    const struct signature *kernel;
    ARRAY(struct variable) variables; /* a later one hides an earlier one */
    bool is_address_out;              /* a pointer may change what is assigned from now on */
    unsigned doubts;                  /* while there are any, no sign is known */
};

enum sign numbers_sign_of(const struct numbers *numbers, cursor at, cursor end);

/* For an expression with no comma, before and after anything else is asked about it. What the second learns holds until
 * the caller takes it out of `variables`, at the end of the statement that it may not be part of. */
void numbers_forget_changed(struct numbers *numbers, cursor at, cursor end);
void numbers_take_assignment(struct numbers *numbers, cursor at, cursor end);

#endif
