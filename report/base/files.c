#include "report/base/files.h"

#include "report/base/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_LINKS = 40, READ_CHUNK = 1 << 16 };

FILE *collect(struct bytes *content)
{
    FILE *stream = open_memstream(&content->data, &content->size);
    if (!stream)
        out_of_memory();
    return stream;
}

void collect_end(FILE *stream)
{
    if (ferror(stream) || fclose(stream) != 0)
        out_of_memory();
}

const char *collect_interned(FILE *stream, struct bytes *content)
{
    collect_end(stream);
    const char *text = intern(content->data);
    free(content->data);
    return text;
}

bool read_file(const char *path, size_t limit, struct bytes *content)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    FILE *stream = collect(content);
    char chunk[READ_CHUNK];
    ssize_t got = 0;
    for (size_t total = 0; total <= limit && (got = read(file, chunk, sizeof chunk)) > 0; total += got)
        fwrite(chunk, 1, got, stream);
    int cause = got < 0 ? errno : EFBIG;
    collect_end(stream);
    close(file);
    if (got == 0)
        return true;
    free(content->data);
    *content = (struct bytes){0};
    errno = cause;
    return false;
}

static bool convert_utf16(struct bytes *content)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t left = content->size, room = 2 * content->size;
    char *converted = allocate(room + 1), *in = content->data, *out = converted;
    bool whole = iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(converter);
    free(content->data);
    *content = (struct bytes){converted, out - converted};
    errno = EILSEQ;
    return whole;
}

bool decode_text(struct bytes *content)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (starts_with(content->data, "\xff\xfe") || starts_with(content->data, "\xfe\xff"))
        return convert_utf16(content);
    if (starts_with(content->data, mark)) {
        content->size -= strlen(mark);
        memmove(content->data, content->data + strlen(mark), content->size + 1);
    }
    return true;
}

static bool check_text(const char *path, struct bytes *content)
{
    if (!decode_text(content))
        return complain("%s:1: starts as UTF-16 does, but is not valid UTF-16", path);
    if (strlen(content->data) == content->size)
        return true;
    int line = 1;
    for (const char *at = content->data; *at; at++)
        line += *at == '\n';
    return complain("%s:%d: has a NUL byte; save it as UTF-8 text", path, line);
}

bool read_text(const char *path, size_t limit, struct bytes *content)
{
    if (!read_file(path, limit, content))
        return errno == EFBIG ? complain("%s: is larger than the limit of %zu MiB", path, limit >> 20)
                              : complain("cannot read %s: %m", path);
    if (check_text(path, content))
        return true;
    free(content->data);
    return false;
}

bool write_all(int file, const char *data, size_t size)
{
    while (size > 0) {
        ssize_t written = write(file, data, size);
        /* The program shares our stderr, and may have made it non-blocking. */
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        data += written > 0 ? written : 0;
        size -= written > 0 ? written : 0;
    }
    return true;
}

static bool is_in_proc(const char *path)
{
    struct statfs system;
    return statfs(format("%s/", folder_of(path)), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Unlike realpath, this follows a link whose target does not exist yet, and stops at a descriptor's link. */
static const char *follow_links(const char *path)
{
    char target[PATH_MAX];
    for (int i = 0; i < MOST_LINKS && !is_in_proc(path); i++) {
        ssize_t length = readlink(path, target, sizeof target);
        if (length <= 0)
            break;
        path = *target == '/' ? intern_part(target, length) : format("%s/%.*s", folder_of(path), (int)length, target);
    }
    return path;
}

bool is_written_in_place(const char *path)
{
    struct stat status;
    path = follow_links(path);
    return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* /dev/stdout may be a log that the shell goes on writing, or a socket: share its descriptor. */
static int open_in_place(const char *path)
{
    if (real_path(folder_of(path)) == real_path("/proc/self/fd") && is_in_proc(path))
        return fcntl(atoi(base_name(path)), F_DUPFD_CLOEXEC, 0);
    return open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
}

static int open_temporary(struct output_file *file)
{
    char name[PATH_MAX + 32];
    snprintf(name, sizeof name, "%s/.xpusan-XXXXXX", folder_of(file->target));
    int descriptor = mkostemp(name, O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    file->temporary = intern(name);
    mode_t mask = umask(0);
    umask(mask);
    struct stat old;
    fchmod(descriptor, stat(file->target, &old) == 0 ? old.st_mode & ACCESSPERMS : DEFFILEMODE & ~mask);
    return descriptor;
}

bool output_open(struct output_file *file, const char *path)
{
    *file = (struct output_file){.target = follow_links(path)};
    if (access(file->target, W_OK) != 0 && errno == EACCES && is_regular_file(file->target) &&
        !is_in_proc(file->target))
        return false;
    int descriptor = is_written_in_place(path) ? open_in_place(file->target) : open_temporary(file);
    if (descriptor < 0)
        return false;
    file->stream = fdopen(descriptor, "w");
    if (!file->stream)
        close(descriptor);
    return file->stream != NULL;
}

bool output_commit(struct output_file *file)
{
    bool whole = !ferror(file->stream);
    whole &= fclose(file->stream) == 0;
    if (!file->temporary || (whole && rename(file->temporary, file->target) == 0))
        return whole;
    int cause = errno;
    unlink(file->temporary);
    errno = cause;
    return false;
}

void output_abandon(struct output_file *file)
{
    fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
}

bool make_folders(const char *path)
{
    if (mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST)
        return true;
    const char *parent = folder_of(path);
    if (errno != ENOENT || strcmp(parent, path) == 0 || !make_folders(parent))
        return false;
    return mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST;
}

bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? intern_part(path, slash - path) : ".";
}

const char *real_path(const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? intern(resolved) : NULL;
}

const char *scratch_folder(void)
{
    const char *candidates[] = {getenv("TMPDIR"), "/tmp", "/dev/shm", "/var/tmp"};
    for (size_t i = 0; i < LENGTH_OF(candidates); i++) {
        const char *folder = candidates[i];
        if (folder && *folder == '/' && !strpbrk(folder, " :") && access(folder, W_OK | X_OK) == 0)
            return intern(folder);
    }
    return "/tmp";
}
