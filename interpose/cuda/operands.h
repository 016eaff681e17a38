/* What a call of cuBLAS or cuDNN says that it touches. Their kernels' code is not read. Instead each operand goes to
 * the first kernel of the call that is given its address, and the kernels' other pointers are workspace. */
#ifndef INTERPOSE_CUDA_OPERANDS_H
#define INTERPOSE_CUDA_OPERANDS_H
#include "interpose/cuda/cuda.h"

enum { MOST_LIBRARY_OPERANDS = 16 };

struct operand {
    const void *pointer;
    const char *name;
    struct region region; /* from the pointer on, or empty if the call gives no size */
    enum access_mode mode;
};

struct library_call {
    const char *function;
    unsigned count;
    uint32_t given; /* a bit for each operand that a kernel has */
    struct operand operands[MOST_LIBRARY_OPERANDS];
};

/* The outermost one that this thread is in, or NULL. */
extern THREAD_LOCAL struct library_call *current_library_call;

static inline void add_operand(struct library_call *call, const void *pointer, const char *name, struct region region,
                               enum access_mode mode)
{
    if (pointer && call->count < MOST_LIBRARY_OPERANDS)
        call->operands[call->count++] = (struct operand){pointer, name, region, mode};
}

/* The roles are evaluated before the call, and can use `call` and `real`. */
#define LIBRARY_CALL(api, name, parameters, ...)                                      \
    WRAPPER(api, NEWER, int, name, parameters)                                        \
    {                                                                                 \
        __typeof__(wrap_##name) *real = entry_real_for_caller(&entry_##name, CALLER); \
        if (current_library_call || !LOAD(process.checking))                          \
            return real(PASSED parameters);                                           \
        struct library_call call;                                                     \
        call.function = #name;                                                        \
        call.count = call.given = 0;                                                  \
        __VA_ARGS__;                                                                  \
        current_library_call = &call;                                                 \
        int result = real(PASSED parameters);                                         \
        current_library_call = NULL;                                                  \
        return result;                                                                \
    }

#define READS(pointer) add_operand(&call, pointer, #pointer, (struct region){0}, ACCESS_READS)
#define WRITES(pointer) add_operand(&call, pointer, #pointer, (struct region){0}, ACCESS_WRITES)

#endif
