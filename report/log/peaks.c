/* The most bytes that each of the user's lines held at once.
 *
 * The preload counts by call path, and only we know which paths share a line. A line's peak is at least that of each
 * path, and at least what they held together when the process held the most. */
#include "report/formats/wording.h"
#include "report/log/log.h"
#include "report/symbols/names.h"

#include <stdlib.h>
#include <string.h>

void log_note_peaks(struct log *log)
{
    struct table together = {0};
    foreach (entry, &log->sites) {
        struct record_site record;
        memcpy(&record, log->data + (*entry)->offset, sizeof record);
        if (!record.peak_bytes)
            continue;
        struct stack stack = log_stack(log, (*entry)->stack, "", "");
        const struct frame *frame = finding_place(&(struct finding){.stacks = {&stack, 1}});
        const char *place = frame ? frame_location(frame) : intern("an unknown place");
        place = frame && frame->function ? format("%s in %s", place, readable_name(frame->function)) : place;
        uint64_t key = hash_text(hash_text(0, place), (*entry)->row->type);
        uint64_t sum = (uintptr_t)table_get(&together, key) + record.bytes_at_process_peak;
        if (sum)
            table_put(&together, key, (void *)sum);
        report_peak(log->report,
                    (struct peak){place, (*entry)->row->type, sum > record.peak_bytes ? sum : record.peak_bytes});
    }
    table_free(&together);
}
