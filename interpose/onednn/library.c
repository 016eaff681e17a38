/* oneDNN as data, and the copies of it in this process. */
#include "interpose/onednn/onednn.h"

#include <dlfcn.h>

enum { INVALID_ARGUMENTS = 2 };

static const char *status_name(int status)
{
    static const char *const names[] = {
        "dnnl_success",           "dnnl_out_of_memory", "dnnl_invalid_arguments", "dnnl_unimplemented",
        "dnnl_last_impl_reached", "dnnl_runtime_error", "dnnl_not_required",      "dnnl_invalid_graph",
        "dnnl_invalid_graph_op",  "dnnl_invalid_shape", "dnnl_invalid_data_type",
    };
    return (size_t)status < COUNT_OF(names) ? names[status] : NULL;
}

struct api onednn = {
    .name = "onednn",
    .soname = "libdnnl.so.3",
    .status_name = status_name,
};
LIST_API(onednn);

#define TYPE(stem, its_noun, its_prefix)                                                       \
    {                                                                                          \
        .api = &onednn, .name = "dnnl_" stem "_t", .noun = (its_noun), .prefix = (its_prefix), \
        .destroyer = "dnnl_" stem "_destroy", .invalid = INVALID_ARGUMENTS                     \
    }

struct object_type onednn_types[ONEDNN_TYPES] = {
    [ENGINE] = TYPE("engine", "engine", "E"),
    [STREAM] = TYPE("stream", "stream", "S"),
    [MEMORY] = TYPE("memory", "memory object", "M"),
    [MD] = TYPE("memory_desc", "memory descriptor", "D"),
    [PD] = TYPE("primitive_desc", "primitive descriptor", "PD"),
    [ITERATOR] = TYPE("primitive_desc_iterator", "iterator", "I"),
    [PRIMITIVE] = TYPE("primitive", "primitive", "P"),
    [ATTR] = TYPE("primitive_attr", "attribute set", "A"),
    [POST_OPS] = TYPE("post_ops", "post-op list", "L"),
    [ALLOCATOR] = TYPE("graph_allocator", "allocator", "A"),
    [TENSOR] = TYPE("graph_tensor", "tensor", "X"),
    [OP] = TYPE("graph_op", "op", "O"),
    [GRAPH] = TYPE("graph_graph", "graph", "G"),
    [PARTITION] = TYPE("graph_partition", "partition", "P"),
    [COMPILED] = TYPE("graph_compiled_partition", "compiled partition", "C"),
    [UKERNEL_PARAMS] = TYPE("ukernel_attr_params", "parameter set", "U"),
    [BRGEMM] = TYPE("brgemm", "BRGeMM kernel", "K"),
    [TRANSFORM] = TYPE("transform", "transform", "K"),
};

const void *onednn_module_at(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_map_start : NULL;
}

static void *function_beside(const void *real, const char *name)
{
    return entry_resolve(&(struct entry){.api = &onednn, .name = name}, real);
}

static struct onednn_extent_functions extent_functions_beside(const void *real)
{
    return (struct onednn_extent_functions){
        function_beside(real, "dnnl_memory_get_memory_desc"), function_beside(real, "dnnl_memory_get_engine"),
        function_beside(real, "dnnl_engine_get_kind"),        function_beside(real, "dnnl_memory_desc_query"),
        function_beside(real, "dnnl_memory_desc_get_size"),   function_beside(real, "dnnl_data_type_size")};
}

static const struct onednn_target *add_target(struct onednn_row *row, const void *user, void *real)
{
    static FORK_RESET struct lock targets_lock;
    struct version {
        int major, minor, patch;
        const char *hash;
        unsigned cpu_runtime;
    } * (*version)(void) = function_beside(real, "dnnl_version");
    struct onednn_target *target = arena_alloc(sizeof *target);
    *target = (struct onednn_target){
        .real = real,
        .library = onednn_module_at(real),
        .major = version ? version()->major : 0,
        .minor = version ? version()->minor : 0,
        .cpu_runtime = version ? version()->cpu_runtime : 0,
        .extents = extent_functions_beside(real),
        .get_primitive_desc = function_beside(real, "dnnl_primitive_get_primitive_desc"),
        .query = function_beside(real, "dnnl_primitive_desc_query"),
        .get_data_handle = function_beside(real, "dnnl_memory_get_data_handle"),
    };
    lock_take(&targets_lock);
    map_publish(&row->targets, (uintptr_t)user, target);
    lock_drop(&targets_lock);
    return target;
}

const struct onednn_target *onednn_target_for(struct onednn_row *row, const void *user)
{
    /* An address from dlsym says for itself which function it is. */
    void *bound = entered_through && entered_through->entry == row->entry ? entry_real(row->entry, user) : NULL;
    const void *module = bound ? bound : onednn_module_at(user);
    const struct onednn_target *known = map_find(&row->targets, (uintptr_t)module);
    if (likely(known))
        return known;
    if (bound)
        return add_target(row, module, bound);
    void *real = entry_resolve_or_exit(&(struct entry){.api = &onednn, .name = row->entry->name}, user);
    if (!LOAD(row->entry->real)) /* for callers that are not linked to any copy */
        STORE(row->entry->real, real);
    return add_target(row, module, real);
}
