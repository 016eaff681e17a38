/* Untied tasks keep a lock over points at which they may move to another thread. Each has a lock of its own. */
#include <omp.h>

enum { TASKS = 2000 };

int main(void)
{
    static omp_lock_t locks[TASKS];
#pragma omp parallel num_threads(4)
#pragma omp single
    for (int i = 0; i < TASKS; i++) {
        omp_init_lock(&locks[i]);
#pragma omp task untied
        {
            omp_set_lock(&locks[i]);
#pragma omp taskyield
            omp_unset_lock(&locks[i]);
        }
    }
    return 0;
}
