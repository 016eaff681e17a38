/* What a kernel touches, and the code that tells. Any thread may call this, under no lock of ours. */
#ifndef INTERPOSE_CUDA_LAUNCHES_H
#define INTERPOSE_CUDA_LAUNCHES_H
#include "interpose/cuda/operands.h"

/* Where a pointer is among a kernel's arguments. See struct touch for the second. */
struct kernel_word {
    uint32_t index;
    bool is_beside_zero;
};

/* Describes call->command, which may be NULL or a draft. `handle` is a CUfunction or a CUkernel. */
void cuda_launch(struct call *call, const void *handle, void **parameters, void **extra);

/* Gives the launch to the backlog, if that takes it. The other two describe it when it leaves. */
void cuda_put_off_launch(struct call *call, struct cuda_scratch *scratch, void *stream, const void *handle,
                         void **parameters, void **extra);
void cuda_touch_word(struct call *call, struct kernel_word word, const void *pointer);
void cuda_touch_operand(struct call *call, const struct operand *operand);

/* `code` is a module or a library. A part is a module, kernel or function that was taken from another handle. */
void cuda_code_loaded(struct call *call, const void *code, const void *image);
void cuda_code_file_loaded(struct call *call, const void *code, const char *path);
void cuda_code_part(const void *parent, const void *child);
void cuda_code_unloaded(const void *code);

#endif
