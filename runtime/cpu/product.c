/* A block of B stays in the second-level cache while tiles of A stream past it, and meanwhile the next block is
 * fetched from memory. A is never packed. Each sum is taken in one order, whatever the number of threads. */
#include "runtime/cpu/product.h"

enum { BLOCK_FLOATS = 48 * 1024, FINISHED_TOGETHER = 1024 };
enum { TASKS_PER_WORKER = 12, LEAST_TASK_TILES = 4, LEAST_TASKS_PER_WORKER = 4, LEAST_TASK_PRODUCTS = 1 << 17 };

struct blocking {
    const struct product *product;
    int64_t tiles, panels;
    int64_t bands, row_blocks, column_blocks; /* tasks go through a band's row blocks, for each block of columns */
    int64_t tap_blocks, depth_blocks;         /* one of them is 1, unless there is a tap block for each tap */
};

struct block {
    struct matrix_operands operands;
    int64_t first_tile, end_tile, first_panel, end_panel;
    struct row_request request;
    int64_t depth;
    bool is_first, is_last;
    int64_t to_upcoming; /* from each panel of the block to the panel that will take its place */
};

const float padding_row[MAX_BLOCK_DEPTH] = {0};

struct bounds bounds_of(struct activation activation)
{
    if (activation.function == FUNCTION_CLIP)
        return (struct bounds){activation.b, activation.c};
    return activation.function == FUNCTION_RELU ? (struct bounds){0, NO_BOUNDS.highest} : NO_BOUNDS;
}

void finish_rows(const struct run *run, struct activation activation, const struct matrix_operands *operands,
                 int64_t at, struct result_block block)
{
    if (activation.function == FUNCTION_RELU || activation.function == FUNCTION_CLIP)
        activation.function = FUNCTION_NONE;
    block.out = operands->out + at;
    block.gate = operands->gate ? operands->gate + at : NULL;
    if (activation.function || block.gate)
        activate(run, activation, block);
}

static void multiply_block(const struct blocking *blocking, struct block *block)
{
    const struct product *product = blocking->product;
    const struct cpu_kernels *kernels = product->run->kernels;
    const struct matrix_operands *operands = &block->operands;
    struct row_request *request = &block->request;
    const float *pieces[MAX_BLOCK_TAPS * TILE_ROWS];
    int64_t width = kernels->panel_columns, panel_floats = product->taps * product->depth * width;
    int64_t first_row_of_b = request->tap * product->depth + request->start;
    int64_t first_column = block->first_panel * width;
    struct result_block unfinished = {.stride = product->stride,
                                      .columns = MIN(block->end_panel * width, product->columns) - first_column};
    const float *addend = block->is_first ? operands->residual : operands->out;
    int64_t row_bytes = width * (int64_t)sizeof(float), fetched = 0;
    /* Each tile fetches its share of the upcoming panel. */
    int64_t share = divide_up(row_bytes, block->end_tile - block->first_tile);
    struct tile tile = {
        .a = pieces,
        .taps = request->taps,
        .depth = block->depth,
        .scale = product->run->step->scale,
        .bounds = block->is_last ? bounds_of(product->activation) : NO_BOUNDS,
        .stride = product->stride,
        .upcoming_step = MIN(share, width),
    };
    uintptr_t ahead = block->to_upcoming * sizeof(float);
    int64_t short_rows = product->rows / blocking->tiles, tall_tiles = product->rows % blocking->tiles;
    for (int64_t t = block->first_tile; t < block->end_tile; t++) {
        request->row = t * short_rows + MIN(t, tall_tiles);
        request->rows = tile.rows = (int)(short_rows + (t < tall_tiles));
        product->locate_rows(product, request, pieces);
        for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
            int64_t column = panel * width, at = request->row * product->stride + column;
            tile.b = operands->packed + panel * panel_floats +
                     first_row_of_b * panel_width(kernels, product->columns - column);
            tile.upcoming = (uintptr_t)tile.b + ahead;
            tile.columns = (int)MIN(width, product->columns - column);
            tile.bias = block->is_first && operands->bias ? operands->bias + column : NULL;
            tile.residual = addend ? addend + at : NULL;
            tile.out = operands->out + at;
            kernels->multiply(&tile);
        }
        unfinished.rows += tile.rows;
        if (block->is_last && (unfinished.rows * unfinished.columns >= FINISHED_TOGETHER || t + 1 == block->end_tile)) {
            int64_t first_row = request->row + tile.rows - unfinished.rows;
            finish_rows(product->run, product->activation, operands, first_row * product->stride + first_column,
                        unfinished);
            unfinished.rows = 0;
        }
        ahead += tile.upcoming_step * tile.taps * tile.depth;
        fetched += (int64_t)tile.upcoming_step;
        if (fetched >= row_bytes)
            ahead = tile.upcoming_step = 0;
    }
}

static void multiply_task(void *job, int64_t task, int worker)
{
    (void)worker;
    const struct blocking *blocking = job;
    const struct product *product = blocking->product;
    int64_t width = product->run->kernels->panel_columns, all_row_blocks = blocking->bands * blocking->row_blocks;
    int64_t column_block = task / blocking->row_blocks % blocking->column_blocks;
    int64_t band = task / blocking->row_blocks / blocking->column_blocks, matrix = band / blocking->bands;
    int64_t row_block = band % blocking->bands * blocking->row_blocks + task % blocking->row_blocks;
    struct block block = {
        .operands = product->locate_matrix(product, matrix),
        .first_tile = part_start(blocking->tiles, all_row_blocks, row_block),
        .end_tile = part_start(blocking->tiles, all_row_blocks, row_block + 1),
        .first_panel = part_start(blocking->panels, blocking->column_blocks, column_block),
        .end_panel = part_start(blocking->panels, blocking->column_blocks, column_block + 1),
        .request.matrix = matrix,
    };
    struct row_request *request = &block.request;
    int64_t next_panels = (row_block + 1) % blocking->row_blocks == 0 ? block.end_panel - block.first_panel : 0;
    for (int64_t t = 0; t < blocking->tap_blocks; t++) {
        request->tap = part_start(product->taps, blocking->tap_blocks, t);
        request->taps = part_start(product->taps, blocking->tap_blocks, t + 1) - request->tap;
        for (int64_t d = 0; d < blocking->depth_blocks; d++) {
            request->start = part_start(product->depth, blocking->depth_blocks, d);
            block.depth = part_start(product->depth, blocking->depth_blocks, d + 1) - request->start;
            block.is_first = !t && !d;
            block.is_last = t + 1 == blocking->tap_blocks && d + 1 == blocking->depth_blocks;
            int64_t done = request->tap * product->depth + request->start;
            block.to_upcoming = width * (block.is_last ? next_panels * product->taps * product->depth - done
                                                       : request->taps * block.depth);
            multiply_block(blocking, &block);
        }
    }
}

void run_product(const struct product *product)
{
    const struct run *run = product->run;
    int64_t width = run->kernels->panel_columns;
    struct blocking blocking = {
        .product = product,
        .bands = 1,
        .tiles = divide_up(product->rows, TILE_ROWS),
        .panels = divide_up(product->columns, width),
        .depth_blocks = divide_up(product->depth, MAX_BLOCK_DEPTH),
        .tap_blocks = divide_up(product->taps, MIN(MAX(MAX_BLOCK_DEPTH / product->depth, 1), MAX_BLOCK_TAPS)),
    };
    int64_t depth = divide_up(product->taps, blocking.tap_blocks) * divide_up(product->depth, blocking.depth_blocks);
    blocking.column_blocks = divide_up(blocking.panels, MAX(BLOCK_FLOATS / (depth * width), 1));

    /* More tasks, for the workers to even out. While B is larger than A and the result, workers share out its columns.
     * Otherwise each starts with a band of rows, which the step before has left in its cache. */
    int64_t wanted = run->workers > 1 ? divide_up(TASKS_PER_WORKER * run->workers, product->matrices) : 1;
    int64_t weights = product->taps * product->depth * product->columns,
            most = divide_up(blocking.tiles, LEAST_TASK_TILES);
    wanted =
        (int64_t)MIN((double)wanted, 1 + (double)(blocking.tiles * TILE_ROWS) * (double)weights / LEAST_TASK_PRODUCTS);
    if (weights > product->rows * (product->depth + product->columns)) {
        blocking.column_blocks = MAX(blocking.column_blocks, MIN(wanted, blocking.panels));
        wanted = divide_up(wanted * LEAST_TASKS_PER_WORKER, TASKS_PER_WORKER); /* few rows cannot hide B's fetch */
    } else if (product->matrices == 1) {
        blocking.bands = MIN(MIN(run->workers, wanted), most);
    }
    blocking.row_blocks = MIN(divide_up(wanted, blocking.column_blocks * blocking.bands), most / blocking.bands);
    run_tasks(run, product->matrices * blocking.bands * blocking.column_blocks * blocking.row_blocks, multiply_task,
              &blocking);
}

struct matrix_operands operands_at(const struct run *run, int64_t packed, int64_t bias, int64_t out)
{
    const float *biases = run->in[OPERAND_BIAS];
    const float *fourth = run->in[OPERAND_RESIDUAL] ? (const float *)run->in[OPERAND_RESIDUAL] + out : NULL;
    return (struct matrix_operands){run->packed + packed, biases ? biases + bias : NULL,
                                    run->step->gated ? NULL : fourth, run->step->gated ? fourth : NULL,
                                    (float *)run->out[0] + out};
}
