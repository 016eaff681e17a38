/* The other side of xpusan.h. */
#include "tracer/events/annotations.h"
#include "interpose/symbols.h"
#include "tracer/os/map.h"
#include "tracer/xpusan.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static struct api annotations = {.name = "annotations"};
LIST_API(annotations);

static struct map types;
static FORK_RESET struct lock types_lock;

static struct object_type *find_type(const char *name)
{
    struct object_type *type;
    MAP_EACH_WITH (type, types, hash_text(name))
        if (strcmp(type->name, name) == 0)
            break;
    return type;
}

static struct object_type *type_named(const char *name)
{
    struct object_type *type = find_type(name);
    if (likely(type))
        return type;
    lock_take(&types_lock);
    if (!(type = find_type(name))) {
        const char *copy = arena_copy_string(name);
        type = arena_alloc(sizeof *type);
        *type = (struct object_type){
            .api = &annotations, .name = copy, .noun = copy, .prefix = "H", .destroyer = "its destroy function"};
        map_publish(&types, hash_text(name), type);
    }
    lock_drop(&types_lock);
    return type;
}

/* Only under its type's name: a destroyed handle's address may belong to something else by now. */
static void enter(struct call *call, const void *instance, const char *what)
{
    const struct object_type *type = find_type(what);
    if (type)
        on_use(call, type, instance, "the instance");
    instance_enter(call, instance, what);
}

static void destroy(struct call *call, const struct object_type *type, const void *handle)
{
    if (object_find(call->thread, type, handle))
        on_release(call, type, handle, "the handle");
    else if (handle && process.generation == 1)
        note_unchecked(call_place(call), NOWHERE,
                       "%s: this %s was not announced with xpusan_created, or was destroyed long ago", call->function,
                       type->name);
}

static void dispatch(struct call *call, int event, const void *address, size_t bytes, const char *name)
{
    switch (event) {
    case XPUSAN_ENTER_:
        enter(call, address, name ? name : "the instance");
        break;
    case XPUSAN_LEAVE_:
        instance_leave(call, address);
        break;
    case XPUSAN_BORROW_:
        borrow_begin(call, address, bytes, name ? name : "the memory");
        break;
    case XPUSAN_GIVE_BACK_:
        borrow_end(call, address);
        break;
    case XPUSAN_CREATED_:
        on_create(call, type_named(name ? name : "handle"), address, NULL, 0);
        break;
    case XPUSAN_DESTROYED_:
        destroy(call, type_named(name ? name : "handle"), address);
        break;
    case XPUSAN_CHECK_LEAKS_:
        checkpoint_record(call);
        break;
    default:
        note_unchecked(call_place(call), NOWHERE, "this annotation comes from a newer xpusan.h, and was ignored");
    }
}

static void hook(int event, const void *address, size_t bytes, const char *name)
{
    static const char *const functions[] = {
        "an annotation",
        [XPUSAN_ENTER_] = "xpusan_enter",
        [XPUSAN_LEAVE_] = "xpusan_leave",
        [XPUSAN_BORROW_] = "xpusan_borrow",
        [XPUSAN_GIVE_BACK_] = "xpusan_give_back",
        [XPUSAN_CREATED_] = "xpusan_created",
        [XPUSAN_DESTROYED_] = "xpusan_destroyed",
        [XPUSAN_CHECK_LEAKS_] = "xpusan_check_leaks",
    };
    int saved_errno = errno;
    struct call call;
    if (call_begin(&call, &annotations, functions[(size_t)event < COUNT_OF(functions) ? event : 0],
                   __builtin_return_address(0))) {
        dispatch(&call, event, address, bytes, name);
        call_end(&call, true, 0);
    }
    errno = saved_errno;
}

EXPORTED size_t confstr(int name, char *buffer, size_t size)
{
    xpusan_hook_ *answer = hook;
    if (name != XPUSAN_HOOK_QUERY_ || size != sizeof answer || !buffer)
        return NEXT(confstr)(name, buffer, size);
    memcpy(buffer, &answer, sizeof answer);
    return sizeof answer;
}
