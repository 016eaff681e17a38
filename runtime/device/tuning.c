#include "runtime/device/tuning.h"

#include "kernels/device/files.h"
#include "kernels/device/parameters.h"
#include "runtime/base/file.h"
#include "runtime/device/device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 16, MAX_SIZE = 256, MAX_SPEED = 1000000, QUAD_BYTES = 16 };
enum { PRODUCT_DELAY = 7 }; /* its place among the numbers of a line */

int product_items(const struct product_tile *tile)
{
    return tile->rows / tile->item_rows * (tile->columns / tile->item_columns) * tile->slices;
}

int attention_items(const struct attention_tile *tile)
{
    return tile->rows / tile->item_rows * ATTENTION_ITEMS_X;
}

int attention_width(int64_t width)
{
    return width <= 32 ? 32 : width <= 64 ? 64 : width <= 128 ? 128 : 0;
}

static int product_local_bytes(const struct product_tile *tile)
{
    int left = tile->item_rows % 4 ? tile->rows * (tile->depth / 4 + 1) : tile->depth / 4 * (tile->rows + 2);
    int stage = left + tile->depth * tile->columns / 4;
    return QUAD_BYTES * MAX(tile->stages * stage, product_items(tile) * tile->item_rows);
}

static int attention_local_bytes(const struct attention_tile *tile, int width)
{
    return QUAD_BYTES *
           ((tile->rows + tile->keys) * (width / 4 + 1) + tile->rows * (tile->keys / 4 + 1 + ATTENTION_ITEMS_X / 4));
}

/* The busiest compute unit decides. */
static double estimate(const struct device_facts *facts, struct speed speed, int64_t groups, double work_of_group)
{
    return work_of_group * fmax((double)divide_up(groups, facts->units) / speed.full, 1.0 / speed.alone);
}

const struct product_tile *choose_product_tile(const struct tuning *tuning, const struct device_facts *facts,
                                               int64_t matrices, int64_t rows, int64_t columns, int64_t depth)
{
    const struct product_tile *best = NULL;
    double least = INFINITY;
    for (const struct product_tile *tile = tuning->products; tile < tuning->products + tuning->product_count; tile++) {
        int64_t groups = matrices * divide_up(rows, tile->rows) * divide_up(columns, tile->columns);
        double time =
            estimate(facts, tile->speed, groups, (double)(round_up(depth, tile->depth) * tile->rows * tile->columns));
        if (time < least && product_items(tile) <= facts->most_items &&
            product_local_bytes(tile) <= facts->local_bytes) {
            least = time;
            best = tile;
        }
    }
    return best;
}

const struct attention_tile *choose_attention_tile(const struct tuning *tuning, const struct device_facts *facts,
                                                   int64_t heads, int64_t rows, int64_t keys, int width)
{
    const struct attention_tile *best = NULL, *end = tuning->attentions + tuning->attention_count;
    double least = INFINITY;
    for (const struct attention_tile *tile = tuning->attentions; width && tile < end; tile++) {
        double time = estimate(facts, tile->speed, heads * divide_up(rows, tile->rows),
                               (double)(round_up(keys, tile->keys) * tile->rows));
        if (time < least && attention_items(tile) <= facts->most_items &&
            attention_local_bytes(tile, width) <= facts->local_bytes) {
            least = time;
            best = tile;
        }
    }
    return best;
}

static const char spaces[] = " \t\r";

/* The sizes, and then the three numbers that end every line. */
static xgraph_status read_numbers(char **line, int *const *sizes, int count, int *registers, struct speed *speed)
{
    int *const ending[] = {registers, &speed->alone, &speed->full};
    for (int i = 0; i < count + 3; i++) {
        char *word = strtok_r(NULL, spaces, line), *end;
        REQUIRE_ARGUMENT(word, "it has %d numbers, but needs %d", i, count + 3);
        bool may_be_zero = i == count || i == PRODUCT_DELAY;
        long number = strtol(word, &end, 10), least = !may_be_zero, most = i > count ? MAX_SPEED : MAX_SIZE;
        REQUIRE_ARGUMENT(!*end && number >= least && number <= most, "'%s' is not a whole number from %ld to %ld", word,
                         least, most);
        *(i < count ? sizes[i] : ending[i - count]) = (int)number;
    }
    REQUIRE_ARGUMENT(!strtok_r(NULL, spaces, line), "it has more than %d numbers", count + 3);
    return XGRAPH_OK;
}

static xgraph_status read_product(char **line, struct product_tile *tile)
{
    int *const sizes[] = {&tile->rows,         &tile->columns, &tile->depth,  &tile->item_rows,
                          &tile->item_columns, &tile->slices,  &tile->stages, &tile->delay};
    TRY(read_numbers(line, sizes, COUNT_OF(sizes), &tile->registers, &tile->speed));
    REQUIRE_ARGUMENT(tile->rows % tile->item_rows == 0 && tile->columns % tile->item_columns == 0 &&
                         tile->item_columns % 4 == 0,
                     "a work-item's rows and columns must divide the tile's, and its columns be a multiple of 4");
    REQUIRE_ARGUMENT(tile->depth % (4 * tile->slices) == 0 && tile->stages >= 2,
                     "the depth must be a multiple of 4 times the slices, and there must be 2 stages or more");
    REQUIRE_ARGUMENT(tile->delay <= tile->depth / (4 * tile->slices), "the delay is longer than a stage");
    REQUIRE_ARGUMENT(4 * product_items(tile) % tile->depth == 0 && 4 * product_items(tile) % tile->columns == 0,
                     "a quarter of the depth, and of the columns, must divide the %d work-items", product_items(tile));
    return XGRAPH_OK;
}

static xgraph_status read_attention(char **line, struct attention_tile *tile)
{
    int *const sizes[] = {&tile->rows, &tile->keys, &tile->item_rows};
    TRY(read_numbers(line, sizes, COUNT_OF(sizes), &tile->registers, &tile->speed));
    REQUIRE_ARGUMENT(tile->rows % tile->item_rows == 0 && tile->keys % ATTENTION_ITEMS_X == 0,
                     "a work-item's rows must divide the tile's, and the keys be a multiple of %d", ATTENTION_ITEMS_X);
    return XGRAPH_OK;
}

static xgraph_status read_line(char *line, struct tuning *tuning)
{
    const char *kind = strtok_r(strsep(&line, "#"), spaces, &line);
    if (!kind)
        return XGRAPH_OK;
    bool is_product = !strcmp(kind, "product");
    REQUIRE_ARGUMENT(is_product || !strcmp(kind, "attention"), "'%s' is neither 'product' nor 'attention'", kind);
    int *count = is_product ? &tuning->product_count : &tuning->attention_count;
    REQUIRE_ARGUMENT(*count < MAX_TILES, "there are more than %d tiles of this kind", MAX_TILES);
    return is_product ? read_product(&line, &tuning->products[(*count)++])
                      : read_attention(&line, &tuning->attentions[(*count)++]);
}

static xgraph_status read_text(char *text, struct tuning *tuning)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (!strncmp(text, byte_order_mark, strlen(byte_order_mark)))
        text += strlen(byte_order_mark);
    for (int number = 1; text; number++) {
        char *line = text;
        text = strpbrk(line, "\r\n");
        if (text && text[0] == '\r' && text[1] == '\n')
            text++;
        if (text)
            *text++ = '\0';
        TRY_IN(read_line(line, tuning), "line %d", number);
    }
    REQUIRE_ARGUMENT(tuning->product_count + tuning->attention_count, "it lists no tile");
    return XGRAPH_OK;
}

static xgraph_status read_file(const char *path, char text[MAX_FILE_BYTES])
{
    struct file *file;
    TRY(file_open(path, NO_PIPE, &file));
    size_t bytes = file->size;
    xgraph_status status = bytes < MAX_FILE_BYTES ? file_read(file, 0, bytes, text)
                                                  : FAIL(XGRAPH_INVALID_ARGUMENT, "it is too long for a tuning file");
    file_release(file);
    TRY(status);
    REQUIRE_ARGUMENT(strlen(text) == bytes, "it is not UTF-8 text");
    return XGRAPH_OK;
}

xgraph_status tuning_load(const struct device_facts *facts, struct tuning *tuning)
{
    const char *path = secure_getenv("XGRAPH_TUNING");
    char *text = calloc(1, MAX_FILE_BYTES);
    REQUIRE_MEMORY(text);
    xgraph_status status = XGRAPH_OK;
    if (path && *path)
        status = read_file(path, text);
    else
        snprintf(text, MAX_FILE_BYTES, "%s", find_device_file(path = facts->tuning)->start);
    if (!status)
        status = read_text(text, tuning);
    free(text);
    TRY_IN(status, "the tuning file %s", path);
    return XGRAPH_OK;
}
