/* What an adapter needs for --kernels. */
#ifndef TRACER_EVENTS_TWINS_H
#define TRACER_EVENTS_TWINS_H
#include "tracer/checks/kernels/watch.h"
#include "tracer/events/events.h"

#define IF_TWINS(expression) (unlikely(process.options.kernels) ? (void)(expression) : (void)0)

/* A request for the helper: see twin_format.h. All zero is an empty one. */
struct twin_request {
    char *bytes;
    size_t length, capacity;
    bool is_too_large;
};

void twin_request_add(struct twin_request *request, enum twin_tag tag, const void *bytes, size_t length);
void twin_request_free(struct twin_request *request);

/* Runs the helper, which may take long. Hold no lock. Without a reply, `why` says what has happened. */
const struct twin_reply *twin_request_send(const struct twin_request *request, struct name *why);
void twin_reply_free(const struct twin_reply *reply);

/* The twin of a kernel, or NULL with a note. It also notes what the twin leaves out. */
const struct twin_kernel *twin_for(const struct twin_reply *reply, const struct signature *signature);

/* Says that a kernel runs as it is, because ... */
void note_no_twin(const struct signature *signature, const char *why);

/* On a terminal, a line says what takes long. NULL takes it away. */
void show_progress(const char *what, const char *name);

#endif
