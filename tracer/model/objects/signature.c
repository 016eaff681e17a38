#include "tracer/model/objects/signature.h"

#include "tracer/os/arena.h"

#include <errno.h>
#include <string.h>

static size_t bytes_for(uint32_t parameter_count)
{
    return sizeof(struct signature) + parameter_count * sizeof(struct parameter);
}

struct signature *code_signature(struct code *code, const char *name, uint32_t parameter_count)
{
    return code_signature_with_members(code, name, parameter_count, 0);
}

struct signature *code_signature_with_members(struct code *code, const char *name, uint32_t parameter_count,
                                              uint32_t member_count)
{
    lock_take(&code->list_lock);
    struct signature *signature = code->signatures;
    while (signature && (signature->count != parameter_count || strcmp(signature->name, name) != 0))
        signature = signature->next;
    if (!signature) {
        signature = arena_alloc(bytes_for(parameter_count + member_count));
        *signature = (struct signature){.next = code->signatures,
                                        .code = code,
                                        .name = arena_copy_string(name),
                                        .count = parameter_count,
                                        .total = parameter_count + member_count};
        code->signatures = signature;
    }
    lock_drop(&code->list_lock);
    return signature;
}

struct signature *code_find_signature(struct code *code, const char *name)
{
    lock_take(&code->list_lock);
    struct signature *signature = code->signatures;
    while (signature && strcmp(signature->name, name) != 0)
        signature = signature->next;
    lock_drop(&code->list_lock);
    return signature;
}

void code_end(struct code *code)
{
    for (struct signature *signature; (signature = code->signatures);) {
        code->signatures = signature->next;
        arena_free(signature->name, strlen(signature->name) + 1);
        arena_free(signature, bytes_for(signature->total));
    }
    code->destroy(code);
}

bool signature_resolve(struct signature *signature, const void *context)
{
    struct code *code = signature->code;
    if (!LOAD(signature->known) && !LOAD(code->described) && context) {
        int saved_errno = errno;
        lock_take(&code->describing_lock);
        if (!code->described)
            code->describe(code, context);
        STORE(code->described, true);
        lock_drop(&code->describing_lock);
        errno = saved_errno;
    }
    return LOAD(signature->known);
}

void signature_add_shapes(struct signature *signature, unsigned shapes)
{
    if (shapes & ~LOAD(signature->shapes)) {
        __atomic_or_fetch(&signature->shapes, shapes, __ATOMIC_RELEASE);
        ADD(signature->revision, 1);
    }
}

void signature_add_low_words(struct signature *signature, uint32_t index, struct low_words words)
{
    struct low_words *known = &signature->parameters[index].low_words;
    __atomic_or_fetch(&known->not_positive, words.not_positive, __ATOMIC_RELEASE);
    __atomic_or_fetch(&known->not_large, words.not_large, __ATOMIC_RELEASE);
    ADD(signature->revision, 1);
}

/* Less is known with each revision, so a need that was not shown never will be. */
bool signature_plainly_needs(struct signature *signature, uint32_t index)
{
    struct parameter *parameter = &signature->parameters[index];
    uint32_t now = LOAD(signature->revision) + 1;
    if (!signature_is_known(signature) || !signature->code->shows_need || LOAD(parameter->may_be_unneeded) ||
        LOAD(signature->shapes) & SHAPE_MAY_BE_EMPTY)
        return false;
    if (LOAD(parameter->need_shown_in) != now && !signature->code->shows_need(signature, index)) {
        STORE(parameter->may_be_unneeded, true);
        return false;
    }
    STORE(parameter->need_shown_in, now);
    return true;
}

unsigned type_bytes(const char *name, size_t length)
{
    static const struct {
        const char *name;
        unsigned bytes;
    } scalars[] = {{"char", 1}, {"short", 2}, {"half", 2}, {"int", 4}, {"float", 4}, {"long", 8}, {"double", 8}};
    const char *end = name + length;
    name += *name == 'u';
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        size_t letters = strlen(scalars[i].name);
        if (strncmp(name, scalars[i].name, letters) != 0)
            continue;
        unsigned width = 0;
        for (name += letters; name < end && *name >= '0' && *name <= '9' && width < 10; name++)
            width = width * 10 + (unsigned)(*name - '0');
        return name != end || width > 16 ? 0 : scalars[i].bytes * (width == 3 ? 4 : width ? width : 1);
    }
    return 0;
}

bool type_is_vector(const char *name, size_t length)
{
    return type_bytes(name, length) && name[length - 1] <= '9';
}

bool type_has_integers(const char *name, size_t length)
{
    return type_bytes(name, length) && !strchr("hfd", *name); /* half, float, double */
}

struct estimate parameter_own_estimate(const struct parameter *parameter)
{
    return parameter_estimate(parameter, 0, ARGUMENT_WORD_BYTES);
}

/* The low word stands for a long. */
struct estimate parameter_estimate(const struct parameter *parameter, uint64_t offset, uint64_t bytes)
{
    uint64_t word = offset / ARGUMENT_WORD_BYTES;
    bool is_followed =
        bytes >= ARGUMENT_WORD_BYTES && offset % ARGUMENT_WORD_BYTES == 0 && word < FOLLOWED_ARGUMENT_WORDS;
    if (!is_followed || LOAD(parameter->low_words.not_positive) >> word & 1)
        return UNKNOWN_NUMBER;
    return at_least(LOAD(parameter->low_words.not_large) >> word & 1 ? 1 : LEAST_LARGE_NUMBER);
}

unsigned parameter_bytes(const struct parameter *parameter)
{
    if (parameter->is_local)
        return 0;
    return parameter->use == PARAMETER_VALUE ? parameter_element_bytes(parameter) : sizeof(void *);
}

unsigned parameter_element_bytes(const struct parameter *parameter)
{
    return type_bytes(parameter->type, strcspn(parameter->type, "*"));
}
