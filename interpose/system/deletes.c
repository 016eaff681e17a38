/* Hooks on operator delete and C23's sized frees, which jemalloc and tcmalloc serve without calling free. */
#include "interpose/symbols.h"
#include "interpose/system/heap.h"

#include <link.h>

/* Each takes the block and up to two more words: a size, an alignment or std::nothrow. */
typedef void deallocator(void *block, size_t second, size_t third);

struct hook {
    const char *symbol, *function;
    deallocator *own, *next;
    bool bypasses_free;
};

static void plain_free(void *block, size_t second, size_t third)
{
    (void)second, (void)third;
    heap_free_as_program(block);
}

/* With no global definition, the caller is a library that a constructor opened before ours had run. */
static deallocator *resolve(struct hook *hook, const void *caller)
{
    struct dl_find_object found;
    deallocator *next = next_definition(hook->symbol);
    if (!next && _dl_find_object((void *)caller, &found) == 0)
        next = definition_in(found.dlfo_link_map->l_name, hook->symbol);
    STORE(hook->next, next ? next : plain_free);
    return hook->next;
}

static __attribute__((noinline)) void forward_slowly(void *block, size_t second, size_t third, struct hook *hook,
                                                     const void *caller)
{
    deallocator *next = LOAD(hook->next) ? hook->next : resolve(hook, caller);
    if (!hook->bypasses_free) {
        next(block, second, third);
    } else if (heap_free_begins(hook->function, caller, block, false)) {
        next(block, second, third);
        heap_free_ends();
    }
}

#define HOOK(name, symbol, function)                                                                        \
    deallocator name __asm__(symbol);                                                                       \
    static struct hook hook_##name                                                                          \
        __attribute__((used, section("deallocators"), aligned(8))) = {symbol, function, name, NULL, false}; \
    EXPORTED void name(void *block, size_t second, size_t third)                                            \
    {                                                                                                       \
        deallocator *next = LOAD(hook_##name.next);                                                         \
        if (likely(next && !(hook_##name.bypasses_free && free_may_matter(block))))                         \
            next(block, second, third);                                                                     \
        else                                                                                                \
            forward_slowly(block, second, third, &hook_##name, __builtin_return_address(0));                \
    }
#define DELETE_HOOKS(parameters)                                       \
    HOOK(delete_##parameters, "_ZdlPv" #parameters, "operator delete") \
    HOOK(delete_array_##parameters, "_ZdaPv" #parameters, "operator delete[]")

DELETE_HOOKS()
DELETE_HOOKS(m)
DELETE_HOOKS(RKSt9nothrow_t)
DELETE_HOOKS(St11align_val_t)
DELETE_HOOKS(mSt11align_val_t)
DELETE_HOOKS(St11align_val_tRKSt9nothrow_t)
HOOK(sized_free, "free_sized", "free_sized")
HOOK(sized_aligned_free, "free_aligned_sized", "free_aligned_sized")

/* A hook that is not needed must go. A C program may later open a library with its own operator new, which would
 * otherwise meet our operator delete instead of its own. */
__attribute__((constructor)) static void keep_needed_hooks(void)
{
    extern struct hook __start_deallocators[] __attribute__((visibility("hidden")));
    extern struct hook __stop_deallocators[] __attribute__((visibility("hidden")));
    heap_start();
    for (struct hook *hook = __start_deallocators; hook < __stop_deallocators; hook++) {
        deallocator *next = next_definition(hook->symbol);
        if (next)
            STORE(hook->next, next);
        hook->bypasses_free = next && heap_is_behind(next);
        if (!hook->bypasses_free)
            stop_exporting(hook->own);
    }
}
