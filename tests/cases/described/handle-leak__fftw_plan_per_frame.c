// expect: handle-leak
// options: --describe $DIR/fftw.xpusan
// build: gcc -g -O1 -Wall -Wextra -pthread $SRC -lfftw3
// Each frame makes a plan, and none is destroyed.
#include <fftw3.h>
#include <string.h>

int main(int argc, char **argv)
{
    static fftw_complex samples[256];
    for (int frame = 0; frame < 10; frame++) {
        fftw_plan plan = fftw_plan_dft_1d(256, samples, samples, FFTW_FORWARD, FFTW_ESTIMATE); /* HERE */
        fftw_execute(plan);
        if (argc > 1 && !strcmp(argv[1], "fixed"))
            fftw_destroy_plan(plan);
    }
    return 0;
}
