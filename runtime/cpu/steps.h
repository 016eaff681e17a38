/* How the CPU runs each kind of step. For runtime/cpu/ only. */
#ifndef RUNTIME_CPU_STEPS_H
#define RUNTIME_CPU_STEPS_H
#include "kernels/cpu/kernels.h"
#include "runtime/plan/plan.h"

enum { MAX_WORKERS = 128, ELEMENTS_PER_TASK = 1 << 13 };

/* One run of one step. While a step is only being sized, the addresses are NULL. */
struct run {
    const struct step *step;
    const struct cpu_kernels *kernels;
    const xgraph_threads *threads; /* NULL: the calling thread does it all */
    int workers;
    const void *in[STEP_INPUTS]; /* each view's first element, or NULL */
    void *out[STEP_OUTPUTS];
    const float *packed; /* in[1] of a product, or a gather's table, if it was packed at compile time */
    bool winograd;       /* and if so, whether for winograd.h */
    char *workspace;
};

/* Calls `body` for each task. Calls that overlap have different `worker` numbers, below run->workers. A worker mostly
 * gets consecutive tasks. */
typedef void task_body(void *job, int64_t task, int worker);
void run_tasks(const struct run *run, int64_t tasks, task_body *body, void *job);

/* Splits `items` of about `cost` elements each into tasks that are worth a thread. */
typedef void range_body(const struct run *run, void *job, int64_t first, int64_t end);
void run_ranges(const struct run *run, int64_t items, int64_t cost, range_body *body, void *job);

/* The start of part `index` of `parts` nearly equal ones. */
static inline int64_t part_start(int64_t total, int64_t parts, int64_t index)
{
    return total / parts * index + MIN(index, total % parts);
}

/* Copies between views of one shape and type. The addresses are of their first elements. */
void copy_view(const struct run *run, const struct view *from, const void *source, const struct view *to,
               void *destination);

/* Rows of a result that has just been computed, and is still in the cache. */
struct result_block {
    float *out;
    const float *gate; /* laid out as `out`, or NULL */
    int64_t stride, rows, columns;
};

/* out = activation(out) * gate */
void activate(const struct run *run, struct activation activation, struct result_block block);

typedef xgraph_status step_runner(const struct run *run);
step_runner run_elementwise, run_concat, run_gather, run_gather_elements, run_gather_nd, run_scatter, run_resample,
    run_matmul, run_conv, run_max_pool, run_reduce, run_cumulative_sum, run_top_k, run_normalization, run_group_norm,
    run_rotary, run_attention;

/* The bytes of workspace that a step needs, besides that for packing in[1]. */
typedef size_t workspace_sizer(const struct run *run);
workspace_sizer conv_workspace, reduce_workspace, group_norm_workspace, attention_workspace;

#endif
