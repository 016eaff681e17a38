/* Runs a script in a libpython that it opens late. usage: embeds LIBRARY SCRIPT_TEXT */
#include <dlfcn.h>
#include <stddef.h>

int main(int count, char **words)
{
    void *python = count == 3 ? dlopen(words[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!python)
        return 2;
    void (*initialize)(void) = dlsym(python, "Py_Initialize"), (*finalize)(void) = dlsym(python, "Py_Finalize");
    int (*run)(const char *) = dlsym(python, "PyRun_SimpleString");
    initialize();
    int status = run(words[2]); /* RUN */
    finalize();
    return status;
}
