/* What libraries keep until exit. The program can do nothing about it, so it is one warning for each library. */
#ifndef REPORT_FILTERS_KEPT_H
#define REPORT_FILTERS_KEPT_H
#include "report/model.h"

/* A runtime allocates memory for its caller, as sycl::malloc_device does. NULL if that is the user. */
const struct frame *caller_of_runtime(const struct backtrace *trace);

/* The library that keeps a leak's handles for itself, or NULL if they are a fault. */
const char *keeper_of(const struct finding *leak, bool is_memory, bool grows);

/* Makes a finding that has a keeper, and that no filter hides, a part of its library's warning. */
void fold_kept(struct report *report, struct finding *place);

/* Brings those warnings' words and counts up to date. */
void sum_up_kept(struct report *report);

#endif
