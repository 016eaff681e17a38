/* A cycle of locks that closes after many pairs have been nested at one place. */
#include <pthread.h>

static pthread_mutex_t first, second, third, many[5000];

static __attribute__((noinline)) void nest(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    pthread_mutex_lock(outer);
    pthread_mutex_lock(inner);
    pthread_mutex_unlock(inner);
    pthread_mutex_unlock(outer);
}

int main(void)
{
    for (int i = 0; i < 5000; i++)
        nest(&first, &many[i]);
    nest(&many[4000], &second);
    nest(&second, &third);
    nest(&third, &first);
    return 0;
}
