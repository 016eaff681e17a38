/* The Level Zero adapter's types, the shapes of its rows, and the roles that several of its tables use.
 * It compiles against the headers of version 1.4. Rows for later functions are NEWER, and say `void *` for new types. */
#ifndef INTERPOSE_LEVEL_ZERO_LEVEL_ZERO_H
#define INTERPOSE_LEVEL_ZERO_LEVEL_ZERO_H
#include "interpose/table.h"

#include <level_zero/ze_api.h>

extern struct api level_zero;
extern struct object_type ze_contexts, ze_queues, ze_lists, ze_fences, ze_event_pools, ze_events, ze_memory,
    ze_ipc_memory, ze_virtual_memory, ze_physical_memory, ze_images, ze_samplers, ze_modules, ze_build_logs, ze_kernels,
    ze_semaphores;

/* What a row's roles hand each other. */
struct ze_scratch {
    struct object *subject;
    size_t bytes;
    struct object *kernel;
    bool is_explained; /* see bad_launches.h */
    struct ze_twin *twin;
};

/* A call of our own, which gives the status. */
#define ASK_DRIVER(name, ...)                                                            \
    (__extension__({                                                                     \
        static __typeof__(name) *function;                                               \
        struct asking asking = asking_begin();                                           \
        if (!LOAD(function))                                                             \
            STORE(function, api_function(&level_zero, #name));                           \
        ze_result_t answer = function ? function(__VA_ARGS__) : ZE_RESULT_ERROR_UNKNOWN; \
        asking_end(asking);                                                              \
        answer;                                                                          \
    }))

/* A query may answer that the driver lacks a feature, and zeInit that there is no driver of some type. */
ALWAYS_INLINE bool ze_is_error(ze_result_t status, const char *function)
{
    if (likely(status == ZE_RESULT_SUCCESS) || status == ZE_RESULT_NOT_READY)
        return false;
    return status == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
               ? !__builtin_strstr(function, "Get")
               : status != ZE_RESULT_ERROR_UNINITIALIZED || !__builtin_strstr(function, "zeInit");
}

#define ZE_CALL(linkage, name, parameters, ...)                                                                   \
    WRAPPER(level_zero, linkage, ze_result_t, name, parameters)                                                   \
    STATUS_WRAPPER_BODY(level_zero, ze_result_t, name, parameters, struct ze_scratch, ze_is_error(result, #name), \
                        __VA_ARGS__)
#define ZE_NEEDS_NO_CHECK(name) NEEDS_NO_CHECK(level_zero, name)

#define CONTEXT (ze_context_handle_t) hContext
#define DEVICE (ze_device_handle_t) hDevice
#define LIST (ze_command_list_handle_t) hCommandList

/* The call is about this object, which later roles find in scratch.subject. */
#define SUBJECT(type, handle) BEFORE_CALL(scratch.subject = on_use(&call, &(type), handle, #handle))
#define IN_CONTEXT SUBJECT(ze_contexts, hContext)
#define CREATES(type, result) ON_SUCCESS(on_create(&call, &(type), *(result), scratch.subject, 0))

#define DESTROYS(type, handle)                                                                    \
    BEFORE_CALL(on_end_of_use(&call, OBJECT(type, handle), "destroyed")), RELEASES(type, handle), \
        FORGETS_IF_REFUSED(type, handle)

/* For an image, a sampler or a semaphore, which commands need as they need memory. */
#define FREES(type, handle)                                                                                     \
    BEFORE_CALL((scratch.subject = OBJECT(type, handle)) ? check_allocation_free(&call, scratch.subject, false) \
                                                         : (void)0),                                            \
        DESTROYS(type, handle)

/* If the driver refuses, the handle lives on, and we no longer know it. */
#define FORGETS_IF_REFUSED(type, handle) ON_FAILURE(call.refusal ? (void)0 : on_reveal(&call, &(type), handle))

/* A wait that can time out is no hang. */
#define WITHIN(timeout) COMMAND_HAS(may_time_out, (timeout) != UINT64_MAX)

/* extensions.c */

enum {
    ZE_EXTENSION_MODULE_PROGRAM = 0x00020002,
    ZE_EXTENSION_COUNTER_BASED_POOL = 0x00020014,
    ZE_EXTENSION_SYSTEM_MEMORY = 0x00020037,
};

/* Both take a descriptor's pNext. The second notes the structures that we do not know, and says if there are any. */
const void *ze_find_extension(const void *chain, uint32_t type);
bool ze_note_unknown_extensions(struct call *call, const void *chain);
#define EXTENDED_BY(chain) ON_SUCCESS(ze_note_unknown_extensions(&call, chain))
#define DESCRIBED_BY(desc) EXTENDED_BY((desc) ? (desc)->pNext : NULL)

/* lookup.c */
bool ze_is_unknown(const char *name);
bool ze_may_create_or_wait(const char *name); /* going by its name alone */
void *ze_bind_unknown(const char *name, void *real);
void ze_note_unknown_imports(void); /* the functions that modules link to and that have no row */

/* memory.c: the end of what on_plain_range began. */
void ze_range_ends(struct call *call, const void *pointer, uint64_t bytes);

/* events.c, lists.c and modules.c */
void ze_pool_died(struct object *pool);
void ze_list_died(struct object *list);
void ze_module_died(struct object *module);

#endif
