/* Findings of one kind and severity from one function. The text and the page show the first whole, and fold the others. */
#ifndef REPORT_FORMATS_FAMILIES_H
#define REPORT_FORMATS_FAMILIES_H
#include "report/model.h"

struct family {
    LIST(struct finding *) members;
};

typedef LIST(struct family) family_list;

/* Of the findings that are shown, in the order in which they came. */
family_list families_of(const struct report *report);
void families_free(family_list *families);

/* Where a member is. If that is the first's line too, the caller that tells them apart follows. */
const char *place_in_family(const struct family *family, const struct finding *member);

#endif
