/* The record format: what a sanitized process leaves for the xpusan command.
 *
 * A process's log is a header followed by records. It is a shared mapping of a file, so whatever was written
 * survives any death of the process, and can be read while it runs. Records are only appended, `used` is
 * published last, and a record refers only to earlier ones. Fields marked "live" keep changing afterwards.
 * The format is private to one version of xpusan: what users store is the JSON that report/ makes from it.
 *
 * Each record is its struct, then its array if it has one, then its NUL-terminated strings, padded to 8 bytes.
 * Strings are the user's bytes and need not be UTF-8. Ids count from 1, and 0 means none. */
#ifndef TRACER_LOG_RECORD_H
#define TRACER_LOG_RECORD_H
#include "tracer/options/options.h"
#include "tracer/os/frame.h"

/* Each process that has something to record creates a file in the launcher's folder (RUN_VARIABLE),
 * named PID.RANDOM.log. One that cannot write its log reports for itself, and
 * tries to leave an empty file named PID.RANDOM.lost, or failing that sets the folder's sticky bit. One that stops
 * checking leaves an empty file named PID.REASON.stopped. */
#define RECORD_LOG_SUFFIX ".log"
#define RECORD_LOST_SUFFIX ".lost"
#define RECORD_STOPPED_SUFFIX ".stopped"

/* A process with no launcher keeps its log in memory, and runs `xpusan --render-log MODE SKIP` with a copy in a
 * seekable file as standard input. SKIP is how many finding records earlier runs have dealt with. The exit
 * status is RENDER_PASSED, RENDER_FAILED, or 125. */
#define RENDER_FLAG "--render-log"
#define RENDER_LIVE "live"       /* print new findings, rewrite report files; fails if a new finding fails the run */
#define RENDER_FINAL "final"     /* the same at exit, with the closing notes; fails if any finding fails the run */
#define RENDER_VERDICT "verdict" /* write nothing; fails if a new finding fails the run. For --halt-on-error */
enum { RENDER_PASSED = 0, RENDER_FAILED = 1 };

#define RECORD_MAGIC "xpusan\0\1"

enum record_state {
    RECORD_RUNNING, /* also after a crash, a kill, _exit or exec */
    RECORD_EXITED,  /* exit() ran to its end, and leaks were checked */
};

struct record_header {
    char magic[8];
    uint64_t used; /* live: bytes of whole records, this header included */
    uint32_t pid;
    uint32_t state;         /* live: enum record_state */
    uint32_t findings;      /* live: how many finding records there are */
    uint32_t is_incomplete; /* live: the process could not be checked, so the run must not pass */
};

enum record_type {
    RECORD_PADDING,
    RECORD_PROCESS,
    RECORD_MODULE,
    RECORD_STACK,
    RECORD_FINDING,
    RECORD_SITE,
    RECORD_UNCHECKED,
    RECORD_CHECKPOINT,
    RECORD_WAIT,
    RECORD_TRACE_CALL,
    RECORD_TRACE_COMMAND,
    RECORD_TRACE_EDGE,
    RECORD_SUSPICION, /* a record_finding that counts only if the process crashes while its count is not 0 */
    RECORD_SOURCE_LINE,
    RECORD_TEST,
};

struct record {
    uint32_t type;
    uint32_t size; /* of the whole record; it may end in unused bytes */
};

/* Times are nanoseconds of CLOCK_MONOTONIC. Threads are numbered from 0, and shown as T0, T1, ... */

/* Strings: the working folder, then the command line's words. */
struct record_process {
    struct record record;
    uint64_t time;
    uint32_t parent;
    uint32_t words;
};

/* Strings: the absolute path, and the build id in hexadecimal (may be empty). */
struct record_module {
    struct record record;
    uint32_t id;
    uint32_t reserved;
};

enum record_language { LANGUAGE_NATIVE, LANGUAGE_PYTHON, LANGUAGE_KERNEL, LANGUAGES };

/* The file of a line whose own name was not kept. */
#define UNNAMED_CODE "<unnamed code>"

/* A frame that is no native code. Strings: the function and the file. */
struct record_source_line {
    struct record record;
    uint64_t id;
    uint32_t language; /* enum record_language */
    uint32_t line;     /* 0 if it is unknown */
};

struct record_stack {
    struct record record;
    uint32_t id;
    uint32_t depth;
    struct record_frame frames[]; /* innermost first, without xpusan's own */
};

/* Stack `id` is stack `stack`, taken during a test. With an id of 0, it is the test of all stacks that have no other.
 * Strings, which may be empty: the value of PYTEST_VARIABLE less the phase, and of CTEST_VARIABLE. */
struct record_test {
    struct record record;
    uint32_t id, stack;
};

/* pytest's own: the test's name, and then its phase, such as " (call)". */
#define PYTEST_VARIABLE "PYTEST_CURRENT_TEST"

/* CTest does not tell a test its name. So the process that it starts leaves this to its children: CTest's program, its
 * command and its log file, and then the test's folder, its command, and the settings that CTest added for it. Each of
 * these ends in CTEST_END_OF_FIELD, and each word or setting in CTEST_END_OF_WORD. */
#define CTEST_VARIABLE "XPUSAN_CTEST"
#define CTEST_LOG "/Testing/Temporary/Last" /* in the path of the log file, after the build's folder */
#define CTEST_END_OF_FIELD "\x1e"
#define CTEST_END_OF_WORD "\x1f"

enum { RECORD_NO_THREAD = -1 };

/* A finding is a list of facts, and has no words: report/rules/ has those. Each fact is this struct, then its key and
 * its text, with no padding. */
enum fact_type {
    FACT_TEXT,
    FACT_UNSIGNED,
    FACT_SIGNED,
    FACT_ADDRESS,
    FACT_PART, /* opens a group with a heading. Its number is a stack. The first is the finding's own place */
    FACT_ITEM, /* opens a group that is one of a list in the message */
};

struct record_fact {
    uint64_t number;
    int32_t thread;       /* of a part */
    uint16_t type;        /* enum fact_type */
    uint16_t is_in_group; /* it belongs to the latest group, and not to the finding as a whole */
};

/* The facts follow. Two of them are the texts "api" and "rule". */
struct record_finding {
    struct record record;
    uint64_t count; /* live: repeats, or for a leak how many handles */
    uint64_t bytes; /* leaked, or 0 */
    uint64_t time;
    uint16_t kind;     /* enum finding_kind */
    uint16_t severity; /* enum severity */
    uint32_t fact_count;
};

/* A place that creates handles. Several records may describe one place: add them up.
 * Strings: api, type ("cl_event"), the creating function, the destroying function. */
struct record_site {
    struct record record;
    uint64_t created;  /* live */
    uint64_t released; /* live: how many of them the program has let go */
    uint64_t bytes;    /* live: of those that it still holds */
    uint32_t id;
    uint32_t stack;
    /* Live, in a place's first record, if a report needs them: what all of its records have held at most, and what they
     * held when the process held the most. */
    uint64_t peak_bytes, bytes_at_process_peak;
};

/* Something that was not checked. String: the message. */
struct record_unchecked {
    struct record record;
    uint64_t count;     /* live: 0 when it has been withdrawn */
    uint32_t stacks[2]; /* the places concerned, if any */
};

/* The program called xpusan_check_leaks(): what was live then. Sites left out had nothing live. */
struct record_checkpoint {
    struct record record;
    uint64_t time;
    uint32_t stack;
    uint32_t site_count;
    struct record_site_count {
        uint64_t site, live, bytes;
    } sites[];
};

enum { RECORD_WAIT_TEXT = 120, RECORD_WAIT_LOCKS = 8 };

/* What one thread is blocked in, for the report on a run that was stopped. All of it is live. */
struct record_wait {
    struct record record;
    uint32_t waiting; /* the rest means something only while this is set */
    int32_t thread;
    uint32_t stack;
    uint32_t lock_count;
    char what[RECORD_WAIT_TEXT]; /* follows "T1 waits ": "in clFinish", "for mutex M2" */
    struct record_held_lock {
        char name[24];  /* "mutex M1" */
        int32_t thread; /* this thread, or the one that it waits for */
        uint32_t stack;
    } locks[RECORD_WAIT_LOCKS];
    struct record_unset_event { /* that the wait depends on, if `stack` is not 0 */
        char name[24];          /* "event E1" */
        int32_t thread;         /* that made it */
        uint32_t stack;
    } event;
    int32_t system_id;
    uint32_t reserved;
};

/* The trace records are written only with --trace. String: the function. */
struct record_trace_call {
    struct record record;
    uint64_t begin, end;
    int32_t thread;
    uint32_t reserved;
};

/* Strings: the queue ("Q1") and the command ("kernel fill"). */
struct record_trace_command {
    struct record record;
    uint64_t id;
    uint64_t submitted;
    uint64_t seen_complete; /* live: 0 until the program has seen it complete */
    int32_t thread;
    uint32_t reserved;
};

/* Command `to` waits for an event of command `from`. */
struct record_trace_edge {
    struct record record;
    uint64_t from, to;
};

#endif
