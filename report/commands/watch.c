#include "report/commands/watch.h"

#include "report/base/clock.h"
#include "report/commands/questions.h"
#include "report/outputs.h"
#include "report/threads/stacks.h"

#include <sys/wait.h>
#include <unistd.h>

static const double first_pause = 0.004, longest_pause = 0.05, grace_seconds = 1, look_seconds = 0.5;
enum {
    IDLE_PER_BUSY = 20,
    IDLE_PER_LOOK = 200,
    ELAPSED_PER_PAUSE = 3,
    STATUS_OF_SIGNAL = 128,
    STATUS_OF_TIMEOUT = 124
};

struct watch {
    struct session *session;
    struct run_folder *folder;
    double start;
    double stop_asked; /* when, or 0 */
    double next_look;
    double timed_out; /* when, or 0 */
    bool noted_waits;
    size_t findings_before;
};

static bool asks_to_stop(int signal_number)
{
    return signal_number == SIGTERM || signal_number == SIGINT || signal_number == SIGHUP || signal_number == SIGQUIT;
}

static sigset_t watched_signals(void)
{
    static const int numbers[] = {SIGCHLD, LEAK_CHECK_SIGNAL, SIGTERM, SIGINT,  SIGHUP,         SIGQUIT,
                                  SIGUSR1, SIGUSR2,           SIGALRM, SIGABRT, QUESTION_SIGNAL};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&signals, number);
    return signals;
}

void watch_block_signals(sigset_t *before)
{
    sigset_t signals = watched_signals();
    /* A write that fails must not end us before the other reports are out. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals, before);
}

static bool is_within_reach(const struct watched_log *watched)
{
    return watched_log_is_running(watched) && process_maps_file(watched->log.origin.pid, watched->path);
}

static void look_at_threads(struct watch *watch, bool is_last)
{
    double before = processor_seconds();
    foreach (entry, &watch->folder->logs) {
        struct watched_log *watched = *entry;
        if (watched->glimpses.maps ? watched_log_is_running(watched) : is_within_reach(watched))
            glimpses_take(&watched->glimpses, watched->log.origin.pid, is_last);
        else if (!is_last) /* it has ended by itself, as with _exit */
            glimpses_free(&watched->glimpses);
    }
    double thrifty = IDLE_PER_LOOK * (processor_seconds() - before);
    watch->next_look = monotonic_seconds() + (thrifty > look_seconds ? thrifty : look_seconds);
}

static void note_waits(struct watch *watch)
{
    foreach (watched, &watch->folder->logs)
        if (!(*watched)->log.exited && !watch->noted_waits)
            log_note_waits(&(*watched)->log);
}

/* A process that has failed by itself was not where it was last seen. */
static void note_stop(struct watch *watch)
{
    if (watch->noted_waits)
        return;
    look_at_threads(watch, true);
    note_waits(watch);
    foreach (watched, &watch->folder->logs)
        if (!(*watched)->log.exited)
            note_other_threads(&(*watched)->log, &(*watched)->glimpses);
    watch->noted_waits = true;
}

/* The program itself is left out. */
static void signal_logged(struct watch *watch, int signal_number)
{
    foreach (watched, &watch->folder->logs)
        if ((*watched)->log.origin.pid != watch->session->report.pid && is_within_reach(*watched))
            kill((*watched)->log.origin.pid, signal_number);
}

/* A program that has used no checked API yet has no log. */
static void note_program_without_log(struct watch *watch)
{
    struct report *report = &watch->session->report;
    struct log log = log_start(report, watch->folder->rank, false);
    struct glimpses glimpses = {0};
    log.origin.pid = report->pid;
    log.origin.command = report->command;
    glimpses_take(&glimpses, report->pid, true);
    note_other_threads(&log, &glimpses);
    glimpses_free(&glimpses);
}

static void mind_the_time(struct watch *watch)
{
    struct report *report = &watch->session->report;
    int limit = watch->session->options.hang_timeout;
    double now = monotonic_seconds();
    if (watch->timed_out && now > watch->timed_out + grace_seconds) {
        kill(report->pid, SIGKILL);
    } else if (limit && !watch->timed_out && now > watch->start + limit) {
        struct note draft = {.message =
                                 format("--hang-timeout: the run is stopped after %s", counted(limit, "second"))};
        report_note(report, NOTE_WAIT, &draft)->count = 1;
        size_t notes = report->notes[NOTE_WAIT].count;
        note_stop(watch);
        if (report->notes[NOTE_WAIT].count == notes)
            note_program_without_log(watch);
        signal_logged(watch, SIGTERM);
        kill(report->pid, SIGTERM);
        watch->timed_out = monotonic_seconds();
    } else if (now > watch->next_look && !watch->noted_waits) {
        look_at_threads(watch, false);
    }
}

static void check_leaks(struct watch *watch)
{
    size_t checked = 0;
    foreach (watched, &watch->folder->logs) {
        if (watched_log_is_running(*watched)) {
            log_note_growth(&(*watched)->log, 0);
            checked++;
        }
    }
    if (!checked) {
        struct note draft = {.message = intern("leak check: no running process has created a handle")};
        report_note(&watch->session->report, NOTE_GROWTH, &draft)->printed = false;
    }
}

static void digest(struct watch *watch)
{
    struct session *session = watch->session;
    run_folder_poll(watch->folder);
    if (*session->options.html || *session->options.save)
        report_sample(&session->report, monotonic_seconds() - watch->start);
}

/* A process writes its leaks in one burst. They are judged together, so that a baseline pairs them off well. */
static bool is_in_a_burst_of_leaks(struct watch *watch)
{
    const struct report *report = &watch->session->report;
    bool grew = report->findings.count > watch->findings_before;
    watch->findings_before = report->findings.count;
    return grew && report->findings.items[report->findings.count - 1]->kind == KIND_HANDLE_LEAK;
}

static void publish(struct watch *watch)
{
    struct session *session = watch->session;
    /* A program that outlives the request will be killed, and we with it. */
    bool overdue = watch->stop_asked && monotonic_seconds() > watch->stop_asked + grace_seconds;
    if (is_in_a_burst_of_leaks(watch) && !overdue)
        return;
    session_judge(session);
    if (!session->has_runner || overdue)
        session_print_findings(session);
    session_print_notes(session, NOTE_GROWTH);
    if (!overdue)
        return;
    watch->stop_asked = 0;
    session_print_notes(session, NOTE_WAIT);
    session->report.program_status = STATUS_OF_SIGNAL + SIGKILL;
    outputs_write(session, false);
}

static void handle_signal(struct watch *watch, const siginfo_t *received)
{
    if (received->si_signo == SIGCHLD || received->si_signo == QUESTION_SIGNAL)
        return;
    if (received->si_signo == LEAK_CHECK_SIGNAL) {
        check_leaks(watch);
        return;
    }
    if (asks_to_stop(received->si_signo)) {
        note_stop(watch);
        watch->stop_asked = watch->stop_asked ? watch->stop_asked : monotonic_seconds();
    }
    /* The terminal signals its whole foreground group, except that it tells only a session's leader of a hang-up. */
    int program = watch->session->report.pid;
    bool from_terminal = received->si_code == SI_KERNEL && asks_to_stop(received->si_signo) &&
                         (received->si_signo != SIGHUP || getsid(0) != getpid());
    if (!from_terminal || getpgid(program) != getpgrp())
        kill(program, received->si_signo);
}

static bool has_crashed(int wait_status)
{
    int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - STATUS_OF_SIGNAL;
    return number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGFPE || number == SIGILL;
}

/* A shell passes a crash on as its status, so it may be that of any process that did not exit. */
static void note_crash(struct watch *watch)
{
    foreach (watched, &watch->folder->logs)
        if (!(*watched)->log.exited && !watched_log_is_running(*watched))
            log_note_crash(&(*watched)->log);
}

/* Waits matter when something was stopped, also by a time-out further down. A server that shuts down well is clean. */
static void conclude(struct watch *watch, int wait_status)
{
    struct session *session = watch->session;
    session->report.program_status =
        WIFSIGNALED(wait_status) ? STATUS_OF_SIGNAL + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    if (watch->timed_out)
        session->report.program_status = STATUS_OF_TIMEOUT;
    else if (session->report.program_status == 0)
        session->report.notes[NOTE_WAIT].count = 0;
    else if (has_crashed(wait_status))
        note_crash(watch);
    else if (session->report.program_status > STATUS_OF_SIGNAL || session->report.program_status == STATUS_OF_TIMEOUT)
        note_stop(watch);
    else if (session->report.program_status != session->options.exitcode)
        note_waits(watch);
}

static int end_survivors(struct watch *watch)
{
    signal_logged(watch, SIGKILL);
    return W_EXITCODE(STATUS_OF_TIMEOUT, 0);
}

int watch_program(struct session *session, struct run_folder *folder)
{
    struct watch watch = {.session = session, .folder = folder, .start = monotonic_seconds()};
    watch.next_look = watch.start + look_seconds;
    sigset_t signals = watched_signals();
    for (double pause = first_pause;;) {
        siginfo_t received;
        struct timespec timeout = {(time_t)pause, (long)((pause - (double)(time_t)pause) * 1e9)};
        bool signalled = sigtimedwait(&signals, &received, &timeout) > 0;
        int wait_status;
        bool ended = waitpid(session->report.pid, &wait_status, WNOHANG) > 0;
        double busy_since = monotonic_seconds();
        size_t findings = session->report.findings.count;
        digest(&watch);
        if (ended) {
            conclude(&watch, wait_status);
            return watch.timed_out ? end_survivors(&watch) : wait_status;
        }
        questions_answer(session, folder);
        if (signalled)
            handle_signal(&watch, &received);
        /* Looking must stay cheap for the run, however many processes it has. */
        double thrifty =
            session->report.findings.count > findings ? 0 : IDLE_PER_BUSY * (monotonic_seconds() - busy_since);
        publish(&watch);
        mind_the_time(&watch);
        pause = (monotonic_seconds() - watch.start) / ELAPSED_PER_PAUSE + first_pause;
        pause = pause < longest_pause ? pause : longest_pause;
        pause = thrifty < pause ? pause : thrifty < grace_seconds ? thrifty : grace_seconds;
    }
}
