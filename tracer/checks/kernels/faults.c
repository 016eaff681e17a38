/* Makes findings of the faults that a twin has written down. A wild pointer may have damaged them. */
#include "tracer/checks/kernels/watch.h"

enum { MOST_KERNEL_FRAMES = 16 };

static const struct twin_site *site_at(const struct watch *watch, uint32_t site)
{
    return TWIN_AT(struct twin_site, watch->reply, watch->twin->sites) + site;
}

static struct place place_of_site(const struct watch *watch, uint32_t site)
{
    struct record_frame frames[MOST_KERNEL_FRAMES];
    unsigned depth = smaller(site_at(watch, site)->depth, MOST_KERNEL_FRAMES);
    const struct twin_frame *frame = TWIN_AT(struct twin_frame, watch->reply, site_at(watch, site)->frames);
    for (unsigned i = 0; i < depth; i++, frame++)
        frames[i] =
            source_frame(&(struct source_line){LANGUAGE_KERNEL, frame->line, twin_text(watch->reply, frame->function),
                                               twin_text(watch->reply, frame->file)},
                         true);
    return place_of_stack(stack_mix(NULL, frames, depth, 0));
}

struct finding *watch_begin_finding(const struct watch *watch, enum finding_kind kind, enum severity severity,
                                    uint32_t site, uint32_t other_site)
{
    struct place own = place_of_site(watch, site), other = other_site ? place_of_site(watch, other_site) : NOWHERE;
    bool swaps = other.bits > own.bits; /* which of two came first is chance */
    return finding_begin_asked_for(kind, severity, watch->origin.api->name, swaps ? other : own, swaps ? own : other);
}

static void add_site(struct finding *finding, const struct watch *watch, const char *role, uint32_t site)
{
    finding_part(finding, role, place_of_site(watch, site), RECORD_NO_THREAD,
                 FACT("excerpt", twin_text(watch->reply, site_at(watch, site)->excerpt)),
                 FACT("excerpt_line", site_at(watch, site)->excerpt_line));
}

void watch_add_places(struct finding *finding, const struct watch *watch, const char *role, uint32_t site)
{
    add_site(finding, watch, role, site);
    finding_add_command(finding, "enqueued", &watch->origin);
}

/* "5", "(5, 2)" */
static struct name item_name(const struct watch *watch, uint64_t item)
{
    unsigned long long id[3];
    uint64_t group = item >> XS_ITEM_BITS, index = item & ((1 << XS_ITEM_BITS) - 1);
    for (int axis = 0; axis < 3; axis++) {
        uint64_t size = larger(watch->results->group_size[axis], 1),
                 groups = larger((watch->global_size[axis] + size - 1) / size, 1);
        id[axis] = watch->global_offset[axis] + group % groups * size + index % size;
        group /= groups;
        index /= size;
    }
    return name_printf(watch->dimensions == 1   ? "%llu"
                       : watch->dimensions == 2 ? "(%llu, %llu)"
                                                : "(%llu, %llu, %llu)",
                       id[0], id[1], id[2]);
}

static const char *action_name(const struct twin_site *site)
{
    return site->action == TWIN_READS ? "reads" : site->action == TWIN_WRITES ? "writes" : "updates";
}

static void add_access(struct finding *finding, const struct watch *watch, uint32_t number,
                       const struct xs_fault *fault)
{
    static const char *const spaces[] = {"private", "global", "constant", "local", ""};
    const struct twin_site *site = site_at(watch, number);
    bool is_pointer = site->parameter != TWIN_NO_PARAMETER && site->space != TWIN_PRIVATE;
    const struct watched *argument = is_pointer ? &watch->arguments[site->parameter] : NULL;
    struct object *memory = argument ? object_recall(argument->object) : NULL;
    const char *name = twin_text(watch->reply, site->object);
    struct name target = site->parameter != TWIN_NO_PARAMETER
                             ? name_printf(*name ? "argument %d (%s)" : "argument %d", site->parameter, name)
                         : site->object ? name_printf("the %s array%s%s", spaces[site->space], *name ? " " : "", name)
                                        : name_printf("a pointer");
    int64_t lead = argument ? (int64_t)argument->words[XS_LEAD] : 0;
    uint64_t size = argument ? argument->words[XS_BYTES] : site->object_bytes;
    finding_facts(finding, FACT("kernel", watch->origin.signature->name), FACT("target", target.text),
                  FACT("does", action_name(site)), FACT("bytes", site->bytes),
                  FACT("offset", (int64_t)fault->offset - lead), FACT("is_before", fault->offset < 0),
                  FACT("lead", lead), FACT("size", size), FACT("is_null", !size && (argument || !site->object)),
                  OBJECT_FACT("memory", memory), FACT("space", spaces[site->space]),
                  FACT("item", item_name(watch, fault->item).text));
}

static void report_access(const struct watch *watch, const struct xs_fault *fault, uint32_t site,
                          enum finding_kind kind, enum severity severity, const char *rule)
{
    struct finding *finding = watch_begin_finding(watch, kind, severity, site, 0);
    if (!finding)
        return;
    finding_rule(finding, rule);
    add_access(finding, watch, site, fault);
    watch_add_places(finding, watch, "accessed/in-kernel", site);
    finding_end(finding);
}

static void report_race(const struct watch *watch, const struct xs_fault *fault, uint32_t site)
{
    uint32_t other = fault->other_site == XS_LAST_SHADOW_SITE ? 0 : fault->other_site;
    struct finding *finding = watch_begin_finding(watch, KIND_KERNEL_RACE, SEVERITY_ERROR, site, other);
    if (!finding)
        return;
    struct name other_item = fault->other_item == fault->item ? (struct name){""} : item_name(watch, fault->other_item);
    finding_rule(finding, "items-unordered",
                 FACT("other_does", other ? action_name(site_at(watch, other)) : "accesses"),
                 FACT("other_item", other_item.text),
                 FACT("groups_differ", (fault->item ^ fault->other_item) >> XS_ITEM_BITS != 0));
    add_access(finding, watch, site, fault);
    watch_add_places(finding, watch, "accessed/in-kernel", site);
    if (other)
        add_site(finding, watch, "previous/other-item", other);
    finding_end(finding);
}

static void report_divergence(const struct watch *watch, const struct xs_fault *fault, uint32_t site)
{
    struct finding *finding =
        watch_begin_finding(watch, KIND_BARRIER_DIVERGENCE, SEVERITY_ERROR, site, fault->other_site);
    if (!finding)
        return;
    finding_rule(finding, "barrier-missed", FACT("kernel", watch->origin.signature->name),
                 FACT("item", item_name(watch, fault->item).text), FACT("waits_elsewhere", fault->other_site != 0));
    watch_add_places(finding, watch, "waited/at-barrier", site);
    if (fault->other_site)
        add_site(finding, watch, "waited/at-other-barrier", fault->other_site);
    finding_end(finding);
}

static uint32_t faulting_site(const struct xs_fault *fault)
{
    return fault->tag & ((1 << XS_SITE_BITS) - 1);
}

static enum xs_fault_kind kind_of(const struct watch *watch, const struct xs_fault *fault)
{
    bool is_sound = faulting_site(fault) < watch->twin->site_count && fault->other_site < watch->twin->site_count;
    return is_sound ? fault->tag >> XS_SITE_BITS : XS_NO_FAULT;
}

/* The one at the earliest site. */
static const struct xs_fault *find_fault(const struct watch *watch, enum xs_fault_kind kind)
{
    const struct xs_fault *first = NULL;
    for (const struct xs_fault *fault = watch->results->faults; fault < watch->results->faults + XS_FAULTS; fault++)
        if (kind_of(watch, fault) == kind && (!first || fault->tag < first->tag))
            first = fault;
    return first;
}

/* After one of these the kernel has run on with other values, or in another order, than it would have. */
static bool has_gone_astray(const struct watch *watch)
{
    return find_fault(watch, XS_OUTSIDE) || find_fault(watch, XS_DIVERGENCE);
}

bool watch_is_precise(const struct watch *watch)
{
    return LOAD(watch->has_arrived) && !has_gone_astray(watch) && !find_fault(watch, XS_MISALIGNED);
}

static void report_stale(const struct watch *watch, const struct xs_fault *fault)
{
    if (fault->offset == (1 << XS_STALE_OFFSET_BITS) - 1)
        fault = find_fault(watch, XS_STALE_COPY);
    if (fault)
        report_access(watch, fault, faulting_site(fault), KIND_UNINITIALIZED_READ, SEVERITY_WARNING, "local-unwritten");
}

static void note_limits(const struct watch *watch)
{
    const struct xs_fault *misaligned = find_fault(watch, XS_MISALIGNED);
    if (misaligned)
        note_unchecked(
            place_of_site(watch, faulting_site(misaligned)), NOWHERE,
            "%s makes an access that is not aligned as its type says, so only its bounds and barriers were checked",
            command_name(&watch->origin).text);
    if (find_fault(watch, XS_TOO_MANY_GROUPS))
        note_unchecked(NOWHERE, NOWHERE, "%s has too many work-groups, and was not checked for races in global memory",
                       command_name(&watch->origin).text);
}

void watch_report_faults(const struct watch *watch)
{
    bool is_precise = watch_is_precise(watch), has_race = is_precise && find_fault(watch, XS_RACE);
    const struct xs_fault *divergence = find_fault(watch, XS_DIVERGENCE);
    for (const struct xs_fault *fault = watch->results->faults; fault < watch->results->faults + XS_FAULTS; fault++) {
        enum xs_fault_kind kind = kind_of(watch, fault);
        if (kind == XS_OUTSIDE)
            report_access(watch, fault, faulting_site(fault), KIND_OUT_OF_BOUNDS, SEVERITY_ERROR, "kernel-outside");
        else if (kind == XS_RACE && is_precise)
            report_race(watch, fault, faulting_site(fault));
        else if (kind == XS_STALE && is_precise && !has_race)
            report_stale(watch, fault);
        else if (kind == XS_WRITE_ONLY_READ && is_precise)
            report_access(watch, fault, faulting_site(fault), KIND_UNINITIALIZED_READ, SEVERITY_WARNING,
                          "write-only-read");
    }
    if (divergence) /* the later ones follow from it */
        report_divergence(watch, divergence, faulting_site(divergence));
    note_limits(watch);
}
