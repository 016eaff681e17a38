/* The profile: each step, then the totals for each kind of operation, slowest first. */
#include "runtime/command/command.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void print_name(const char *name)
{
    for (; *name; name++)
        putchar(iscntrl((unsigned char)*name) ? '?' : *name);
}

static void print_heading(const char *first, const char *last)
{
    printf("%-28s %9s %6s %10s %8s  %-10s %s\n", first, "ms", "%", "MFLOP", "GFLOP/s", "back end", last);
}

static void print_figures(const xgraph_step *step, double total)
{
    printf("%-28s %9.3f %6.1f ", step->operation, step->seconds * 1e3, total > 0 ? 100 * step->seconds / total : 0);
    if (step->flops > 0 && step->seconds > 0)
        printf("%10.5g %8.1f", step->flops * 1e-6, step->flops / step->seconds * 1e-9);
    else
        printf("%19s", "");
    printf("  %-10s ", step->backend);
}

static int slower_first(const void *a, const void *b)
{
    double first = ((const xgraph_step *)a)->seconds, second = ((const xgraph_step *)b)->seconds;
    return (first < second) - (first > second);
}

/* Adds up the steps in place. `runs` becomes the number of steps of each kind. */
static size_t sum_by_operation(xgraph_step *steps, size_t count)
{
    size_t kinds = 0;
    for (size_t i = 0; i < count; i++) {
        xgraph_step step = steps[i], *sum = steps;
        while (sum < steps + kinds && (strcmp(sum->operation, step.operation) != 0 || sum->backend != step.backend))
            sum++;
        if (sum == steps + kinds)
            steps[kinds++] = (xgraph_step){.operation = step.operation, .backend = step.backend};
        sum->seconds += step.seconds;
        sum->flops += step.flops;
        sum->runs++;
    }
    qsort(steps, kinds, sizeof *steps, slower_first);
    return kinds;
}

xgraph_status print_profile(const xgraph_executable *executable)
{
    size_t count = xgraph_executable_step_count(executable);
    xgraph_step *steps = calloc(count + 1, sizeof *steps);
    REQUIRE_MEMORY(steps);
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        xgraph_executable_step(executable, i, &steps[i]);
        steps[i].seconds /= (double)MAX(steps[i].runs, 1);
        total += steps[i].seconds;
    }
    print_heading("step", "node");
    for (size_t i = 0; i < count; i++) {
        print_figures(&steps[i], total);
        print_name(steps[i].node);
        putchar('\n');
    }
    putchar('\n');
    print_heading("operation", "steps");
    for (size_t i = 0, kinds = sum_by_operation(steps, count); i < kinds; i++) {
        print_figures(&steps[i], total);
        printf("%" PRIu64 "\n", steps[i].runs);
    }
    free(steps);
    return XGRAPH_OK;
}
