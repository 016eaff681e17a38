/* A library that nests two locks in both orders. With -DPROGRAM, the program that calls it. */
#include <pthread.h>
#include <sched.h>

extern int has_moved;
void *move_arm(void *unused);
void *grip(void *unused);

#ifdef PROGRAM
int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, move_arm, NULL);
    while (!__atomic_load_n(&has_moved, __ATOMIC_ACQUIRE))
        sched_yield();
    grip(NULL);
    pthread_join(thread, NULL);
    return 0;
}
#else
int has_moved;
static pthread_mutex_t arm = PTHREAD_MUTEX_INITIALIZER, hand = PTHREAD_MUTEX_INITIALIZER;

void *move_arm(void *unused)
{
    pthread_mutex_lock(&arm);
    pthread_mutex_lock(&hand);
    pthread_mutex_unlock(&hand);
    pthread_mutex_unlock(&arm);
    __atomic_store_n(&has_moved, 1, __ATOMIC_RELEASE);
    return unused;
}

void *grip(void *unused)
{
    pthread_mutex_lock(&hand);
    pthread_mutex_lock(&arm); /* INVERTED */
    pthread_mutex_unlock(&arm);
    pthread_mutex_unlock(&hand);
    return unused;
}
#endif
