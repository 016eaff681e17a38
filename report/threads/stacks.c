#include "report/threads/stacks.h"

#include "report/base/clock.h"
#include "report/base/files.h"
#include "report/fingerprint.h"
#include "report/symbols/source.h"
#include "report/symbols/symbolizer.h"
#include "tracer/options/libraries.h"

#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

enum { MOST_STEPS = 128 };
static const double recent_seconds = 2;

struct walk {
    Dwfl *session;
    const struct glimpse *glimpse;
    struct backtrace *trace;
    int steps;
};

static pid_t no_next_thread(Dwfl *session, void *walk, void **argument)
{
    (void)session, (void)walk, (void)argument;
    return 0;
}

static bool get_thread(Dwfl *session, pid_t thread, void *walk, void **argument)
{
    (void)session, (void)thread;
    *argument = walk;
    return true;
}

static bool read_word(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *walk)
{
    (void)session;
    const struct glimpse *glimpse = ((struct walk *)walk)->glimpse;
    uint64_t offset = address - glimpse->registers[REGISTER_SP];
    *word = 0; /* a register that was saved below the stack pointer must not end the walk */
    if (offset < glimpse->stack_bytes && glimpse->stack_bytes - offset >= sizeof *word)
        memcpy(word, glimpse->stack + offset, sizeof *word);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *walk)
{
    const uint64_t *registers = ((struct walk *)walk)->glimpse->registers;
    dwfl_thread_state_register_pc(thread, registers[REGISTER_IP]);
    return dwfl_thread_state_registers(thread, 0, REGISTER_IP, registers);
}

static int add_frame(Dwfl_Frame *frame, void *argument)
{
    struct walk *walk = argument;
    Dwarf_Addr address, bias;
    bool is_exact;
    if (!dwfl_frame_pc(frame, &address, &is_exact) || ++walk->steps > MOST_STEPS)
        return DWARF_CB_ABORT;
    address += is_exact; /* the symbolizer takes return addresses */
    Dwfl_Module *module = dwfl_addrmodule(walk->session, address - 1);
    const char *path = module ? dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL) : NULL;
    if (path && !starts_with(base_name(path), "libxpusan.so") && dwfl_module_getelf(module, &bias))
        symbolize(symbolizer_module(path, ""), address - bias, walk->trace);
    return DWARF_CB_OK;
}

/* libdw's own reader makes one module of two copies of a file that lie side by side, as libc's may: the preload opens
 * libunwind in a namespace of its own. */
static void report_modules(Dwfl *session, const char *maps)
{
    size_t bytes = strlen(maps) + 1;
    char *text = memcpy(allocate(bytes), maps, bytes), *rest = text;
    const char *path = NULL;
    uint64_t low = 0, high = 0, last_offset = 0;
    for (char *line; (line = strsep(&rest, "\n"));) {
        uint64_t begin, end, offset;
        char rights[5];
        const char *file = strchr(line, '/');
        /* NOLINTNEXTLINE(cert-err34-c): the system wrote it */
        if (!file || sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64, &begin, &end, rights, &offset) != 4 ||
            starts_with(rights, "---")) /* a gap between segments */
            continue;
        if (!path || strcmp(path, file) != 0 || (last_offset && !offset)) {
            if (path)
                dwfl_report_module(session, path, low, high);
            path = file, low = begin;
        }
        high = end, last_offset = offset;
    }
    if (path)
        dwfl_report_module(session, path, low, high);
    dwfl_report_end(session, NULL, NULL);
    free(text);
}

static Dwfl *open_session(const char *maps, int pid, struct walk *walk)
{
    static const Dwfl_Callbacks files = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = dwfl_standard_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {no_next_thread, get_thread, read_word, set_registers, NULL, NULL};
    Dwfl *session = dwfl_begin(&files);
    if (!session)
        out_of_memory();
    report_modules(session, maps);
    dwfl_attach_state(session, NULL, pid, &threads, walk);
    return session;
}

static const char *activity_in(long system_call)
{
    switch (system_call) {
    case NO_SYSTEM_CALL:
    case SYS_sched_yield:
        return "runs or spins";
    case SYS_futex:
        return "waits for another thread";
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
        return "sleeps";
#ifdef SYS_pause
    case SYS_pause:
#endif
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return "waits for a signal";
    case SYS_wait4:
    case SYS_waitid:
        return "waits for a child process";
    default:
        return "waits for a file, a socket or a device";
    }
}

static bool is_all_runtime(const struct backtrace *trace)
{
    foreach (frame, &trace->frames)
        if (frame->plumbing || !library_is(frame->module, LIBRARY_RUNTIME))
            return false;
    return true;
}

/* Threads that do the same at one place. */
struct crowd {
    const struct glimpse *first;
    const struct backtrace *trace;
    uint64_t count;
};

static void note_crowd(struct log *log, const struct crowd *crowd)
{
    int thread = crowd->first->thread, number = log_thread_number(log, thread);
    const char *name = number == RECORD_NO_THREAD ? format("thread %d", thread) : format("T%d", number);
    const char *text = format("%s %s", name, activity_in(crowd->first->system_call));
    if (crowd->count > 1)
        text = format("%s, like %s", text, counted(crowd->count - 1, "other thread"));
    double age = monotonic_seconds() - crowd->first->confirmed;
    struct note draft = {.message = format("%s, in %s", text, log_process_name(log))};
    const char *heading = age > recent_seconds ? format("%.0f seconds earlier it was at", age) : "at";
    *list_add(&draft.stacks) = (struct stack){"waiting", heading, "", "", crowd->trace, false};
    report_note(log->report, NOTE_WAIT, &draft)->count = crowd->count;
}

void note_other_threads(struct log *log, const struct glimpses *glimpses)
{
    if (!glimpses->maps)
        return;
    struct walk walk = {0};
    walk.session = open_session(glimpses->maps, log->origin.pid, &walk);
    LIST(struct crowd) crowds = {0};
    uint64_t unread = 0;
    foreach (glimpse, &glimpses->threads) {
        if (log_thread_waits(log, glimpse->thread))
            continue;
        unread += !glimpse->taken;
        if (!glimpse->taken)
            continue;
        walk = (struct walk){walk.session, glimpse, allocate(sizeof *walk.trace), 0};
        dwfl_getthread_frames(walk.session, glimpse->thread, add_frame, &walk);
        name_entry_point(walk.trace);
        attach_excerpt(walk.trace);
        if (glimpse->thread != log->origin.pid && is_all_runtime(walk.trace))
            continue;
        struct crowd *crowd = NULL;
        foreach (other, &crowds)
            if (backtrace_identity(other->trace) == backtrace_identity(walk.trace))
                crowd = other;
        if (!crowd)
            *(crowd = list_add(&crowds)) = (struct crowd){glimpse, walk.trace, 0};
        crowd->count++;
    }
    foreach (crowd, &crowds)
        note_crowd(log, crowd);
    if (unread) {
        struct note draft = {.message = format("the stack of %s could not be read, in %s", counted(unread, "thread"),
                                               log_process_name(log))};
        report_note(log->report, NOTE_WAIT, &draft)->count = unread;
    }
    free(crowds.items);
    dwfl_end(walk.session);
}
