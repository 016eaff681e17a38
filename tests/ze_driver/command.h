/* One appended command. It never changes once built, and keeps alive whatever it names.
 * Callers hold the driver's lock. */
#ifndef ZE_DRIVER_COMMAND_H
#define ZE_DRIVER_COMMAND_H
#include "tests/ze_driver/object.h"

/* The three parameters that end most append calls. */
struct ordering {
    ze_event_handle_t signal;
    uint32_t wait_count;
    const ze_event_handle_t *waits;
};

/* What a command does between its waits and its signal. Runs on an engine's thread without the lock,
 * and says whether it succeeded. */
typedef bool command_action(const void *parameters);

struct command {
    struct object object;
    command_action *action; /* may be NULL */
    struct event *signal;
    struct event *reset; /* a command that resets an event does nothing else */
    uint32_t wait_count, held_count;
    void **held; /* the events that it waits for, then other objects */
    void *parameters;
};

/* With zeroed parameters, and room for `holds` calls of command_hold() or command_use(). */
ze_result_t command_new(struct ordering ordering, size_t parameter_bytes, size_t holds, struct command **out);
void command_hold(struct command *command, void *object);
/* Checks a range that the command reads or writes, and holds its allocation. */
ze_result_t command_use(struct command *command, const void *address, size_t size);

void command_release_at_scope_end(struct command **command);
/* Declares `command`, released when the enclosing block ends, or returns an error. */
#define NEW_COMMAND(ordering, parameter_bytes, holds)                                      \
    __attribute__((cleanup(command_release_at_scope_end))) struct command *command = NULL; \
    TRY(command_new(ordering, parameter_bytes, holds, &command))
#endif
