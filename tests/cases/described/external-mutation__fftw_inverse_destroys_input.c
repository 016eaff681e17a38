// expect: external-mutation
// options: --describe $DIR/fftw.xpusan
// build: gcc -g -O1 -Wall -Wextra -pthread $SRC -lfftw3
// The program goes on to use its spectrum, which an inverse real transform overwrites unless it is told not to.
#include <fftw3.h>
#include <string.h>

int main(int argc, char **argv)
{
    static fftw_complex spectrum[513], before[513];
    static double signal[1024];
    int bug = argc > 1 && !strcmp(argv[1], "bug");
    for (int i = 0; i < 513; i++)
        spectrum[i][0] = before[i][0] = i;
    fftw_plan plan = fftw_plan_dft_c2r_1d(1024, spectrum, signal, FFTW_ESTIMATE | (bug ? 0 : FFTW_PRESERVE_INPUT));
    fftw_execute(plan); /* HERE */
    int changed = memcmp((const char *)spectrum, (const char *)before, sizeof before) != 0;
    spectrum[0][0] = 1; /* the owner may change it between calls */
    fftw_execute(plan);
    fftw_destroy_plan(plan);
    return changed;
}
