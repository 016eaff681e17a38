// expect: lock-order
// severity: any
// options: --describe openmp
// build: gcc -g -O1 -Wall -Wextra -fopenmp $SRC
// One thread takes a lock inside a critical section, and another enters the section with the lock.
#include <omp.h>
#include <string.h>

static omp_lock_t lock;
static int count;

static void lock_first(void)
{
    omp_set_lock(&lock);
#pragma omp critical
    count++;
    omp_unset_lock(&lock);
}

static void section_first(void)
{
#pragma omp critical
    {
        omp_set_lock(&lock); /* HERE */
        count++;
        omp_unset_lock(&lock);
    }
}

int main(int argc, char **argv)
{
    int bug = argc > 1 && !strcmp(argv[1], "bug");
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
        for (int i = 0; i < 200; i++) {
            lock_first();
            if (omp_test_lock(&lock))
                omp_unset_lock(&lock);
#pragma omp critical(named)
            lock_first();
        }
#pragma omp barrier
        if (bug && omp_get_thread_num() == 1)
            section_first();
    }
    return count < 800;
}
