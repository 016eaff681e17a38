/* How the model tells the checks what happens to commands. All but the last are called under the domain's lock. */
#ifndef TRACER_MODEL_ORDER_OBSERVER_H
#define TRACER_MODEL_ORDER_OBSERVER_H

struct access;
struct command;

struct observer {
    void (*blocked)(struct command *command);
    void (*pending)(struct command *command); /* all that it comes after is known now */
    void (*access_ends)(struct access *access);
    void (*ordered)(const struct command *earlier,
                    const struct command *traced); /* it waits for an event or a command */

    /* These four are NULL unless an option needs them. */
    void (*entering)(struct command *command); /* before it is told what to wait for */
    void (*completed)(struct command *command);
    void (*freed)(struct command *command);
    void (*exposed)(void); /* order_is_exposed may hold for more commands now */

    void (*gate_abandoned)(void); /* an event is gone that something waits for, and that has no signal */
};

#endif
