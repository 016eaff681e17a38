/* Feeds the SPIR-V reader. With PRINT_SIGNATURES set, it prints a line for each kernel that was read, and with
 * PRINT_ALWAYS_USED for each pointer that its kernel cannot pass over. */
#include "tracer/model/objects/spirv.h"
#include "tracer/os/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The heap stands in for the arena, so that AddressSanitizer sees the bounds of each block. */
void *arena_try_alloc(size_t bytes)
{
    return calloc(1, bytes);
}

THREAD_LOCAL struct arena_cache *own_arena_cache;

void *arena_alloc_slowly(size_t bytes)
{
    return arena_try_alloc(bytes);
}

void arena_free_slowly(void *block, size_t bytes)
{
    (void)bytes;
    free(block);
}

char *arena_copy_string(const char *text)
{
    return strdup(text);
}

THREAD_LOCAL unsigned open_sections;

/* There is one thread, so it would wait for itself. */
void lock_wait(struct lock *lock)
{
    (void)lock;
    abort();
}

static void print(const struct signature *signature)
{
    static const char *const uses[] = {
        [PARAMETER_VALUE] = "value",         [PARAMETER_HANDLE] = "handle", [PARAMETER_READ] = "read",
        [PARAMETER_MAY_WRITE] = "may-write", [PARAMETER_WRITE] = "write",   [PARAMETER_POINTER] = "pointer",
        [PARAMETER_ATOMIC] = "atomic",
    };
    printf("%s", signature->name);
    for (uint32_t i = 0; i < signature->count; i++)
        printf(" %s:%s", signature->parameters[i].name, uses[signature->parameters[i].use]);
    for (const struct parameter *member = signature->parameters + signature->count;
         member < signature->parameters + signature->total; member++)
        printf(" %u+%u:%s", member->argument, member->offset, uses[member->use]);
    printf("\n");
}

static void print_always_used(const struct signature *signature)
{
    for (uint32_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].use >= PARAMETER_READ && !signature->parameters[i].is_optional)
            printf("%s %s\n", signature->name, signature->parameters[i].name);
}

static void destroy(struct code *code)
{
    (void)code;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct code code = {.destroy = destroy, .references = 1};
    spirv_describe(&code, bytes, size);
    for (const struct signature *signature = code.signatures; signature; signature = signature->next) {
        if (!signature->known)
            abort();
        if (getenv("PRINT_SIGNATURES"))
            print(signature);
        if (getenv("PRINT_ALWAYS_USED"))
            print_always_used(signature);
    }
    code_drop(&code);
    return 0;
}
