/* usage: sandbox KIND bug|fixed|child. It shuts itself in, and then uses threads and locks. 77: KIND is not offered. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define IF_CALL(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define LOAD_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define FILTER(rules) (&(struct sock_fprog){sizeof(rules) / sizeof *(rules), rules})

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;

static long shut_in(const char *kind)
{
    struct sock_filter no_files[] = {LOAD_CALL, IF_CALL(openat, SECCOMP_RET_KILL_PROCESS),
                                     IF_CALL(mknodat, SECCOMP_RET_KILL_PROCESS), IF_CALL(kill, SECCOMP_RET_TRAP),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_filter only_output[] = {LOAD_CALL, IF_CALL(write, SECCOMP_RET_ALLOW),
                                        IF_CALL(exit_group, SECCOMP_RET_ALLOW),
                                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    struct landlock_ruleset_attr nothing = {.handled_access_fs = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (!strcmp(kind, "chroot"))
        return chroot(".");
    if (!strcmp(kind, "seccomp"))
        return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, FILTER(no_files));
    if (!strcmp(kind, "only-output"))
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, FILTER(only_output));
    return syscall(SYS_landlock_restrict_self, syscall(SYS_landlock_create_ruleset, &nothing, sizeof nothing, 0), 0);
}

static void *nest(void *unused)
{
    pthread_mutex_lock(&first);
    pthread_mutex_lock(&second);
    pthread_mutex_unlock(&second);
    pthread_mutex_unlock(&first);
    return unused;
}

/* A wait that lasts is written to the log. */
static void contend(void)
{
    pthread_t thread;
    pthread_mutex_lock(&second);
    pthread_create(&thread, NULL, nest, NULL);
    usleep(200000);
    pthread_mutex_unlock(&second);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    int status = 0;
    if (argc != 3 || shut_in(argv[1]) != 0)
        return 77;
    if (!strcmp(argv[2], "child") && fork() > 0)
        return wait(&status) < 0 || status;
    nest(NULL);
    if (strcmp(argv[1], "only-output") != 0)
        contend();
    if (!strcmp(argv[2], "bug"))
        pthread_mutex_unlock(&first); /* HERE */
    return write(STDOUT_FILENO, "done", 4) != 4;
}
