/* The scratch buffers of a context's twins. Launches on one in-order queue share one, however many are pending. */
#include "interpose/opencl/twins.h"

struct cl_scratch_buffer {
    struct cl_scratch_buffer *next;
    cl_mem handle;
    uint64_t bytes;
    uint32_t launches;       /* that have not let go of it */
    struct object_ref queue; /* on which a further one may use it, or none */
    bool is_being_enqueued;  /* so another thread's commands could come in between */
    bool is_listed;          /* in its context */
};

/* One for all contexts, as a buffer may outlast its own. */
static FORK_RESET struct lock lock;

static bool is_free_for(const struct cl_scratch_buffer *scratch, const struct command *command)
{
    return !scratch->launches || (!scratch->is_being_enqueued && scratch->queue.object == command->owner.object &&
                                  scratch->queue.generation == command->owner.generation);
}

uint64_t cl_scratch_room(struct object *context, const struct command *command, uint64_t most_bytes)
{
    lock_take(&lock);
    for (const struct cl_scratch_buffer *scratch = cl_data_of(context)->scratch; scratch; scratch = scratch->next)
        most_bytes -= is_free_for(scratch, command) ? 0 : smaller(scratch->bytes, most_bytes);
    lock_drop(&lock);
    return most_bytes;
}

static void release(void *thing)
{
    struct cl_scratch_buffer *scratch = thing;
    DRIVER(clReleaseMemObject)(scratch->handle);
    arena_free(scratch, sizeof *scratch);
}

/* Under the lock. */
static void unlist(struct cl_scratch_buffer **link)
{
    struct cl_scratch_buffer *scratch = *link;
    *link = scratch->next;
    scratch->is_listed = false;
    if (!scratch->launches)
        cl_spend(release, scratch);
}

static struct cl_scratch_buffer *new_scratch(struct object *context, uint64_t bytes)
{
    cl_context handle = (cl_context)context->handle;
    cl_mem buffer = DRIVER(clCreateBuffer)(handle, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    if (!buffer)
        return NULL;
    struct cl_context_data *data = cl_data_of(context);
    struct cl_scratch_buffer *scratch = arena_alloc(sizeof *scratch);
    *scratch = (struct cl_scratch_buffer){
        .handle = buffer, .bytes = bytes, .launches = 1, .is_being_enqueued = true, .is_listed = true};
    lock_take(&lock);
    scratch->next = data->scratch;
    data->scratch = scratch;
    lock_drop(&lock);
    return scratch;
}

struct cl_scratch_buffer *cl_take_scratch(struct object *context, const struct command *command, uint64_t bytes)
{
    struct cl_context_data *data = cl_data_of(context);
    struct cl_scratch_buffer *found = NULL;
    lock_take(&lock);
    for (struct cl_scratch_buffer **link = &data->scratch; *link && !found;)
        if (!is_free_for(*link, command))
            link = &(*link)->next;
        else if ((*link)->bytes < bytes)
            unlist(link);
        else
            found = *link;
    if (found) {
        found->launches++;
        found->is_being_enqueued = true;
    }
    lock_drop(&lock);
    found = found ? found : new_scratch(context, bytes);
    if (found)
        found->queue = command->owner;
    return found;
}

cl_mem cl_scratch_handle(const struct cl_scratch_buffer *scratch)
{
    return scratch->handle;
}

void cl_scratch_is_enqueued(struct cl_scratch_buffer *scratch, bool in_order)
{
    lock_take(&lock);
    scratch->is_being_enqueued = false;
    scratch->queue = in_order ? scratch->queue : object_ref(NULL);
    lock_drop(&lock);
}

void cl_drop_scratch(void *thing)
{
    struct cl_scratch_buffer *scratch = thing;
    lock_take(&lock);
    bool is_last = !--scratch->launches && !scratch->is_listed;
    lock_drop(&lock);
    if (is_last)
        release(scratch);
}

void cl_end_scratch(struct cl_context_data *data)
{
    lock_take(&lock);
    while (data->scratch)
        unlist(&data->scratch);
    lock_drop(&lock);
}
