/* The patterns of suppressions, and an index that finds the few of many patterns that may match a text.
 * A pattern matches anywhere in the text, unless '^' or '$' ties it to an end. '*' stands for any text. */
#ifndef REPORT_FILTERS_PATTERNS_H
#define REPORT_FILTERS_PATTERNS_H
#include "report/base/memory.h"

bool pattern_matches(const char *pattern, const char *text);

/* A zeroed index is empty. */
struct pattern_index {
    struct table starts; /* by the hash of each start of each filed piece */
    LIST(struct filed_piece *) pieces;
    uint64_t searches;
};

void pattern_index_build(struct pattern_index *index, const char *const *patterns, size_t count);
void pattern_index_free(struct pattern_index *index);

/* The positions of all patterns that match the text or its end, among some that do not. The caller frees the items. */
typedef LIST(size_t) position_list;
position_list pattern_candidates(struct pattern_index *index, const char *text);

#endif
