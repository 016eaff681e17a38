/* A native kernel has no pointer for the user's data, but the driver copies its arguments. We give it a copy with a
 * header in front, and after them the places of the memory objects in that copy. */
#include "interpose/opencl/ranges.h"

#include <string.h>

typedef void(CL_CALLBACK *native_function)(void *);

struct header {
    struct callback *callback;
    size_t argument_bytes, copy_bytes;
};

enum { HEADER_BYTES = 128 }; /* keeps the arguments aligned for any OpenCL type */

static const struct callback_kind native_kind = {"a native kernel", TRIGGER_WORK, .must_not_block = false};

static void CL_CALLBACK native_trampoline(void *copy)
{
    const struct header *header = copy;
    RUN_CALLBACK(header->callback, native_function, header->argument_bytes ? (char *)copy + HEADER_BYTES : NULL);
}

static bool are_well_formed(const void *arguments, size_t bytes, const void **places, cl_uint count)
{
    if (!bytes)
        return !arguments && !count;
    return array_is_readable(arguments, bytes, 1) && (!count || array_is_readable(places, count, sizeof *places));
}

/* Arguments that the driver will reject are left as they are. */
static struct header *put_header(struct call *call, native_function *function, void **arguments, size_t *bytes,
                                 const void ***places, cl_uint count)
{
    if (!*function || !are_well_formed(*arguments, *bytes, *places, count))
        return NULL;
    size_t places_at = HEADER_BYTES + round_up(*bytes, sizeof(void *)), total = places_at + count * sizeof(void *);
    char *copy = arena_try_alloc(total);
    if (!copy)
        return NULL;
    struct header *header = (struct header *)copy;
    *header = (struct header){on_callback(call, &native_kind, (void (*)(void))(*function), NULL, NULL), *bytes, total};
    if (*bytes)
        memcpy(copy + HEADER_BYTES, *arguments, *bytes);
    const void **moved = (const void **)(copy + places_at);
    for (cl_uint i = 0; i < count; i++)
        moved[i] = copy + HEADER_BYTES + ((uintptr_t)(*places)[i] - (uintptr_t)*arguments);
    *function = native_trampoline;
    *arguments = copy;
    *bytes += HEADER_BYTES;
    if (count)
        *places = moved;
    if (call->command)
        call->command->runs = header->callback;
    return header;
}

static void drop_header(struct header *header, bool was_enqueued)
{
    if (!header)
        return;
    if (!was_enqueued)
        callback_discard(header->callback);
    arena_free(header, header->copy_bytes);
}

/* clang-format off */
CL_CALL(EXPORT, clEnqueueNativeKernel,
        (ON_QUEUE, (native_function) user_func, (void *) args, (size_t) cb_args, (cl_uint) num_mem_objects,
         (const cl_mem *) mem_list, (const void **) args_mem_loc, EVENT_PARAMETERS),
        QUEUE(command_queue), COMMAND_HAS(touches_any_memory, true),
        BUFFERS(ACCESS_MAY_WRITE, CERTAINTY_UNKNOWN, mem_list, num_mem_objects),
        BEFORE_CALL(scratch.copy = put_header(&call, &user_func, &args, &cb_args, &args_mem_loc, num_mem_objects)),
        ON_SUCCESS(drop_header(scratch.copy, true)), ON_FAILURE(drop_header(scratch.copy, false)), EVENTS)
/* clang-format on */
