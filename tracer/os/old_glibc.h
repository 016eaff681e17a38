/* What glibc has gained since 2.28. The build includes this before each file of the preload. A preload that is built
 * against an old glibc still uses the newer one's functions where it runs with one. */
#ifndef TRACER_OS_OLD_GLIBC_H
#define TRACER_OS_OLD_GLIBC_H
#include <features.h>

#if !__GLIBC_PREREQ(2, 30)
#include <pthread.h>
#include <semaphore.h>
int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockrdlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockwrlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_clockjoin_np(pthread_t, void **, clockid_t, const struct timespec *);
int sem_clockwait(sem_t *, clockid_t, const struct timespec *);
#endif

#if __GLIBC_PREREQ(2, 32)
#include <sys/single_threaded.h>
#define IS_SINGLE_THREADED __libc_single_threaded
#else
extern char __libc_single_threaded __attribute__((weak, visibility("default")));
#define IS_SINGLE_THREADED (&__libc_single_threaded && __libc_single_threaded)
const char *strerrordesc_np(int number) __attribute__((weak, visibility("default")));
#define strerrordesc_np(number) (strerrordesc_np ? strerrordesc_np(number) : strerror(number))
#endif

#if !__GLIBC_PREREQ(2, 34)
#include <sys/types.h>
int execveat(int folder, const char *path, char *const words[], char *const environment[], int flags);
pid_t _Fork(void);
#include <sys/syscall.h>
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#endif

#if !__GLIBC_PREREQ(2, 35)
struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    void *dlfo_eh_frame;
    unsigned long long reserved[7];
};
int find_loaded_object(void *address, struct dl_find_object *found);
#define _dl_find_object find_loaded_object
#endif

#endif
