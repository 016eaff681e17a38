/* The kernels that the program has loaded, and the code that tells what each does. Any thread may call this. */
#ifndef INTERPOSE_CUDA_CODE_H
#define INTERPOSE_CUDA_CODE_H
#include "interpose/cuda/launches.h"

struct cuda_argument {
    uint32_t index, offset, bytes; /* the offset is among all the kernel's parameters */
};

struct cuda_kernel {
    struct code code;
    struct signature *signature; /* with a parameter for each word */
    ARRAY(struct cuda_argument) arguments;
    struct image *image; /* or NULL */
    unsigned architecture;
    bool is_function;   /* its handle is a CUfunction, and no CUkernel */
    bool ends_in_sight; /* a call that we see comes before its handle can be another's */
};

/* The caller gets a hold on its signature. NULL if the driver does not describe it. */
struct cuda_kernel *cuda_kernel_hold(const void *handle);

#endif
