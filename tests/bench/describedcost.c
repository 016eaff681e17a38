/* Prints the nanoseconds of one call of a library that does nothing. With LIBRARY defined, it is that library.
 * usage: describedcost use|execute|plain COUNT */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int *toy_new(void);
int toy_use(const int *toy), toy_execute(const int *toy), toy_plain(const int *toy);

#ifdef LIBRARY
int *toy_new(void)
{
    static int toy;
    return &toy;
}

int toy_use(const int *toy)
{
    return *toy;
}

int toy_execute(const int *toy)
{
    return *toy;
}

int toy_plain(const int *toy)
{
    return *toy;
}
#else
int main(int count, char **words)
{
    if (count != 3)
        return 2;
    int (*function)(const int *) = !strcmp(words[1], "use")     ? toy_use
                                   : !strcmp(words[1], "plain") ? toy_plain
                                                                : toy_execute;
    const int *toy = toy_new();
    long calls = atol(words[2]), sum = 0;
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (long i = 0; i < calls; i++)
        sum += function(toy);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    printf("%.2f\n",
           ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) / (double)calls);
    return sum != 0;
}
#endif
