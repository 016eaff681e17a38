/* The findings of an earlier JSON report. Each one hides at most one error and one warning of this run, as a leak can be
 * the first in one process and the second in another. */
#ifndef REPORT_FILTERS_BASELINE_H
#define REPORT_FILTERS_BASELINE_H
#include "report/model.h"

struct baseline {
    struct table by_fingerprint;
    size_t unused;
};

/* Findings may share a fingerprint. To show the one that is new, pair off the closest matches first. */
enum likeness { SAME_PLACE, SAME_SOURCE_TEXT, SAME_LINE, SAME_FINGERPRINT, LIKENESSES };

/* Complains and returns false if the file is wrong. */
bool baseline_load(struct baseline *baseline, const char *path);

/* Uses up an entry that is at least this like the finding, if there is one. */
bool baseline_take(struct baseline *baseline, const struct finding *finding, enum likeness likeness);

#endif
