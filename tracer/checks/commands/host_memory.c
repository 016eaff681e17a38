/* Memory belongs to a command until the program has seen that complete: the host may not change or free it. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/model/memory/host_span.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

#include <inttypes.h>

enum { WHOLLY_SUMMED_BYTES = 16 << 10, SAMPLES = 32, SAMPLE_BYTES = 256 };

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
static bool sum_samples(struct summing *summing)
{
    const struct region *region = summing->region;
    uint64_t bytes = region->end - region->begin;
    if (bytes <= WHOLLY_SUMMED_BYTES || process.options.deep)
        return sum_between(summing, region->begin, region->end);
    for (uint64_t i = SAMPLES; i-- > 0;) {
        struct run run = {0};
        uint64_t from = region->end - SAMPLE_BYTES - (bytes - SAMPLE_BYTES) / (SAMPLES - 1) * i;
        region_next_run(region, i == SAMPLES - 1 ? 0 : from, &run);
        from = i == SAMPLES - 1 ? run.begin : larger(from, run.begin);
        if (!sum_between(summing, from, smaller(from + SAMPLE_BYTES, run.end)))
            return false;
    }
    return true;
}

bool host_checksum(const struct region *region, uint64_t *sum)
{
    tell_valgrind(TOOL_BE_QUIET, NULL, 0);
    struct summing summing = {.region = region};
    bool is_readable = sum_samples(&summing);
    *sum = summing.sum;
    tell_valgrind(TOOL_SPEAK, NULL, 0);
    tools_ignore_undefined(sum, sizeof *sum);
    return is_readable;
}

/* Any kernel can reach an allocation through a pointer in memory. */
static uint64_t activity_around(const struct access *access, bool when_idle)
{
    const struct domain *domain = access->command->domain;
    uint64_t kernels = when_idle ? LOAD(domain->kernels.begun_when_idle) : LOAD(domain->kernels.begun);
    return (access->span->is_plain ? 0 : kernels) +
           (when_idle ? LOAD(domain->host_functions.begun_when_idle) : LOAD(domain->host_functions.begun));
}

void take_source_checksum(struct access *access)
{
    struct host_span *span = access->span;
    span->activity = activity_around(access, true);
    if (!span->is_written && !LOAD(span->is_disturbed) && span->activity == activity_around(access, false) &&
        kind_is_enabled(KIND_HOST_RACE))
        STORE(span->has_checksum, host_checksum(&span->region, &span->checksum));
}

static bool differs(const struct host_span *span)
{
    uint64_t sum;
    /* Asked again after the sum, as another thread may have begun a command that writes it meanwhile. */
    return LOAD(span->has_checksum) && !LOAD(span->is_disturbed) && host_checksum(&span->region, &sum) &&
           sum != span->checksum && !LOAD(span->is_disturbed);
}

static void compare_early(struct host_span *span)
{
    if (differs(span))
        STORE(span->was_changed, true);
}

void check_sources_before_write(const struct region *addresses)
{
    host_spans_each_source((struct run){addresses->begin, addresses->end}, compare_early);
}

void check_source_unchanged(const struct access *access)
{
    const struct host_span *span = access->span;
    const struct origin *origin = &access->command->origin;
    if (access->command->domain->is_forgetting || access->command->node.cancelled ||
        !(differs(span) || LOAD(span->was_changed)))
        return;
    /* Asked after the sum, as another thread may have begun such a command meanwhile. */
    if (span->activity != activity_around(access, false) || LOAD(origin->api->blind))
        return;
    struct finding *finding = finding_begin(KIND_HOST_RACE, SEVERITY_ERROR, origin->api->name, origin->place, NOWHERE);
    if (!finding)
        return;
    finding_rule(finding, "source-changed", FACT("function", origin->function), FACT("parameter", span->parameter),
                 FACT("bytes", span->region.end - span->region.begin), FACT("address", (void *)span->region.begin));
    finding_add_command(finding, "enqueued", origin);
    finding_part(finding, "noticed", place_of_stack(stack_capture(NULL)), thread_self()->number);
    finding_end(finding);
}

static void report_free_in_flight(struct call *call, const char *what, const struct origin *user, const char *how)
{
    if (LOAD(user->api->blind))
        return;
    call->api = user->api;
    struct finding *finding = finding_at_call(call, KIND_FREE_IN_FLIGHT, SEVERITY_ERROR, user->place, "freed");
    if (!finding)
        return;
    finding_rule(finding, "memory-in-use", FACT("memory", what), FACT("use", how));
    finding_add_command(finding, "enqueued", user);
    finding_end(finding);
}

static struct name use_name(const struct origin *origin, const char *parameter, uint32_t argument)
{
    return parameter ? name_printf("%s of %s", parameter, command_name(origin).text)
                     : argument_name(origin->signature, argument);
}

void check_not_in_use(struct call *call, struct storage *storage, struct run run, const char *what)
{
    const struct access *user = storage_find_user(storage, run);
    if (user)
        report_free_in_flight(call, what, &user->command->origin,
                              use_name(&user->command->origin, user->touch.parameter, user->touch.argument).text);
}

static void check_wrapped_free(struct call *call, struct storage *storage, const char *what, bool may_stay)
{
    const struct run whole = {0, UINT64_MAX};
    domain_lock(storage->domain);
    if (storage_find_user(storage, whole)) {
        check_not_in_use(call, storage, whole, name_printf("%s, which a memory object is made over,", what).text);
    } else if (!may_stay) {
        storage->wrapped_freed_by = call->thread->number;
        STORE(storage->wrapped_freed.bits, call_place(call).bits);
    }
    domain_unlock(storage->domain);
    storage_drop(storage);
}

void check_host_free(struct call *call, struct run run, bool may_stay)
{
    struct host_span span;
    if (!host_span_claim(run, &span))
        return;
    struct name what = name_printf("the memory at %#" PRIx64, run.begin);
    if (span.wrapped_by)
        check_wrapped_free(call, span.wrapped_by, what.text, may_stay);
    else
        report_free_in_flight(call, what.text, &span.origin, use_name(&span.origin, span.parameter, 0).text);
}
