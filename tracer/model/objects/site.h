/* The places that create handles, with counters that live in the log. Any thread may call this. */
#ifndef TRACER_MODEL_OBJECTS_SITE_H
#define TRACER_MODEL_OBJECTS_SITE_H
#include "tracer/model/objects/call.h"

struct object_type;

/* One place has a site for each group of threads, so that they do not fight over one cache line. It also has one
 * for each test, and for each way that an interpreter has taken to it. */
struct site {
    struct site *next;  /* at the same stack */
    struct site *older; /* in this process */
    struct stack *stack;
    const struct object_type *type;
    const char *function;
    unsigned group, generation;
    struct record_site *counters;
    struct site *first_of_place, *next_of_place;
    struct leak *leak; /* for checks/leaks.c */
    uint64_t bytes_of_place;
    struct site *next_changed; /* since the process's last peak */
    bool has_changed;
};

struct site *site_of(struct call *call, const struct object_type *type);
struct site *site_newest(void);
void site_add_bytes(struct site *site, int64_t bytes);

#endif
