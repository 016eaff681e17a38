/* All kernels, for one instruction set's file, which has defined vector.h's primitives and usable(). */
#ifndef KERNELS_CPU_SET_H
#define KERNELS_CPU_SET_H
#include "kernels/cpu/map.h"
#include "kernels/cpu/multiply.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/strip.h"
#include "kernels/cpu/winograd.h"

#define KERNEL_SET(name)                                                                                               \
    {                                                                                                                  \
        name, usable, LANES, PANEL_COLUMNS, multiply, spread_patch, collect_patch, convolve_strip, map, blend, rotate, \
            row_sum, column_sums, column_moments, visible_end, softmax, normalize                                      \
    }

#endif
