/* libFuzzer targets for what the xpusan command reads. FUZZ_TARGET names one.
 * Whatever is accepted is also written in every format. */
#include "report/base/files.h"
#include "report/descriptions/descriptions.h"
#include "report/filters/baseline.h"
#include "report/filters/suppressions.h"
#include "report/formats/formats.h"
#include "report/formats/saved.h"
#include "report/formats/text.h"
#include "report/log/log.h"
#include "report/option_text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void require(bool condition)
{
    if (!condition)
        abort();
}

static const char *as_file(const char *data, size_t size)
{
    static int file = -1;
    file = file < 0 ? memfd_create("input", 0) : file;
    require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
    return format("/proc/self/fd/%d", file);
}

static const struct finding *sample_finding(void)
{
    static struct frame frame = {"audio::load", "/src/app/load.c", "/src/app/app", "load.c", .offset = 1, .line = 7};
    static struct backtrace trace = {{&frame, 1}, "leak();\n", 7};
    static struct stack stack = {"created", "created at", "", "", &trace, false};
    static const struct finding finding = {.stacks = {&stack, 1}, .fingerprint = "0123456789abcdef"};
    return &finding;
}

static void render(struct report *report)
{
    struct bytes text;
    struct printer printer = {collect(&text), report, false, true};
    foreach (finding, &report->findings) {
        (*finding)->visibility = (*finding)->visibility == UNJUDGED ? SHOWN : (*finding)->visibility;
        print_finding(&printer, *finding);
        print_annotation(printer.out, *finding);
        struct suppressions rules = {0};
        require(suppressions_parse(&rules, suppression_for(*finding), "generated"));
        suppressions_free(&rules);
    }
    family_list families = families_of(report);
    foreach (family, &families)
        for (size_t i = 1; i < family->members.count; i++)
            print_folded(&printer, family, i);
    families_free(&families);
    print_totals(&printer);
    print_balance(printer.out, report);
    fflush(printer.out);
    require(!memchr(text.data, '\033', text.size));
    void (*const writers[])(FILE *, const struct report *) = {write_json, write_sarif, write_junit, write_html,
                                                              write_trace};
    for (size_t i = 0; i < LENGTH_OF(writers); i++)
        writers[i](printer.out, report);
    collect_end(printer.out);
    free(text.data);
}

static void fuzz_options(const char *data, size_t size)
{
    static struct options first, second;
    char error[400], *text = strndup(data, size);
    options_set_defaults(&first);
    options_set_defaults(&second);
    if (options_parse(&first, text, error, sizeof error)) {
        const char *written = options_as_text(&first);
        require(options_parse(&second, written, error, sizeof error));
        require(strcmp(written, options_as_text(&second)) == 0);
    }
    free(text);
}

static void fuzz_suppressions(const char *data, size_t size)
{
    struct suppressions rules = {0};
    if (suppressions_load(&rules, as_file(data, size)))
        suppressions_match(&rules, sample_finding());
    suppressions_free(&rules);
}

static void fuzz_descriptions(const char *data, size_t size)
{
    struct descriptions *all = allocate(sizeof *all);
    bool is_valid = descriptions_load(all, as_file(data, size));
    for (uint32_t i = 0; is_valid && i < all->function_count; i++) {
        const char *name = all->text + all->functions[i].name;
        require(first_name_for(name, &name, 1) == 1);
        require(all->functions[i].first_effect + all->functions[i].effect_count <= all->effect_count);
        library_fits(all->text + all->libraries[0].patterns, name);
    }
    for (uint32_t i = 0; is_valid && i < all->effect_count; i++)
        require(all->effects[i].verb >= VERB_READS || all->effects[i].type < all->type_count);
    free(all);
}

static void fuzz_baseline(const char *data, size_t size)
{
    struct baseline baseline = {0};
    if (baseline_load(&baseline, as_file(data, size)))
        for (int likeness = 0; likeness < LIKENESSES; likeness++)
            baseline_take(&baseline, sample_finding(), likeness);
    table_free(&baseline.shelves);
    table_free(&baseline.hidden);
}

static void fuzz_saved(const char *data, size_t size)
{
    struct report report = {0};
    struct saved_run run;
    if (!saved_merge(&report, as_file(data, size), &run))
        return;
    saved_merge(&report, as_file(data, size), &run);
    render(&report);
}

/* The log is read in two steps, as if it grew. What comes of it must survive being saved. */
static void fuzz_log(const char *data, size_t size)
{
    struct report report = {0};
    struct log log = log_start(&report, NO_RANK, true);
    log.data = data;
    for (int step = 1; step <= 2; step++) {
        log.size = size * step / 2;
        log_digest(&log);
        report_sample(&report, step);
    }
    log_note_waits(&log);
    log_note_growth(&log, 0);
    log_finish(&log);
    render(&report);

    struct bytes saved;
    FILE *out = collect(&saved);
    write_saved(out, &report, &(struct saved_run){0});
    collect_end(out);
    struct report again = {0};
    require(saved_merge(&again, as_file(saved.data, saved.size), &(struct saved_run){0}));
    require(again.findings.count == report.findings.count);
    free(saved.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *name;
        void (*fuzz)(const char *, size_t);
    } targets[] = {{"options", fuzz_options},
                   {"suppressions", fuzz_suppressions},
                   {"descriptions", fuzz_descriptions},
                   {"baseline", fuzz_baseline},
                   {"saved", fuzz_saved},
                   {"log", fuzz_log}};
    const char *wanted = getenv("FUZZ_TARGET");
    for (size_t i = 0; wanted && i < LENGTH_OF(targets); i++) {
        if (strcmp(wanted, targets[i].name) == 0) {
            targets[i].fuzz((const char *)data, size);
            return 0;
        }
    }
    abort();
}
