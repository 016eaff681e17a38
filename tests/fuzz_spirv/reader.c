/* Feeds the SPIR-V reader. With PRINT_SIGNATURES set, it prints a line for each kernel that was read. With PRINT_NEEDS,
 * it prints each pointer that a kernel plainly needs: by the module, or by SOURCE and OPTIONS if those are set. Words
 * 0 and 2 of the argument that LOW names have then been 0, and with LARGE no other has been small.
 * With FUZZ_TEXT, the input is OpenCL C. */
#include "interpose/opencl/kernel_text.h"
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

void *arena_grow(void *items, size_t item_bytes, uint32_t count, uint32_t *capacity)
{
    *capacity = 2 * count + 1;
    return realloc(items, *capacity * item_bytes);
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

static void find_needs(struct signature *signature, const uint8_t *bytes, size_t size)
{
    const char *source = getenv("SOURCE"), *low = getenv("LOW");
    for (uint32_t i = 0; low && i < signature->count; i++)
        signature->parameters[i].low_words = (struct low_words){
            strcmp(signature->parameters[i].name, low) ? 0 : 1 << 0 | 1 << 2, getenv("LARGE") ? 0 : UINT64_MAX};
    for (uint32_t i = 0; i < smaller(signature->count, 2U); i++)
        if ((source ? text_shows_need(source, getenv("OPTIONS"), signature, i)
                    : spirv_shows_need(bytes, size, signature, i)) &&
            getenv("PRINT_NEEDS"))
            printf("%s %s\n", signature->name, signature->parameters[i].name);
}

static void read_text(struct code *code, const uint8_t *bytes, size_t size)
{
    struct signature *signature = code_signature(code, "k", 5);
    char *text = strndup((const char *)bytes, size);
    signature->parameters[0] = (struct parameter){PARAMETER_READ, .name = "in"};
    signature->parameters[3] = (struct parameter){PARAMETER_VALUE, .name = "uses"};
    signature->parameters[4] = (struct parameter){PARAMETER_VALUE, .name = "n", .type = "int"};
    signature->known = true;
    text_shows_need(text, size % 8 ? "" : text, signature, 0);
    free(text);
}

static void destroy(struct code *code)
{
    (void)code;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct code code = {.destroy = destroy, .references = 1};
    if (getenv("FUZZ_TEXT"))
        read_text(&code, bytes, size);
    else
        spirv_describe(&code, bytes, size);
    for (struct signature *signature = code.signatures; signature; signature = signature->next) {
        if (!signature->known)
            abort();
        if (getenv("PRINT_SIGNATURES"))
            print(signature);
        if (signature == code.signatures || getenv("PRINT_NEEDS"))
            find_needs(signature, bytes, size);
    }
    code_drop(&code);
    return 0;
}
