#include "report/formats/families.h"

#include "report/formats/wording.h"

#include <stdlib.h>

/* Where the function is not known, a finding stands alone. */
static uint64_t family_key(const struct finding *finding)
{
    const struct frame *place = finding_place(finding);
    if (!place || !place->function || finding->keeper)
        return finding->identity;
    uint64_t key = hash_number(hash_number(0, finding->kind), finding->severity);
    return hash_text(hash_text(key, qualified_function(place)), place->file ? frame_path(place) : place->module);
}

family_list families_of(const struct report *report)
{
    family_list families = {0};
    struct table numbers = {0};
    foreach (finding, &report->findings) {
        if ((*finding)->visibility != SHOWN)
            continue;
        uint64_t key = family_key(*finding);
        if (!table_get(&numbers, key)) {
            list_add(&families);
            table_put(&numbers, key, (void *)families.count);
        }
        struct family *family = &families.items[(uintptr_t)table_get(&numbers, key) - 1];
        *list_add(&family->members) = *finding;
    }
    table_free(&numbers);
    return families;
}

void families_free(family_list *families)
{
    foreach (family, families)
        free(family->members.items);
    free(families->items);
}

/* The user's next frame after `frame`, or NULL. */
static const struct frame *own_caller(const struct backtrace *trace, const struct frame *frame)
{
    while (++frame < trace->frames.items + trace->frames.count)
        if (!frame->system)
            return frame;
    return NULL;
}

const char *place_in_family(const struct family *family, const struct finding *member)
{
    const struct finding *first = *family->members.items;
    const struct frame *place = finding_place(member), *ours = place, *theirs = finding_place(first);
    if (!place)
        return "";
    while (ours && theirs && frame_location(ours) == frame_location(theirs)) {
        ours = own_caller(finding_stack(member)->trace, ours);
        theirs = own_caller(finding_stack(first)->trace, theirs);
    }
    return ours && ours != place ? format("%s, called from %s", frame_location(place), frame_location(ours))
                                 : frame_location(place);
}
