/* Which part of a sliding window meets its input. For runtime/cpu/ only. */
#ifndef RUNTIME_CPU_WINDOWS_H
#define RUNTIME_CPU_WINDOWS_H
#include "runtime/cpu/steps.h"

enum { AXIS_H = 1, AXIS_W = 2 };

struct span {
    int64_t first, count;
};

/* Of `count` places from `start` on, `step` apart: those from 0 up to `length`. */
static inline struct span span_inside(int64_t start, int64_t step, int64_t count, int64_t length)
{
    int64_t first = divide_up(MAX(-start, 0), step), end = MIN(divide_up(MAX(length - start, 0), step), count);
    return (struct span){first, MAX(end - first, 0)};
}

struct taps_inside {
    int64_t first, count;
    int64_t start; /* the place of the first in the input, or 0 if there is none */
};

static inline struct taps_inside taps_inside(const struct step *step, int axis, int64_t position)
{
    const struct window *window = &step->window;
    int64_t corner = position * window->stride[axis] - window->pad_before[axis];
    struct span taps = span_inside(corner, window->dilation[axis], window->size[axis], step->in[0].dims[2 + axis]);
    return (struct taps_inside){taps.first, taps.count, taps.count ? corner + taps.first * window->dilation[axis] : 0};
}

#endif
