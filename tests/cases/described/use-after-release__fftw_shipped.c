// expect: use-after-release
// options: --describe fftw
// build: gcc -g -O1 -Wall -Wextra -pthread $SRC -lfftw3_threads -lfftw3 -lfftw3f
// A plan is executed after it was destroyed. Before that, threads plan at once, which the program has made safe.
#include <fftw3.h>
#include <pthread.h>
#include <string.h>

static void *plan_often(void *unused)
{
    double *samples = fftw_alloc_real(2048);
    for (int size = 100; size < 200; size++)
        fftw_destroy_plan(fftw_plan_r2r_1d(size, samples, samples, FFTW_R2HC, FFTW_ESTIMATE));
    fftw_free(samples);
    return unused;
}

int main(int argc, char **argv)
{
    static fftwf_complex spectrum[64];
    static float signal[64];
    pthread_t other;
    fftw_make_planner_thread_safe();
    pthread_create(&other, NULL, plan_often, NULL);
    plan_often(NULL);
    pthread_join(other, NULL);

    fftwf_destroy_plan(fftwf_plan_dft_2d(8, 8, spectrum, spectrum, FFTW_FORWARD, FFTW_ESTIMATE));
    fftwf_plan plan = fftwf_plan_dft_r2c_1d(64, signal, spectrum, FFTW_ESTIMATE);
    fftwf_execute_dft_r2c(plan, signal, spectrum);
    fftwf_destroy_plan(plan);
    if (argc > 1 && !strcmp(argv[1], "bug"))
        fftwf_execute(plan); /* HERE */
    return 0;
}
