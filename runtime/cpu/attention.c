/* Attention without the matrix of scores: a worker packs one head's keys and values, and then takes a few rows at a
 * time through both products and the softmax, all within its own cache. */
#include "runtime/cpu/steps.h"

#include <string.h>

enum { OPERAND_QUERIES, OPERAND_KEYS, OPERAND_VALUES };
enum { TILES_TOGETHER = 4, TASKS_PER_WORKER = 12 };

struct attention {
    const struct run *run;
    int64_t rows, depth, keys, width;
    int64_t padded_keys, padded_width;
    int64_t tiles, row_blocks;
    int64_t packed_head[MAX_WORKERS]; /* plus one */
};

struct head {
    const float *queries, *mask;
    float *out;
    float *keys, *values, *scores; /* the worker's own */
};

static void measure(const struct run *run, struct attention *attention)
{
    const struct view *in = run->step->in;
    int lanes = run->kernels->lanes;
    *attention = (struct attention){
        .run = run, .rows = in[0].dims[2], .depth = in[0].dims[3], .keys = in[1].dims[3], .width = in[2].dims[3]};
    attention->padded_keys = round_up(attention->keys, lanes);
    attention->padded_width = round_up(attention->width, lanes);
    attention->tiles = divide_up(attention->rows, TILE_ROWS);
}

static size_t worker_bytes(const struct attention *attention)
{
    int64_t floats = attention->padded_keys * (attention->depth + TILES_TOGETHER * TILE_ROWS) +
                     attention->keys * attention->padded_width;
    return round_up(floats * (int64_t)sizeof(float), MEMORY_ALIGNMENT);
}

size_t attention_workspace(const struct run *run)
{
    struct attention attention;
    measure(run, &attention);
    return run->workers * worker_bytes(&attention);
}

static const float *operand_of_head(const struct run *run, int operand, int64_t head)
{
    return run->in[operand] ? (const float *)run->in[operand] + view_position(&run->step->in[operand], 2, head) : NULL;
}

static void pack_head(const struct run *run, int operand, int64_t head, float *packed)
{
    const struct view *view = &run->step->in[operand];
    const float *source = operand_of_head(run, operand, head);
    for (int64_t column = 0; column < view->dims[3]; column += run->kernels->panel_columns) {
        int width = panel_width(run->kernels, view->dims[3] - column);
        pack_panel(source + column * view->strides[3], view->strides[2], view->strides[3], view->dims[2],
                   (int)MIN(width, view->dims[3] - column), width, packed + column * view->dims[2]);
    }
}

/* The rows that go through together, tile by tile. */
struct rows {
    int tiles;
    int64_t bounds[TILES_TOGETHER + 1];
    int64_t seen[TILES_TOGETHER]; /* the mask hides all later keys from the tile, as a causal one does */
};

/* One panel at a time. `a` and `tile.out` start at the first row. Keys are the columns if `scoring`, or else the depth. */
static void multiply_rows(const struct cpu_kernels *kernels, struct tile tile, const float *a, int64_t a_stride,
                          const struct rows *rows, int64_t columns, bool scoring)
{
    const float *pieces[TILE_ROWS], *packed = tile.b;
    float *out = tile.out;
    int64_t depth = tile.depth;
    tile.a = pieces;
    tile.taps = 1;
    tile.bounds = NO_BOUNDS;
    tile.upcoming = (uintptr_t)packed;
    for (int64_t column = 0; column < columns; column += kernels->panel_columns) {
        tile.b = packed + column * depth;
        tile.columns = (int)MIN(kernels->panel_columns, columns - column);
        for (int t = 0; t < rows->tiles; t++) {
            int64_t row = rows->bounds[t] - rows->bounds[0];
            tile.rows = (int)(rows->bounds[t + 1] - rows->bounds[t]);
            tile.depth = scoring ? depth : rows->seen[t];
            for (int i = 0; i < tile.rows; i++)
                pieces[i] = a + (row + i) * a_stride;
            tile.out = out + row * tile.stride + column;
            if (!scoring || column < rows->seen[t])
                kernels->multiply(&tile);
        }
    }
}

/* A row that is hidden altogether still has a softmax over all its keys. */
static int64_t keys_seen(const struct attention *attention, const struct head *head, int64_t first, int64_t end)
{
    const int64_t *strides = attention->run->step->in[OPERAND_MASK].strides;
    int64_t most = head->mask && strides[3] == 1 ? 0 : attention->keys;
    for (int64_t row = end - 1; row >= first && most < attention->keys; row--) {
        int64_t seen = attention->run->kernels->visible_end(head->mask + row * strides[2], attention->keys);
        most = MAX(most, seen ? seen : attention->keys);
    }
    return MIN(round_up(most, attention->run->kernels->lanes), attention->keys);
}

static void weigh(const struct attention *attention, const struct head *head, float *scores, int64_t first, int64_t end,
                  int64_t keys)
{
    const struct run *run = attention->run;
    const int64_t *strides = run->step->in[OPERAND_MASK].strides, stride = attention->padded_keys;
    if (head->mask && strides[3] == 1) {
        struct map_input x = {scores, stride, false}, mask = {head->mask + first * strides[2], strides[2], false};
        run->kernels->map(FUNCTION_ADD, &(struct mapping){{x, mask, mask}, scores, stride, end - first, keys});
    }
    for (int64_t row = first; row < end; row++, scores += stride) {
        for (int64_t key = 0; head->mask && strides[3] != 1 && key < keys; key++)
            scores[key] += head->mask[row * strides[2] + key * strides[3]];
        if (!run->kernels->softmax(scores, scores, keys) && run->step->nan_to_zero)
            memset(scores, 0, keys * sizeof *scores);
    }
}

static void attend(const struct attention *attention, const struct head *head, struct rows *rows)
{
    const struct step *step = attention->run->step;
    const struct cpu_kernels *kernels = attention->run->kernels;
    const int64_t *bounds = rows->bounds, stride = attention->padded_keys;
    int64_t query_stride = step->in[OPERAND_QUERIES].strides[2], out_stride = step->out[0].strides[2];
    for (int t = 0; t < rows->tiles; t++)
        rows->seen[t] = keys_seen(attention, head, bounds[t], bounds[t + 1]);
    struct tile scoring = {
        .b = head->keys, .depth = attention->depth, .scale = step->scale, .out = head->scores, .stride = stride};
    multiply_rows(kernels, scoring, head->queries + bounds[0] * query_stride, query_stride, rows, stride, true);
    for (int t = 0; t < rows->tiles; t++)
        weigh(attention, head, head->scores + (bounds[t] - bounds[0]) * stride, bounds[t], bounds[t + 1],
              rows->seen[t]);
    struct tile mixing = {.b = head->values,
                          .depth = attention->keys,
                          .scale = 1,
                          .out = head->out + bounds[0] * out_stride,
                          .stride = out_stride};
    multiply_rows(kernels, mixing, head->scores, stride, rows, attention->width, false);
}

static void attention_task(void *job, int64_t task, int worker)
{
    struct attention *attention = job;
    const struct run *run = attention->run;
    int64_t index = task / attention->row_blocks, block = task % attention->row_blocks;
    int64_t shared = index / run->step->groups;
    struct head head = {
        .queries = operand_of_head(run, OPERAND_QUERIES, index),
        .mask = operand_of_head(run, OPERAND_MASK, index),
        .out = (float *)run->out[0] + view_position(run->step->out, 2, index),
        .keys = (float *)(run->workspace + worker * worker_bytes(attention)),
    };
    head.values = head.keys + attention->padded_keys * attention->depth;
    head.scores = head.values + attention->keys * attention->padded_width;
    if (attention->packed_head[worker] != shared + 1) {
        attention->packed_head[worker] = shared + 1;
        pack_head(run, OPERAND_KEYS, shared, head.keys);
        pack_head(run, OPERAND_VALUES, shared, head.values);
    }
    int64_t end = part_start(attention->tiles, attention->row_blocks, block + 1);
    for (int64_t tile = part_start(attention->tiles, attention->row_blocks, block); tile < end;
         tile += TILES_TOGETHER) {
        struct rows rows = {.tiles = (int)MIN(TILES_TOGETHER, end - tile)};
        for (int i = 0; i <= rows.tiles; i++)
            rows.bounds[i] = part_start(attention->rows, attention->tiles, tile + i);
        attend(attention, &head, &rows);
    }
}

xgraph_status run_attention(const struct run *run)
{
    struct attention attention;
    measure(run, &attention);
    int64_t heads = shape_count(2, run->step->out[0].dims);
    attention.row_blocks =
        MIN(divide_up(TASKS_PER_WORKER * run->workers, heads), divide_up(attention.tiles, TILES_TOGETHER));
    run_tasks(run, heads * attention.row_blocks, attention_task, &attention);
    return XGRAPH_OK;
}
