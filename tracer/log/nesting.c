#include "tracer/log/nesting.h"

#include <dlfcn.h>

/* .eh_frame_hdr as every linker writes it: a sorted table of where the functions start, relative to itself. */
struct function_table {
    uint8_t version, frames_encoding, count_encoding, row_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t start, description;
    } rows[];
};
enum { RELATIVE_INT32 = 0x1b, PLAIN_UINT32 = 0x03, TABLE_RELATIVE_INT32 = 0x3b };

/* 0 if that is unknown. */
static uintptr_t function_start(uintptr_t return_address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)(return_address - 1), &found) != 0)
        return 0;
    const struct function_table *table = found.dlfo_eh_frame;
    if (!table || table->version != 1 || table->frames_encoding != RELATIVE_INT32 ||
        table->count_encoding != PLAIN_UINT32 || table->row_encoding != TABLE_RELATIVE_INT32)
        return 0;
    uint32_t low = 0, high = table->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if ((uintptr_t)table + table->rows[middle].start < return_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (uintptr_t)table + table->rows[low - 1].start : 0;
}

static bool same_frame(struct record_frame a, struct record_frame b)
{
    return a.module == b.module && a.offset == b.offset;
}

/* Whether frame `at` of `later` has the callers of the first frame of `earlier`. */
static bool has_same_callers(const struct stack *later, unsigned at, const struct stack *earlier)
{
    unsigned length = later->depth - at;
    if (later->depth == STACK_DEPTH ? length < 2 || length > earlier->depth : length != earlier->depth)
        return false;
    for (unsigned i = 1; i < length; i++)
        if (!same_frame(later->frames[at + i], earlier->frames[i]))
            return false;
    return true;
}

bool stack_is_within(const struct stack *later, const struct stack *earlier)
{
    for (unsigned at = 1; at < later->depth; at++)
        if (has_same_callers(later, at, earlier) && same_frame(later->frames[at], earlier->frames[0]))
            return true;
    return false;
}

bool stack_recurses_in(const struct stack *later, const struct stack *earlier, const void *address)
{
    /* A recursion that fills the stack looks the same at every depth. */
    if (!later->depth || !earlier->depth || later == earlier || !same_frame(later->frames[0], earlier->frames[0]))
        return false;
    struct record_frame first = earlier->frames[0];
    uintptr_t function = function_start((uintptr_t)address), module_base = (uintptr_t)address - first.offset;
    for (unsigned at = 1; function && at < later->depth; at++)
        if (later->frames[at].module == first.module && has_same_callers(later, at, earlier) &&
            function_start(module_base + later->frames[at].offset) == function)
            return true;
    return false;
}
