/* Prints which of glibc's newer functions a look-up finds. With pidfd_spawnp, it runs its arguments with no variables. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    const char *names[] = {"pthread_mutex_clocklock", "sem_clockwait", "execveat", "_Fork", "pidfd_spawnp"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (dlsym(RTLD_DEFAULT, names[i]))
            puts(names[i]);
    int (*spawn)(int *, const char *, void *, void *, char **, char **) = dlsym(RTLD_DEFAULT, "pidfd_spawnp");
    int child, status = 0;
    if (spawn && argc > 1 && (spawn(&child, argv[1], NULL, NULL, argv + 1, (char *[]){NULL}) || wait(&status) < 0))
        return 1;
    return status != 0;
}
