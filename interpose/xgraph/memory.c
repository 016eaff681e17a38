/* Memory, tensors and their descriptions. */
#include "interpose/xgraph/adapter.h"

/* The program's allocator may hand out memory that another API, or another context, has allocated. */
static struct object *allocate(struct call *call, struct object *context, const void *memory, size_t bytes, bool is_own)
{
    if (!context)
        return NULL;
    struct object *around = allocation_find(call->thread, memory, false);
    if (!xg_is_on_cpu(context) || (around && !LOAD(around->dead))) {
        struct object *handle =
            on_create(call, is_own ? &xg_own_device_memory : &xg_device_memory, memory, context, bytes);
        if (handle && xg_is_on_cpu(context)) /* to this context it is plain memory */
            handle->as_memory.storage = storage_hold(domain_of(context)->host);
        return handle;
    }
    return on_allocate(call, is_own ? &xg_own_memory : &xg_memory, memory, bytes, context,
                       is_own ? ALLOCATION_DEVICE : ALLOCATION_SHARED);
}

static void free_for_program(struct call *call, struct object *context, const void *memory)
{
    if (!context)
        return;
    if (xg_is_on_cpu(context) && !live_object(call, &xg_device_memory, memory)) {
        on_free(call, &xg_memory, memory, false);
        return;
    }
    on_use_object(call, live_object(call, &xg_device_memory, memory), "the pointer", NOWHERE);
    on_release(call, &xg_device_memory, memory, "memory");
}

/* The context may be one that the program has destroyed, so it is not used as such. */
static void free_own(struct call *call, const void *memory)
{
    call->function = "libxgraph's free";
    if (live_object(call, &xg_own_device_memory, memory))
        on_release(call, &xg_own_device_memory, memory, "memory");
    else if (live_object(call, &xg_own_memory, memory))
        on_free(call, &xg_own_memory, memory, false);
}

static bool is_for_program(void)
{
    bool answer = xg_outer.is_for_memory;
    xg_outer.is_for_memory = false;
    return answer;
}

static void create_tensor(struct call *call, struct object *context, const xgraph_tensor *handle,
                          const xgraph_desc *borrowed)
{
    struct xg_tensor_data *data = arena_alloc(sizeof *data);
    data->borrowed = borrowed;
    on_create(call, &xg_tensors, handle, context, 0)->as_other = data;
}

static const xgraph_desc *borrowed_by(const struct object *tensor)
{
    return tensor && tensor->as_other ? ((const struct xg_tensor_data *)tensor->as_other)->borrowed : NULL;
}

static struct object *use_imported(struct call *call, const void *memory)
{
    struct object *handle = live_object(call, &xg_device_memory, memory);
    if (handle)
        return on_use_object(call, handle, "memory", NOWHERE);
    struct object *block = allocation_find(call->thread, memory, false);
    return block && block->type == &xg_memory ? on_use_object(call, block, "memory", NOWHERE) : NULL;
}

static void set_memory(struct call *call, struct object *tensor, struct object *memory, const void *imported,
                       size_t bytes)
{
    struct xg_tensor_data *data = tensor ? tensor->as_other : NULL;
    if (!data)
        return;
    storage_drop(data->array);
    *data = (struct xg_tensor_data){data->borrowed, memory && !imported ? memory->handle : imported, object_ref(memory),
                                    .imported_at = imported ? call_place(call) : NOWHERE};
    if (imported && xg_is_on_cpu(tensor) && !allocation_find(call->thread, imported, false))
        storage_wrap(data->array = storage_new(domain_of(tensor)),
                     (struct run){(uintptr_t)imported, capped_sum((uintptr_t)imported, bytes)});
}

void xg_use_tensor(struct call *call, const xgraph_tensor *handle, const char *parameter)
{
    struct object *tensor = xg_use(call, &xg_tensors, handle, parameter);
    const struct xg_tensor_data *data = tensor ? tensor->as_other : NULL;
    if (!data)
        return;
    borrow_check(call, data->borrowed, false);
    struct object *memory = object_recall(data->memory);
    if (memory && !LOAD(memory->references))
        on_use_object(call, memory, "a tensor's imported memory", data->imported_at);
    if (data->array)
        check_wrapped_memory_exists(call, tensor, data->array, parameter);
}

#define IS_FOR_PROGRAM BEFORE_CALL(xg_outer.is_for_memory = true)
#define OWNER_CHANGES(desc) BEFORE_CALL(borrow_check(&call, desc, false)), ON_SUCCESS(borrow_accept_change(desc))
#define REPLACES_MEMORY(tensor)                         \
    SUBJECT(xg_tensors, tensor), ON_ONE_THREAD(tensor), \
        borrow_check(&call, borrowed_by(scratch.subject), phase != BEFORE)

/* clang-format off */
XG_CALL(xgraph_allocate, ((xgraph_context *) context, (size_t) bytes, (void **) memory),
        SUBJECT(xg_contexts, context), IS_FOR_PROGRAM, ON_SUCCESS(allocate(&call, scratch.subject, *memory, bytes, false)))
XG_VOID(xgraph_free, ((xgraph_context *) context, (void *) memory),
        SUBJECT(xg_contexts, context), IS_FOR_PROGRAM, BEFORE_CALL(free_for_program(&call, scratch.subject, memory)),
        AFTER_CALL(call.thread->being_freed = NULL))
XG_VALUE(void *, xgraph_traced_allocate, ((xgraph_context *) context, (size_t) bytes),
         BEFORE_CALL(scratch.subject = is_for_program() ? NULL : OBJECT(xg_contexts, context)),
         ON_SUCCESS(xg_outer.allocated = allocate(&call, scratch.subject, result, bytes, true)))
XG_VOID(xgraph_traced_free, ((xgraph_context *) context, (void *) memory),
        BEFORE_CALL(is_for_program() ? (void)0 : free_own(&call, memory)), AFTER_CALL(call.thread->being_freed = NULL))

NEEDS_NO_CHECK(xgraph, xgraph_desc_bytes);
XG_CALL(xgraph_desc_resize, ((xgraph_desc *) desc, (int) rank, (const int64_t *) dims), OWNER_CHANGES(desc))
XG_CALL(xgraph_desc_pad, ((xgraph_desc *) desc, (int64_t) padding), OWNER_CHANGES(desc))
XG_VOID(xgraph_traced_borrow, ((const xgraph_desc *) desc),
        BEFORE_CALL(call.function = "xgraph_tensor_create"),
        BEFORE_CALL(borrow_begin(&call, desc, sizeof *desc, "a tensor's description")))
XG_VOID(xgraph_traced_give_back, ((const xgraph_desc *) desc),
        BEFORE_CALL(call.function = "xgraph_tensor_destroy"), BEFORE_CALL(borrow_end(&call, desc)))

XG_CALL(xgraph_tensor_create,
        ((xgraph_context *) context, (const xgraph_desc *) desc, (xgraph_ownership) ownership, (xgraph_tensor **) tensor),
        SUBJECT(xg_contexts, context),
        ON_SUCCESS(create_tensor(&call, scratch.subject, *tensor, ownership == XGRAPH_DESC_BORROWED ? desc : NULL)))
XG_VOID(xgraph_tensor_destroy, ((xgraph_tensor *) tensor), RELEASES(xg_tensors, tensor))
XG_CALL(xgraph_tensor_allocate, ((xgraph_tensor *) tensor),
        REPLACES_MEMORY(tensor), ON_SUCCESS(set_memory(&call, scratch.subject, xg_outer.allocated, NULL, 0)))
XG_CALL(xgraph_tensor_import, ((xgraph_tensor *) tensor, (void *) memory, (size_t) bytes),
        REPLACES_MEMORY(tensor), BEFORE_CALL(scratch.memory = use_imported(&call, memory)),
        ON_SUCCESS(set_memory(&call, scratch.subject, scratch.memory, memory, xg_tensor_bytes(&call, tensor))))
XG_VALUE(const xgraph_desc *, xgraph_tensor_desc, ((const xgraph_tensor *) tensor), TAKES(xg_tensors, tensor))
/* clang-format on */
