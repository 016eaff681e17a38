#include "tracer/options/preloadable.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { OWN_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { OWN_MACHINE = EM_AARCH64 };
#else
#error "name this architecture's ELF machine"
#endif

/* The kernel's limits: how much of a "#!" line it reads, and how deep interpreters may nest. */
enum { HEAD_BYTES = 256, MOST_INTERPRETERS = 5 };

enum obstacle { NONE, STATIC, PRIVILEGED, NARROW, FOREIGN };

#define REASON(text)                                   \
    {                                                  \
        "is " text, "has an interpreter that is " text \
    }
static const char *const reasons[][2] = {
    [STATIC] = REASON("statically linked"),
    [PRIVILEGED] = REASON("setuid, setgid or given capabilities"),
    [NARROW] = REASON("a 32-bit program"),
    [FOREIGN] = REASON("built for another architecture"),
};

/* The loader ignores a preload's path only when exec changes the process's rights. */
static bool gains_privileges(const char *path, const struct stat *file)
{
    bool new_user = file->st_mode & S_ISUID && file->st_uid != getuid();
    bool new_group = file->st_mode & S_ISGID && file->st_mode & S_IXGRP && file->st_gid != getgid();
    if (!new_user && !new_group && (getuid() == 0 || getxattr(path, "security.capability", NULL, 0) <= 0))
        return false;
    struct statvfs mount;
    return statvfs(path, &mount) != 0 || !(mount.f_flag & ST_NOSUID);
}

static bool has_soname(int file, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entry;
    for (size_t at = 0; at < dynamic->p_filesz; at += sizeof entry) {
        if (pread(file, &entry, sizeof entry, (off_t)(dynamic->p_offset + at)) != sizeof entry || !entry.d_tag)
            break;
        if (entry.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static enum obstacle judge_elf(int file, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return NARROW;
    if (header->e_machine != OWN_MACHINE)
        return FOREIGN;
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        if (pread(file, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) != sizeof segment)
            return NONE;
        /* The loader itself has no interpreter, and can be run as a program. A static PIE has no soname. */
        if (segment.p_type == PT_INTERP || (segment.p_type == PT_DYNAMIC && has_soname(file, &segment)))
            return NONE;
    }
    return header->e_phnum ? STATIC : NONE;
}

static enum obstacle judge(const char *path, int depth, bool *interpreted)
{
    struct stat status;
    if (depth > MOST_INTERPRETERS || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0)
        return NONE;
    union {
        Elf64_Ehdr elf;
        char text[HEAD_BYTES + 1];
    } head;
    memset(&head, 0, sizeof head);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    enum obstacle found = NONE;
    if (file >= 0) {
        if (read(file, head.text, HEAD_BYTES) > 0 && memcmp(head.text, ELFMAG, SELFMAG) == 0)
            found = judge_elf(file, &head.elf);
        close(file);
    }
    if (head.text[0] != '#' || head.text[1] != '!')
        return found == NONE && gains_privileges(path, &status) ? PRIVILEGED : found;
    char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    *interpreted = true;
    return judge(interpreter, depth + 1, interpreted);
}

const char *why_not_preloadable(const char *path)
{
    int saved_errno = errno;
    bool interpreted = false;
    enum obstacle found = judge(path, 0, &interpreted);
    errno = saved_errno;
    return reasons[found][interpreted];
}
