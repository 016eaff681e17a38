#include "tracer/log/self_report.h"

#include "tracer/log/finding.h"
#include "tracer/log/log.h"
#include "tracer/os/arena.h"
#include "tracer/os/frame_rule.h"
#include "tracer/os/helper.h"
#include "tracer/os/lock.h"
#include "tracer/os/process.h"
#include "tracer/os/system.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define COMMAND "bin/xpusan"

static FORK_RESET struct {
    struct lock lock;
    uint32_t printed, judged; /* counts of findings */
    bool has_failed;          /* one that was printed fails the run */
} progress;

static const char *stop_reason; /* unless the launcher has been told */

static bool go_to_start(void)
{
    SYSTEM(chdir, process.start_folder);
    return true;
}

static bool copy_log(void)
{
    return go_to_start() && log_copy_to(STDIN_FILENO);
}

static int render(const char *mode, uint32_t skip)
{
    int saved_errno = errno;
    char skipped[16];
    snprintf(skipped, sizeof skipped, "%u", skip);
    const char *const words[] = {"xpusan", RENDER_FLAG, mode, skipped, NULL};
    int status = helper_run(&(struct helper_run){COMMAND, words, .prepare = copy_log});
    if (status != RENDER_PASSED && status != RENDER_FAILED && status != EXIT_OWN_FAILURE) {
        char *command = arena_alloc(HELPER_PATH_BYTES);
        helper_find(COMMAND, command, HELPER_PATH_BYTES);
        system_complain("could not run %s to report %u finding(s)", command, log_finding_count());
        arena_free(command, HELPER_PATH_BYTES);
        status = EXIT_OWN_FAILURE;
    }
    errno = saved_errno;
    return status;
}

bool ask_command(const char *const *words, const struct question *question)
{
    struct helper_run run = {COMMAND, words, question->input, question->input_bytes, go_to_start, .takes_output = true};
    bool is_answered = helper_run(&run) == 0 && run.output && run.output_bytes >= question->answer_bytes;
    if (is_answered)
        memcpy(question->answer, run.output, question->answer_bytes);
    arena_free(run.output, run.output_bytes + 1);
    return is_answered;
}

bool self_report_new_findings(bool need_verdict)
{
    int status = RENDER_PASSED;
    lock_take(&progress.lock);
    uint32_t count = log_finding_count();
    if (!log_has_reader()) {
        status = render(RENDER_LIVE, progress.printed);
        progress.printed = count;
        progress.has_failed |= status != RENDER_PASSED;
    } else if (need_verdict) {
        status = render(RENDER_VERDICT, progress.judged);
    }
    progress.judged = count;
    lock_drop(&progress.lock);
    return status != RENDER_PASSED;
}

/* The status that the process should have instead of 0, or 0. */
static int final_verdict(void)
{
    bool wanted = log_finding_count() || log_has_notes() || options_ask_for_output(&process.options);
    if (!wanted || log_has_reader())
        return 0;
    if (interrupts_own_work())
        return progress.has_failed ? process.options.exitcode : 0;
    lock_take(&progress.lock);
    int status = render(RENDER_FINAL, progress.printed);
    progress.printed = log_finding_count();
    lock_drop(&progress.lock);
    return status == RENDER_FAILED ? process.options.exitcode : status;
}

void self_report_stop(const char *reason)
{
    if (log_leave_stop_mark(reason))
        return;
    stop_reason = reason;
    system_complain("%s: the rest of this process goes unchecked", reason);
}

static void add_closing_notes(void)
{
    if (stop_reason)
        note_unchecked(NOWHERE, NOWHERE, "%s, and nothing was checked after that", stop_reason);
    if (stop_reason && !strcmp(stop_reason, OUT_OF_MEMORY))
        log_mark_incomplete();
    if (!log_is_empty() && frame_rules_missing())
        note_unchecked(NOWHERE, NOWHERE, "stacks may hold only one frame: %s", frame_rules_missing());
}

int self_report_at_exit(int status)
{
    if (!interrupts_own_work())
        add_closing_notes();
    int verdict = final_verdict();
    return (status & 0xff) == 0 && verdict ? verdict : status;
}

int self_report_at_early_end(int status)
{
    bool nothing_to_say = log_finding_count() == 0 && !log_has_notes() && !stop_reason;
    return nothing_to_say || SYSTEM(getpid) != process.pid ? status : self_report_at_exit(status);
}
