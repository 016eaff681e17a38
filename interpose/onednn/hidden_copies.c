/* Says so when a oneDNN whose calls pass us by is at work, such as one that is linked statically. It may have no symbol
 * left, but it asks for one variable when it makes its first primitive. */
#include "interpose/onednn/onednn.h"
#include "interpose/symbols.h"
#include "tracer/os/module.h"

#include <stdlib.h>
#include <unistd.h>

static char *(*next_getenv)(const char *);

__attribute__((constructor)) static void resolve_getenv(void)
{
    STORE(next_getenv, next_definition("getenv"));
}

/* What follows the prefix, or NULL. Not strncmp: other sanitizers hook that, and call getenv before their hooks work. */
static const char *after(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return *prefix ? NULL : text;
}

/* An allocator reads its settings while dlsym could not yet allocate. */
static char *early_getenv(const char *name)
{
    for (char **setting = environ; setting && *setting; setting++) {
        const char *rest = after(*setting, name);
        if (rest && *rest == '=')
            return (char *)rest + 1;
    }
    return NULL;
}

static void note_hidden_copy(const void *caller)
{
    const struct thread *thread = current_thread;
    if (!LOAD(process.checking) || interrupts_own_work() || (thread && (thread->forwarded || thread->in_driver)))
        return;
    const char *module = module_file_name(caller);
    note_unchecked(NOWHERE, NOWHERE,
                   "the oneDNN in %s is linked statically or otherwise hidden, so its use is not checked",
                   *module ? module : "the program");
}

EXPORTED char *getenv(const char *name)
{
    char *(*real)(const char *) = LOAD(next_getenv) ? next_getenv : early_getenv;
    if (likely(*name != 'D' && *name != 'O')) /* PoCL asks at each launch */
        return real(name);
    char *value = real(name);
    /* Newer versions ask for the second only if the first is not set. */
    if (after(name, "DNNL_PRIMITIVE_CACHE_CAPACITY") || (value && after(name, "ONEDNN_PRIMITIVE_CACHE_CAPACITY")))
        note_hidden_copy(CALLER);
    return value;
}
