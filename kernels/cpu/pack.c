#include "kernels/cpu/kernels.h"

#include <string.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

enum { BLOCK = 4 };

static void transpose_block(const float *from, int64_t from_stride, float *to, int64_t to_stride)
{
#ifdef __SSE__
    __m128 a = _mm_loadu_ps(from), b = _mm_loadu_ps(from + from_stride);
    __m128 c = _mm_loadu_ps(from + 2 * from_stride), d = _mm_loadu_ps(from + 3 * from_stride);
    _MM_TRANSPOSE4_PS(a, b, c, d);
    _mm_storeu_ps(to, a);
    _mm_storeu_ps(to + to_stride, b);
    _mm_storeu_ps(to + 2 * to_stride, c);
    _mm_storeu_ps(to + 3 * to_stride, d);
#else
    for (int i = 0; i < BLOCK * BLOCK; i++)
        memcpy(to + i / BLOCK * to_stride + i % BLOCK, from + i % BLOCK * from_stride + i / BLOCK, sizeof *to);
#endif
}

static void copy_columns(const float *source, int64_t row_stride, int64_t column_stride, int64_t rows, int64_t columns,
                         float *out, int64_t out_stride)
{
    for (int64_t column = 0; column < columns; column++)
        for (int64_t row = 0; row < rows; row++)
            memcpy(out + row * out_stride + column, source + row * row_stride + column * column_stride, sizeof *out);
}

static void copy_row(const float *from, int64_t step, int64_t count, float *to)
{
    enum { PIECE = 8, LONG_ROW = 128 };
    if (step == 1 && count >= LONG_ROW) {
        memcpy(to, from, count * sizeof *to);
        return;
    }
    int64_t i = 0;
    for (; step == 1 && i + PIECE <= count; i += PIECE)
        memcpy(to + i, from + i, PIECE * sizeof *to);
    for (; i < count; i++)
        memcpy(to + i, from + i * step, sizeof *to);
}

void copy_matrix(const float *source, int64_t row_stride, int64_t column_stride, int64_t rows, int64_t columns,
                 float *out, int64_t out_stride)
{
    enum { BAND = 16 }; /* the rows that use up a cache line of a transposed source */
    if (columns < BLOCK) {
        copy_columns(source, row_stride, column_stride, rows, columns, out, out_stride);
        return;
    }
    int64_t whole_rows = row_stride == 1 ? rows & -BLOCK : 0, whole_columns = columns & -BLOCK;
    for (int64_t band = 0; band < whole_rows; band += BAND)
        for (int64_t column = 0; column < whole_columns; column += BLOCK)
            for (int64_t row = band; row < band + BAND && row < whole_rows; row += BLOCK)
                transpose_block(source + column * column_stride + row, column_stride, out + row * out_stride + column,
                                out_stride);
    if (whole_columns < columns)
        copy_columns(source + whole_columns * column_stride, row_stride, column_stride, whole_rows,
                     columns - whole_columns, out + whole_columns, out_stride);
    for (int64_t row = whole_rows; row < rows; row++)
        copy_row(source + row * row_stride, column_stride, columns, out + row * out_stride);
}

void pack_panel(const float *source, int64_t row_stride, int64_t column_stride, int64_t depth, int columns, int width,
                float *panel)
{
    if (columns < width)
        memset(panel, 0, depth * width * sizeof *panel);
    copy_matrix(source, row_stride, column_stride, depth, columns, panel, width);
}
