/* usage: two_copies LIBRARY. Spins in the upper of two copies of a library that lie side by side. With -DLIBRARY, it
 * is that library. */
#ifdef LIBRARY
volatile int is_done;

void spin(void)
{
    while (!is_done) /* SPIN */
        continue;
}
#else
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

int main(int argc, char **argv)
{
    uintptr_t first = (uintptr_t)dlsym(dlmopen(LM_ID_NEWLM, argv[argc - 1], RTLD_NOW), "spin");
    uintptr_t second = (uintptr_t)dlsym(dlmopen(LM_ID_NEWLM, argv[argc - 1], RTLD_NOW), "spin");
    ((void (*)(void))(first > second ? first : second))(); /* CALL */
    return 0;
}
#endif
