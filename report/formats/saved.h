/* A saved run: a whole report, symbolized and with its source excerpts, so that it renders on any machine. */
#ifndef REPORT_FORMATS_SAVED_H
#define REPORT_FORMATS_SAVED_H
#include "report/job.h"
#include "report/model.h"

#include <stdio.h>

#define SAVED_RUN_SUFFIX ".run"

/* What a saved run holds besides its report. */
struct saved_run {
    struct job job;
    int program_status, exitcode;
    enum severity fail_on;
    bool printed;      /* whoever merges it has seen its text */
    uint64_t baseline; /* when it is read: as in its report */
};

void write_saved(FILE *out, const struct report *report, const struct saved_run *run);

/* Adds the file's report to `report`, and fills `run`. Complains and returns false if the file is wrong. */
bool saved_merge(struct report *report, const char *path, struct saved_run *run);

#endif
