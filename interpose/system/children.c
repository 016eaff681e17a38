/* Hooks on the calls that start programs: a child is checked whatever environment it is given, or is noted as
 * unchecked. The C library's own calls pass no hook, so each function needs one. They may run after vfork. */
#include "interpose/symbols.h"
#include "interpose/system/child_environment.h"
#include "tracer/events/process.h"
#include "tracer/options/preloadable.h"
#include "tracer/os/system.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_STACK_BYTES = 4096, LONGEST_SEARCHED_PATH = 1024 };

struct start {
    enum { EXECVE, EXECVPE, FEXECVE, EXECVEAT, SPAWN, SPAWNP } function;
    const char *path;
    char *const *words;
    int descriptor, flags;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    __typeof__(posix_spawn) *spawn;
};

static int forward(const struct start *start, char *const *environment)
{
    switch (start->function) {
    case EXECVE:
        return NEXT(execve)(start->path, start->words, environment);
    case EXECVPE:
        return NEXT(execvpe)(start->path, start->words, environment);
    case FEXECVE:
        return NEXT(fexecve)(start->descriptor, start->words, environment);
    case EXECVEAT:
        return NEXT(execveat)(start->descriptor, start->path, start->words, environment, start->flags);
    default:
        return start->spawn(start->pid, start->path, start->actions, start->attributes, start->words, environment);
    }
}

static const char *search_path(const char *name, char path[LONGEST_SEARCHED_PATH])
{
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        size_t length = strcspn(folders, ":");
        struct stat file = {0};
        if (length + strlen(name) + sizeof "/" <= LONGEST_SEARCHED_PATH) {
            stpcpy(stpcpy(mempcpy(path, folders, length), length ? "/" : ""), name);
            if (SYSTEM(newfstatat, AT_FDCWD, path, &file) == 0 && S_ISREG(file.st_mode) &&
                SYSTEM(faccessat, AT_FDCWD, path, X_OK) == 0)
                return path;
        }
        folders += length;
        if (!*folders)
            return "";
    }
}

static const char *file_to_run(const struct start *start, char path[LONGEST_SEARCHED_PATH])
{
    bool is_searched = start->function == EXECVPE || start->function == SPAWNP;
    if (start->descriptor == AT_FDCWD || start->path[0] == '/')
        return is_searched && !strchr(start->path, '/') ? search_path(start->path, path) : start->path;
    snprintf(path, LONGEST_SEARCHED_PATH, "/proc/self/fd/%d%s%s", start->descriptor, *start->path ? "/" : "",
             start->path);
    return path;
}

/* Many programs run ldconfig to find libraries. A Valgrind tool is static, but preloads into what it runs. */
static bool is_known_helper(const char *path)
{
    return !strncmp(basename(path), "ldconfig", strlen("ldconfig")) || strstr(basename(path), "-amd64-linux") ||
           strstr(basename(path), "-arm64-linux");
}

static __attribute__((noinline)) void note_obstacle(const struct start *start)
{
    char room[LONGEST_SEARCHED_PATH];
    int cancelling; /* looking at the file would make exec a cancellation point */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    const char *path = file_to_run(start, room), *obstacle = why_not_preloadable(path);
    pthread_setcancelstate(cancelling, NULL);
    if (obstacle && !is_known_helper(path))
        on_unchecked_program(*start->path ? start->path : path, obstacle, start->function < SPAWN);
}

static bool can_be_preloaded(void)
{
    return !strpbrk(process.library, ": ") && SYSTEM(faccessat, AT_FDCWD, process.library, R_OK) == 0;
}

static int start_program(const struct start *start, char *const *environment)
{
    if (!process.library || !system_can_read(start->path, 1) || (environment && !system_can_read(environment, 1)))
        return forward(start, environment);
    note_obstacle(start);
    if (!can_be_preloaded()) {
        if (SYSTEM(faccessat, AT_FDCWD, start->path, X_OK) == 0 || !strchr(start->path, '/'))
            on_unchecked_program(start->path, "is started where LD_PRELOAD cannot name libxpusan.so",
                                 start->function < SPAWN);
        return forward(start, environment);
    }
    size_t added, bytes = child_environment_bytes(environment);
    if (!bytes)
        return forward(start, environment);
    /* A mapping stays behind in the parent of a vfork, so it is only for what a small stack could not hold. */
    void *mapped = bytes > MOST_STACK_BYTES ? system_map(bytes) : NULL;
    int result = forward(start, child_environment(environment, mapped ? mapped : __builtin_alloca(bytes), &added));
    if (mapped)
        SYSTEM(munmap, mapped, bytes);
    return result;
}

EXPORTED int execve(const char *path, char *const words[], char *const environment[])
{
    return start_program(&(struct start){EXECVE, path, words, .descriptor = AT_FDCWD}, environment);
}

EXPORTED int execvpe(const char *name, char *const words[], char *const environment[])
{
    return start_program(&(struct start){EXECVPE, name, words, .descriptor = AT_FDCWD}, environment);
}

EXPORTED int fexecve(int file, char *const words[], char *const environment[])
{
    return start_program(&(struct start){FEXECVE, "", words, .descriptor = file}, environment);
}

EXPORTED int execveat(int folder, const char *path, char *const words[], char *const environment[], int flags)
{
    return start_program(&(struct start){EXECVEAT, path, words, folder, .flags = flags}, environment);
}

EXPORTED int execv(const char *path, char *const words[])
{
    return execve(path, words, environ);
}

EXPORTED int execvp(const char *name, char *const words[])
{
    return execvpe(name, words, environ);
}

static int execute_list(__typeof__(execve) *execute, const char *path, const char *first, va_list rest,
                        bool ends_in_environment)
{
    size_t count = 0;
    va_list counting;
    va_copy(counting, rest);
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *words[count + 1];
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return execute(path, words, ends_in_environment ? va_arg(rest, char *const *) : environ);
}

#define LIST_HOOK(function, execute, ends_in_environment)                           \
    EXPORTED int function(const char *path, const char *first, ...)                 \
    {                                                                               \
        va_list rest;                                                               \
        va_start(rest, first);                                                      \
        int result = execute_list(execute, path, first, rest, ends_in_environment); \
        va_end(rest);                                                               \
        return result;                                                              \
    }
LIST_HOOK(execl, execve, false)
LIST_HOOK(execle, execve, true)
LIST_HOOK(execlp, execvpe, false)

#define SPAWN_HOOK(function, kind)                                                                                   \
    EXPORTED int function(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                   \
                          const posix_spawnattr_t *attributes, char *const words[], char *const environment[])       \
    {                                                                                                                \
        return start_program(                                                                                        \
            &(struct start){kind, path, words, AT_FDCWD, 0, pid, actions, attributes, NEXT(function)}, environment); \
    }
SPAWN_HOOK(posix_spawn, SPAWN)
SPAWN_HOOK(posix_spawnp, SPAWNP)
SPAWN_HOOK(pidfd_spawn, SPAWN)
SPAWN_HOOK(pidfd_spawnp, SPAWNP)

/* system and popen take no environment, and other threads may be reading ours. So their shell sets our variables,
 * and hands the command to a second shell. */
struct shell_command {
    const char *text;
    void *mapped;
    size_t bytes;
};

/* These three return the new length. With no `text`, they only measure. */
static size_t append(char *text, size_t length, const char *more)
{
    if (text)
        stpcpy(text + length, more);
    return length + strlen(more);
}

static size_t append_quoted(char *text, size_t length, const char *before, const char *word)
{
    length = append(text, append(text, length, before), "'");
    for (; *word; word++)
        length = append(text, length, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    return append(text, length, "'");
}

static size_t write_command(char *text, char *const *settings, size_t count, const char *command)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length = append_quoted(text, length, i ? " " : "export ", settings[i]);
    return append_quoted(text, append_quoted(text, length, "; exec /bin/sh -c ", command), " ", "sh");
}

static struct shell_command with_our_variables(const char *command)
{
    enum { LONGEST_WORD = 32 * PAGE_BYTES }; /* the kernel's, or less */
    struct shell_command wrapped = {.text = command};
    size_t added, room_bytes = command && process.library ? child_environment_bytes(environ) : 0;
    if (!room_bytes)
        return wrapped;
    void *room = can_be_preloaded() ? system_map(room_bytes) : NULL;
    if (room) {
        char **settings = child_environment(environ, room, &added);
        wrapped.bytes = write_command(NULL, settings, added, command) + 1;
        if (wrapped.bytes <= LONGEST_WORD && (wrapped.mapped = system_map(wrapped.bytes))) {
            write_command(wrapped.mapped, settings, added, command);
            wrapped.text = wrapped.mapped;
        }
        SYSTEM(munmap, room, room_bytes);
    }
    if (!wrapped.mapped)
        on_unchecked_program("a shell", "is started with an environment that could not be completed", false);
    return wrapped;
}

static void drop_command(const struct shell_command *command)
{
    if (command->mapped)
        SYSTEM(munmap, command->mapped, command->bytes);
}

EXPORTED int system(const char *command)
{
    struct shell_command wrapped = with_our_variables(command);
    int status = NEXT(system)(wrapped.text);
    drop_command(&wrapped);
    return status;
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    struct shell_command wrapped = with_our_variables(command);
    FILE *stream = NEXT(popen)(wrapped.text, mode);
    drop_command(&wrapped);
    return stream;
}

/* A fork that runs no handlers. The child would otherwise write into its parent's log. */
EXPORTED pid_t _Fork(void)
{
    process_before_fork();
    pid_t child = NEXT(_Fork)();
    if (child == 0)
        process_in_child();
    else
        process_in_parent();
    return child;
}
