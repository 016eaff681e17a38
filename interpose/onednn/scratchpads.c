/* Asks oneDNN which scratchpad an execution works in. */
#include "interpose/onednn/onednn.h"

#include <string.h>

enum { QUERY_ENGINE = 1, QUERY_KIND = 2, QUERY_LIBRARY_BYTES = 6, QUERY_IMPLEMENTATION = 8, QUERY_SCRATCHPAD = 136 };
enum { CONVOLUTION = 5, RNN_IN_2 = 14, RNN_IN_3 = 11 };

static const void *desc_of(const struct onednn_target *target, const void *primitive)
{
    const void *desc = NULL;
    return target->get_primitive_desc && target->query && target->get_primitive_desc(primitive, &desc) == 0 ? desc
                                                                                                            : NULL;
}

/* Elsewhere the call only submits the work, and a stream may put two executions in order. */
static bool runs_within_its_call(const struct onednn_target *target, const void *desc)
{
    const void *engine = NULL;
    int kind = 0;
    return target->cpu_runtime != RUNTIME_SYCL && target->extents.kind_of &&
           target->query(desc, QUERY_ENGINE, 0, &engine) == 0 && engine &&
           target->extents.kind_of(engine, &kind) == 0 && kind == ENGINE_CPU;
}

bool onednn_has_library_scratchpad(const struct onednn_target *target, const void *primitive)
{
    const void *desc = desc_of(target, primitive);
    int64_t bytes = 0;
    return desc && target->query(desc, QUERY_LIBRARY_BYTES, 0, &bytes) == 0 && bytes > 0;
}

/* No query tells. These are the implementations that ask for it in oneDNN's sources. */
bool onednn_has_global_scratchpad(const struct onednn_target *target, const void *primitive)
{
    const void *desc = desc_of(target, primitive);
    const char *name = NULL;
    int kind = 0, rnn = target->major == 2 ? RNN_IN_2 : RNN_IN_3, inner_product = rnn - 1;
    if (!desc || target->query(desc, QUERY_KIND, 0, &kind) || target->query(desc, QUERY_IMPLEMENTATION, 0, &name) ||
        !name || !runs_within_its_call(target, desc))
        return false;
    bool is_gemm = strstr(name, "gemm") && !strstr(name, "brg");
    return kind == rnn || (kind == CONVOLUTION && is_gemm) || (kind == inner_product && is_gemm && strstr(name, "s32"));
}

const void *onednn_user_scratchpad(const struct onednn_target *target, const void *primitive, const void *memory)
{
    const void *desc = desc_of(target, primitive), *needed = NULL;
    void *data = NULL;
    if (!desc || !target->extents.bytes || !target->get_data_handle ||
        target->query(desc, QUERY_SCRATCHPAD, 0, &needed) || !needed || !target->extents.bytes(needed) ||
        !runs_within_its_call(target, desc))
        return NULL;
    return target->get_data_handle(memory, &data) == 0 ? data : NULL;
}
