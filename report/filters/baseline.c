#include "report/filters/baseline.h"

#include "report/base/escape.h"
#include "report/formats/json.h"

#include <string.h>

struct entry {
    const char *source;
    int line;
    bool has_hidden[SEVERITY_ERROR + 1];
};

typedef LIST(struct entry) entry_list;

static bool add_entry(struct baseline *baseline, json_t *finding)
{
    const char *fingerprint = get_text(finding, "fingerprint");
    if (!fingerprint)
        return false;
    entry_list *entries = table_get(&baseline->by_fingerprint, hash_text(0, fingerprint));
    if (!entries)
        table_put(&baseline->by_fingerprint, hash_text(0, fingerprint), entries = allocate(sizeof *entries));
    json_t *location = json_object_get(finding, "location");
    *list_add(entries) = (struct entry){get_text(location, "source"), .line = (int)get_number(location, "line")};
    baseline->unused++;
    return true;
}

static bool add_entries(struct baseline *baseline, json_t *report, const char *path)
{
    json_t *findings = json_object_get(report, "findings"), *finding;
    if (!json_is_array(findings) || !json_is_integer(json_object_get(report, "format")))
        return complain("%s:1: not a report of xpusan --json: it needs \"format\" and a list of \"findings\"", path);
    if (get_number(report, "format") != REPORT_FORMAT)
        return complain("%s:1: has format %lld, and this xpusan reads format %d", path,
                        (long long)get_number(report, "format"), REPORT_FORMAT);
    size_t i;
    json_array_foreach (findings, i, finding)
        if (!add_entry(baseline, finding))
            return complain("%s: finding %zu has no \"fingerprint\"", path, i + 1);
    /* So the report of a run that had a baseline can be the next baseline. */
    json_array_foreach (json_object_get(report, "hidden"), i, finding)
        if (get_text(finding, "hidden_by") == intern(hidden_by(IN_BASELINE)) && !add_entry(baseline, finding))
            return complain("%s: hidden finding %zu has no \"fingerprint\"", path, i + 1);
    return true;
}

bool baseline_load(struct baseline *baseline, const char *path)
{
    json_t *report = load_json(path);
    bool loaded = report && add_entries(baseline, report, path);
    json_decref(report);
    return loaded;
}

bool baseline_take(struct baseline *baseline, const struct finding *finding, enum likeness likeness)
{
    entry_list *entries = table_get(&baseline->by_fingerprint, hash_text(0, finding->fingerprint));
    if (!entries)
        return false;
    const struct stack *stack = finding_stack(finding);
    const char *source = stack ? own_source_line(stack->trace) : NULL;
    source = source ? as_utf8(source) : NULL;
    int line = stack ? finding_place(finding)->line : 0;
    foreach (entry, entries) {
        bool same_text = source && entry->source == source, same_line = entry->line == line;
        const bool alike[LIKENESSES] = {same_text && same_line, same_text, same_line, true};
        if (alike[likeness] && !entry->has_hidden[finding->severity]) {
            baseline->unused -= !entry->has_hidden[SEVERITY_ERROR] && !entry->has_hidden[SEVERITY_WARNING];
            entry->has_hidden[finding->severity] = true;
            return true;
        }
    }
    return false;
}
