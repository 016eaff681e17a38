/* Finds CPython in the process, with none of the dynamic loader's locks. Any thread may call this, under any lock. */
#ifndef INTERPOSE_PYTHON_INTERPRETER_H
#define INTERPOSE_PYTHON_INTERPRETER_H
#include "interpose/python/layout.h"

/* None of these functions needs the GIL, takes a lock or runs Python code. */
struct interpreter {
    struct python_layout layout;
    void *(*own_thread_state)(void);
    void *(*running_thread_state)(void); /* the one that has the GIL */
    int (*is_finalizing)(void);
    uintptr_t evaluator; /* the function that runs frames */
    unsigned module;
    bool has_been_tried; /* a frame of it was as `layout` says */
};

/* NULL while there is none that we can read. */
extern struct interpreter *interpreter __attribute__((visibility("hidden")));

/* If the module at this address is CPython, and the first one, it becomes `interpreter`. Returns whether it did. */
bool interpreter_look_in(uintptr_t address);

/* The same for all modules. Only for start-up, when no thread is loading one. */
bool interpreter_look_everywhere(void);

/* Forgets an interpreter whose library is gone. */
void interpreter_forget_if_unloaded(void);

/* Stacks get no more Python frames, and the report says why. */
void interpreter_give_up(const char *reason);

#endif
