#include "report/fingerprint.h"

#include "report/base/files.h"
#include "report/symbols/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Enough to tell the callers of a helper apart, and few enough to survive a change further out. */
enum { FINGERPRINT_FRAMES = 3 };

uint64_t backtrace_identity(const struct backtrace *trace)
{
    uint64_t hash = 0;
    foreach (frame, &trace->frames) {
        /* An interpreter takes another way through itself once a line has run a few times. */
        if (frame->plumbing && has_python_frames(trace))
            continue;
        /* By line, not by address: a compiler copies calls when it unrolls a loop. */
        if (frame->file && frame->line)
            hash = hash_number(hash_text(hash, frame->project_file ? frame->project_file : frame->file), frame->line);
        else
            hash = hash_number(hash_text(hash, frame->module ? base_name(frame->module) : NULL), frame->offset);
    }
    return hash;
}

/* Addresses, sizes and the numbers of objects differ between processes. */
static uint64_t hash_without_numbers(uint64_t hash, const char *text)
{
    while (*text) {
        if (starts_with(text, "0x"))
            text += 2 + strspn(text + 2, "0123456789abcdefABCDEF");
        else if (isdigit((unsigned char)*text))
            text++;
        else
            hash = hash_bytes(hash, text++, 1);
    }
    return hash;
}

static uint64_t hash_heading(const struct finding *finding, enum severity severity)
{
    return hash_text(hash_text(hash_text(0, kind_name(finding->kind)), severity_name(severity)), finding->api);
}

static uint64_t hash_frame(uint64_t hash, const struct frame *frame)
{
    /* A system library's names and files depend on whether its debug information is installed. */
    if (frame->function && !frame->system)
        return hash_text(hash_text(hash, unqualified_name(frame->function)),
                         frame->file ? base_name(frame->file) : NULL);
    return hash_text(hash, frame->module ? unversioned_name(frame->module) : NULL);
}

static uint64_t hash_callers(const struct backtrace *trace)
{
    bool only_own = own_frame(trace) != NULL;
    uint64_t hash = 0;
    int taken = 0;
    const char *module = NULL;
    foreach (frame, &trace->frames) {
        if (only_own ? frame->system : frame->module == module)
            continue;
        hash = hash_frame(hash, frame);
        module = frame->module;
        if (++taken == FINGERPRINT_FRAMES)
            break;
    }
    return hash;
}

/* Of a name such as "argument 0 (in) of kernel add_one", only symbols such as add_one or clFinish outlast an edit. */
static uint64_t hash_symbols(const char *name)
{
    uint64_t sum = 0;
    while (*name) {
        size_t length = 0;
        bool is_symbol = false;
        for (const unsigned char *at = (const unsigned char *)name; isalnum(*at) || *at == '_'; at++, length++)
            is_symbol |= *at == '_' || (length && isupper(*at) && islower(at[-1]));
        if (is_symbol && !isdigit((unsigned char)*name))
            sum += hash_bytes(0, name, length);
        name += length ? length : 1;
    }
    return sum;
}

static uint64_t hash_subject(const struct finding *finding)
{
    uint64_t sum = 0;
    foreach (name, &finding->about)
        sum += hash_symbols(*name);
    return sum;
}

static uint64_t hash_facts(const struct finding *finding)
{
    uint64_t hash = hash_text(0, finding->check);
    foreach (name, &finding->about)
        hash = hash_without_numbers(hash, *name);
    return hash;
}

/* Stacks are summed, not chained: which thread came first is a matter of timing. */
uint64_t finding_identity(const struct finding *finding)
{
    /* A leak is its type and the place that created it. Its other stacks vary with its count. */
    bool leak = finding->kind == KIND_HANDLE_LEAK;
    uint64_t places = 0;
    for (size_t i = 0; i < finding->stacks.count && (!leak || i == 0); i++)
        places += backtrace_identity(finding->stacks.items[i].trace);
    uint64_t subject = leak ? hash_subject(finding) : hash_facts(finding);
    return hash_number(hash_number(hash_heading(finding, finding->severity), subject), places) | 1;
}

/* How many of the first stacks are equal parties to the fault. */
static size_t parties(const struct finding *finding)
{
    if (finding->kind == KIND_LOCK_ORDER)
        return SIZE_MAX;
    return finding->kind == KIND_QUEUE_RACE || finding->kind == KIND_CONCURRENT_USE ? 2 : 1;
}

/* The timing of threads decides whether a leak or an overwritten argument is only a warning. */
static enum severity lasting_severity(const struct finding *finding)
{
    foreach (stack, &finding->stacks)
        if (finding->kind == KIND_CONCURRENT_USE && stack->role && strcmp(stack->role, "overwritten") == 0)
            return SEVERITY_ERROR;
    return finding->kind == KIND_HANDLE_LEAK ? SEVERITY_ERROR : finding->severity;
}

const char *finding_fingerprint(const struct finding *finding)
{
    uint64_t places = 0;
    for (size_t i = 0; i < finding->stacks.count && i < parties(finding); i++)
        places += hash_callers(finding->stacks.items[i].trace);
    uint64_t hash = hash_number(hash_heading(finding, lasting_severity(finding)), hash_subject(finding));
    return format("%016" PRIx64, hash_number(hash, places));
}
