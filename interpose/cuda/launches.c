/* A kernel's parameters are not read: it may touch any memory. */
#include "interpose/cuda/launches.h"

#define UNUSED __attribute__((unused))

void cuda_launch(struct call *call, UNUSED const void *handle, UNUSED void **parameters, UNUSED void **extra)
{
    if (call->command)
        call->command->touches_any_memory = true;
    note_unchecked(NOWHERE, NOWHERE, "the memory that CUDA kernels touch went unchecked");
}

void cuda_code_loaded(UNUSED struct call *call, UNUSED const void *code, UNUSED const void *image) {}

void cuda_code_file_loaded(UNUSED struct call *call, UNUSED const void *code, UNUSED const char *path) {}

void cuda_code_part(UNUSED const void *parent, UNUSED const void *child) {}

void cuda_code_unloaded(UNUSED const void *code) {}
