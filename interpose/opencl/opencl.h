/* The OpenCL adapter's types, the shapes of its rows, and the roles that several of its tables use. */
#ifndef INTERPOSE_OPENCL_OPENCL_H
#define INTERPOSE_OPENCL_OPENCL_H
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include "interpose/table.h"

#include <CL/cl.h>
#include <CL/cl_egl.h>
#include <CL/cl_ext.h>
#include <CL/cl_gl.h>

extern struct api opencl;
extern struct object_type cl_devices, cl_contexts, cl_queues, cl_mems, cl_samplers, cl_programs, cl_kernels, cl_events,
    cl_svm, cl_usm, cl_semaphores, cl_accelerators;

/* The loader's function, for our own calls between asking_begin and asking_end. */
#define DRIVER(name)                                                           \
    (__extension__({                                                           \
        static __typeof__(name) *function;                                     \
        if (unlikely(!LOAD(function)))                                         \
            STORE(function, (__typeof__(name) *)api_function(&opencl, #name)); \
        LOAD(function);                                                        \
    }))

/* What a context's object keeps for us. */
struct cl_context_data {
    bool has_system_svm; /* any host pointer will do for SVM */
    cl_device_type device_types;
    uint8_t padding_method;    /* these five are for --deep */
    cl_uint hidden_references; /* that our own buffers hold */
    void *usm_copier;
    struct cl_pinned_pool *pinned_pool;
    struct cl_scratch_buffer *scratch; /* for --kernels, which uses the pool too */
    cl_device_id device;               /* any of them */
    cl_uint device_count;
    struct object *sub_devices[]; /* which it keeps alive; NULL for a root device */
};
void cl_context_died(struct object *context);

/* What a row's roles hand each other. */
struct cl_scratch {
    struct object *subject, *kernel;
    struct callback *callback;
    struct new_argument argument;
    void *copy; /* of arguments that we had to change */
    void *deep; /* see deep.h */
    cl_uint count;
    size_t bytes;
    bool is_explained; /* see bad_launches.h */
};

/* A function that returns a status. */
#define CL_CALL(linkage, name, parameters, ...)        \
    WRAPPER(opencl, linkage, cl_int, name, parameters) \
    STATUS_WRAPPER_BODY(opencl, cl_int, name, parameters, struct cl_scratch, true, __VA_ARGS__)

/* One that drivers do in a few nanoseconds. If `applies`, the call is forwarded and needs no more than `on_success`.
 * Both can use `thread` and `cut`. The roles stand in a function apart, as their frame alone would cost too much. */
#define CL_CALL_WITH_SHORT_CUT(name, parameters, Cut, applies, on_success, ...)                        \
    static cl_int with_roles_##name(DECLARED parameters, const void *caller);                          \
    WRAPPER(opencl, EXPORT, cl_int, name, parameters)                                                  \
    {                                                                                                  \
        __typeof__(wrap_##name) *real = entry_real_at_hand(&entry_##name);                             \
        struct thread *thread = current_thread;                                                        \
        __attribute__((unused)) Cut cut;                                                               \
        if (unlikely(!real || !call_may_be_cut_short(thread) || !(applies)))                           \
            return with_roles_##name(PASSED parameters, CALLER);                                       \
        forwarding_begins(thread, #name, true);                                                        \
        cl_int status = real(PASSED parameters);                                                       \
        forwarding_ends(thread);                                                                       \
        if (likely(status == CL_SUCCESS))                                                              \
            (on_success);                                                                              \
        return status;                                                                                 \
    }                                                                                                  \
    static __attribute__((noinline)) cl_int with_roles_##name(DECLARED parameters, const void *caller) \
        STATUS_BODY_CALLED_BY(caller, opencl, cl_int, name, parameters, struct cl_scratch, true, __VA_ARGS__)

/* A retain or a release with no other role. */
#define CL_RETAIN(name, Handle, handle, type) CL_COUNT(name, Handle, handle, type, true, RETAINS)
#define CL_RELEASE(name, Handle, handle, type) CL_COUNT(name, Handle, handle, type, false, RELEASES)
#define CL_COUNT(name, Handle, handle, type, is_retain, ROLE)                                                        \
    CL_CALL_WITH_SHORT_CUT(name, ((Handle)handle), bool, on_count_again(thread, &(type), handle, CALLER, is_retain), \
                           NO_ROLES, ROLE(type, handle))

/* One that returns a handle or pointer, and has errcode_ret among its parameters. */
#define CL_MAKE(linkage, Result, name, parameters, ...)                  \
    WRAPPER(opencl, linkage, Result, name, parameters)                   \
    {                                                                    \
        DECLARE_CALL(name);                                              \
        if (!IS_CHECKED(opencl, name))                                   \
            return real(PASSED parameters);                              \
        __attribute__((unused)) struct cl_scratch scratch = {0};         \
        Result result = NULL;                                            \
        RUN_ROLES(BEFORE, __VA_ARGS__);                                  \
        cl_int status = call.refusal, *status_for_program = errcode_ret; \
        errcode_ret = &status;                                           \
        if (call_forward(&call)) {                                       \
            result = real(PASSED parameters);                            \
            call_returned(&call);                                        \
        }                                                                \
        if (status_for_program)                                          \
            *status_for_program = status;                                \
        RUN_ROLES(result && !status ? SUCCEEDED : FAILED, __VA_ARGS__);  \
        call_end(&call, result && !status, status);                      \
        return result;                                                   \
    }

#define ON_QUEUE (cl_command_queue) command_queue
#define INFO_PARAMETERS (size_t) param_value_size, (void *)param_value, (size_t *)param_value_size_ret
#define EVENT_PARAMETERS (cl_uint) num_events_in_wait_list, (const cl_event *)event_wait_list, (cl_event *)event

/* The call is about this object, which later roles find in scratch.subject. */
#define SUBJECT(type, handle) BEFORE_CALL(scratch.subject = on_use(&call, &(type), handle, #handle))
#define CREATES(type) ON_SUCCESS(on_create(&call, &(type), result, scratch.subject, 0))

/* Has the driver tell us how many items it fills in, also where the program does not ask. */
#define COUNTED(items, count_ret) BEFORE_CALL((items) && !(count_ret) && ((count_ret) = &scratch.count))

/* The query gives a handle that the queried object keeps alive in the driver, though not in our model. */
#define REVEALS_IF(query, type) \
    ON_SUCCESS(param_name == (query) && param_value && on_reveal(&call, &(type), *(void **)param_value))

/* Comes first in the row of a command, and EVENTS last. */
#define QUEUE(queue) BEFORE_CALL(on_queue(&call, &cl_queues, queue, #queue))
#define BLOCKS_IF(blocking) COMMAND_HAS(blocks, (blocking) != CL_FALSE)
#define WAITS(count, events) BEFORE_CALL((count) ? on_wait_list(&call, &cl_events, events, count, #events) : (void)0)
#define SIGNALS(event) ON_SUCCESS(cl_signal_new_event(&call, event))
#define EVENTS WAITS(num_events_in_wait_list, event_wait_list), SIGNALS(event)
#define LAUNCH_PARAMETERS                                                                                        \
    (cl_kernel) kernel, (cl_uint)work_dim, (const size_t *)global_work_offset, (const size_t *)global_work_size, \
        (const size_t *)local_work_size
#define LAUNCHES(kernel) \
    BEFORE_CALL(on_launch(&call, scratch.kernel = on_use(&call, &cl_kernels, kernel, #kernel), CL_INVALID_MEM_OBJECT))
#define NOT_IN_CALLBACKS BEFORE_CALL(check_may_block(&call))

/* The event's context is that of the call's queue. */
static inline void cl_signal_new_event(struct call *call, const cl_event *event)
{
    if (event)
        on_signal(call, on_create_event(call, &cl_events, *event, call->command ? call->anchor->context : NULL));
}

static inline enum access_mode cl_kernel_mode(cl_mem_flags flags)
{
    return flags & CL_MEM_READ_ONLY ? ACCESS_READS : flags & CL_MEM_WRITE_ONLY ? ACCESS_WRITES : ACCESS_MAY_WRITE;
}

/* Puts a trampoline in place of the program's callback, unless there is none. */
#define CALLS_BACK(kind, function, data, object)                                                                \
    BEFORE_CALL((function) &&                                                                                   \
                (scratch.callback = on_callback(&call, &kind##_kind, (void (*)(void))(function), data, object), \
                 (data) = scratch.callback, (function) = (__typeof__(function))kind##_trampoline))
#define NEVER_CALLS_BACK_ON_FAILURE ON_FAILURE(callback_discard(scratch.callback))

/* Runs the program's function of a trampoline's callback. */
#define RUN_CALLBACK(callback, Function, ...)          \
    do {                                               \
        struct callback_entry entry;                   \
        callback_enter(callback, &entry);              \
        ((Function)(callback)->function)(__VA_ARGS__); \
        callback_leave(callback, &entry);              \
    } while (0)

/* For memory objects, contexts and programs. */
typedef void(CL_CALLBACK *mem_notify)(cl_mem, void *);
typedef void(CL_CALLBACK *context_notify)(cl_context, void *);
typedef void(CL_CALLBACK *program_notify)(cl_program, void *);
extern const struct callback_kind destructor_kind;
void CL_CALLBACK destructor_trampoline(void *handle, void *callback);
#define SETS_DESTRUCTOR(type, handle) \
    SUBJECT(type, handle), CALLS_BACK(destructor, pfn_notify, user_data, scratch.subject), NEVER_CALLS_BACK_ON_FAILURE

#endif
