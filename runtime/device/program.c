#include "runtime/device/program.h"

#include "runtime/device/stream.h"

#include <stdlib.h>

enum { MOST_RANKING_VISITS = 1 << 22 };

static translator *const translators[STEP_KINDS] = {
    [STEP_ELEMENTWISE] = translate_elementwise,
    [STEP_CONCAT] = translate_concat,
    [STEP_GATHER] = translate_gather,
    [STEP_GATHER_ELEMENTS] = translate_gather_elements,
    [STEP_GATHER_ND] = translate_gather,
    [STEP_SCATTER] = translate_scatter,
    [STEP_RESAMPLE] = translate_resample,
    [STEP_MATMUL] = translate_matmul,
    [STEP_CONV] = translate_conv,
    [STEP_MAX_POOL] = translate_max_pool,
    [STEP_REDUCE] = translate_lines,
    [STEP_CUMULATIVE_SUM] = translate_lines,
    [STEP_TOP_K] = translate_lines,
    [STEP_SOFTMAX] = translate_rows,
    [STEP_LAYER_NORM] = translate_rows,
    [STEP_GROUP_NORM] = translate_group_norm,
    [STEP_ROTARY] = translate_rotary,
    [STEP_ATTENTION] = translate_attention,
};

bool program_supports(const xgraph_context *context, const struct step *step)
{
    const struct device *device = context->device;
    if (!translators[step->kind] || device->facts.most_items < ELEMENT_ITEMS)
        return false;
    switch (step->kind) {
    case STEP_TOP_K: /* the kernel goes through the line once for each result */
        return step->out[0].dims[2] == 1 || step->out[0].dims[2] * step->in[0].dims[2] <= MOST_RANKING_VISITS;
    case STEP_MAX_POOL:
        return !step->out[1].buffer;
    case STEP_MATMUL:
    case STEP_CONV:
        return has_narrow_groups(step) || product_tile_for(device, step);
    case STEP_ATTENTION:
        return attention_tile_for(device, step);
    default:
        return true;
    }
}

struct place add_constant(struct translation *translation, struct upload upload)
{
    upload.offset = translation->constant_bytes;
    translation->constant_bytes += round_up((int64_t)upload.bytes + 1, 2 * MEMORY_ALIGNMENT);
    if (MAKE_ROOM(translation->uploads, translation->upload_count))
        translation->out_of_memory = true;
    else
        translation->uploads[translation->upload_count++] = upload;
    return (struct place){AREA_CONSTANTS, (int64_t)upload.offset};
}

struct place place_of(struct translation *translation, const struct view *view)
{
    if (!view->buffer)
        return (struct place){AREA_CONSTANTS, 0};
    const struct buffer *buffer = &translation->executable->plan.buffers[view->buffer];
    int64_t offset = view->offset * (int64_t)type_size(view->type);
    if (buffer->kind != BUFFER_CONSTANT)
        return (struct place){view->buffer, offset};
    size_t *start = &translation->offsets_plus_one[view->buffer];
    if (!*start)
        *start = add_constant(translation, (struct upload){.bytes = buffer->bytes, .buffer = view->buffer}).offset + 1;
    return (struct place){AREA_CONSTANTS, (int64_t)*start - 1 + offset};
}

struct place use_workspace(struct translation *translation, size_t bytes)
{
    xgraph_executable *executable = translation->executable;
    executable->workspace_bytes = MAX(executable->workspace_bytes, FAULT_BYTES + bytes);
    return (struct place){AREA_WORKSPACE, FAULT_BYTES};
}

int step_number(const struct translation *translation)
{
    return (int)(translation->step - translation->executable->plan.steps);
}

xgraph_status complete_call(struct translation *translation, const struct module_name *name, const char *entry,
                            uint32_t items, struct call *call)
{
    struct plan *plan = &translation->executable->plan;
    call->step = step_number(translation);
    call->parameters = arena_copy(&plan->arena, call->parameters, call->parameter_bytes);
    REQUIRE_MEMORY(call->parameters);
    return device_find_kernel(translation->device, name, entry, items, &call->kernel);
}

xgraph_status add_call(struct translation *translation, const struct call *call)
{
    struct program *program = translation->program;
    TRY(MAKE_ROOM(program->calls, program->call_count));
    program->calls[program->call_count++] = *call;
    return XGRAPH_OK;
}

/* Its pointers are its inputs, then its outputs. */
static xgraph_status leave_to_cpu(struct translation *translation, int number)
{
    const struct step *step = translation->step;
    struct call call = {.step = number, .pointer_count = STEP_INPUTS + STEP_OUTPUTS};
    _Static_assert(STEP_INPUTS + STEP_OUTPUTS <= LAUNCH_POINTERS, "a call has a pointer for each operand");
    for (int i = 0; i < call.pointer_count; i++) {
        struct view whole = i < STEP_INPUTS ? step->in[i] : step->out[i - STEP_INPUTS];
        whole.offset = 0;
        call.pointers[i] = place_of(translation, &whole);
    }
    translation->program->uses_cpu = true;
    return add_call(translation, &call);
}

static xgraph_status put(struct translation *translation, const struct upload *upload, struct stream *stream,
                         char *staging)
{
    struct device *device = translation->device;
    const struct buffer *buffer = &translation->executable->plan.buffers[upload->buffer];
    char *constants = translation->program->constants;
    if (!upload->bytes)
        return XGRAPH_OK;
    if (upload->data)
        return device->driver->write(device->native, constants + upload->offset, upload->data, upload->bytes);
    struct constant *loaded = constant_retain(buffer->constant);
    xgraph_status status = constant_load(&loaded);
    if (!status)
        status = device->driver->write(device->native, upload->packing.kernel ? staging : constants + upload->offset,
                                       loaded->data, buffer->bytes);
    constant_release(loaded);
    if (status || !upload->packing.kernel)
        return status;
    TRY(stream_call(stream, &upload->packing, &(struct areas){.constants = constants, .staging = staging}, NULL));
    return device->driver->finish(stream->native);
}

static xgraph_status fill_constants(struct translation *translation)
{
    xgraph_context *context = translation->executable->context;
    struct stream *stream = NULL;
    void *memory, *staging;
    TRY(context_allocate(context, MAX(translation->constant_bytes, MEMORY_ALIGNMENT), &memory));
    translation->program->constants = memory;
    TRY(context_allocate(context, translation->staging_bytes, &staging));
    xgraph_status status = stream_open(translation->device, 0, &stream);
    for (int i = 0; !status && i < translation->upload_count; i++)
        status = put(translation, &translation->uploads[i], stream, staging);
    stream_close(stream);
    context_free(context, staging);
    return status;
}

static xgraph_status translate(struct translation *translation)
{
    xgraph_executable *executable = translation->executable;
    struct plan *plan = &executable->plan;
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *step = translation->step = &plan->steps[i];
        TRY_IN(program_supports(executable->context, step) ? translators[step->kind](translation)
                                                           : leave_to_cpu(translation, i),
               "node '%s' (%s)", step->node, step_label(step).text);
    }
    REQUIRE_MEMORY(!translation->out_of_memory);
    TRY(fill_constants(translation));
    for (int i = 1; i < plan->buffer_count; i++)
        plan_drop_constant(plan, i);
    return XGRAPH_OK;
}

xgraph_status program_compile(xgraph_executable *executable)
{
    struct plan *plan = &executable->plan;
    struct translation translation = {
        .executable = executable,
        .device = executable->context->device,
        .program = executable->program = arena_allocate(&plan->arena, 1, sizeof(struct program)),
        .offsets_plus_one = arena_allocate(&plan->arena, plan->buffer_count, sizeof(size_t)),
    };
    REQUIRE_MEMORY(translation.program && translation.offsets_plus_one);
    executable->workspace_bytes = FAULT_BYTES;
    xgraph_status status = translate(&translation);
    free(translation.uploads);
    return status;
}

void program_discard(xgraph_executable *executable)
{
    struct program *program = executable->program;
    context_free(executable->context, program->constants);
    free(program->calls);
}
