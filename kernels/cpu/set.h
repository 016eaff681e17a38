/* All kernels, for one instruction set's file, which has defined vector.h's primitives and usable(). */
#ifndef KERNELS_CPU_SET_H
#define KERNELS_CPU_SET_H
#include "kernels/cpu/multiply.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/winograd.h"

#define KERNEL_SET(name)                                                                                              \
    {                                                                                                                 \
        name, usable, LANES, PANEL_COLUMNS, multiply, spread_patch, collect_patch, unary, binary, softmax, layer_norm \
    }

#endif
