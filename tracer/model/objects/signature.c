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

/* All work-items are past a bound of 0. Any lane of a vector may be that. */
static bool may_have_no_work(const struct signature *signature)
{
    uint64_t zeros = LOAD(signature->zeros);
    for (uint32_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        if (parameter_bytes(parameter) && strpbrk(parameter->type, "123468"))
            zeros |= parameter_bit(i);
    }
    return zeros & LOAD(signature->bounds);
}

bool signature_plainly_needs(struct signature *signature, uint32_t index)
{
    if (!signature_is_known(signature))
        return false;
    uint8_t *need = &signature->parameters[index].need;
    if (LOAD(*need) == NEED_UNREAD && signature->code->shows_need)
        STORE(*need, signature->code->shows_need(signature, index) ? NEED_PLAIN : NEED_NOT_SHOWN);
    return LOAD(*need) == NEED_PLAIN && !may_have_no_work(signature);
}

/* Of the scalar or vector that the type begins with. */
static unsigned leading_type_bytes(const char *type)
{
    static const struct {
        const char *name;
        unsigned bytes;
    } scalars[] = {{"char", 1}, {"short", 2}, {"half", 2}, {"int", 4}, {"float", 4}, {"long", 8}, {"double", 8}};
    type += *type == 'u';
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        size_t length = strlen(scalars[i].name);
        if (strncmp(type, scalars[i].name, length) != 0)
            continue;
        unsigned width = 0;
        for (type += length; *type >= '0' && *type <= '9'; type++)
            width = width * 10 + (unsigned)(*type - '0');
        return *type && *type != '*' ? 0 : scalars[i].bytes * (width == 3 ? 4 : width ? width : 1);
    }
    return 0;
}

unsigned parameter_bytes(const struct parameter *parameter)
{
    if (parameter->is_local)
        return 0;
    return parameter->use == PARAMETER_VALUE ? leading_type_bytes(parameter->type) : sizeof(void *);
}

unsigned parameter_element_bytes(const struct parameter *parameter)
{
    return leading_type_bytes(parameter->type);
}
