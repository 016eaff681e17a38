#include "report/log/run_folder.h"

#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/formats/saved.h"
#include "tracer/log/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_WATCHED = 20000 }; /* each takes one of the kernel's 65,530 mappings */

static bool process_exists(int pid)
{
    return pid > 0 && (kill(pid, 0) == 0 || errno != ESRCH);
}

/* A zombie exists too, but its program is gone. */
bool watched_log_is_running(const struct watched_log *watched)
{
    return !watched->log.exited && access(format("/proc/%d/exe", watched->log.origin.pid), F_OK) == 0;
}

const char *enclosing_run(int *launcher)
{
    const char *setting = getenv(RUN_VARIABLE), *colon = setting ? strchr(setting, ':') : NULL;
    *launcher = colon ? atoi(setting) : 0;
    return colon ? intern(colon + 1) : NULL;
}

/* Until we end. It tells a process in another PID namespace that its log has a reader. */
static void lock_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    flock(fcntl(folder, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), LOCK_EX | LOCK_NB); /* a standard stream may be closed */
    close(folder);
}

bool run_folder_create(struct run_folder *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/xpusan-XXXXXX", scratch_folder());
    if (!mkdtemp(path))
        return complain("cannot make a folder in %s: %m. Set TMPDIR to a writable one", scratch_folder());
    folder->path = intern(path);
    lock_folder(path);
    return true;
}

bool log_map(struct log *log, int file)
{
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    if ((size_t)status.st_size <= log->size)
        return true;
    void *view = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, file, 0);
    if (view == MAP_FAILED)
        return false;
    if (log->size)
        munmap((void *)log->data, log->size);
    log->data = view;
    log->size = status.st_size;
    return true;
}

static bool widen_view(struct watched_log *watched)
{
    size_t before = watched->log.size;
    int file = open(watched->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    watched->unreadable = file < 0 || !log_map(&watched->log, file);
    if (file >= 0)
        close(file);
    return watched->log.size > before;
}

static void digest(struct watched_log *watched)
{
    log_digest(&watched->log);
    while ((!watched->log.digested || watched->log.used > watched->log.size) && widen_view(watched))
        log_digest(&watched->log);
}

static void finish(struct watched_log *watched)
{
    watched->log.damaged |= watched->unreadable;
    log_finish(&watched->log);
    if (watched->log.size)
        munmap((void *)watched->log.data, watched->log.size);
    unlink(watched->path);
    glimpses_free(&watched->glimpses);
    free(watched);
}

static void add_file(struct run_folder *folder, const char *name)
{
    const char *path = format("%s/%s", folder->path, name);
    if (ends_with(name, RECORD_LOG_SUFFIX)) {
        struct watched_log *watched = *list_add(&folder->logs) = allocate(sizeof *watched);
        *watched = (struct watched_log){.log = log_start(folder->report, folder->rank, folder->tracing), .path = path};
        watched->log.origin.pid = atoi(name);
    } else if (ends_with(name, RECORD_LOST_SUFFIX)) {
        report_unchecked(folder->report,
                         format("process %d could not write its log in %s, so its findings are missing here",
                                atoi(name), folder_of(folder->path)));
        folder->report->incomplete = true;
    } else if (ends_with(name, RECORD_STOPPED_SUFFIX)) {
        const char *reason = strchr(name, '.') + 1;
        report_unchecked(folder->report, format("%.*s, and nothing was checked in that process afterwards",
                                                (int)strcspn(reason, "."), reason));
        folder->report->incomplete |= starts_with(reason, OUT_OF_MEMORY);
    } else if (ends_with(name, SAVED_RUN_SUFFIX)) {
        folder->report->incomplete |= !saved_merge(folder->report, path, &(struct saved_run){0});
    }
}

static void for_each_file(struct run_folder *folder, void (*visit)(struct run_folder *, const char *name))
{
    DIR *listing = opendir(folder->path);
    if (!listing && !folder->report->incomplete) {
        report_unchecked(folder->report, format("cannot read %s: %m, so findings may be missing", folder->path));
        folder->report->incomplete = true;
    }
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        visit(folder, entry->d_name);
    if (listing)
        closedir(listing);
}

static void add_if_new(struct run_folder *folder, const char *name)
{
    if (table_get(&folder->seen, hash_text(0, name)))
        return;
    table_put(&folder->seen, hash_text(0, name), folder);
    add_file(folder, name);
}

static void remove_if_seen(struct run_folder *folder, const char *name)
{
    if (table_get(&folder->seen, hash_text(0, name)))
        unlink(format("%s/%s", folder->path, name));
}

void run_folder_poll(struct run_folder *folder)
{
    for_each_file(folder, add_if_new);
    size_t kept = 0;
    foreach (entry, &folder->logs) {
        digest(*entry);
        /* An id alone proves nothing: it may belong to another PID namespace. */
        if (((*entry)->log.exited || folder->logs.count > MOST_WATCHED) && !process_exists((*entry)->log.origin.pid)) {
            digest(*entry);
            finish(*entry);
        } else {
            folder->logs.items[kept++] = *entry;
        }
    }
    folder->logs.count = kept;
}

static void note_nameless_losses(struct run_folder *folder)
{
    struct stat status;
    if (stat(folder->path, &status) != 0 || !(status.st_mode & S_ISVTX))
        return;
    report_unchecked(folder->report, format("a process could not make any file in %s, so its findings are missing here",
                                            folder_of(folder->path)));
    folder->report->incomplete = true;
}

void run_folder_close(struct run_folder *folder)
{
    note_nameless_losses(folder);
    /* rmdir fails if a survivor has just added a file. That file is then read too. */
    enum { MOST_ATTEMPTS = 100 };
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        run_folder_poll(folder);
        foreach (watched, &folder->logs)
            finish(*watched);
        folder->logs.count = 0;
        for_each_file(folder, remove_if_seen);
        if (rmdir(folder->path) == 0 || errno != ENOTEMPTY)
            return;
    }
}
