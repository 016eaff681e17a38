// expect: double-lock
// options: --describe abseil
// build: g++ -g -O1 -Wall -Wextra -pthread $SRC -labsl_synchronization
// A writer calls a function that takes the same mutex for reading. Before that, threads wait in every way there is.
#include <absl/synchronization/mutex.h>
#include <cstring>
#include <thread>

static absl::Mutex mutex;
static absl::CondVar changed;
static bool started, answered, finished;

static bool has_finished()
{
    absl::ReaderMutexLock lock(&mutex); /* HERE */
    return finished;
}

static void answer()
{
    mutex.LockWhen(absl::Condition(&started));
    answered = true;
    changed.Signal();
    mutex.Await(absl::Condition(&finished));
    mutex.Unlock();
}

int main(int argc, char **argv)
{
    std::thread other(answer);
    {
        absl::MutexLock lock(&mutex);
        started = true;
        while (!answered)
            changed.Wait(&mutex);
        finished = true;
    }
    other.join();
    if (mutex.TryLock())
        mutex.Unlock();
    if (mutex.ReaderTryLock())
        mutex.ReaderUnlock();
    if (argc > 1 && !strcmp(argv[1], "bug")) {
        absl::MutexLock lock(&mutex);
        return has_finished();
    }
    return !has_finished();
}
