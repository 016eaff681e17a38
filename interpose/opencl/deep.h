/* The roles that --deep adds to rows: guard bytes, the copies around a launch, and the end of a download.
 * Without --deep each costs one test. */
#ifndef INTERPOSE_OPENCL_DEEP_H
#define INTERPOSE_OPENCL_DEEP_H
#include "interpose/opencl/opencl.h"
#include "tracer/events/deep.h"

#define IF_DEEP_OR_TWINS(expression) \
    (unlikely(process.options.deep || process.options.kernels) ? (void)(expression) : (void)0)
#define IF_DEEP(expression) (unlikely(process.options.deep) ? (void)(expression) : (void)0)

static inline struct cl_context_data *cl_data_of(const struct object *object)
{
    return object->context->as_context.adapter_data;
}

/* Whether its devices are the host's own processor, so that their memory is the host's too. */
static inline bool cl_runs_on_host(const struct object *context)
{
    return (cl_data_of(context)->device_types & ~(cl_device_type)CL_DEVICE_TYPE_DEFAULT) == CL_DEVICE_TYPE_CPU;
}

/* The program's own call has been made as it was, so it has failed or succeeded as without us. Buffers and USM
 * are then exchanged for padded ones. If that fails, the first stays. */

/* padded_buffers.c */

/* `*handle` is new and unknown to the model. The result is the padding of its object, and may be NULL. */
struct padding *cl_pad_buffer(struct call *call, const struct object *context, cl_mem *handle,
                              const cl_properties *properties, cl_mem_flags flags, size_t bytes, const void *host);

/* A buffer that is larger than the SVM block under it, which the driver would refuse if that had no padding. */
void cl_refuse_buffer_over_guard(struct call *call, cl_mem_flags flags, size_t bytes, const void *host);

/* The buffer that holds this one, GUARD_BYTES from its start, or NULL. */
cl_mem cl_whole_buffer(struct object *buffer);

/* For clCreateSubBuffer. The first returns what the second must free. */
void *cl_redirect_sub_buffer(struct call *call, struct object *buffer, cl_mem *handle, cl_mem_flags *flags,
                             const void **region);
void cl_restore_sub_buffer(void *redirection, bool succeeded, cl_mem_flags *flags, const void **region);

void cl_redirect_destructor(struct object *buffer, cl_mem *handle, mem_notify *function, void **data);
void cl_redirect_memory_query(struct object *memory, cl_mem *handle, cl_mem_info query);
void cl_correct_memory_info(struct object *memory, cl_mem_info query, void *value);
void cl_correct_context_info(const struct object *context, cl_context_info query, void *value);

/* After a map of a buffer or of a view of it. */
void cl_fence_buffer(struct call *call, struct object *memory, const void *view);

/* Call these two between asking_begin and asking_end. */
bool cl_is_pocl(const struct object *context);
cl_uint cl_context_references(cl_context context);

/* padded_blocks.c */

/* The size of a block with its guards, or 0 if it gets none. */
size_t cl_padded_bytes(const struct object *context, size_t bytes, cl_uint alignment);

/* What was asked of one of the three functions for USM. */
struct cl_usm_request {
    void (*function)(void);
    bool takes_device;
    cl_device_id device;
    const cl_properties *properties;
    size_t bytes;
    cl_uint alignment;
};

/* True if `*pointer` was exchanged. */
bool cl_pad_usm(const struct object *context, void **pointer, const struct cl_usm_request *request);

/* For a new block, which may be NULL. */
void cl_prepare_block(struct call *call, struct object *block);

bool cl_is_padded_block(const struct object *block); /* and alive. It takes NULL */

/* What the driver must be given to free this. Ask before the model hears of the free. */
void *cl_unpadded(struct call *call, const struct object_type *type, void *pointer);

/* The same for a list. Returns a copy for cl_free_unpadded_list, or NULL. */
void *cl_unpad_list(struct call *call, void ***pointers, cl_uint count);
void cl_free_unpadded_list(void *copy, cl_uint count);

void cl_correct_block_info(struct call *call, const void *pointer, cl_uint query, void *value);

/* Of the context's platform, or NULL. Call it between asking_begin and asking_end. */
typedef cl_int usm_copy_function(cl_command_queue, cl_bool, void *, const void *, size_t, cl_uint, const cl_event *,
                                 cl_event *);
usm_copy_function *cl_usm_copier(const struct object *context);

/* pinned_memory.c */

/* A context's pool lasts until the context has died and each hold is dropped. Whoever has a loan must hold it. */
struct cl_pinned_pool *cl_new_pinned_pool(const struct object *context);
struct cl_pinned_pool *cl_hold_pinned_pool(const struct object *context);
void cl_drop_pinned_pool(struct cl_pinned_pool *pool);

struct loan cl_lend_pinned(const struct object *context, size_t bytes);
void cl_take_back_pinned(struct loan loan);

/* spent.c, also for --kernels. The first may be called anywhere, and the next two with no lock. */

void cl_spend(void (*release)(void *thing), void *thing);
void cl_release_spent(void);
void cl_release_spent_if_safe(void); /* not in a callback */
void cl_release_own_event(void *event);
cl_int cl_own_event_status(cl_event event); /* CL_QUEUED if the driver does not tell */

/* inspections.c */

struct cl_launch *cl_before_launch(struct call *call, cl_command_queue queue, cl_uint *wait_count,
                                   const cl_event **waits, cl_event **event);
void cl_after_launch(struct cl_launch *launch, bool succeeded, cl_event **event);
void cl_attach_launch(const struct call *call, const struct cl_launch *launch, struct object *event,
                      cl_command_type type);

/* The program's event for such a launch is that of our last copy. These make it answer as the launch's own. */
void cl_stand_in(const struct call *call, struct object *event, cl_event own, cl_command_type type);
void cl_correct_event_info(const struct object *event, cl_event_info query, void *value);
void cl_correct_profiling_info(const struct object *event, cl_profiling_info query, void *value);
void cl_event_died(struct object *event);

#define WITH_LAUNCH(expression) (unlikely(scratch.deep) ? (void)(expression) : (void)0)

/* Takes the place of EVENTS in the row of a launch. */
#define INSPECTED_EVENTS(type)                                                                              \
    WAITS(num_events_in_wait_list, event_wait_list),                                                        \
        BEFORE_CALL(IF_DEEP(scratch.deep = cl_before_launch(&call, command_queue, &num_events_in_wait_list, \
                                                            &event_wait_list, &event))),                    \
        WITH_LAUNCH(phase != BEFORE ? cl_after_launch(scratch.deep, phase == SUCCEEDED, &event) : (void)0), \
        SIGNALS(event),                                                                                     \
        ON_SUCCESS(WITH_LAUNCH(cl_attach_launch(&call, scratch.deep, event ? OBJECT(cl_events, *event) : NULL, type)))

/* downloads.c */

void cl_follow_download(struct call *call, cl_command_queue queue, cl_event **event, const cl_event *own);

bool cl_await_queue(const void *queue, uint64_t patience);

/* For the rows of maps and unmaps. A map with no flags is taken to allow all. */
#define LETS_HOST_IN(view, flags) ON_SUCCESS(IF_DEEP(fence_mapped(view, (flags) != CL_MAP_READ)))
#define LETS_HOST_INTO(memory, flags) \
    ON_SUCCESS(IF_DEEP(cl_fence_buffer(&call, OBJECT(cl_mems, memory), result))), LETS_HOST_IN(result, flags)
#define SHUTS_HOST_OUT(view) ON_SUCCESS(IF_DEEP(fence_unmapped(&call, view)))

/* Comes just before EVENTS in the row of a transfer that may write host memory. */
#define DOWNLOADS                                                                                                 \
    BEFORE_CALL(IF_DEEP(!event && command_has_destination(call.command) && (event = (cl_event *)&scratch.deep))), \
        ON_SUCCESS(IF_DEEP(cl_follow_download(&call, command_queue, &event, (cl_event *)&scratch.deep)))

#endif
