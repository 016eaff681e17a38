// Locks as C++ programs use them.
#include "styles.hpp"

#include <atomic>
#include <barrier>
#include <condition_variable>
#include <cstring>
#include <future>
#include <latch>
#include <list>
#include <shared_mutex>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

using namespace std::chrono_literals;

template <class Function> static void on_threads(int count, Function function)
{
    std::vector<std::jthread> threads(count);
    for (int i = 0; i < count; i++)
        threads[i] = std::jthread(function, i);
}

STYLE(transfers_between_accounts)
{
    std::mutex accounts[4];
    on_threads(4, [&](int self) {
        for (int i = 0; i < 2000; i++)
            std::scoped_lock both(accounts[self], accounts[(self + 1 + i % 3) % 4]);
    });
}

STYLE(last_owner_destroys_the_mutex)
{
    struct Counted {
        pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        int owners = 3;
    };
    std::vector<Counted *> objects(20000);
    for (auto &object : objects)
        object = new Counted;
    on_threads(3, [&](int) {
        for (Counted *object : objects) {
            pthread_mutex_lock(&object->mutex);
            bool is_last = --object->owners == 0;
            pthread_mutex_unlock(&object->mutex);
            if (is_last) {
                REQUIRE(pthread_mutex_destroy(&object->mutex) == 0);
                delete object;
            }
        }
    });
}

STYLE(waiter_leaves_with_the_condition_on_its_stack)
{
    for (int i = 0; i < 500; i++) {
        std::mutex mutex;
        std::condition_variable changed;
        bool is_done = false;
        std::thread([&] {
            std::lock_guard lock(mutex);
            is_done = true;
            changed.notify_one();
        }).detach();
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return is_done; });
    }
}

STYLE(any_condition_with_stop_tokens)
{
    std::shared_timed_mutex mutex;
    std::condition_variable_any changed;
    std::jthread reader([&](const std::stop_token &stop) {
        std::shared_lock lock(mutex);
        changed.wait(lock, stop, [] { return false; });
    });
    for (int i = 0; i < 20; i++) {
        std::unique_lock lock(mutex, 1s);
        changed.wait_for(lock, 1ms);
    }
}

STYLE(notified_at_thread_exit)
{
    static std::mutex mutex;
    static std::condition_variable changed;
    static bool is_done;
    std::promise<int> promise;
    std::thread([&] {
        std::unique_lock lock(mutex);
        is_done = true;
        promise.set_value_at_thread_exit(1);
        std::notify_all_at_thread_exit(changed, std::move(lock));
    }).detach();
    std::unique_lock lock(mutex);
    changed.wait(lock, [] { return is_done; });
    REQUIRE(promise.get_future().get() == 1);
}

STYLE(initializer_throws_and_is_tried_again)
{
    std::once_flag once;
    std::atomic<int> tries = 0;
    on_threads(4, [&](int) {
        try {
            std::call_once(once, [&] {
                if (++tries < 3)
                    throw std::exception();
            });
        } catch (const std::exception &) {
            std::this_thread::yield();
        }
    });
    REQUIRE(tries == 3);
}

STYLE(deferred_futures_under_a_lock)
{
    std::recursive_mutex mutex;
    auto inner = std::async(std::launch::deferred, [&] { return std::lock_guard(mutex), 1; }).share();
    auto outer = std::async(std::launch::deferred, [&] { return inner.get() + 1; }).share();
    on_threads(3, [&](int) { REQUIRE(outer.get() == 2); });
    std::lock_guard lock(mutex);
    REQUIRE(inner.get() == 1);
}

STYLE(phases_and_latches)
{
    std::mutex mutex;
    std::latch started(4);
    std::barrier phase(4, [&]() noexcept { std::lock_guard lock(mutex); });
    on_threads(4, [&](int) {
        started.arrive_and_wait();
        for (int i = 0; i < 100; i++) {
            mutex.lock();
            mutex.unlock();
            phase.arrive_and_wait();
        }
    });
}

STYLE(locks_in_thread_local_and_static_destructors)
{
    static std::mutex registry;
    struct Entry {
        std::mutex own;
        ~Entry() { std::lock_guard outer(registry), inner(own); }
    };
    static Entry last;
    on_threads(4, [](int) {
        thread_local Entry entry;
        std::lock_guard lock(entry.own);
    });
}

STYLE(unlocked_mutexes_are_moved_and_copied)
{
    std::vector<pthread_mutex_t> mutexes(1, PTHREAD_MUTEX_INITIALIZER);
    for (int i = 0; i < 40; i++) {
        pthread_mutex_t copy = mutexes.back();
        mutexes.push_back(copy);
        for (auto &mutex : mutexes)
            REQUIRE(pthread_mutex_lock(&mutex) == 0);
        for (auto &mutex : mutexes)
            REQUIRE(pthread_mutex_unlock(&mutex) == 0);
    }
}

STYLE(error_checking_mutex_as_an_assertion)
{
    pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    REQUIRE(pthread_mutex_lock(&mutex) == 0);
    REQUIRE(pthread_mutex_trylock(&mutex) == EBUSY);
    REQUIRE(pthread_mutex_unlock(&mutex) == 0);
}

STYLE(lock_is_held_across_a_switch_of_coroutines)
{
    static ucontext_t scheduler, task;
    static std::mutex mutex;
    std::vector<char> stack(1 << 16);
    getcontext(&task);
    task.uc_stack = {stack.data(), 0, stack.size()};
    task.uc_link = &scheduler;
    makecontext(
        &task, [] { mutex.lock(); }, 0);
    swapcontext(&scheduler, &task);
    mutex.unlock();
}

STYLE(daemon_forks_twice_under_its_lock)
{
    static std::mutex mutex;
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { new (&mutex) std::mutex; });
    std::jthread other([](const std::stop_token &stop) {
        while (!stop.stop_requested())
            std::lock_guard lock(mutex);
    });
    int status;
    if (fork() == 0) {
        if (fork() == 0)
            on_threads(2, [](int) { std::lock_guard lock(mutex); });
        wait(&status);
        _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
}

STYLE(conditions_under_outer_locks_beside_a_slow_holder)
{
    std::mutex outer[3], inner;
    std::condition_variable changed;
    int step = 0;
    std::jthread blocked([&] {
        std::this_thread::sleep_for(50ms);
        std::lock_guard lock(outer[0]);
    });
    on_threads(3, [&](int self) {
        std::lock_guard own(outer[self]);
        std::unique_lock lock(inner);
        for (int round = 0; round < 4; round++) {
            changed.wait(lock, [&] { return step % 3 == self; });
            std::this_thread::sleep_for(60ms);
            step++;
            changed.notify_all();
        }
    });
}

STYLE(reader_upgrades_by_letting_go_while_writers_come_first)
{
    pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    on_threads(4, [&](int self) {
        for (int round = 0; round < 3; round++) {
            REQUIRE(pthread_rwlock_rdlock(&lock) == 0);
            std::this_thread::sleep_for(self * 25ms);
            REQUIRE(pthread_rwlock_trywrlock(&lock) == EBUSY && pthread_rwlock_unlock(&lock) == 0);
            REQUIRE(pthread_rwlock_wrlock(&lock) == 0 && pthread_rwlock_unlock(&lock) == 0);
        }
    });
}

STYLE(waiter_is_cancelled_under_two_locks)
{
    static std::mutex outer, inner;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    std::latch has_both(1);
    std::thread waiter([&] {
        std::lock_guard first(outer), second(inner);
        has_both.count_down();
        for (;;)
            pthread_cond_wait(&never, inner.native_handle());
    });
    has_both.wait();
    std::jthread next([] { std::lock_guard first(outer), second(inner); });
    std::this_thread::sleep_for(600ms);
    pthread_cancel(waiter.native_handle());
    waiter.join();
}

STYLE(lock_is_let_go_by_a_key_destructor_while_another_waits)
{
    std::mutex mutex;
    std::latch is_held(1);
    pthread_key_t key;
    pthread_key_create(&key, [](void *held) {
        std::this_thread::sleep_for(600ms);
        static_cast<std::mutex *>(held)->unlock();
    });
    std::thread([&] {
        mutex.lock();
        pthread_setspecific(key, &mutex);
        is_held.count_down();
    }).detach();
    is_held.wait();
    std::lock_guard lock(mutex);
}

STYLE(main_thread_ends_first)
{
    static std::recursive_mutex mutex;
    std::lock_guard lock(mutex);
    std::thread([first = pthread_self()] {
        REQUIRE(pthread_join(first, nullptr) == 0);
        std::scoped_lock again(mutex);
    }).detach();
    pthread_exit(nullptr);
}

STYLE(shared_locks_are_reached_through_two_mappings)
{
    struct Locks {
        pthread_mutex_t mutex;
        pthread_rwlock_t rwlock;
        pthread_spinlock_t spin;
    };
    int file = memfd_create("locks", 0);
    REQUIRE(ftruncate(file, sizeof(Locks)) == 0);
    auto map = [&] {
        return static_cast<Locks *>(mmap(nullptr, sizeof(Locks), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    };
    Locks *one = map(), *other = map();
    pthread_mutexattr_t mutex_kind{};
    pthread_rwlockattr_t rwlock_kind{};
    pthread_mutexattr_setpshared(&mutex_kind, PTHREAD_PROCESS_SHARED);
    pthread_rwlockattr_setpshared(&rwlock_kind, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&one->mutex, &mutex_kind);
    pthread_rwlock_init(&one->rwlock, &rwlock_kind);
    pthread_spin_init(&one->spin, PTHREAD_PROCESS_SHARED);
    on_threads(3, [&](int) {
        for (int round = 0; round < 20; round++) {
            REQUIRE(pthread_mutex_lock(&one->mutex) == 0 && usleep(100) == 0);
            REQUIRE(pthread_mutex_unlock(&other->mutex) == 0);
            REQUIRE((round % 2 ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&one->rwlock) == 0 && usleep(100) == 0);
            REQUIRE(pthread_rwlock_unlock(&other->rwlock) == 0);
            REQUIRE(pthread_spin_lock(&one->spin) == 0 && usleep(100) == 0);
            REQUIRE(pthread_spin_unlock(&other->spin) == 0);
        }
    });
}

STYLE(pooled_locks_are_made_anew_after_their_holder_has_ended)
{
    std::shared_mutex lock;
    std::jthread([&] { lock.lock_shared(); }).join();
    new (&lock) std::shared_mutex;
    on_threads(3, [&](int self) {
        std::shared_lock reading(lock, std::defer_lock);
        std::unique_lock writing(lock, std::defer_lock);
        self ? reading.lock() : writing.lock();
        std::this_thread::sleep_for(300ms);
    });
}
