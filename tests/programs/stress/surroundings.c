/* What a process may do to its environment, descriptors, limits and stack. */
#include "stress.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#define IS(word) (strcmp(words[0], word) == 0)

SCENARIO(fault)
{
    plant_fault();
    if (words[0])
        printf("%s\n", words[0]);
}

static void replace_process(char *const *line, char *const *environment)
{
    const char *path = line[0];
    if (IS("execve") || IS("vfork"))
        execve(path, line, environment);
    if (IS("execvpe"))
        execvpe(path, line, environment);
    if (IS("execle"))
        execle(path, path, line[1], line[2], NULL, environment);
    if (IS("fexecve"))
        fexecve(open(path, O_RDONLY), line, environment);
    if (IS("execveat"))
        execveat(open("/", O_RDONLY), path + 1, line, environment, 0);
    if (IS("execv"))
        execv(path, line);
    if (IS("execvp"))
        execvp(path, line);
    if (IS("execl"))
        execl(path, path, line[1], line[2], NULL);
    if (IS("execlp"))
        execlp(path, path, line[1], line[2], NULL);
    _exit(2);
}

static pid_t fork_and_replace(char *const *line, char *const *environment)
{
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = IS("vfork") ? vfork() : fork();
    if (child == 0)
        replace_process(line, environment);
    return child;
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
}

/* FUNCTION PATH: runs `PATH fault WORD` with nothing of ours in its environment. */
SCENARIO(start_child)
{
    char *line[] = {words[1], "fault", "it's \"$here\"", NULL}, *environment[] = {"A=1", NULL}, text[4096];
    pid_t child = 0;
    CK(clearenv());
    snprintf(text, sizeof text, "%s fault \"it's \"'\"$here\"'", words[1]);
    if (IS("system")) {
        NEED(WIFEXITED(system(text)));
        return;
    }
    if (IS("popen")) {
        FILE *output = popen(text, "r");
        NEED(output && fgets(text, sizeof text, output));
        fputs(text, stdout);
        pclose(output);
        return;
    }
    if (IS("posix_spawn"))
        CK(posix_spawn(&child, line[0], NULL, NULL, line, environment));
    else if (IS("posix_spawnp"))
        CK(posix_spawnp(&child, line[0], NULL, NULL, line, NULL));
#if __GLIBC_PREREQ(2, 39)
    else if (IS("pidfd_spawn") || IS("pidfd_spawnp")) {
        CK((IS("pidfd_spawn") ? pidfd_spawn : pidfd_spawnp)(&(int){0}, line[0], NULL, NULL, line, environment));
        NEED(wait(NULL) > 0);
        return;
    }
#endif
    else
        child = fork_and_replace(line, environment);
    NEED(WIFEXITED(status_of(child)));
}

SCENARIO(failed_starts)
{
    char *line[] = {"none", NULL}, *empty[] = {NULL}, *volatile unmapped = (char *)8;
    pid_t child;
    EXPECT(execve("/no/such/file", line, empty) == -1 && errno == ENOENT);
    EXPECT(execve("/", line, empty) == -1 && errno == EACCES);
    EXPECT(execve(unmapped, line, empty) == -1 && errno == EFAULT);
    EXPECT(execvpe("no-such-program", line, empty) == -1 && errno == ENOENT);
    EXPECT(fexecve(999, line, empty) == -1 && errno == EBADF);
    EXPECT(posix_spawnp(&child, "no-such-program", NULL, NULL, line, empty) == ENOENT);
    EXPECT(system(NULL) != 0);
}

SCENARIO(quick_end)
{
    NEED(at_quick_exit(plant_fault) == 0);
    quick_exit(atoi(words[0]));
}

SCENARIO(bare_fork)
{
    xpusan_created("widget", words);
    pid_t child = _Fork();
    plant_fault();
    if (child == 0)
        _exit(0);
    status_of(child);
    xpusan_destroyed("widget", words);
}

/* Each `way` gives another stack, and so more records. */
static __attribute__((noinline)) void create_by_way(unsigned way)
{
    static volatile int calls;
    if (way <= 1) {
        xpusan_created("widget", &way);
        xpusan_destroyed("widget", &way);
    } else if (way % 2) {
        create_by_way(way / 2);
        calls += 1;
    } else {
        create_by_way(way / 2);
        calls += 2;
    }
}

static void grow_log(void)
{
    for (unsigned way = 1; way < 2000; way++)
        create_by_way(way);
}

static void second_fault(void)
{
    xpusan_created("gadget", &seed);
    xpusan_destroyed("gadget", &seed);
    xpusan_destroyed("gadget", &seed); /* second */
}

SCENARIO(reuse_descriptors)
{
    int ends[2];
    char text[8] = "";
    plant_fault();
    closefrom(3);
    CK(chdir("/"));
    CK(pipe2(ends, O_NONBLOCK));
    NEED(write(ends[1], "mine", 4) == 4);
    close(STDIN_FILENO);
    grow_log();
    second_fault();
    EXPECT(ends[0] == 3 && read(ends[0], text, sizeof text) == 4 && dup(ends[0]) == STDIN_FILENO);
}

static void limit(int resource, rlim_t amount)
{
    struct rlimit limits;
    CK(getrlimit(resource, &limits));
    limits.rlim_cur = amount;
    CK(setrlimit(resource, &limits));
}

/* SHORTAGE early|late */
SCENARIO(shortage)
{
    if (strcmp(words[1], "late") == 0)
        plant_fault();
    if (IS("disk"))
        limit(RLIMIT_FSIZE, 0);
    if (IS("descriptors"))
        limit(RLIMIT_NOFILE, 3);
    grow_log();
    second_fault();
    puts("ran on");
}

/* With a word, it makes a finding first. It is killed afterwards if the word is "killed". */
SCENARIO(no_memory)
{
    if (words[0])
        plant_fault();
    puts("begun");
    limit(RLIMIT_AS, 0);
    for (uintptr_t handle = 1; handle < 100000; handle++)
        xpusan_created("widget", (void *)handle);
    for (uintptr_t handle = 1; handle < 100000; handle++)
        xpusan_destroyed("widget", (void *)handle);
    puts("ran on");
    fflush(stdout);
    if (words[0] && IS("killed"))
        raise(SIGKILL);
}

static void *fault_and_spawn(void *unused)
{
    char *line[] = {"true", NULL};
    pid_t child;
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    plant_fault();
    CK(pthread_mutex_lock(&mutex));
    CK(pthread_mutex_unlock(&mutex));
    pthread_mutex_unlock(&mutex);
    CK(posix_spawnp(&child, "true", NULL, NULL, line, NULL));
    EXPECT(status_of(child) == 0);
    return unused;
}

SCENARIO(small_stack)
{
    run_threads(fault_and_spawn, 1, 16 << 10);
}

enum { COROUTINES = 8, COROUTINE_BYTES = 16 << 10, GUARD_BYTES = 4096 };
static ucontext_t scheduler, coroutines[COROUTINES];

static void coroutine(int index)
{
    for (int step = 0;; step++) {
        xpusan_created("widget", &coroutines[index]);
        CK(swapcontext(&coroutines[index], &scheduler));
        xpusan_destroyed("widget", &coroutines[index]);
        if (step == 2)
            plant_fault();
        CK(swapcontext(&coroutines[index], &scheduler));
    }
}

SCENARIO(coroutines_come_and_go)
{
    for (int round = 0; round < 20 * rounds; round++) {
        char *stacks[COROUTINES];
        for (int i = 0; i < COROUTINES; i++) {
            stacks[i] = mmap(NULL, GUARD_BYTES + COROUTINE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            CK(mprotect(stacks[i] + GUARD_BYTES, COROUTINE_BYTES, PROT_READ | PROT_WRITE));
            CK(getcontext(&coroutines[i]));
            coroutines[i].uc_stack = (stack_t){.ss_sp = stacks[i] + GUARD_BYTES, .ss_size = COROUTINE_BYTES};
            makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
        }
        for (int step = 0; step < 6; step++)
            for (int i = 0, first = rand_r(&seed) % COROUTINES; i < COROUTINES; i++)
                CK(swapcontext(&scheduler, &coroutines[(first + i) % COROUTINES]));
        for (int i = 0; i < COROUTINES; i++)
            CK(munmap(stacks[i], GUARD_BYTES + COROUTINE_BYTES));
    }
}

static void *nothing(void *unused)
{
    return unused;
}

static void show_status_lines(void)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (!strncmp(line, "Sig", 3) && strncmp(line, "SigQ", 4) != 0)
            fputs(line, stdout);
    NEED(status && fclose(status) == 0);
}

/* Prints what a program can observe of itself, after first calls of many hooks and a finding. */
SCENARIO(observe)
{
    static const char *const absent[] = {"_ZdlPv", "_ZdaPvm", "_Unwind_Resume", "unw_step", "lzma_code", "zeInit"};
    env e = env_open();
    cl_int err;
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    CK(sigprocmask(SIG_BLOCK, &child_signal, NULL));
    NEED(!dlopen("no-such-library.so", RTLD_NOW));
    errno = EDOM;
    cl_event event = clCreateUserEvent(e.ctx, &err);
    open_gate(event);
    plant_fault();
    run_threads(nothing, 1, 0);
    free(reallocarray(malloc(1), 100, 100));
    printf("errno %d\n", errno);
    const char *message = dlerror();
    printf("dlerror %s\n", message ? message : "has none");
    CK(sigpending(&child_signal));
    printf("SIGCHLD %d, children %d\n", sigismember(&child_signal, SIGCHLD), waitpid(-1, NULL, WNOHANG | __WALL));
    show_status_lines();
    DIR *descriptors = opendir("/proc/self/fd");
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));)
        printf("descriptor %s\n", entry->d_name);
    NEED(descriptors && closedir(descriptors) == 0);
    for (size_t i = 0; i < sizeof absent / sizeof *absent; i++)
        printf("%s %d\n", absent[i], dlsym(RTLD_DEFAULT, absent[i]) != NULL);
    env_close(&e);
}

/* LIBRARY: calls its function `run`. */
SCENARIO(plugin)
{
    void *library = dlopen(words[0], RTLD_NOW | RTLD_LOCAL);
    NEED(library);
    ((void (*)(void))dlsym(library, "run"))();
}
