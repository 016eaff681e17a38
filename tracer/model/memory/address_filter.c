#include "tracer/model/memory/address_filter.h"

#include "tracer/os/arena.h"

/* A forked child keeps the parent's counts, which costs it only some needless searches. */
struct address_cell address_filter[1 << (FILTER_TOP_BITS - 30)];
uint64_t address_filter_ranges;

/* Only the cells of a page are given back, and only to here: a reader may still be looking at them. */
static FORK_RESET struct address_cell *spare_lines;

static struct address_cell *new_cells(int level)
{
    struct address_cell *cells = level == FILTER_LINES ? spare_lines : NULL;
    if (!cells)
        return arena_alloc(FILTER_CELLS(level) * sizeof *cells);
    spare_lines = cells->finer;
    return cells;
}

/* The part of a run that lies in one cell. */
struct piece {
    struct address_cell *cell;
    struct run run;
    bool is_whole;
};

/* Takes the first piece off `rest`. Addresses that wrap around the top level share its cells. */
static struct piece next_piece(struct address_cell *cells, int level, struct run *rest)
{
    uint64_t bytes = UINT64_C(1) << FILTER_CELL_BITS(level);
    struct run run = {rest->begin, smaller(capped_sum(rest->begin | (bytes - 1), 1), rest->end)};
    rest->begin = run.end;
    return (struct piece){&cells[FILTER_INDEX(run.begin, level)], run,
                          level == FILTER_LINES || run.end - run.begin == bytes};
}

static struct run once_around(struct run run)
{
    return run.begin < run.end && (run.end - run.begin) >> FILTER_TOP_BITS
               ? (struct run){0, UINT64_C(1) << FILTER_TOP_BITS}
               : run;
}

static void count(struct address_cell *cells, int level, struct run rest, int change)
{
    while (rest.begin < rest.end) {
        struct piece piece = next_piece(cells, level, &rest);
        struct address_cell *cell = piece.cell;
        if (!piece.is_whole && !cell->finer)
            STORE(cell->finer, new_cells(level + 1));
        if (piece.is_whole)
            STORE(cell->covering, cell->covering + change);
        else
            count(cell->finer, level + 1, piece.run, change);
        STORE(cell->touching, cell->touching + change);
        if (level + 1 == FILTER_LINES && cell->finer && !cell->touching) {
            STORE(cell->finer->finer, spare_lines);
            spare_lines = cell->finer;
            STORE(cell->finer, NULL);
        }
    }
}

void address_filter_count(struct run run, int change)
{
    STORE(address_filter_ranges, address_filter_ranges + change);
    count(address_filter, 0, once_around(run), change);
}

static bool any_in(struct address_cell *cells, int level, struct run rest)
{
    while (rest.begin < rest.end) {
        struct piece piece = next_piece(cells, level, &rest);
        if (!LOAD(piece.cell->touching))
            continue;
        struct address_cell *finer = piece.is_whole || LOAD(piece.cell->covering) ? NULL : LOAD(piece.cell->finer);
        if (!finer || any_in(finer, level + 1, piece.run))
            return true;
    }
    return false;
}

bool address_filter_search(struct run run)
{
    return any_in(address_filter, 0, once_around(run));
}
