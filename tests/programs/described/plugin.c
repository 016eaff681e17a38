/* Built as a plugin, it leaks a plan in its constructor. Built as a program, it loads what its arguments name. */
#include <dlfcn.h>
#include <stddef.h>

#ifdef AS_PLUGIN
void *plan_create(void);
void *made;

__attribute__((constructor)) static void start(void)
{
    made = plan_create(); /* CONSTRUCTOR */
}
#else
/* usage: plugin LIBRARY [deep] */
int main(int count, char **words)
{
    for (int round = 0; round < 3; round++) {
        void *library = dlopen(words[1], RTLD_LAZY | (count > 2 ? RTLD_DEEPBIND : 0));
        void *(*create)(void) = library ? dlsym(library, "plan_create") : NULL;
        if (!create || !create()) /* LOOKED UP */
            return 1;
        dlclose(library);
    }
    return 0;
}
#endif
