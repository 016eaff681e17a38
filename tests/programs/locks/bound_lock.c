/* As a library, it tells which module its calls of pthread_mutex_lock go to. As a program, it asks the libraries that
 * it is given, once it has an OpenCL context. */
#include "case.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#ifdef LIBRARY
const char *module_of_lock(void)
{
    Dl_info info;
    return dladdr((void *)pthread_mutex_lock, &info) ? basename(info.dli_fname) : "";
}

/* As they are while the dynamic loader is still at work on it. */
__attribute__((constructor)) static void leave_tables_writable(void)
{
    Dl_info info;
    uintptr_t page = (uintptr_t)_DYNAMIC & -(uintptr_t)getpagesize();
    if (dladdr((void *)leave_tables_writable, &info) && strstr(info.dli_fname, "loading"))
        NEED(mprotect((void *)page, getpagesize(), PROT_READ | PROT_WRITE) == 0);
}
#else
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        NEED(dlopen(argv[i], RTLD_NOW));
    env e = env_open();
    for (int i = 1; i < argc; i++)
        puts(((const char *(*)(void))dlsym(dlopen(argv[i], RTLD_NOW), "module_of_lock"))());
    env_close(&e);
    return 0;
}
#endif
