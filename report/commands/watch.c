#include "report/commands/watch.h"

#include "report/base/clock.h"
#include "report/commands/questions.h"
#include "report/outputs.h"

#include <sys/wait.h>
#include <unistd.h>

static const double first_pause = 0.004, longest_pause = 0.05, grace_seconds = 1;
enum { IDLE_PER_BUSY = 20, ELAPSED_PER_PAUSE = 3, STATUS_OF_SIGNAL = 128 };

struct watch {
    struct session *session;
    struct run_folder *folder;
    double start;
    double stop_asked; /* when, or 0 */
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

static void note_waits(struct watch *watch)
{
    foreach (watched, &watch->folder->logs)
        if (!(*watched)->log.exited && !watch->noted_waits)
            log_note_waits(&(*watched)->log);
    watch->noted_waits = true;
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
        note_waits(watch);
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
    if (session->report.program_status == 0)
        session->report.notes[NOTE_WAIT].count = 0;
    else if (has_crashed(wait_status))
        note_crash(watch);
    else if (session->report.program_status != session->options.exitcode)
        note_waits(watch);
}

int watch_program(struct session *session, struct run_folder *folder)
{
    struct watch watch = {.session = session, .folder = folder, .start = monotonic_seconds()};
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
            return wait_status;
        }
        questions_answer(session, folder);
        if (signalled)
            handle_signal(&watch, &received);
        /* Looking must stay cheap for the run, however many processes it has. */
        double thrifty =
            session->report.findings.count > findings ? 0 : IDLE_PER_BUSY * (monotonic_seconds() - busy_since);
        publish(&watch);
        pause = (monotonic_seconds() - watch.start) / ELAPSED_PER_PAUSE + first_pause;
        pause = pause < longest_pause ? pause : longest_pause;
        pause = thrifty < pause ? pause : thrifty < grace_seconds ? thrifty : grace_seconds;
    }
}
