#include "report/fingerprint.h"

#include "report/base/files.h"
#include "report/symbols/names.h"
#include "report/symbols/python_scope.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Enough to tell the callers of a helper apart, and few enough to survive a change further out. */
enum { FINGERPRINT_FRAMES = 3 };

/* Version 1 had no more of a name. */
enum { FINGERPRINT_NAME_BYTES = 159 };

/* By line, not by address: a compiler copies calls when it unrolls a loop. */
static uint64_t hash_place(uint64_t hash, const struct frame *frame)
{
    if (frame->file && frame->line)
        return hash_number(hash_text(hash, frame->project_file ? frame->project_file : frame->file), frame->line);
    return hash_number(hash_text(hash, frame->module ? base_name(frame->module) : NULL), frame->offset);
}

/* A test or a fixture is the same whoever has asked pytest for it. pytest calls both through pluggy. */
static struct backtrace within_test(const struct backtrace *trace)
{
    const struct frame *own = own_frame(trace), *frames = trace->frames.items;
    size_t count = own ? (size_t)(own - frames) : trace->frames.count;
    while (count < trace->frames.count &&
           !(frames[count].language && frame_package(&frames[count]) == intern("pluggy")))
        count++;
    return (struct backtrace){.frames = {trace->frames.items, count}};
}

/* An interpreter takes another way through itself once a line has run a few times, and a framework has many ways to one
 * of the user's functions. */
uint64_t backtrace_identity(const struct backtrace *trace)
{
    const struct backtrace part = within_test(trace);
    const struct frame *own = own_frame(trace);
    bool in_python = has_python_frames(trace);
    uint64_t hash = 0;
    foreach (frame, &part.frames) {
        bool is_outside = own && frame > own;
        if (is_outside && frame_starts_up(frame)) /* its offset changes with each build of the C library */
            continue;
        if (!in_python || !(is_outside ? frame->system : frame->plumbing))
            hash = hash_place(hash, frame);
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

static uint64_t hash_frame(uint64_t hash, const struct frame *frame, bool is_own)
{
    if (frame->language == LANGUAGE_PYTHON)
        return hash_text(hash_text(hash, qualified_function(frame)), python_import_path(frame->file));
    /* A system library's names and files depend on whether its debug information is installed. */
    if (frame->function && is_own)
        return hash_text(hash_text(hash, unqualified_name(frame->function)),
                         frame->file ? base_name(frame->file) : NULL);
    return hash_text(hash, frame->module ? unversioned_name(frame->module) : NULL);
}

/* Since Python 3.12 these have no frame. */
static bool is_comprehension(const struct frame *frame)
{
    return frame->language == LANGUAGE_PYTHON && ends_with(frame->function, "comp>");
}

enum version { FORMER, CURRENT };

/* Of a stack's frames, only those of the highest rank count. */
enum rank { UNSEEN, PLUMBING, LIBRARY, PYTHON_LIBRARY, OWN };

static enum rank rank_of(const struct frame *frame, enum version version)
{
    if (version == FORMER)
        return frame->language ? UNSEEN : frame->was_system ? LIBRARY : OWN;
    if (is_comprehension(frame))
        return UNSEEN;
    return !frame->system ? OWN : frame->language ? PYTHON_LIBRARY : frame->plumbing ? PLUMBING : LIBRARY;
}

static uint64_t hash_callers(const struct backtrace *trace, enum version version)
{
    enum rank highest = PLUMBING;
    foreach (frame, &trace->frames)
        highest = rank_of(frame, version) > highest ? rank_of(frame, version) : highest;
    uint64_t hash = 0;
    int taken = 0;
    const char *module = NULL;
    const struct frame *entry = NULL; /* in a test suite it is the test, however deep its helpers go */
    foreach (frame, &trace->frames) {
        if (rank_of(frame, version) != highest || (highest <= LIBRARY && frame->module == module))
            continue;
        module = frame->module;
        if (taken++ < FINGERPRINT_FRAMES)
            hash = hash_frame(hash, frame, highest == OWN);
        else if (highest == OWN && frame->language == LANGUAGE_PYTHON && *frame->function != '<')
            entry = frame;
    }
    return entry ? hash_frame(hash, entry, true) : hash;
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
        sum += hash_symbols(intern_part(*name, FINGERPRINT_NAME_BYTES));
    return sum;
}

static uint64_t hash_facts(const struct finding *finding)
{
    uint64_t hash = hash_text(0, finding->check);
    foreach (name, &finding->about)
        hash = hash_without_numbers(hash, *name);
    return hash;
}

/* Stacks are summed, not chained: which thread came first is a matter of timing. A leak is its type and the place that
 * created it, as its other stacks vary with its count. */
static uint64_t hash_with_places(const struct finding *finding, uint64_t subject)
{
    uint64_t places = 0;
    for (size_t i = 0; i < finding->stacks.count && (finding->kind != KIND_HANDLE_LEAK || i == 0); i++)
        places += backtrace_identity(finding->stacks.items[i].trace);
    return hash_number(hash_number(hash_heading(finding, finding->severity), subject), places) | 1;
}

uint64_t finding_identity(const struct finding *finding)
{
    return hash_with_places(finding, finding->kind == KIND_HANDLE_LEAK ? hash_subject(finding) : hash_facts(finding));
}

uint64_t identity_across_versions(const struct finding *finding)
{
    return hash_with_places(finding, hash_text(0, finding->former.fingerprint));
}

/* The timing of threads decides whether a leak or an overwritten argument is only a warning. */
static bool has_lasting_severity(const struct finding *finding)
{
    foreach (stack, &finding->stacks)
        if (finding->kind == KIND_CONCURRENT_USE && strcmp(stack->role, "overwritten") == 0)
            return false;
    return finding->kind != KIND_HANDLE_LEAK;
}

static uint64_t hash_all_but_stacks(const struct finding *finding, enum severity severity)
{
    return hash_number(hash_heading(finding, has_lasting_severity(finding) ? severity : SEVERITY_ERROR),
                       hash_subject(finding));
}

static const char *as_fingerprint(uint64_t subject, uint64_t places)
{
    return format("%016" PRIx64, hash_number(subject, places));
}

const char *finding_fingerprint(const struct finding *finding)
{
    uint64_t places = 0;
    for (size_t i = 0; i < finding_parties(finding); i++) {
        const struct backtrace part = within_test(finding->stacks.items[i].trace);
        places += hash_callers(&part, CURRENT);
    }
    return as_fingerprint(hash_all_but_stacks(finding, finding->severity), places);
}

static uint64_t native_places(const struct finding *finding)
{
    uint64_t places = 0;
    bool any_other = false;
    for (size_t i = 0; i < finding_parties(finding); i++) {
        uint64_t hash = 0;
        foreach (frame, &finding->stacks.items[i].trace->frames) {
            any_other |= frame->language != LANGUAGE_NATIVE;
            hash = frame->language ? hash : hash_place(hash, frame);
        }
        places += hash;
    }
    return any_other ? hash_number(hash_heading(finding, SEVERITY_ERROR), places) | 1 : 0;
}

/* One address is several frames where calls were inlined. */
static struct backtrace innermost_address(const struct backtrace *trace)
{
    const struct frame *frames = trace->frames.items;
    size_t count = 0;
    while (count < trace->frames.count && frames[count].module == frames->module &&
           frames[count].offset == frames->offset)
        count++;
    return (struct backtrace){.frames = {trace->frames.items, count}};
}

const char *former_fingerprint(const struct former_view *view, enum severity severity, unsigned shortened)
{
    uint64_t places = 0;
    foreach (stack, &view->parties) {
        places += shortened & 1 ? stack->shortened : stack->whole;
        shortened >>= stack->shortened != stack->whole;
    }
    return as_fingerprint(view->subjects[severity], places);
}

struct former_view former_view_of(const struct finding *finding)
{
    struct former_view view = {
        .subjects = {hash_all_but_stacks(finding, SEVERITY_WARNING), hash_all_but_stacks(finding, SEVERITY_ERROR)},
        .native_places = native_places(finding)};
    for (size_t i = 0; i < finding_parties(finding); i++) {
        const struct backtrace *trace = finding->stacks.items[i].trace, shortened = innermost_address(trace);
        *list_add(&view.parties) = (struct former_stack){hash_callers(trace, FORMER), hash_callers(&shortened, FORMER)};
    }
    view.fingerprint = former_fingerprint(&view, finding->severity, 0);
    return view;
}
