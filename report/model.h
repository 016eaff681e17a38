/* A report: what the processes of one or more runs found, symbolized and merged.
 * Logs and saved runs fill it, filters hide findings in it, and every format is written from it.
 * Strings are interned, and are the user's bytes: escape them on the way out. */
#ifndef REPORT_MODEL_H
#define REPORT_MODEL_H
#include "report/base/memory.h"
#include "tracer/log/record.h"
#include "tracer/options/kinds.h"

enum { REPORT_FORMAT = 1, FINGERPRINT_VERSION = 2, NO_RANK = -1 };

/* What is unknown is NULL or 0. */
struct frame {
    const char *function, *file, *module;
    const char *project_file; /* `file` relative to its repository */
    const char *class_name;   /* of a method in the user's Python code */
    uint64_t offset;
    int line;
    enum record_language language; /* only a native frame has a module and an offset */
    bool plumbing;   /* of an interpreter or a foreign-function layer, which only passes calls on. It is `system` too */
    bool system;     /* not the user's code */
    bool was_system; /* as release 0.1.0 judged that, for its baselines */
};

struct backtrace {
    LIST(struct frame) frames; /* innermost first; an inlined call is a frame */
    const char *excerpt;       /* source lines around the user's frame, or NULL */
    int excerpt_line;          /* the number of the first of them */
    const char *test;          /* during which it was taken, or NULL */
};

/* None of these is NULL. `role` is one word for the JSON, and `heading` is for people. For drawings, `actor` is who acts
 * ("T1", "Q2") and `subject` is on what ("mutex M1", "kernel fill"). A lock cycle has a "held" and a "wanted" stack for
 * each of its edges. */
struct stack {
    const char *role, *heading, *actor, *subject;
    const struct backtrace *trace;
    bool out_of_order; /* the actor is such a queue */
};

typedef LIST(struct stack) stack_list;

/* A process, as far as reports name it. */
struct origin {
    const char *command;
    int pid, rank;
};

enum visibility { UNJUDGED, SHOWN, SUPPRESSED, IN_BASELINE, TURNED_OFF, FOLDED /* into its library's warning */ };

/* What a stack adds to a fingerprint, and what it would add if only its innermost address had been recorded. */
struct former_stack {
    uint64_t whole, shortened;
};

/* A finding as version 1 of fingerprints saw it, which release 0.1.0 put in users' baselines. */
struct former_view {
    const char *fingerprint;
    uint64_t subjects[SEVERITY_ERROR + 1]; /* all of the fingerprint but its stacks, for each severity */
    LIST(struct former_stack) parties;
    uint64_t native_places; /* a hash of its stacks without other languages' frames, or 0 if it has none */
    bool is_all;            /* that release saved it, so it has only `fingerprint`, and no newer one */
};

struct finding {
    enum finding_kind kind;
    enum severity severity;
    const char *api, *message, *help;
    const char *test;         /* during which its own place first ran, or NULL */
    const char *check;        /* the name of its rule in report/rules/. NULL if it comes from a saved run */
    LIST(const char *) about; /* the facts that this rule says it is about */
    stack_list stacks;
    uint64_t count, bytes;
    uint64_t identity;       /* equal for repeats from one place, in any process */
    const char *fingerprint; /* also survives edits, so several findings may share one */
    struct former_view former;
    LIST(struct origin) origins;    /* one for each process that it came from */
    const char *keeper, *kept_type; /* for handles that a library keeps until exit: see filters/kept.h */
    LIST(struct finding *) places;  /* what is folded into it */
    enum visibility visibility;
    const char *rule;      /* that suppressed it */
    uint64_t stated_count; /* the count that its message was written for */
    bool printed;          /* or left to someone else to print */
    bool is_told_to_runner;
};

typedef LIST(struct finding *) finding_list;

/* Something to say that is no finding. */
struct note {
    const char *message;
    uint64_t count;
    stack_list stacks;
    bool printed;
};

enum note_topic { NOTE_UNCHECKED, NOTE_WAIT, NOTE_GROWTH, NOTE_TOPICS };

/* The handles that one function created. */
struct balance_row {
    const char *api, *type, *creator, *destroyer;
    uint64_t created, live;
};

/* The most bytes of one type that one line has held in any process. */
struct peak {
    const char *place, *type;
    uint64_t bytes;
};

typedef LIST(struct peak) peak_list;

struct sample {
    double seconds;
    uint64_t live;
};

/* How many handles of one type were live as the run went on. */
struct timeline {
    const char *type;
    LIST(struct sample) samples;
};

enum event_type { EVENT_PROCESS, EVENT_CALL, EVENT_COMMAND, EVENT_EDGE, EVENT_FINDING, EVENT_TYPES };

/* For --trace. An edge leads from command `begin` to command `end`. A command's `end` may be 0. */
struct event {
    enum event_type type;
    int process; /* counts from 1 through the report, since ids repeat between machines */
    int thread;
    const char *name, *queue;
    uint64_t id, begin, end;
};

struct report {
    const char *command;
    int pid;            /* of the program that was started, or 0 */
    int program_status; /* as a shell gives it */
    bool incomplete;    /* findings may be missing, so the run must not pass */
    enum severity fail_on;
    uint64_t baseline; /* the digest of the one that it is judged by, or 0 */
    int processes;
    LIST(struct finding *) findings;
    LIST(struct note *) notes[NOTE_TOPICS];
    LIST(struct balance_row *) balance;
    peak_list peaks;
    LIST(struct timeline) timelines;
    LIST(struct event) events;
    struct table findings_by_test; /* to the finding_list that a test runner has yet to ask for */
    struct table findings_by_identity, saved_findings, notes_by_identity, balance_by_name, peaks_by_place;
};

/* A frame's file as people know it: from its repository, or a system header from its include folder. */
const char *frame_path(const struct frame *frame);

/* A frame's function, with its class in front where that is kept apart. */
const char *qualified_function(const struct frame *frame);

/* "python", as in the JSON. NULL for native code. */
const char *language_name(enum record_language language);

/* The installed Python package that a frame's file or module is part of, or NULL. */
const char *frame_package(const struct frame *frame);

bool has_python_frames(const struct backtrace *trace);

/* The user's innermost frame, or NULL. */
const struct frame *own_frame(const struct backtrace *trace);

/* Whether it is the C library's or the loader's, such as those that lead to main. */
bool frame_starts_up(const struct frame *frame);

/* The text of that frame's source line, or NULL. */
const char *own_source_line(const struct backtrace *trace);

/* The stack and the frame that stand for a finding: the user's if there is one. NULL if it has no frames. */
const struct stack *finding_stack(const struct finding *finding);
const struct frame *finding_place(const struct finding *finding);

/* How many of the first stacks are equal parties to the fault. */
size_t finding_parties(const struct finding *finding);

/* The innermost frame that does more than pass a call on or start a thread, or NULL. */
const struct frame *first_actor(const struct backtrace *trace);

/* The library that made the call, or NULL if the user's code did. */
const char *calling_library(const struct backtrace *trace);

/* The library that made a leak's creating call, or NULL if the user's code did. */
const char *finding_owner(const struct finding *finding);

/* "process 12 (./app -v)", or "rank 3, process 12 (./app -v)". */
const char *origin_name(const struct origin *origin);

size_t count_findings(const struct report *report, enum visibility visibility);
size_t count_shown(const struct report *report, enum severity lowest);

/* These give the report's own record, and add it with a count of 0 if it is new. They take over the stacks. */
struct finding *report_finding(struct report *report, struct finding *draft);
struct note *report_note(struct report *report, enum note_topic topic, struct note *draft);
struct balance_row *report_balance_row(struct report *report, const struct balance_row *draft);

void report_unchecked(struct report *report, const char *message);
struct timeline *report_timeline(struct report *report, const char *type);

void report_peak(struct report *report, struct peak peak);

/* The highest first, and no more than people read. The caller frees the items. */
peak_list highest_peaks(const struct report *report);

uint64_t timeline_peak(const struct timeline *timeline);

/* Adds the balance as it is now to the timelines. Old samples are thinned out, so memory stays bounded. */
void report_sample(struct report *report, double seconds);

/* The balance with one row for each type. The caller frees the items. */
typedef LIST(struct balance_row) balance_list;
balance_list balance_by_type(const struct report *report);

#endif
