/* Uses and misuses of xpusan.h, chosen by the first argument. It also compiles as C++. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xpusan.h>

#define APART __attribute__((noinline))
#define KEEP_FRAME() __asm__ __volatile__("")

static int plan, other_plan;
static jmp_buf escape;

static void on_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) || pthread_join(thread, NULL))
        abort();
}

static APART void execute(void (*inside)(void))
{
    xpusan_enter(&plan, "plan"); /* execute */
    if (inside)
        inside(); /* steal */
    xpusan_leave(&plan);
}

static void execute_plainly(void)
{
    execute(NULL);
    KEEP_FRAME();
}

static void *execute_on_thread(void *unused)
{
    execute(NULL);
    return unused;
}

static void execute_and_crash(void)
{
    execute(abort);
}

static void execute_elsewhere(void)
{
    on_thread(execute_on_thread, NULL);
}

static void jump_out(void)
{
    longjmp(escape, 1);
}

static void nested(void)
{
    execute(execute_and_crash);
}

static APART void begin(void)
{
    xpusan_enter(&plan, "plan"); /* begin */
}

static void nested_through_guard(void)
{
    begin();
    execute_plainly();
    xpusan_leave(&plan);
}

static void concurrent(void)
{
    execute(execute_elsewhere);
}

static void guarded_then_crash(void)
{
    begin();
    execute(abort);
}

static void *crash_on_thread(void *unused)
{
    execute(abort);
    return unused;
}

static void concurrent_then_crash(void)
{
    begin();
    on_thread(crash_on_thread, NULL);
}

static void concurrent_and_later_crash(void)
{
    concurrent();
    abort();
}

static void *leave_on_thread(void *instance)
{
    xpusan_leave(instance);
    return NULL;
}

static void correct(void)
{
    int description[3] = {1, 2, 3};
    errno = EDOM;
    for (int i = 0; i < 3; i++) {
        xpusan_created("plan", &plan);
        xpusan_enter(&other_plan, "plan");
        execute_plainly();
        xpusan_leave(&other_plan);
        xpusan_borrow(description, sizeof description, "the description");
        xpusan_borrow(description, sizeof *description, "its rank");
        xpusan_give_back(description);
        xpusan_give_back(description);
        description[i]++;
        xpusan_destroyed("plan", &plan);
    }
    if (errno != EDOM)
        abort();
    xpusan_enter(&plan, "something else at a destroyed handle's address");
    on_thread(leave_on_thread, &plan);
    char path[64];
    printf("%zu %s\n", confstr(_CS_PATH, path, sizeof path), path);
}

static void null(void)
{
    for (int i = 0; i < 2; i++) {
        xpusan_enter(NULL, NULL);
        xpusan_borrow(NULL, 8, NULL);
        xpusan_created(NULL, NULL);
    }
    xpusan_leave(NULL);
    xpusan_give_back(NULL);
    xpusan_destroyed(NULL, NULL);
    xpusan_created(NULL, &plan);
    xpusan_enter(&plan, NULL);
    xpusan_borrow(&plan, 0, NULL);
    xpusan_give_back(&plan);
    xpusan_leave(&plan);
    xpusan_destroyed(NULL, &plan);
}

static void unbalanced(void)
{
    xpusan_leave(&plan);
    xpusan_give_back(&plan);
    xpusan_destroyed("plan", &plan);
    for (int i = 0; i < 100000; i++)
        begin();
    execute_plainly();
    execute_elsewhere();
}

static void unreadable(void)
{
    char *page = (char *)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    xpusan_borrow(page, (size_t)-1, "everything");
    xpusan_give_back(page);
    xpusan_borrow(page, 4096, "the page");
    mprotect(page, 4096, PROT_NONE);
    xpusan_give_back(page);
}

static APART void borrow_local(int value, void (*inside)(void))
{
    volatile int local = value;
    xpusan_borrow((const void *)&local, sizeof local, "a local");
    if (inside)
        inside();
    xpusan_give_back((const void *)&local);
}

static void left_by(void (*attempt)(void (*)(void)))
{
    attempt(jump_out);
    KEEP_FRAME();
}

static void borrow_and_run(void (*inside)(void))
{
    static int value;
    borrow_local(value++, inside);
}

static void jumped(void)
{
    for (volatile int i = 0; i < 3; i++) {
        if (!setjmp(escape))
            execute(jump_out);
        if (!setjmp(escape))
            left_by(borrow_and_run);
        borrow_local(-1, NULL);
        execute_plainly();
        execute_elsewhere();
    }
    if (!setjmp(escape)) {
        xpusan_enter(&plan, "plan");
        jump_out();
    }
    execute_plainly();
}

#ifdef __cplusplus
static void thrown(void)
{
    for (int i = 0; i < 3; i++) {
        try {
            execute([] { throw 1; });
        } catch (int) {
            execute_plainly();
            execute_elsewhere();
        }
    }
}
#endif

static void exit_thread(void)
{
    pthread_exit(NULL);
}

static void *execute_and_exit(void *unused)
{
    execute(exit_thread);
    return unused;
}

static void thread_exit(void)
{
    on_thread(execute_and_exit, NULL);
    execute_elsewhere();
    execute_plainly();
}

static void fork_and_execute(void)
{
    int status;
    if (fork() != 0 && (wait(&status) < 0 || status))
        abort();
}

static void forked(void)
{
    xpusan_created("plan", &plan);
    xpusan_borrow(&plan, sizeof plan, "the plan");
    execute(fork_and_execute);
    xpusan_give_back(&plan);
    xpusan_destroyed("plan", &plan);
}

static unsigned char layout[100] __attribute__((aligned(8)));

static APART void *clear_flag(void *flag)
{
    *(volatile unsigned char *)flag = 0x2a; /* write */
    return NULL;
}

static void mutate(size_t offset, int is_on_thread)
{
    int lowest_free = open("/dev/null", O_RDONLY);
    close(lowest_free);
    xpusan_borrow(layout, sizeof layout, "the layout"); /* outer borrow */
    xpusan_borrow(layout, sizeof layout, "the layout"); /* inner borrow */
    if (open("/dev/null", O_RDONLY) != lowest_free)
        abort();
    if (is_on_thread)
        on_thread(clear_flag, layout + offset);
    else
        clear_flag(layout + offset); /* call the writer */
    xpusan_give_back(layout);
    xpusan_give_back(layout);
}

static void mutated_end(void)
{
    mutate(sizeof layout - 1, 0);
}

static void mutated_middle(void)
{
    mutate(sizeof layout / 2, 0);
}

static void mutated_by_new_thread(void)
{
    mutate(0, 1);
}

/* As a container does. */
static void mutated_without_watchpoints(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        abort();
    mutated_end();
}

static pthread_barrier_t barrier;

static void *write_when_told(void *flag)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return clear_flag(flag);
}

static void mutated_by_thread(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, write_when_told, layout + 3);
    pthread_barrier_wait(&barrier);
    xpusan_borrow(layout + 1, 5, "the layout");
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    xpusan_give_back(layout + 1);
}

static void lifetimes(void)
{
    static char handles[4];
    char type[] = "plan";
    for (int i = 0; i < 4; i++)
        xpusan_created(type, &handles[i]); /* create */
    type[0] = '?';
    xpusan_destroyed("plan", &handles[0]); /* destroy */
    xpusan_enter(&handles[0], "plan");     /* use */
    xpusan_leave(&handles[0]);
    xpusan_destroyed("plan", &handles[0]); /* destroy again */
}

static void growing(void)
{
    static char handles[5];
    for (int i = 0; i < 5; i++) {
        xpusan_created("plan", &handles[i]);
        if (i == 2 || i == 4)
            xpusan_check_leaks();
    }
    for (int i = 0; i < 5; i++)
        xpusan_destroyed("plan", &handles[i]);
    xpusan_check_leaks();
}

#define SCENARIO(name)                        \
    if (argc == 2 && !strcmp(argv[1], #name)) \
    return name(), 0

int main(int argc, char **argv)
{
    SCENARIO(nested);
    SCENARIO(nested_through_guard);
    SCENARIO(concurrent);
    SCENARIO(guarded_then_crash);
    SCENARIO(concurrent_then_crash);
    SCENARIO(concurrent_and_later_crash);
    SCENARIO(correct);
    SCENARIO(null);
    SCENARIO(unbalanced);
    SCENARIO(unreadable);
    SCENARIO(jumped);
#ifdef __cplusplus
    SCENARIO(thrown);
#endif
    SCENARIO(thread_exit);
    SCENARIO(forked);
    SCENARIO(mutated_end);
    SCENARIO(mutated_middle);
    SCENARIO(mutated_by_thread);
    SCENARIO(mutated_by_new_thread);
    SCENARIO(mutated_without_watchpoints);
    SCENARIO(lifetimes);
    SCENARIO(growing);
    return 2;
}
