#include "tracer/log/log.h"

#include "tracer/limits.h"
#include "tracer/os/arena.h"
#include "tracer/os/lock.h"
#include "tracer/os/module.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/process.h"
#include "tracer/os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { FIRST_CHUNK_BYTES = 32 << 10, LARGEST_CHUNK_BYTES = 16 << 20, SANDBOX_LOG_BYTES = 4 << 20 };

/* The log is mapped piece by piece, so that pointers into it stay valid as it grows. */
struct chunk {
    struct chunk *next;
    char *memory;
    size_t bytes, used;
};

static FORK_RESET struct {
    struct lock lock;
    struct record_header *header;
    struct chunk *first, *last;
    uint64_t used;
    uint32_t findings;
    bool has_notes;
    bool in_file;      /* everything so far is in the launcher's folder */
    long untold_error; /* why it is not. In a sandbox that is no news, until there is something to report */
    char path[PATH_MAX + 64];
} log_state;

static bool is_in_sandbox;

/* mknod needs no descriptor, of which the program may have left none. */
static long make_empty_file(const char *path)
{
    long error = SYSTEM(mknodat, AT_FDCWD, path, S_IFREG | 0600, 0);
    if (error == 0)
        return 0;
    long file = SYSTEM(openat, AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file < 0 ? file : SYSTEM(close, file);
}

static long create_file(const char *suffix)
{
    snprintf(log_state.path, sizeof log_state.path, "%s/%d.%lx%s", process.run_folder, process.pid,
             hash_word(system_time()), suffix);
    return make_empty_file(log_state.path);
}

/* In another PID namespace the launcher's id means nothing, but its lock on the folder does. */
static bool folder_is_locked(void)
{
    long folder = SYSTEM(openat, AT_FDCWD, process.run_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool is_locked = SYSTEM(flock, folder, LOCK_SH | LOCK_NB) == -EWOULDBLOCK;
    SYSTEM(close, folder);
    return is_locked;
}

/* A killed launcher still takes signals until its parent has waited for it. */
static bool launcher_is_alive(void)
{
    char path[32], status[64];
    if (SYSTEM(kill, process.launcher, 0) == -ESRCH)
        return folder_is_locked();
    snprintf(path, sizeof path, "/proc/%d/stat", process.launcher);
    system_read_file(path, status, sizeof status);
    const char *name_end = strrchr(status, ')');
    return !name_end || strncmp(name_end, ") Z", strlen(") Z")) != 0;
}

bool log_leave_stop_mark(const char *reason)
{
    static char path[PATH_MAX]; /* a process stops once */
    if (!process.run_folder || !launcher_is_alive())
        return false;
    snprintf(path, sizeof path, "%s/%d.%s" RECORD_STOPPED_SUFFIX, process.run_folder, process.pid, reason);
    return make_empty_file(path) == 0;
}

static void tell_of_loss(long error)
{
    if (!launcher_is_alive())
        return;
    system_complain("cannot write to %s: %s. This process reports for itself.", process.run_folder,
                    strerrordesc_np((int)-error));
    if (create_file(RECORD_LOST_SUFFIX) < 0)
        SYSTEM(fchmodat, AT_FDCWD, process.run_folder, S_IRWXU | S_ISVTX);
}

static void give_up_file(long error)
{
    log_state.in_file = false;
    log_state.untold_error = is_in_sandbox ? error : 0;
    if (!is_in_sandbox)
        tell_of_loss(error);
}

static long write_each_page(long file, uint64_t offset, size_t bytes)
{
    long result = 0;
    for (size_t end = PAGE_BYTES; result >= 0 && end <= bytes; end += PAGE_BYTES)
        result = SYSTEM(pwrite64, file, "", 1, offset + end - 1);
    return result < 0 ? result : 0;
}

/* Blocks are reserved first: on a full disk, a store to a hole would be a SIGBUS. */
static long map_file(uint64_t offset, size_t bytes)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYSTEM(getrlimit, RLIMIT_FSIZE, &limit);
    if (offset + bytes > limit.rlim_cur)
        return -EFBIG; /* without the SIGXFSZ */
    long file = SYSTEM(openat, AT_FDCWD, log_state.path, O_RDWR | O_NOFOLLOW | O_CLOEXEC), result;
    if (file < 0)
        return file;
    do
        result = SYSTEM(fallocate, file, 0, offset, bytes);
    while (result == -EINTR);
    if (result == -EOPNOTSUPP)
        result = write_each_page(file, offset, bytes);
    if (result == 0)
        result = SYSTEM(mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    SYSTEM(close, file);
    if (result > 0)
        tell_valgrind(TOOL_OWN_MEMORY, (const void *)result, bytes);
    return result;
}

static void publish(size_t bytes)
{
    log_state.last->used += bytes;
    log_state.used += bytes;
    if (log_state.in_file) {
        STORE(log_state.header->used, log_state.used);
        STORE(log_state.header->findings, log_state.findings);
    }
}

static void add_chunk(size_t least_bytes)
{
    struct chunk *last = log_state.last, *chunk = arena_alloc(sizeof *chunk);
    if (last && last->used < last->bytes) {
        struct record *padding = (struct record *)(last->memory + last->used);
        *padding = (struct record){RECORD_PADDING, last->bytes - last->used};
        publish(padding->size);
    }
    chunk->bytes = !last ? FIRST_CHUNK_BYTES : last->bytes < LARGEST_CHUNK_BYTES ? 2 * last->bytes : last->bytes;
    chunk->bytes = round_up(larger(chunk->bytes, least_bytes), system_page_bytes());
    if (log_state.in_file) {
        long mapped = map_file(log_state.used, chunk->bytes);
        if (mapped < 0)
            give_up_file(mapped);
        else
            chunk->memory = (char *)mapped;
    }
    if (!chunk->memory && !(chunk->memory = arena_try_alloc(chunk->bytes))) {
        chunk->bytes = round_up(least_bytes, FIRST_CHUNK_BYTES);
        chunk->memory = arena_alloc(chunk->bytes);
    }
    *(last ? &last->next : &log_state.first) = chunk;
    log_state.last = chunk;
}

static void *append(const void *record, size_t bytes, const char *const *strings)
{
    size_t total = bytes;
    for (size_t i = 0; strings && strings[i]; i++)
        total += strlen(strings[i]) + 1;
    total = round_up(total, sizeof(uint64_t));
    if (log_state.last->bytes - log_state.last->used < total)
        add_chunk(total);

    struct record *copy = memcpy(log_state.last->memory + log_state.last->used, record, bytes);
    char *text = (char *)copy + bytes;
    for (size_t i = 0; strings && strings[i]; i++)
        text = stpcpy(text, strings[i]) + 1;
    copy->size = total;
    log_state.findings += copy->type == RECORD_FINDING;
    log_state.has_notes |= copy->type == RECORD_UNCHECKED || copy->type == RECORD_CHECKPOINT;
    publish(total);
    if (log_state.untold_error && (copy->type == RECORD_FINDING || copy->type == RECORD_UNCHECKED))
        tell_of_loss(__atomic_exchange_n(&log_state.untold_error, 0, __ATOMIC_RELAXED));
    return copy;
}

static void describe_process(void)
{
    char *line = arena_alloc(COMMAND_LINE_BYTES);
    size_t length = system_read_file("/proc/self/cmdline", line, COMMAND_LINE_BYTES);
    struct record_process record = {
        .record.type = RECORD_PROCESS, .time = process.start_time, .parent = process.parent};
    const char *strings[MOST_COMMAND_WORDS + 2] = {process.start_folder};
    for (size_t at = 0; at < length && record.words < MOST_COMMAND_WORDS; at += strlen(line + at) + 1)
        strings[++record.words] = line + at;
    append(&record, sizeof record, strings);
    arena_free(line, COMMAND_LINE_BYTES);
    if (process.tests[1])
        append(&(struct record_test){.record.type = RECORD_TEST}, sizeof(struct record_test), process.tests);
}

static void open_log(void)
{
    int saved_errno = errno;
    if (process.run_folder) {
        long error = create_file(RECORD_LOG_SUFFIX);
        log_state.in_file = true;
        if (error < 0)
            give_up_file(error);
    }
    add_chunk(0);
    struct record_header *header = (struct record_header *)log_state.first->memory;
    header->pid = process.pid;
    memcpy(header->magic, RECORD_MAGIC, sizeof header->magic);
    STORE(log_state.header, header);
    publish(sizeof *header);
    describe_process();
    errno = saved_errno;
}

static void lock_open_log(void)
{
    lock_take(&log_state.lock);
    if (!log_state.header)
        open_log();
}

void *log_append(const void *record, size_t bytes, const char *const *strings)
{
    lock_open_log();
    void *copy = append(record, bytes, strings);
    lock_drop(&log_state.lock);
    return copy;
}

void log_prepare_for_sandbox(void)
{
    if (__atomic_exchange_n(&is_in_sandbox, true, __ATOMIC_RELAXED) || !process.run_folder)
        return;
    lock_open_log();
    add_chunk(SANDBOX_LOG_BYTES);
    lock_drop(&log_state.lock);
}

void module_record(unsigned id)
{
    struct module *module = module_with_id(id);
    struct record_module record = {.record.type = RECORD_MODULE, .id = id};
    lock_open_log();
    if (module->recorded_in != process.generation)
        append(&record, sizeof record, LOG_STRINGS(module->path, module->build_id));
    module->recorded_in = process.generation;
    lock_drop(&log_state.lock);
}

bool log_is_empty(void)
{
    return !LOAD(log_state.header);
}

uint32_t log_finding_count(void)
{
    return LOAD(log_state.findings);
}

bool log_has_notes(void)
{
    return LOAD(log_state.has_notes);
}

void log_mark_exited(void)
{
    if (!log_is_empty())
        STORE(log_state.header->state, RECORD_EXITED);
}

void log_mark_incomplete(void)
{
    STORE(log_state.header->is_incomplete, true);
}

bool log_has_reader(void)
{
    return process.run_folder &&
           (log_is_empty() || ((LOAD(log_state.in_file) || LOAD(log_state.untold_error)) && launcher_is_alive()));
}

static bool write_at(int file, const void *bytes, size_t size, uint64_t offset)
{
    return SYSTEM(pwrite64, file, bytes, size, offset) == (long)size;
}

bool log_copy_to(int file)
{
    lock_open_log();
    struct record_header header = *log_state.header;
    header.used = log_state.used;
    header.findings = log_state.findings;
    lock_drop(&log_state.lock);

    uint64_t offset = 0;
    for (const struct chunk *chunk = log_state.first; offset < header.used; chunk = chunk->next) {
        size_t bytes = header.used - offset < chunk->bytes ? header.used - offset : chunk->bytes;
        if (!write_at(file, chunk->memory, bytes, offset))
            return false;
        offset += bytes;
    }
    return write_at(file, &header, sizeof header, 0);
}
