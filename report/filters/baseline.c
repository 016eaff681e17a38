#include "report/filters/baseline.h"

#include "report/base/escape.h"
#include "report/fingerprint.h"
#include "report/formats/json.h"

struct entry {
    bool has_hidden[SEVERITY_ERROR + 1];
    bool occurred;
};

/* Version 1 is the former one. Where a whole stack cost too much, it had only the innermost address. */
enum sort { CURRENT, FORMER, FORMER_WITH_SHORT_STACK };

/* What entries are looked up by. */
struct label {
    const char *fingerprint;
    enum sort sort;
    const char *source;
    int line;
};

static const char any_source[] = "";
enum { ANY_LINE = -1 };

/* The entries with one label. */
struct shelf {
    LIST(struct entry *) entries;
    size_t used_up[SEVERITY_ERROR + 1]; /* how many of the first can hide no more of that severity */
    bool all_occurred;
};

static uint64_t key_of(struct label label)
{
    uint64_t key = hash_number(hash_text(0, label.fingerprint), label.sort);
    return hash_number(hash_number(key, (uintptr_t)label.source), label.line);
}

static struct label widened(struct label label, enum likeness likeness)
{
    label.source = likeness == SAME_PLACE || likeness == SAME_SOURCE_TEXT ? label.source : any_source;
    label.line = likeness == SAME_PLACE || likeness == SAME_LINE ? label.line : ANY_LINE;
    return label;
}

static void shelve(struct baseline *baseline, struct label label, struct entry *entry)
{
    struct shelf *shelf = table_get(&baseline->shelves, key_of(label));
    if (!shelf)
        table_put(&baseline->shelves, key_of(label), shelf = allocate(sizeof *shelf));
    *list_add(&shelf->entries) = entry;
}

static bool has_short_stack(const json_t *finding)
{
    size_t i;
    json_t *stack;
    json_array_foreach (json_object_get(finding, "stacks"), i, stack) {
        json_t *frames = json_object_get(stack, "frames"), *last = json_array_get(frames, json_array_size(frames) - 1);
        if (last && get_number(last, "offset") == get_number(json_array_get(frames, 0), "offset"))
            return true;
    }
    return false;
}

static bool add_entry(struct baseline *baseline, json_t *finding)
{
    json_t *places = json_object_get(finding, "places"), *place; /* of a library's warning */
    size_t i;
    json_array_foreach (places, i, place)
        if (!add_entry(baseline, place))
            return false;
    if (json_array_size(places))
        return true;
    json_t *location = json_object_get(finding, "location");
    struct label label = {get_text(finding, "fingerprint"),
                          json_object_get(finding, "fingerprint_version") ? CURRENT : FORMER,
                          get_text(location, "source"), (int)get_number(location, "line")};
    if (!label.fingerprint)
        return false;
    struct entry *entry = allocate(sizeof *entry);
    for (int likeness = 0; likeness <= SAME_FINGERPRINT; likeness++)
        shelve(baseline, widened(label, likeness), entry);
    if (label.sort == FORMER && has_short_stack(finding)) {
        shelve(baseline, (struct label){label.fingerprint, FORMER_WITH_SHORT_STACK, any_source, ANY_LINE}, entry);
        baseline->has_short_stacks = true;
    }
    baseline->digest = hash_text(baseline->digest, label.fingerprint);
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

static bool is_unused(const struct entry *entry)
{
    return !entry->has_hidden[SEVERITY_ERROR] && !entry->has_hidden[SEVERITY_WARNING];
}

static void note_occurred(struct baseline *baseline, struct entry *entry)
{
    baseline->unused -= !entry->occurred;
    entry->occurred = true;
}

/* With `wholly`, the entry must be unused, and hides nothing else afterwards. */
static bool take(struct baseline *baseline, struct label label, enum severity severity, bool wholly)
{
    struct shelf *shelf = table_get(&baseline->shelves, key_of(label));
    while (shelf && shelf->used_up[severity] < shelf->entries.count) {
        struct entry *entry = shelf->entries.items[shelf->used_up[severity]++];
        if (wholly ? !is_unused(entry) : entry->has_hidden[severity])
            continue;
        note_occurred(baseline, entry);
        entry->has_hidden[severity] = true;
        entry->has_hidden[!severity] |= wholly;
        return true;
    }
    return false;
}

static bool take_alike(struct baseline *baseline, struct label label, enum severity severity, enum likeness likeness)
{
    label = widened(label, likeness);
    return label.source && take(baseline, label, severity, false);
}

static struct label label_of(const struct finding *finding, const char *fingerprint, enum sort sort)
{
    const struct stack *stack = finding_stack(finding);
    const char *source = stack ? own_source_line(stack->trace) : NULL;
    return (struct label){fingerprint, sort, source ? as_utf8(source) : NULL, stack ? finding_place(finding)->line : 0};
}

/* The rules on severity have changed since version 1. On another line, it is more likely a new fault. */
static bool take_other_severity(struct baseline *baseline, const struct finding *finding)
{
    enum severity severity = finding->severity;
    struct label label = label_of(finding, former_fingerprint(&finding->former, !severity, 0), FORMER);
    struct label sourceless = {label.fingerprint, FORMER, NULL, ANY_LINE};
    return label.fingerprint != finding->former.fingerprint &&
           (take(baseline, widened(label, SAME_SOURCE_TEXT), severity, true) ||
            take(baseline, widened(label, SAME_LINE), severity, true) || take(baseline, sourceless, severity, true));
}

/* Any of the stacks may have been short then, and a cycle of locks may now begin elsewhere, so each choice is tried. */
static bool take_with_shorter_stacks(struct baseline *baseline, const struct finding *finding)
{
    enum { MOST_CHOICES = 1 << 10 };
    unsigned choices = 1;
    foreach (stack, &finding->former.parties)
        choices <<= stack->shortened != stack->whole && choices < MOST_CHOICES;
    for (unsigned shortened = 1; shortened < choices; shortened++) {
        for (int severity = SEVERITY_WARNING; severity <= SEVERITY_ERROR; severity++) {
            struct label label = {former_fingerprint(&finding->former, severity, shortened), FORMER_WITH_SHORT_STACK,
                                  any_source, ANY_LINE};
            if (take(baseline, label, finding->severity, true))
                return true;
        }
    }
    return false;
}

/* Version 1 had an entry for each way that the interpreter took to one line. They are all one finding now. */
static void note_all_occurred(struct baseline *baseline, const char *fingerprint)
{
    struct shelf *shelf =
        table_get(&baseline->shelves, key_of((struct label){fingerprint, FORMER, any_source, ANY_LINE}));
    if (!shelf || shelf->all_occurred)
        return;
    shelf->all_occurred = true;
    foreach (entry, &shelf->entries)
        note_occurred(baseline, *entry);
}

/* Version 1 took findings with the same native stacks for one. Within a process, it did so whatever they were about,
 * except for leaks. */
static bool take_former(struct baseline *baseline, const struct finding *finding, enum likeness likeness)
{
    const struct former_view *former = &finding->former;
    bool by_process = finding->kind != KIND_HANDLE_LEAK && finding->origins.count;
    uint64_t anywhere = hash_text(former->native_places, former->fingerprint);
    uint64_t in_process = by_process ? hash_number(former->native_places, finding->origins.items->pid) : anywhere;
    bool taken = table_get(&baseline->hidden, anywhere) || table_get(&baseline->hidden, in_process);
    if (!taken && likeness <= SAME_FINGERPRINT)
        taken = take_alike(baseline, label_of(finding, former->fingerprint, FORMER), finding->severity, likeness);
    else if (!taken && likeness == OTHER_SEVERITY && !former->is_all)
        taken = take_other_severity(baseline, finding);
    else if (!taken && likeness == LONGER_STACKS && baseline->has_short_stacks)
        taken = take_with_shorter_stacks(baseline, finding);
    if (taken && former->native_places) {
        table_put(&baseline->hidden, anywhere, baseline);
        table_put(&baseline->hidden, in_process, baseline);
        note_all_occurred(baseline, former->fingerprint);
    }
    baseline->blunt +=
        taken && (former->native_places || former->fingerprint != finding->fingerprint || likeness > SAME_FINGERPRINT);
    return taken;
}

bool baseline_take(struct baseline *baseline, const struct finding *finding, enum likeness likeness)
{
    if (!baseline->shelves.count)
        return false;
    bool taken = table_get(&baseline->hidden, finding->identity) ||
                 (likeness <= SAME_FINGERPRINT && take_alike(baseline, label_of(finding, finding->fingerprint, CURRENT),
                                                             finding->severity, likeness)) ||
                 take_former(baseline, finding, likeness);
    if (taken)
        table_put(&baseline->hidden, finding->identity, baseline);
    return taken;
}
