/* Host memory from the driver, for the copies around launches.
 *
 * NVIDIA's driver finishes a read into ordinary memory on a thread of its own. If that thread destroys an event while
 * the program creates or releases a buffer, the two deadlock. A read into a mapped buffer needs no such thread. */
#include "interpose/opencl/deep.h"

enum { ALIGNMENT = 64 };

/* Handed out from front to back, and used again once all of it has come back. */
struct chunk {
    cl_mem buffer;
    unsigned char *start;
    size_t bytes, used;
    uint32_t loans; /* atomic */
    struct chunk *next;
};

struct cl_pinned_pool {
    struct lock lock;
    struct chunk *chunks;
    size_t bytes;
    bool is_off;      /* atomic */
    uint32_t holders; /* atomic: the context, and each launch */
};

/* A processor needs none, and Intel's runtime for it never frees a context that has a mapped buffer. */
struct cl_pinned_pool *cl_new_pinned_pool(const struct object *context)
{
    struct cl_pinned_pool *pool = arena_alloc(sizeof *pool);
    struct asking asking = asking_begin();
    *pool = (struct cl_pinned_pool){
        .is_off = cl_is_pocl(context) || cl_data_of(context)->device_types & CL_DEVICE_TYPE_CPU, .holders = 1};
    asking_end(asking);
    return pool;
}

struct cl_pinned_pool *cl_hold_pinned_pool(const struct object *context)
{
    struct cl_pinned_pool *pool = cl_data_of(context)->pinned_pool;
    ADD(pool->holders, 1);
    return pool;
}

void cl_drop_pinned_pool(struct cl_pinned_pool *pool)
{
    if (ADD(pool->holders, -1))
        return;
    struct asking asking = asking_begin();
    for (struct chunk *chunk; (chunk = pool->chunks);) {
        pool->chunks = chunk->next;
        DRIVER(clReleaseMemObject)(chunk->buffer);
        arena_free(chunk, sizeof *chunk);
    }
    asking_end(asking);
    arena_free(pool, sizeof *pool);
}

/* Through a queue of our own, as the program's may be waiting for a user event. */
static void *map(const struct object *context, cl_mem buffer, size_t bytes)
{
    cl_command_queue queue =
        DRIVER(clCreateCommandQueue)((cl_context)context->handle, cl_data_of(context)->device, 0, NULL);
    if (!queue)
        return NULL;
    void *start =
        DRIVER(clEnqueueMapBuffer)(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, NULL);
    DRIVER(clReleaseCommandQueue)(queue);
    return start;
}

static struct chunk *new_chunk(const struct object *context, size_t bytes)
{
    cl_context handle = (cl_context)context->handle;
    struct asking asking = asking_begin();
    cl_uint references = cl_context_references(handle);
    struct chunk made = {DRIVER(clCreateBuffer)(handle, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, NULL), .bytes = bytes};
    bool holds_context = cl_context_references(handle) > references;
    made.start = made.buffer ? map(context, made.buffer, bytes) : NULL;
    if (made.buffer && !made.start)
        DRIVER(clReleaseMemObject)(made.buffer);
    asking_end(asking);
    if (!made.start)
        return NULL;
    ADD(cl_data_of(context)->hidden_references, holds_context);
    struct chunk *chunk = arena_alloc(sizeof *chunk);
    *chunk = made;
    return chunk;
}

static struct loan lend_from(struct chunk *chunk, size_t bytes)
{
    if (!LOAD(chunk->loans))
        chunk->used = 0;
    if (bytes > chunk->bytes - chunk->used)
        return (struct loan){0};
    ADD(chunk->loans, 1);
    chunk->used += bytes;
    return (struct loan){chunk->start + chunk->used - bytes, chunk};
}

struct loan cl_lend_pinned(const struct object *context, size_t bytes)
{
    struct cl_pinned_pool *pool = cl_data_of(context)->pinned_pool;
    struct loan loan = {0};
    if (LOAD(pool->is_off))
        return loan;
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    lock_take(&pool->lock);
    for (struct chunk *chunk = pool->chunks; chunk && !loan.memory; chunk = chunk->next)
        loan = lend_from(chunk, bytes);
    size_t more = larger(larger(bytes, pool->bytes), SMALLEST_PINNED_BYTES);
    bool may_grow = pool->bytes + more <= MOST_PINNED_BYTES && !current_thread->callback_depth; /* mapping blocks */
    lock_drop(&pool->lock);
    if (loan.memory || !may_grow)
        return loan;
    struct chunk *chunk = new_chunk(context, more);
    if (!chunk) {
        STORE(pool->is_off, true);
        return loan;
    }
    loan = lend_from(chunk, bytes);
    lock_take(&pool->lock);
    chunk->next = pool->chunks;
    pool->chunks = chunk;
    pool->bytes += more;
    lock_drop(&pool->lock);
    return loan;
}

void cl_take_back_pinned(struct loan loan)
{
    ADD(((struct chunk *)loan.source)->loans, -1);
}
