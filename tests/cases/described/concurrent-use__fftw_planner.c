// expect: concurrent-use
// options: --describe $DIR/fftw.xpusan
// build: gcc -g -O1 -Wall -Wextra -pthread $SRC -lfftw3
// Two threads make plans at once. Measuring takes long enough for the calls to overlap.
#include <fftw3.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t ready;
static int bug;

static void *transform(void *unused)
{
    fftw_complex *samples = fftw_alloc_complex(1024);
    pthread_barrier_wait(&ready);
    if (!bug)
        pthread_mutex_lock(&planner);
    fftw_destroy_plan(fftw_plan_dft_1d(1024, samples, samples, FFTW_FORWARD, FFTW_MEASURE)); /* HERE */
    if (!bug)
        pthread_mutex_unlock(&planner);
    fftw_free(samples);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t other;
    bug = argc > 1 && !strcmp(argv[1], "bug");
    alarm(bug ? 20 : 0); /* a damaged planner may loop for ever */
    pthread_barrier_init(&ready, NULL, 2);
    pthread_create(&other, NULL, transform, NULL);
    transform(NULL);
    return pthread_join(other, NULL);
}
