/* Memory belongs to a command until the program has seen that complete: the host may not change a source, nor
 * have a destination copied. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/limits.h"
#include "tracer/os/mappings.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

ALWAYS_INLINE uint64_t with_word_at(uint64_t sum, uint64_t address)
{
    uint64_t word;
    __builtin_memcpy(&word, (const void *)address, sizeof word);
    sum = hash_word(sum ^ word);
    __asm__("" : "+r"(sum)); /* else gcc takes vectors, which have no such multiplication */
    return sum;
}

/* Four sums side by side keep the multiplier busy. */
static uint64_t sum_run(uint64_t sum, struct run run)
{
    uint64_t sums[4] = {sum, 1, 2, 3};
    for (; run.end - run.begin >= sizeof sums; run.begin += sizeof sums) {
#pragma GCC unroll 4
        for (unsigned i = 0; i < COUNT_OF(sums); i++)
            sums[i] = with_word_at(sums[i], run.begin + i * sizeof *sums);
    }
    sum = hash_word(hash_word(hash_word(hash_word(sums[0]) ^ sums[1]) ^ sums[2]) ^ sums[3]);
    return hash_bytes(sum, (const void *)run.begin, run.end - run.begin);
}

struct summing {
    const struct region *region;
    uint64_t sum;
    struct run readable; /* the pages last tried, as rows and samples often share one, and a try is a system call */
};

static bool can_read(struct summing *summing, struct run run)
{
    struct run *known = &summing->readable;
    uint64_t untried = run.begin >= known->begin ? larger(run.begin, known->end) : run.begin;
    if (untried < run.end && !system_can_read((const void *)untried, run.end - untried))
        return false;
    *known = (struct run){run.begin & -(uint64_t)PAGE_BYTES, round_up(run.end, PAGE_BYTES)};
    return true;
}

static bool sum_between(struct summing *summing, uint64_t from, uint64_t to)
{
    const struct region *region = summing->region;
    for (struct run run; from < to && region_next_run(region, from, &run) && run.begin < to; from = run.end) {
        run = (struct run){larger(run.begin, from), smaller(run.end, to)};
        if (!can_read(summing, run))
            return false;
        summing->sum = sum_run(summing->sum, run);
    }
    return true;
}

/* Samples are spread evenly from the first byte to the last. */
static bool sum_samples(struct summing *summing, bool is_whole)
{
    const struct region *region = summing->region;
    uint64_t bytes = region->end - region->begin;
    if (bytes <= WHOLLY_SUMMED_BYTES || is_whole)
        return sum_between(summing, region->begin, region->end);
    for (uint64_t i = SOURCE_SAMPLES; i-- > 0;) {
        struct run run = {0};
        uint64_t from = region->end - SOURCE_SAMPLE_BYTES - (bytes - SOURCE_SAMPLE_BYTES) / (SOURCE_SAMPLES - 1) * i;
        region_next_run(region, i == SOURCE_SAMPLES - 1 ? 0 : from, &run);
        from = i == SOURCE_SAMPLES - 1 ? run.begin : larger(from, run.begin);
        if (!sum_between(summing, from, smaller(from + SOURCE_SAMPLE_BYTES, run.end)))
            return false;
    }
    return true;
}

bool host_checksum(const struct region *region, bool is_whole, uint64_t *sum)
{
    tell_valgrind(TOOL_BE_QUIET, NULL, 0);
    struct summing summing = {.region = region};
    bool is_readable = sum_samples(&summing, is_whole);
    *sum = summing.sum;
    tell_valgrind(TOOL_SPEAK, NULL, 0);
    tools_ignore_undefined(sum, sizeof *sum);
    return is_readable;
}

/* Any kernel can reach most allocations through a pointer in memory. */
static uint64_t activity_around(const struct access *access, bool when_idle)
{
    const struct domain *domain = access->command->domain;
    uint64_t kernels = access_is_beyond_other_kernels(access) ? 0 : activity_count(&domain->kernels, when_idle);
    return kernels + activity_count(&domain->host_functions, when_idle);
}

void take_source_checksums(struct command *command)
{
    LIST_EACH (const struct access, access, command->accesses, in_command) {
        struct source *source = access->source;
        if (!source || LOAD(source->is_disturbed))
            continue;
        source->activity = activity_around(access, true);
        if (source->activity == activity_around(access, false))
            STORE(source->has_checksum,
                  host_checksum(&access->touch.region, source->is_summed_whole, &source->checksum));
    }
}

static bool differs(const struct source *source)
{
    uint64_t sum;
    /* Asked again after the sum, as another thread may have begun a command that writes it meanwhile. */
    return LOAD(source->has_checksum) && !LOAD(source->is_disturbed) &&
           host_checksum(&source->access->touch.region, source->is_summed_whole, &sum) && sum != source->checksum &&
           !LOAD(source->is_disturbed);
}

void check_sources_before_write(const struct access *writer)
{
    struct access_map *map = writer->storage->accesses;
    accesses_lock(map);
    RANGE_EACH (struct source, source, map->sources, access_run(writer), range) {
        STORE(source->was_changed, differs(source));
        accesses_disturb(map, source);
    }
    accesses_unlock(map);
}

/* As a ring buffer may be. An earlier command can then write the source under another address. A fault in a loop comes
 * back with the same source, which is asked about once. */
static bool is_mapped_twice(const struct region *region)
{
    static uint64_t last_with_no_alias;
    if (LOAD(last_with_no_alias) == region->begin)
        return false;
    bool has_alias = system_has_alias(region->begin, region->end);
    STORE(last_with_no_alias, has_alias ? 0 : region->begin);
    return has_alias;
}

void check_source_unchanged(const struct access *access)
{
    const struct source *source = access->source;
    const struct command *command = access->command;
    const struct origin *origin = &command->origin;
    const struct region *region = &access->touch.region;
    if (command->domain->is_forgetting || command->node.cancelled || command->node.unknown_wait.chain ||
        !(differs(source) || LOAD(source->was_changed)))
        return;
    /* Asked after the sum, as another thread may have begun such a command meanwhile. */
    if (source->activity != activity_around(access, false) || !domain_is_followed(command->domain) ||
        LOAD(origin->api->has_unknown_calls) ||
        (source->was_held_back && source->host_functions != domains_count_host_functions(false)))
        return;
    if (LOAD(command->domain->kernels.may_outlast_waits) && !access_is_beyond_other_kernels(access)) {
        note_unchecked(
            origin->place, NOWHERE,
            "the source of %s changed while it was in use, which was not judged: an earlier call came during "
            "another thread's launch, so that kernel may have written it",
            origin->function);
        return;
    }
    bool may_be_over = access_may_be_over(access), has_alias = access->storage->is_plain && is_mapped_twice(region);
    struct finding *finding =
        finding_begin(KIND_HOST_RACE, may_be_over || has_alias ? SEVERITY_WARNING : SEVERITY_ERROR, origin->api->name,
                      origin->place, NOWHERE);
    if (!finding)
        return;
    finding_rule(finding, "source-changed", FACT("function", origin->function),
                 FACT("parameter", access->touch.parameter), FACT("bytes", region->end - region->begin),
                 FACT("address", (void *)region->begin), FACT("may_be_over", may_be_over),
                 FACT("has_alias", has_alias));
    finding_add_command(finding, "enqueued", origin);
    finding_part(finding, "noticed", place_of_stack(stack_capture(NULL)), thread_self()->number);
    finding_end(finding);
}

static bool is_download_into(const struct access *access, const struct region *region)
{
    return access->storage->is_plain && access->touch.mode == ACCESS_WRITES && !access->fills_view &&
           domain_is_followed(access->storage->domain) &&
           region_overlap(&access->touch.region, region, &(struct run){0});
}

void check_copy_by_call(struct call *call, struct run run, const char *parameter)
{
    const struct region region = region_linear(run.begin, run.end - run.begin);
    struct side download = {0};
    lock_take(&address_space.lock);
    ACCESSES_EACH (access, &address_space.accesses, run, EXPECTED_WRITERS) {
        if (is_download_into(access, &region) && (!download.origin.api || download.may_be_over))
            download = access_side(access);
    }
    lock_drop(&address_space.lock);
    enum severity severity = download.may_be_over ? SEVERITY_WARNING : SEVERITY_ERROR;
    struct finding *finding =
        download.origin.api ? finding_at_call(call, KIND_HOST_RACE, severity, download.origin.place, "read") : NULL;
    if (!finding)
        return;
    finding_rule(finding, "destination-copied", FACT("parameter", parameter), FACT("command", download.origin.function),
                 FACT("may_be_over", download.may_be_over));
    finding_add_command(finding, "enqueued", &download.origin);
    finding_end(finding);
}
