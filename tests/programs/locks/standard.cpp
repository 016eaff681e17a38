// The C++ library's locks, built without optimization. The first argument names a scenario.
#include <future>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

namespace
{
std::mutex a, b;
std::shared_mutex table;

void correct()
{
    for (int i = 0; i < 4; i++) {
        std::mutex first, second; // the same addresses each time, with no call to say so
        std::lock_guard<std::mutex> outer(i % 2 ? first : second), inner(i % 2 ? second : first);
    }
    std::async(std::launch::async, [] { std::scoped_lock both(a, b); }).get();
    std::scoped_lock both(b, a);
}

// Another thread then runs the initializer, and this one has to wait for it.
void throw_from_once()
{
    std::once_flag flag;
    try {
        std::call_once(flag, [] { throw 1; });
    } catch (int) {
        std::promise<void> started;
        auto other = std::async(std::launch::async, [&] {
            std::call_once(flag, [&] {
                started.set_value();
                std::this_thread::sleep_for(std::chrono::milliseconds(100));
            });
        });
        started.get_future().wait();
        std::call_once(flag, [] { std::abort(); });
    }
}

void locals_in_openmp()
{
    for (int i = 0; i < 4; i++) {
        std::mutex first, second;
#pragma omp parallel for num_threads(2) schedule(static, 1)
        for (int k = 0; k < 2; k++)
            if (k == i % 2)
                std::lock_guard<std::mutex> outer(k ? first : second), inner(k ? second : first);
    }
}

void upgrade()
{
    std::shared_lock<std::shared_mutex> reader(table); /* FIRST */
    std::unique_lock<std::shared_mutex> writer(table); /* AGAIN */
}
} // namespace

int main(int argc, char **argv)
{
    const std::string name = argc == 2 ? argv[1] : "";
    void (*scenario)() = name == "correct"            ? correct
                         : name == "throw_from_once"  ? throw_from_once
                         : name == "locals_in_openmp" ? locals_in_openmp
                         : name == "upgrade"          ? upgrade
                                                      : std::abort;
    scenario();
}
