/* Runs the scenario that its argument names. Those that are faulty have a line marked with their name. */
#include "plan.h"

#include <cerrno>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), exit(1)))

static plan *it;

static void on_other_thread(void (*work)())
{
    pthread_t thread;
    pthread_create(
        &thread, nullptr, [](void *function) -> void * { return reinterpret_cast<void (*)()>(function)(), nullptr; },
        reinterpret_cast<void *>(work));
    pthread_join(thread, nullptr);
}

static void run_here_and_elsewhere()
{
    plan_run(it, nullptr);
    on_other_thread([] { plan_run(it, nullptr); });
}

#ifdef __x86_64__
__attribute__((target("avx"))) static void wide_vectors()
{
    __m256d doubled = plan_double(it, __m256d{1, 2, 3, 4});
    CHECK(doubled[0] == 2 && doubled[3] == 8);
}
#endif

static void signatures()
{
    large by_value = {{100}};
    by_value.words[99] = 1000;
    CHECK(plan_mix(0.5, it, 0.25F, 1, 2, 3, 4, 5, 6, 7, it, by_value) == 1128.75);
    CHECK(plan_sum(it, 10, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.) == 55);
    CHECK(plan_large(it).words[99] == 1);
    CHECK(plan_pair(it).real == 1.5 && plan_pair(it).whole == 9);
    errno = ERANGE;
    CHECK(plan_set_errno(it) == ERANGE && errno == EDOM);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx"))
        wide_vectors();
#endif
}

static void exceptions()
{
    for (int round = 0; round < 3; round++) {
        try {
            plan_run(it, [](plan *) { planning::Engine().run([](planning::Engine &) { throw 42; }); });
            CHECK(false);
        } catch (int thrown) {
            CHECK(thrown == 42);
        }
    }
    run_here_and_elsewhere();
}

static void jumps()
{
    static jmp_buf target;
    if (!setjmp(target))
        plan_run(it, [](plan *) { longjmp(target, 1); });
    run_here_and_elsewhere();
    plan_run(it, [](plan *) {
        if (!setjmp(target))
            longjmp(target, 1);
    });
    run_here_and_elsewhere();
}

static void thread_exit()
{
    on_other_thread([] { plan_run(it, [](plan *) { pthread_exit(nullptr); }); });
    run_here_and_elsewhere();
}

static void coroutine()
{
    static ucontext_t outside, inside;
    static char stack[1 << 18];
    getcontext(&inside);
    inside.uc_stack = {stack, 0, sizeof stack};
    inside.uc_link = &outside;
    makecontext(
        &inside, [] { plan_run(it, [](plan *) { swapcontext(&inside, &outside); }); }, 0);
    swapcontext(&outside, &inside);
    plan_destroy(plan_create());
    on_other_thread([] { swapcontext(&outside, &inside); });
    run_here_and_elsewhere();
}

static void forks()
{
    static int child;
    plan_run(it, [](plan *) { child = fork(); });
    run_here_and_elsewhere();
    int status = 1;
    CHECK(!child || (waitpid(child, &status, 0) == child && status == 0));
}

static void lifetimes()
{
    for (int round = 0; round < 3; round++) {
        plan_destroy(plan_create_default());
        plan_discard(plan_create());
        plan_destroy_telling(plan_create(), [](plan *dying) { plan_size(dying); });
        delete new planning::Engine;
    }
    plan *opened = it;
    CHECK(plan_open(1, &opened) == 1 && plan_open(0, &opened) == 0);
    plan_destroy(opened);
    CHECK(plan_open_quietly(1, &opened) == 1);
    plan_destroy(nullptr);
    plan *first = plan_create_cached(), *second = plan_create_cached();
    plan_destroy(first);
    plan_size(second);
    plan_destroy(second);
}

static void hidden_references()
{
    plan *shared = shared_new();
    shared_keep(shared);
    shared_drop_kept();
    shared_ref(shared);
    shared_unref(shared);
    shared_keep(shared);
    shared_unref(shared);
    shared_drop_kept();
}

static void undescribed_creator()
{
    plan *first = plan_create();
    plan_destroy(first);
    plan *second = plan_conjure();
    CHECK(first == second && plan_size(second) == 7);
    plan_destroy(second);
}

static void owner_changes()
{
    char info[16] = {0};
    plan_set_info(it, info);
    plan_size(it);
    info[3] = 1;
    plan_run(it, nullptr);

    plan_set_info(it, nullptr);
}

static void unreadable()
{
    char data[8];
    plan_fill(it, data, ~size_t{0}, 0);
    plan_fill(it, reinterpret_cast<char *>(8), 100, 0);
    plan_fill(it, nullptr, 100, 0);
    CHECK(plan_open_quietly(1, reinterpret_cast<plan **>(8)) == 1);
}

static void locks()
{
    static latch first, second;
    latch_lock(&first);
    CHECK(!latch_try_lock(&first) && latch_try_lock(&second));
    latch_unlock(&first);
    latch_unlock(&second);
    latch_lock(&second);
    latch_lock(&first);
    latch_unlock(&first);
    latch_unlock(&second);
    for (int round = 0; round < 2; round++)
        plan_guarded(it, [](plan *held) { plan_size(held); });
}

static void contention()
{
    static latch shared;
    static long count;
    auto work = [](void *) -> void * {
        for (int i = 0; i < 2000; i++) {
            plan *own = plan_create();
            latch_lock(&shared);
            plan_run(it, [](plan *) { count++; });
            latch_unlock(&shared);
            plan_destroy(own);
        }
        return nullptr;
    };
    pthread_t threads[3];
    for (pthread_t &thread : threads)
        pthread_create(&thread, nullptr, work, nullptr);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
    CHECK(count == 6000);
}

static void workers()
{
    plan_run_on_workers(it);
}

static plan *dead()
{
    plan *made = plan_create();
    plan_destroy(made);
    return made;
}

static void leak()
{
    CHECK(plan_create_default()); /* leak */
}

static void leaked_reference()
{
    plan *shared = shared_new(); /* leaked_reference */
    shared_ref(shared);
    shared_unref(shared);
}

static void use_after_release()
{
    CHECK(plan_size(dead())); /* use_after_release */
}

static void use_by_library()
{
    CHECK(plan_size_twice(dead())); /* use_by_library */
}

static void use_on_stack()
{
    CHECK(plan_mix(1, it, 0, 0, 0, 0, 0, 0, 0, 0, dead(), {}) == 1); /* use_on_stack */
}

static void use_after_large_result()
{
    CHECK(plan_large(dead()).words[99]); /* use_after_large_result */
}

static void double_release()
{
    plan_destroy(dead()); /* double_release */
    CHECK(it);
}

static void reentry()
{
    plan_run(it, [](plan *running) { plan_run(running, nullptr); }); /* reentry */
    CHECK(it);
}

static void virtual_reentry()
{
    planning::Engine *volatile engine = new planning::Engine;
    engine->run([](planning::Engine &running) { running.run([](planning::Engine &) {}); }); /* virtual_reentry */
    delete engine;
}

static void overlap()
{
    plan_run(it, [](plan *) { on_other_thread([] { plan_step(it); }); }); /* overlap */
    CHECK(it);
}

static void changed_input()
{
    char data[8] = {0};
    plan_fill(it, data, sizeof data, 2); /* changed_input */
}

static void changed_loan()
{
    char info[16] = {0};
    plan_set_info(it, info); /* LENT */
    plan_touch_info(it);     /* changed_loan */
}

static void double_lock()
{
    latch one = {0};
    latch_lock(&one);
    latch_lock(&one); /* double_lock */
}

static void relock_in_callback()
{
    plan_guarded(it, [](plan *held) { plan_guarded(held, nullptr), CHECK(it); }); /* relock_in_callback */
    CHECK(it);
}

static void bad_unlock()
{
    latch one = {0};
    latch_unlock(&one); /* bad_unlock */
}

/* Mapped, since under qemu-user static data lies where a stack might. */
static latch *const mapped = static_cast<latch *>(calloc(1 << 20, sizeof(latch)));
static latch &left = mapped[0], &right = mapped[1];

static void lock_order()
{
    latch_lock(&left);
    latch_lock(&right); /* lock_order */
    latch_unlock(&right);
    latch_unlock(&left);
    on_other_thread([] {
        latch_lock(&right);
        latch_lock(&left);
        latch_unlock(&left);
        latch_unlock(&right);
    });
}

int main(int, char **words)
{
#define ROW(name)   \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)();
    } scenarios[] = {
        ROW(signatures),
        ROW(exceptions),
        ROW(jumps),
        ROW(thread_exit),
        ROW(coroutine),
        ROW(forks),
        ROW(lifetimes),
        ROW(hidden_references),
        ROW(undescribed_creator),
        ROW(owner_changes),
        ROW(unreadable),
        ROW(locks),
        ROW(contention),
        ROW(workers),
        ROW(leak),
        ROW(leaked_reference),
        ROW(use_after_release),
        ROW(use_by_library),
        ROW(use_on_stack),
        ROW(use_after_large_result),
        ROW(double_release),
        ROW(reentry),
        ROW(virtual_reentry),
        ROW(overlap),
        ROW(changed_input),
        ROW(changed_loan),
        ROW(double_lock),
        ROW(relock_in_callback),
        ROW(bad_unlock),
        ROW(lock_order),
    };
    for (const auto &scenario : scenarios) {
        if (strcmp(scenario.name, words[1]) == 0) {
            it = plan_create();
            scenario.run();
            plan_destroy(it);
            return 0;
        }
    }
    return 2;
}
