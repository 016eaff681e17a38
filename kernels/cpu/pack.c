#include "kernels/cpu/kernels.h"

#include <string.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

/* Returns how many rows it has done. */
static int64_t transpose_by_fours(const float *source, int64_t column_stride, int64_t depth, int columns,
                                  int panel_columns, float *panel)
{
    int64_t row = 0;
#ifdef __SSE__
    for (; columns % 4 == 0 && row + 4 <= depth; row += 4) {
        for (int column = 0; column < columns; column += 4) {
            const float *from = source + column * column_stride + row;
            float *to = panel + row * panel_columns + column;
            __m128 a = _mm_loadu_ps(from), b = _mm_loadu_ps(from + column_stride);
            __m128 c = _mm_loadu_ps(from + 2 * column_stride), d = _mm_loadu_ps(from + 3 * column_stride);
            _MM_TRANSPOSE4_PS(a, b, c, d);
            _mm_storeu_ps(to, a);
            _mm_storeu_ps(to + panel_columns, b);
            _mm_storeu_ps(to + 2 * panel_columns, c);
            _mm_storeu_ps(to + 3 * panel_columns, d);
        }
    }
#else
    (void)source, (void)column_stride, (void)depth, (void)columns, (void)panel_columns, (void)panel;
#endif
    return row;
}

void pack_panel(const float *source, int64_t row_stride, int64_t column_stride, int64_t depth, int columns,
                int panel_columns, float *panel)
{
    if (columns < panel_columns)
        memset(panel, 0, depth * panel_columns * sizeof *panel);
    int64_t row = row_stride == 1 ? transpose_by_fours(source, column_stride, depth, columns, panel_columns, panel) : 0;
    for (; row < depth; row++) {
        const float *from = source + row * row_stride;
        float *to = panel + row * panel_columns;
        int column = 0;
        for (; column_stride == 1 && column + 8 <= columns; column += 8)
            memcpy(to + column, from + column, 8 * sizeof *to);
        for (; column < columns; column++)
            to[column] = from[column * column_stride];
    }
}
