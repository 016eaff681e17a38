/* The options of a run. Flags, XPUSAN_OPTIONS, --help and the man page come from one table.
 * Shared by the preload and the xpusan command, so nothing here allocates or prints. */
#ifndef TRACER_OPTIONS_OPTIONS_H
#define TRACER_OPTIONS_OPTIONS_H
#include "tracer/options/kinds.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OPTIONS_VARIABLE "XPUSAN_OPTIONS"

/* Set by the launcher to "PID:FOLDER": its own process id, and a private folder for the logs. */
#define RUN_VARIABLE "XPUSAN_RUN"

/* In ASAN_OPTIONS. Without it, gcc's AddressSanitizer aborts unless it is the first library. */
#define ASAN_LINK_ORDER "verify_asan_link_order=0"

enum { EXIT_OWN_FAILURE = 125 };
#define OUT_OF_MEMORY "xpusan ran out of memory" /* the one reason to stop checking that gives that status */

enum leak_mode { LEAKS_ALL, LEAKS_REPEATED, LEAKS_OFF };
enum kernel_mode { KERNELS_OFF, KERNELS_BOUNDS, KERNELS_ALL };
enum color_mode { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

/* The paths come last. One that was not given is empty. */
struct options {
    bool deep;
    bool halt_on_error;
    bool balance;
    bool gen_suppressions;
    bool suppress_known;
    bool debuginfod;
    int exitcode;
    int hang_timeout; /* in seconds, or 0 */
    enum severity fail_on;
    enum leak_mode leaks;
    enum color_mode color;
    uint32_t enabled_kinds; /* a bit for each enum finding_kind */
    uint32_t refused_kinds; /* those that were turned off by name */
    enum kernel_mode kernels;
    char suppressions[PATH_MAX];
    char kernel_filter[PATH_MAX];
    char baseline[PATH_MAX];
    char log_path[PATH_MAX];
    char save[PATH_MAX];
    char json[PATH_MAX];
    char sarif[PATH_MAX];
    char junit[PATH_MAX];
    char html[PATH_MAX];
    char trace[PATH_MAX];
    char describe[PATH_MAX]; /* each ends with a line feed */
};

enum option_type {
    OPTION_SWITCH,
    OPTION_STATUS,
    OPTION_SECONDS,
    OPTION_CHOICE,
    OPTION_DISABLE,
    OPTION_ENABLE,
    OPTION_PATH,
    OPTION_LIST,
    OPTION_PATHS
};

struct option_row {
    const char *name;     /* as a flag, without its dashes. XPUSAN_OPTIONS may spell '-' as '_' */
    const char *argument; /* for a choice, its values in the order of its enum, with '|' between them */
    enum option_type type;
    size_t offset; /* in struct options */
    const char *help;
    const char *alone; /* for a flag that takes a value only after '=': what it means with none */
};

/* Ends with a row that has no name. */
extern const struct option_row option_table[];

void options_set_defaults(struct options *options);
void *option_field(const struct options *options, const struct option_row *row);

/* Applies text in the syntax of XPUSAN_OPTIONS. On failure, `error` names the cause. */
bool options_parse(struct options *options, const char *text, char *error, size_t error_size);

/* Whether there is something to write even for a run with no finding. */
bool options_ask_for_output(const struct options *options);

/* The row for the first `length` bytes of `name`, or NULL. The error spells names after `dashes`, "--" or "". */
const struct option_row *option_find(const char *name, size_t length, const char *dashes, char *error,
                                     size_t error_size);

bool option_set(struct options *options, const struct option_row *row, const char *value, char *error,
                size_t error_size);

#endif
