/* The blocked loops around the matrix micro-kernel, shared by products and convolutions. For runtime/cpu/ only. */
#ifndef RUNTIME_CPU_PRODUCT_H
#define RUNTIME_CPU_PRODUCT_H
#include "runtime/cpu/steps.h"

enum { MAX_BLOCK_DEPTH = 1024, MAX_BLOCK_TAPS = 32 };

/* Zeros, for a piece of a row that lies outside an image. */
extern const float padding_row[MAX_BLOCK_DEPTH];

/* Part of the rows of A: for each of some taps, the elements from `start` on. */
struct row_request {
    int64_t matrix, row, tap, taps, start;
    int rows;
};

/* Where one matrix of a batch has its other operands. */
struct matrix_operands {
    const float *packed, *bias, *residual, *gate;
    float *out;
};

/* out = activation(scale * A x B + bias + residual) * gate for each matrix, with the scale of `run`'s step. */
struct product {
    const struct run *run;
    int64_t matrices, rows, columns, taps, depth;
    int64_t stride; /* between the rows of the output */
    struct activation activation;
    /* Fills in `pieces`, as for struct tile. */
    void (*locate_rows)(const struct product *product, const struct row_request *request, const float **pieces);
    struct matrix_operands (*locate_matrix)(const struct product *product, int64_t matrix);
};

void run_product(const struct product *product);

/* The kernels apply these themselves. */
struct bounds bounds_of(struct activation activation);
/* Applies any other activation, and the gate. The block starts at element `at`. */
void finish_rows(const struct run *run, struct activation activation, const struct matrix_operands *operands,
                 int64_t at, struct result_block block);

/* The step's own operands, at these offsets in elements. */
struct matrix_operands operands_at(const struct run *run, int64_t packed, int64_t bias, int64_t out);

#endif
