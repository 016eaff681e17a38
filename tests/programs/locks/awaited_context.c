/* As a library, its constructor waits for a thread that creates a context. As a program, it loads that library. */
#include "case.h"

#include <dlfcn.h>
#include <pthread.h>

void *create_context(void *unused);

#ifdef LIBRARY
__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, create_context, NULL);
    pthread_join(thread, NULL);
}
#else
static env e;

void *create_context(void *unused)
{
    cl_context context = clCreateContext(NULL, 1, &e.dev, NULL, NULL, NULL);
    NEED(context);
    clReleaseContext(context);
    puts("created");
    return unused;
}

int main(int argc, char **argv)
{
    e = env_open();
    create_context(NULL);
    NEED(argc == 2 && dlopen(argv[1], RTLD_NOW));
    env_close(&e);
    return 0;
}
#endif
