#include "runtime/cpu/backend.h"

#include "runtime/base/clock.h"
#include "runtime/core/objects.h"
#include "runtime/cpu/weights.h"
#include "runtime/cpu/winograd.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, WINOGRAD_SHARE = 14, LEAST_WINOGRAD_BYTES = 2 << 20 };

static const struct {
    step_runner *run;
    workspace_sizer *workspace;
} kinds[STEP_KINDS] = {
    [STEP_ELEMENTWISE] = {run_elementwise, NULL},
    [STEP_CONCAT] = {run_concat, NULL},
    [STEP_GATHER] = {run_gather, NULL},
    [STEP_GATHER_ELEMENTS] = {run_gather_elements, NULL},
    [STEP_GATHER_ND] = {run_gather_nd, NULL},
    [STEP_SCATTER] = {run_scatter, NULL},
    [STEP_RESAMPLE] = {run_resample, NULL},
    [STEP_MATMUL] = {run_matmul, NULL},
    [STEP_CONV] = {run_conv, conv_workspace},
    [STEP_MAX_POOL] = {run_max_pool, NULL},
    [STEP_REDUCE] = {run_reduce, reduce_workspace},
    [STEP_CUMULATIVE_SUM] = {run_cumulative_sum, NULL},
    [STEP_TOP_K] = {run_top_k, NULL},
    [STEP_SOFTMAX] = {run_normalization, NULL},
    [STEP_LAYER_NORM] = {run_normalization, NULL},
    [STEP_GROUP_NORM] = {run_group_norm, group_norm_workspace},
    [STEP_ROTARY] = {run_rotary, NULL},
    [STEP_ATTENTION] = {run_attention, attention_workspace},
};

/* All constants are in one allocation, in the order in which the steps read them. */
struct program {
    const struct cpu_kernels *kernels;
    void *memory;
    void **constants;         /* by buffer; NULL for one that is only read packed */
    float **packed;           /* by step */
    bool *winograd;           /* by step */
    size_t *workspace_places; /* by step, in an instance's memory */
};

static xgraph_status choose_kernels(const struct cpu_kernels **kernels)
{
    const char *name = getenv("XGRAPH_CPU_KERNELS");
    for (const struct cpu_kernels *const *set = cpu_kernel_sets; *set; set++) {
        *kernels = *set;
        if ((*set)->usable() && (!name || !*name || !strcmp(name, (*set)->name)))
            return XGRAPH_OK;
    }
    return FAIL(XGRAPH_UNSUPPORTED,
                "XGRAPH_CPU_KERNELS is '%s', which is not one of avx512, avx2, neon and portable that "
                "this processor can run",
                name);
}

static xgraph_status cpu_open(xgraph_context *context, int device)
{
    (void)context;
    REQUIRE_ARGUMENT(device == 0, "the cpu back end has only device 0");
    return XGRAPH_OK;
}

/* Huge pages make loading faster, and keep a block of weights from colliding with itself in the cache. */
static void *cpu_allocate(xgraph_context *context, size_t bytes)
{
    (void)context;
    void *memory;
    if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : MEMORY_ALIGNMENT, bytes))
        return NULL;
    if (bytes >= HUGE_PAGE)
        madvise(memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

static void cpu_free(xgraph_context *context, void *memory)
{
    (void)context;
    free(memory);
}

static size_t workspace_bytes(const struct run *run, bool is_packed)
{
    const struct step *step = run->step;
    if (run->winograd)
        return winograd_workspace(run);
    return (has_weights(step) && !is_packed ? packed_bytes(run) : 0) +
           (kinds[step->kind].workspace ? kinds[step->kind].workspace(run) : 0);
}

/* `in` and `out` are the addresses of the operands' buffers. */
static xgraph_status run_step(struct run *run, void *const *in, void *const *out)
{
    const struct step *step = run->step;
    for (int i = 0; i < STEP_INPUTS; i++)
        run->in[i] = in[i] ? (char *)in[i] + step->in[i].offset * type_size(step->in[i].type) : NULL;
    for (int i = 0; i < STEP_OUTPUTS; i++)
        run->out[i] = out[i];
    if (has_weights(step) && !run->packed) {
        pack_operand(run, (float *)run->workspace);
        run->packed = (float *)run->workspace;
        run->workspace += packed_bytes(run);
    }
    return run->winograd ? run_winograd(run) : kinds[step->kind].run(run);
}

xgraph_status cpu_evaluate(const struct step *step, void *const *in, void *const *out)
{
    struct run run = {.step = step, .workers = 1};
    TRY(choose_kernels(&run.kernels));
    char *workspace = run.workspace = malloc(workspace_bytes(&run, false) + 1);
    REQUIRE_MEMORY(workspace);
    xgraph_status status = run_step(&run, in, out);
    free(workspace);
    return status;
}

static struct run start_run(const xgraph_executable *executable, int step)
{
    const struct program *program = executable->program;
    const xgraph_threads *threads = &executable->context->threads;
    return (struct run){.step = &executable->plan.steps[step],
                        .kernels = program->kernels,
                        .threads = threads,
                        .workers = MIN(threads->concurrency, MAX_WORKERS),
                        .packed = program->packed[step],
                        .winograd = program->winograd[step]};
}

static bool is_packed(const struct plan *plan, const struct step *step, int operand)
{
    return operand == 1 && has_weights(step) && plan->buffers[step->in[1].buffer].kind == BUFFER_CONSTANT;
}

static int64_t output_pixels(const struct step *step)
{
    return view_count(step->out) / step->out[0].dims[1];
}

/* Winograd's larger weights may add only a share to the model's. The largest images gain the most for each byte, so
 * each round takes those that are over half as large as in the round before. */
static void choose_winograd(const xgraph_executable *executable)
{
    const struct plan *plan = &executable->plan;
    size_t budget = 0;
    for (int i = 1; i < plan->buffer_count; i++)
        budget += plan->buffers[i].kind == BUFFER_CONSTANT ? plan->buffers[i].bytes / WINOGRAD_SHARE : 0;
    budget = MAX(budget, LEAST_WINOGRAD_BYTES);
    for (int64_t least = MAX_ELEMENTS / 2; least; least /= 2) {
        for (int s = 0; s < plan->step_count; s++) {
            struct run run = start_run(executable, s);
            if (run.winograd || !is_packed(plan, run.step, 1) || !winograd_suits(run.step) ||
                output_pixels(run.step) < least)
                continue;
            size_t extra = winograd_packed_bytes(&run) - packed_bytes(&run);
            if (extra <= budget) {
                budget -= extra;
                ((struct program *)executable->program)->winograd[s] = true;
            }
        }
    }
}

/* One walk through the constants that the steps read. Without `memory`, it only adds up their sizes. */
struct layout {
    char *memory;
    size_t bytes;
    struct {
        bool copied;
        int packed_for; /* the latest step that packed it, plus one */
    } * buffers;
    int *packed_before; /* by step: what `packed_for` was before that step packed the buffer in another way */
};

/* Layers that share their weights share the packed ones too. */
static bool packs_alike(const struct run *a, const struct run *b)
{
    struct view first = weights_view(a), second = weights_view(b);
    return a->winograd == b->winograd && !memcmp(first.dims, second.dims, WEIGHT_AXES * sizeof *first.dims) &&
           view_same_elements(&first, &second);
}

static xgraph_status lay_out_weights(xgraph_executable *executable, struct layout *layout, int step)
{
    struct program *program = executable->program;
    struct run run = start_run(executable, step);
    int buffer = run.step->in[1].buffer;
    for (int earlier = layout->buffers[buffer].packed_for; earlier--; earlier = layout->packed_before[earlier]) {
        struct run earlier_run = start_run(executable, earlier);
        if (packs_alike(&run, &earlier_run)) {
            program->packed[step] = program->packed[earlier];
            return XGRAPH_OK;
        }
    }
    layout->packed_before[step] = layout->buffers[buffer].packed_for;
    layout->buffers[buffer].packed_for = step + 1;
    if (layout->memory) {
        program->packed[step] = (float *)(layout->memory + layout->bytes);
        TRY((run.winograd ? winograd_pack : pack_constant)(&run, executable->plan.buffers[buffer].constant,
                                                           program->packed[step]));
    }
    layout->bytes += run.winograd ? winograd_packed_bytes(&run) : packed_bytes(&run);
    return XGRAPH_OK;
}

static xgraph_status lay_out_copy(xgraph_executable *executable, struct layout *layout, int number)
{
    struct program *program = executable->program;
    const struct buffer *buffer = &executable->plan.buffers[number];
    if (buffer->kind != BUFFER_CONSTANT || layout->buffers[number].copied)
        return XGRAPH_OK;
    layout->buffers[number].copied = true;
    if (layout->memory) {
        program->constants[number] = layout->memory + layout->bytes;
        TRY(constant_read(buffer->constant, program->constants[number]));
    }
    layout->bytes += round_up((int64_t)buffer->bytes, MEMORY_ALIGNMENT);
    return XGRAPH_OK;
}

/* A language model looks its tokens up in the weights of its last product. Gives that step, or NULL. */
static const struct step *product_with_table(const xgraph_executable *executable, const struct step *step)
{
    const struct plan *plan = &executable->plan;
    const struct view *table = step->in;
    if (step->kind != STEP_GATHER || table->dims[0] != 1)
        return NULL;
    struct run last = start_run(executable, plan->buffers[table->buffer].last_reader);
    if (last.step->kind != STEP_MATMUL || !is_packed(plan, last.step, 1))
        return NULL;
    struct view weights = weights_view(&last), columns = view_move_axis(&weights, WEIGHT_COLUMN, WEIGHT_DEPTH);
    bool same = weights.dims[WEIGHT_COLUMN] == table->dims[1] && weights.dims[WEIGHT_DEPTH] == table->dims[2];
    return same && view_same_elements(&columns, table) ? last.step : NULL;
}

static xgraph_status lay_out_operand(xgraph_executable *executable, struct layout *layout, int number, int operand)
{
    struct program *program = executable->program;
    const struct step *steps = executable->plan.steps, *step = &steps[number];
    const struct step *product = operand == 0 ? product_with_table(executable, step) : NULL;
    if (product) {
        TRY(lay_out_weights(executable, layout, (int)(product - steps)));
        program->packed[number] = program->packed[product - steps];
        return XGRAPH_OK;
    }
    return is_packed(&executable->plan, step, operand) ? lay_out_weights(executable, layout, number)
                                                       : lay_out_copy(executable, layout, step->in[operand].buffer);
}

static xgraph_status lay_out_constants(xgraph_executable *executable, struct layout *layout)
{
    struct plan *plan = &executable->plan;
    layout->buffers = arena_allocate(&plan->arena, plan->buffer_count, sizeof *layout->buffers);
    layout->packed_before = arena_allocate(&plan->arena, plan->step_count, sizeof *layout->packed_before);
    REQUIRE_MEMORY(layout->buffers && layout->packed_before);
    for (int s = 0; s < plan->step_count; s++) {
        const struct step *step = &plan->steps[s];
        for (int i = 0; i < STEP_INPUTS; i++)
            TRY(lay_out_operand(executable, layout, s, i));
        for (int i = 0; i < STEP_INPUTS && layout->memory; i++)
            if (plan->buffers[step->in[i].buffer].last_reader == s)
                plan_drop_constant(plan, step->in[i].buffer);
    }
    return XGRAPH_OK;
}

/* A step's workspace starts where the scratch that is live ends. */
static void place_workspaces(xgraph_executable *executable)
{
    const struct plan *plan = &executable->plan;
    size_t *places = ((struct program *)executable->program)->workspace_places, end = plan->scratch_bytes;
    for (const struct buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++)
        for (int s = buffer->producer;
             buffer->kind == BUFFER_SCRATCH && s <= MAX(buffer->producer, buffer->last_reader); s++)
            places[s] = MAX(places[s], (size_t)round_up((int64_t)(buffer->place + buffer->bytes), MEMORY_ALIGNMENT));
    for (int s = 0; s < plan->step_count; s++) {
        struct run run = start_run(executable, s);
        end = MAX(end, places[s] + workspace_bytes(&run, run.packed));
    }
    executable->workspace_bytes = end - plan->scratch_bytes;
}

static xgraph_status cpu_compile(xgraph_executable *executable)
{
    struct plan *plan = &executable->plan;
    struct program *program = executable->program = arena_allocate(&plan->arena, 1, sizeof *program);
    REQUIRE_MEMORY(program);
    TRY(choose_kernels(&program->kernels));
    program->constants = arena_allocate(&plan->arena, plan->buffer_count, sizeof *program->constants);
    program->packed = arena_allocate(&plan->arena, plan->step_count, sizeof *program->packed);
    program->winograd = arena_allocate(&plan->arena, plan->step_count, sizeof *program->winograd);
    program->workspace_places = arena_allocate(&plan->arena, plan->step_count, sizeof *program->workspace_places);
    REQUIRE_MEMORY(program->constants && program->packed && program->winograd && program->workspace_places);
    choose_winograd(executable);

    struct layout measured = {0};
    TRY(lay_out_constants(executable, &measured));
    TRY(context_allocate(executable->context, measured.bytes, &program->memory));
    TRY(lay_out_constants(executable, &(struct layout){.memory = program->memory}));
    place_workspaces(executable);
    return XGRAPH_OK;
}

static void cpu_discard(xgraph_executable *executable)
{
    context_free(executable->context, ((struct program *)executable->program)->memory);
}

static xgraph_status execute(const struct xgraph_instance *instance, bool timed)
{
    xgraph_executable *executable = instance->executable;
    const struct program *program = executable->program;
    for (int s = 0; s < executable->plan.step_count; s++) {
        uint64_t start = timed ? clock_nanoseconds() : 0;
        struct run run = start_run(executable, s);
        void *in[STEP_INPUTS], *out[STEP_OUTPUTS];
        for (int i = 0; i < STEP_INPUTS; i++) {
            int buffer = run.step->in[i].buffer;
            in[i] = program->constants[buffer] ? program->constants[buffer] : instance->buffers[buffer];
        }
        for (int i = 0; i < STEP_OUTPUTS; i++)
            out[i] = instance->buffers[run.step->out[i].buffer];
        run.workspace = (char *)instance->memory + program->workspace_places[s];
        TRY_IN(run_step(&run, in, out), "node '%s' (%s)", run.step->node, step_label(run.step).text);
        if (timed)
            executable_record(executable, s, clock_nanoseconds() - start);
    }
    return XGRAPH_OK;
}

static xgraph_status cpu_submit(xgraph_queue *queue, const struct xgraph_command *command)
{
    if (command->kind == XGRAPH_COMMAND_EXECUTE)
        return execute(command->instance, queue->flags & XGRAPH_QUEUE_PROFILE);
    memmove(command->accesses[1].memory, command->accesses[0].memory, command->accesses[0].bytes);
    return XGRAPH_OK;
}

const struct backend cpu_backend = {
    .name = "cpu",
    .open = cpu_open,
    .allocate = cpu_allocate,
    .free = cpu_free,
    .compile = cpu_compile,
    .discard = cpu_discard,
    .submit = cpu_submit,
};
