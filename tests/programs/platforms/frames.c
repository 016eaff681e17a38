/* Unlocks a free mutex in a signal handler, which has interrupted a function that calls none. */
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile int *volatile nowhere;

static void handle(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler) */
    pthread_mutex_unlock(&mutex); /* HANDLER */
    _exit(0);
}

static __attribute__((noinline)) int leaf(void)
{
    return *nowhere; /* LEAF */
}

static __attribute__((noinline)) int with_frame_pointer(int count)
{
    volatile int values[count];
    values[0] = leaf(); /* MIDDLE */
    return values[0];
}

int main(int argc, char **argv)
{
    (void)argv;
    signal(SIGSEGV, handle);
    return 1 + with_frame_pointer(argc); /* MAIN */
}
