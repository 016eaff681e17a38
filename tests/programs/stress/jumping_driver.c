/* A loader that handles an error of its own by longjmp. */
#include <setjmp.h>

int clGetPlatformIDs(unsigned capacity, void **platforms, unsigned *count)
{
    jmp_buf failure;
    (void)capacity, (void)platforms;
    if (!setjmp(failure))
        longjmp(failure, 1);
    *count = 0;
    return 0;
}
