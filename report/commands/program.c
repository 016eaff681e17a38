#include "report/commands/program.h"

#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/option_text.h"
#include "tracer/log/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PRELOAD_NAME "libxpusan.so"
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

const char *find_preload(void)
{
    const char *command = real_path("/proc/self/exe");
    if (!command) {
        complain("cannot find my own file through /proc/self/exe: %m");
        return NULL;
    }
    const char *path = format("%s/lib/" PRELOAD_NAME, folder_of(folder_of(command)));
    if (access(path, R_OK) == 0)
        return path;
    complain("cannot read %s: %m. It belongs in the lib folder beside the command's bin folder", path);
    return NULL;
}

const char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return name;
    const char *search_path = getenv("PATH");
    for (const char *folders = search_path ? search_path : "/bin:/usr/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        const char *path = format("%.*s/%s", length ? length : 1, length ? folders : ".", name);
        if (access(path, X_OK) == 0 && is_regular_file(path))
            return path;
        folders += length;
        if (!*folders)
            return NULL;
    }
}

/* Ours comes first, so that it sees a free before a preloaded allocator does. */
static const char *preload_list(const char *preload)
{
    for (const char *others = getenv("LD_PRELOAD"); others && *others; others += strspn(others, ": ")) {
        const char *other = intern_part(others, strcspn(others, ": "));
        if (*other && strcmp(base_name(other), PRELOAD_NAME) != 0)
            preload = format("%s:%s", preload, other);
        others += strlen(other);
    }
    return preload;
}

bool prepare_environment(const struct options *options, const char *preload, const char *run_folder)
{
    /* LD_PRELOAD cannot quote its separators. The link is to the folder, so that ../bin still leads to us. */
    if (strpbrk(preload, ": ")) {
        if (symlink(folder_of(preload), format("%s/lib", run_folder)) != 0)
            return complain("cannot make a link in %s: %m", run_folder);
        preload = format("%s/lib/" PRELOAD_NAME, run_folder);
    }
    const char *link_order = ASAN_LINK_ORDER, *asan = getenv("ASAN_OPTIONS");
    if (setenv("ASAN_OPTIONS", asan && *asan ? format("%s:%s", link_order, asan) : link_order, 1) != 0 ||
        setenv("LD_PRELOAD", preload_list(preload), 1) != 0 ||
        setenv(OPTIONS_VARIABLE, options_as_text(options), 1) != 0 ||
        setenv(RUN_VARIABLE, format("%d:%s", getpid(), run_folder), 1) != 0)
        out_of_memory();
    return true;
}

/* A file that we open later must not become our stderr. */
static void fill_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            return;
}

int start_program(char **words, const sigset_t *mask)
{
    /* An ignored SIGCHLD would lose the program's status, but the program must still inherit it. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
    int child = fork();
    if (child < 0)
        complain("cannot start a process: %m");
    if (child != 0) {
        fill_closed_streams();
        return child;
    }
    signal(SIGCHLD, inherited);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(words[0], words);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (status == EXIT_NOT_FOUND && !strchr(words[0], '/'))
        complain("%s: command not found", words[0]);
    else
        complain("cannot run %s: %m", words[0]);
    _exit(status);
}

void die_of(int signal_number)
{
    prctl(PR_SET_DUMPABLE, 0); /* our core would replace the program's */
    signal(signal_number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(signal_number);
}
