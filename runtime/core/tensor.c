#include "runtime/core/objects.h"

#include <stdlib.h>

size_t xgraph_desc_bytes(const xgraph_desc *desc)
{
    return desc && !desc_check(desc) ? desc_bytes(desc) : 0;
}

static xgraph_status change(xgraph_desc *desc, const xgraph_desc *changed)
{
    REQUIRE_ARGUMENT(!desc->fixed, "the description of %s is fixed: it cannot be resized or padded",
                     desc_text(desc).text);
    TRY(desc_check(changed));
    *desc = *changed;
    return XGRAPH_OK;
}

xgraph_status xgraph_desc_resize(xgraph_desc *desc, int rank, const int64_t *dims)
{
    REQUIRE_NOT_NULL(desc && (dims || !rank));
    TRY(shape_check(rank, dims));
    xgraph_desc resized = {.type = desc->type, .rank = rank, .padding = desc->padding};
    for (int i = 0; i < rank; i++)
        resized.dims[i] = dims[i];
    return change(desc, &resized);
}

xgraph_status xgraph_desc_pad(xgraph_desc *desc, int64_t padding)
{
    REQUIRE_NOT_NULL(desc);
    xgraph_desc padded = *desc;
    padded.padding = padding;
    return change(desc, &padded);
}

xgraph_status xgraph_tensor_create(xgraph_context *context, const xgraph_desc *desc, xgraph_ownership ownership,
                                   xgraph_tensor **tensor)
{
    REQUIRE_NOT_NULL(context && desc && tensor);
    REQUIRE_ARGUMENT(ownership == XGRAPH_DESC_OWNED || ownership == XGRAPH_DESC_BORROWED, "the ownership is not valid");
    TRY(desc_check(desc));
    xgraph_tensor *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (xgraph_tensor){.context = context_retain(context), .desc = &made->own_desc, .own_desc = *desc};
    if (ownership == XGRAPH_DESC_BORROWED) {
        made->desc = desc;
        xgraph_traced_borrow(desc);
    }
    *tensor = made;
    return XGRAPH_OK;
}

void tensor_set_memory(xgraph_tensor *tensor, void *memory, size_t bytes, bool owned)
{
    if (tensor->owns_memory)
        context_free(tensor->context, tensor->memory);
    tensor->memory = memory;
    tensor->bytes = bytes;
    tensor->owns_memory = owned;
    tensor->own_desc.fixed = true;
}

void xgraph_tensor_destroy(xgraph_tensor *tensor)
{
    if (!tensor)
        return;
    tensor_set_memory(tensor, NULL, 0, false);
    if (tensor->desc != &tensor->own_desc)
        xgraph_traced_give_back(tensor->desc);
    context_release(tensor->context);
    free(tensor);
}

xgraph_status xgraph_tensor_allocate(xgraph_tensor *tensor)
{
    REQUIRE_NOT_NULL(tensor);
    TRY(desc_check(tensor->desc));
    void *memory;
    TRY(context_allocate(tensor->context, desc_bytes(tensor->desc), &memory));
    tensor_set_memory(tensor, memory, desc_bytes(tensor->desc), true);
    return XGRAPH_OK;
}

const xgraph_desc *xgraph_tensor_desc(const xgraph_tensor *tensor)
{
    return tensor ? tensor->desc : NULL;
}

xgraph_status tensor_check_import(const xgraph_tensor *tensor, const void *memory, size_t bytes)
{
    const xgraph_desc *desc = tensor->desc;
    TRY(desc_check(desc));
    REQUIRE_ARGUMENT(bytes >= desc_bytes(desc), "%s needs %zu bytes, but its memory has %zu", desc_text(desc).text,
                     desc_bytes(desc), bytes);
    REQUIRE_ARGUMENT((uintptr_t)memory % type_size(desc->type) == 0, "the memory is not aligned for %s",
                     type_name(desc->type));
    return XGRAPH_OK;
}

xgraph_status tensor_access(const xgraph_tensor *tensor, const xgraph_queue *queue, bool writes,
                            struct xgraph_access *access)
{
    REQUIRE_ARGUMENT(tensor, "the tensor is NULL");
    REQUIRE_ARGUMENT(tensor->context == queue->context, "the tensor and the queue belong to different contexts");
    REQUIRE_ARGUMENT(tensor->memory, "the tensor has no memory");
    TRY(tensor_check_import(tensor, tensor->memory, tensor->bytes)); /* a borrowed description may have grown */
    if (tensor->context->backend->check_memory)
        TRY(tensor->context->backend->check_memory(tensor->context, tensor->memory, desc_bytes(tensor->desc)));
    *access = (struct xgraph_access){tensor->memory, desc_bytes(tensor->desc), writes};
    return XGRAPH_OK;
}
