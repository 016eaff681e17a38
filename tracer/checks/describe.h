/* The names, facts and stacks that findings about objects and commands share. They take no lock. */
#ifndef TRACER_CHECKS_DESCRIBE_H
#define TRACER_CHECKS_DESCRIBE_H
#include "tracer/log/finding.h"
#include "tracer/model/memory/touch.h"

struct name {
    char text[512];
};

struct name name_printf(const char *format, ...) PRINTF_LIKE(1);

struct name object_name(struct object *object);        /* "buffer B1"; "" for NULL */
struct name queue_label(const struct origin *origin);  /* "Q1" */
struct name queue_name(const struct origin *origin);   /* "queue Q1" */
struct name command_name(const struct origin *origin); /* "kernel fill", "clEnqueueReadBuffer" */

/* "argument 0 (in) of kernel twice" */
struct name argument_name(const struct signature *signature, uint32_t index);

/* "clEnqueueFillBuffer", or a kernel's argument as above */
struct name accessor_name(const struct origin *origin, const struct touch *touch);

/* "buffer B1", "host memory" */
struct name memory_name(const struct touch *touch);

/* "reads", "may write" */
const char *mode_verb(enum access_mode mode);

/* Whether a library with any of the traits is on the stack. */
bool stack_passes_through(const struct stack *stack, unsigned traits);

#define OBJECT_FACT(key, object) FACT(key, object_name(object).text)

/* Begins a finding with the fact "function". Its first stack is the call's, and then come the callbacks. */
struct finding *finding_at_call(struct call *call, enum finding_kind kind, enum severity severity, struct place other,
                                const char *role);

/* Adds where the callbacks that the calling thread is inside were registered, and which calls ran them. */
void finding_add_callbacks(struct finding *finding);

/* Adds the facts of the phrase "bytes". The run is in the storage. */
void finding_add_bytes(struct finding *finding, const struct touch *touch, struct run run);

/* These take NULL. */
void finding_add_creation(struct finding *finding, struct object *object);
void finding_add_release(struct finding *finding, struct object *object);
void finding_add_history(struct finding *finding, struct object *object);

void finding_add_command(struct finding *finding, const char *role, const struct origin *origin);

#endif
