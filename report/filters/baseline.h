/* The findings of an earlier JSON report. Each one hides at most one error and one warning of this run, as a leak can be
 * the first in one process and the second in another. */
#ifndef REPORT_FILTERS_BASELINE_H
#define REPORT_FILTERS_BASELINE_H
#include "report/model.h"

struct baseline {
    struct table shelves;
    struct table hidden; /* the identities and repeat keys of what it has hidden */
    uint64_t digest;     /* of its entries */
    bool has_short_stacks;
    size_t unused;
    size_t blunt; /* findings that an entry of version 1 hid, and that a new entry would match more narrowly */
};

/* Findings may share a fingerprint. To show the one that is new, pair off the closest matches first. */
enum likeness {
    SAME_PLACE,
    SAME_SOURCE_TEXT,
    SAME_LINE,
    SAME_FINGERPRINT,
    OTHER_SEVERITY,
    LONGER_STACKS,
    REPEAT,
    LIKENESSES
};

/* Complains and returns false if the file is wrong. */
bool baseline_load(struct baseline *baseline, const char *path);

/* Uses up an entry that is at least this like the finding, if there is one. A finding keeps the entry that it took. */
bool baseline_take(struct baseline *baseline, const struct finding *finding, enum likeness likeness);

#endif
