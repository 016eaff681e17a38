/* An engine is the thread behind a queue or an immediate list. It runs commands one at a time in the order of
 * submission, which every kind of list allows. Callers hold the driver's lock. */
#ifndef ZE_DRIVER_ENGINE_H
#define ZE_DRIVER_ENGINE_H
#include "tests/ze_driver/command.h"
#include "tests/ze_driver/context.h"

/* The moment when an engine has finished so many commands. With no engine, it lies in the past. */
struct point {
    struct engine *engine;
    uint64_t commands;
};
bool point_reached(struct point point);
/* A stored point holds a reference to its engine. */
void point_set(struct point *stored, struct point value);

ze_result_t engine_start(struct context *context, const ze_command_queue_desc_t *desc, struct engine **out);
/* Gives up the owner's reference. The thread ends when it has run what was submitted. */
void engine_stop(struct engine *engine);
ze_result_t engine_submit(struct engine *engine, struct command *command);
/* The end of what has been submitted so far. */
struct point engine_end(struct engine *engine);
ze_result_t engine_synchronize(struct engine *engine, uint64_t timeout);
/* Ends a call that submitted commands: waits for them if the engine is synchronous. */
ze_result_t engine_end_submission(struct engine *engine);
#endif
