/* As a library, it calls a function under a read lock. As a program, it is given two such libraries. It creates its
 * context inside the first, and loads the second after that. */
#include "case.h"

#include <dlfcn.h>
#include <pthread.h>

void read_during(pthread_rwlock_t *lock, void (*function)(void));

#ifdef LIBRARY
void read_during(pthread_rwlock_t *lock, void (*function)(void))
{
    pthread_rwlock_rdlock(lock);
    function();
    pthread_rwlock_unlock(lock);
}
#else
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t entry = PTHREAD_MUTEX_INITIALIZER;
static env e;

static void read_in(const char *path, void (*function)(void))
{
    void *library = dlopen(path, RTLD_NOW);
    NEED(library);
    ((__typeof__(read_during) *)dlsym(library, "read_during"))(&table, function);
}

static void create_context(void)
{
    e = env_open();
}

static void take_entry(void)
{
    pthread_mutex_lock(&entry);
    pthread_mutex_unlock(&entry);
}

static void *read_late(void *path)
{
    read_in(path, take_entry);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    NEED(argc == 3);
    read_in(argv[1], create_context);
    pthread_create(&thread, NULL, read_late, argv[2]);
    pthread_join(thread, NULL);
    env_close(&e);
    return 0;
}
#endif
