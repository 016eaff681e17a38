// expect: double-lock
// options: --describe $DIR/openmp.xpusan
// build: gcc -g -O1 -Wall -Wextra -fopenmp $SRC
// A visitor runs under the registry's lock, and calls back into the registry.
#include <omp.h>
#include <string.h>

static omp_lock_t lock;
static int entries = 3;

static int count(void)
{
    omp_set_lock(&lock); /* HERE */
    int copy = entries;
    omp_unset_lock(&lock);
    return copy;
}

int main(int argc, char **argv)
{
    int bug = argc > 1 && !strcmp(argv[1], "bug"), seen = 0;
    omp_init_lock(&lock);
    omp_set_lock(&lock);
    if (bug)
        seen = count();
    omp_unset_lock(&lock);
    if (!bug)
        seen = count();
    omp_destroy_lock(&lock);
    return seen != 3;
}
