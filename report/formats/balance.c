#include "report/base/escape.h"
#include "report/formats/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* All annotated types share one pair of functions, so the type has to tell them apart. */
static const char *call_name(const struct balance_row *row, const char *function)
{
    return as_line(starts_with(function, "xpusan_") ? format("%s %s", row->type, function + strlen("xpusan_"))
                                                    : function);
}

static int by_destroyer(const void *a, const void *b)
{
    const struct balance_row *left = a, *right = b;
    int order = strcmp(left->api, right->api);
    order = order ? order : strcmp(left->destroyer, right->destroyer);
    return order ? order : strcmp(left->creator, right->creator);
}

/* Suites grep for the capitals. Handles that were live at a kill, or whose leak is hidden, must not fail them. */
static const char *imbalance_word(const struct report *report)
{
    foreach (finding, &report->findings)
        if ((*finding)->kind == KIND_HANDLE_LEAK && (*finding)->visibility == SHOWN)
            return "LEAK";
    return "live";
}

static void print_peaks(FILE *out, const struct report *report)
{
    peak_list peaks = highest_peaks(report);
    if (peaks.count)
        fputs("Peak bytes held, by creating line\n----------------------------------------------------------\n", out);
    foreach (peak, &peaks)
        fprintf(out, "%15" PRIu64 "  %-8s %s\n", peak->bytes, as_line(peak->type), as_line(peak->place));
    free(peaks.items);
}

void print_balance(FILE *out, const struct report *report)
{
    balance_list rows = {0};
    foreach (row, &report->balance)
        *list_add(&rows) = (struct balance_row){
            (*row)->api,     (*row)->type, call_name(*row, (*row)->creator), call_name(*row, (*row)->destroyer),
            (*row)->created, (*row)->live};
    list_sort(&rows, by_destroyer);
    fputs("Check balance of create/destroy calls\n----------------------------------------------------------\n", out);
    const char *word = imbalance_word(report);
    uint64_t created = 0, live = 0;
    foreach (row, &rows) {
        created += row->created;
        live += row->live;
        fprintf(out, "%30s = %-5" PRIu64, row->creator, row->created);
        if (row + 1 < rows.items + rows.count && row[1].api == row->api && row[1].destroyer == row->destroyer) {
            fputs(" |\n", out);
            continue;
        }
        fprintf(out, " \\--->%30s = %-5" PRIu64, row->destroyer, created - live);
        if (live)
            fprintf(out, " ---> %s = %" PRIu64, word, live);
        fputc('\n', out);
        created = live = 0;
    }
    free(rows.items);
    print_peaks(out, report);
}
