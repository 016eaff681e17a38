/* The tiles that a device may use for products and attention, and the choice among them. docs/xgraph-devices.md
 * describes the files that list them. Any thread may call. */
#ifndef RUNTIME_DEVICE_TUNING_H
#define RUNTIME_DEVICE_TUNING_H
#include "runtime/device/driver.h"

enum { MAX_TILES = 16 };

/* GFLOP/s of one compute unit: with a single group on it, and with many. */
struct speed {
    int alone, full;
};

struct product_tile {
    int rows, columns, depth, item_rows, item_columns, slices, stages, delay, registers;
    struct speed speed;
};

struct attention_tile {
    int rows, keys, item_rows, registers;
    struct speed speed;
};

struct tuning {
    struct product_tile products[MAX_TILES];
    struct attention_tile attentions[MAX_TILES];
    int product_count, attention_count;
};

/* Reads the file that XGRAPH_TUNING names, or else that of the device's class. */
xgraph_status tuning_load(const struct device_facts *facts, struct tuning *tuning);

int product_items(const struct product_tile *tile);
int attention_items(const struct attention_tile *tile);
/* The width of head that attention.cl is built for, or 0 if it is too wide. */
int attention_width(int64_t width);

/* Both give the tile that should be fastest, or NULL if none fits the device. */
const struct product_tile *choose_product_tile(const struct tuning *tuning, const struct device_facts *facts,
                                               int64_t matrices, int64_t rows, int64_t columns, int64_t depth);
const struct attention_tile *choose_attention_tile(const struct tuning *tuning, const struct device_facts *facts,
                                                   int64_t heads, int64_t rows, int64_t keys, int width);

#endif
