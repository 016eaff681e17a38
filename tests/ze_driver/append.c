/* The commands other than kernel launches: copies, fills, barriers, events and timestamps. */
#include <string.h>

#include "tests/ze_driver/device.h"
#include "tests/ze_driver/event.h"
#include "tests/ze_driver/list.h"

#define ORDERING ((struct ordering){signal, wait_count, waits})

ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t list, ze_event_handle_t signal, uint32_t wait_count,
                                       ze_event_handle_t *waits)
{
    LOCK_SCOPE();
    NEW_COMMAND(ORDERING, 0, 0);
    return list_append(list, command, NULL);
}

ze_result_t zeCommandListAppendMemoryRangesBarrier(ze_command_list_handle_t list, uint32_t count, const size_t *sizes,
                                                   const void **ranges, ze_event_handle_t signal, uint32_t wait_count,
                                                   ze_event_handle_t *waits)
{
    REQUIRE(!count || (sizes && ranges), INVALID_NULL_POINTER);
    return zeCommandListAppendBarrier(list, signal, wait_count, waits);
}

ze_result_t zeCommandListAppendSignalEvent(ze_command_list_handle_t list, ze_event_handle_t event)
{
    REQUIRE(event, INVALID_NULL_HANDLE);
    return zeCommandListAppendBarrier(list, event, 0, NULL);
}

ze_result_t zeCommandListAppendWaitOnEvents(ze_command_list_handle_t list, uint32_t count, ze_event_handle_t *events)
{
    REQUIRE(events, INVALID_NULL_POINTER);
    return zeCommandListAppendBarrier(list, NULL, count, events);
}

/* Hints, which mean nothing where all memory is the host's. */
ze_result_t zeCommandListAppendMemoryPrefetch(ze_command_list_handle_t list, const void *memory, size_t size)
{
    (void)size;
    REQUIRE(memory, INVALID_NULL_POINTER);
    return zeCommandListAppendBarrier(list, NULL, 0, NULL);
}

ze_result_t zeCommandListAppendMemAdvise(ze_command_list_handle_t list, ze_device_handle_t device, const void *memory,
                                         size_t size, ze_memory_advice_t advice)
{
    (void)advice;
    TRY(check_device(device));
    return zeCommandListAppendMemoryPrefetch(list, memory, size);
}

ze_result_t zeCommandListAppendEventReset(ze_command_list_handle_t list, ze_event_handle_t handle)
{
    LOCK_SCOPE();
    RESOLVE(event, handle);
    REQUIRE(!event->counter_based, INVALID_ARGUMENT);
    NEW_COMMAND((struct ordering){0}, 0, 1);
    command_hold(command, event);
    command->reset = event;
    return list_append(list, command, NULL);
}

/* One end of a copy: its first byte, and the distances between rows and between slices. */
struct side {
    char *start;
    size_t row, slice;
};

struct copy {
    struct side to, from;
    size_t width, height, depth;
};

static char *row_of(struct side side, size_t y, size_t z)
{
    return side.start + y * side.row + z * side.slice;
}

static bool run_copy(const void *parameters)
{
    const struct copy *copy = parameters;
    for (size_t z = 0; z < copy->depth; z++)
        for (size_t y = 0; y < copy->height; y++)
            memmove(row_of(copy->to, y, z), row_of(copy->from, y, z), copy->width);
    return true;
}

static size_t extent(const struct copy *copy, struct side side)
{
    return copy->height ? (copy->height - 1) * side.row + (copy->depth - 1) * side.slice + copy->width : 0;
}

static ze_result_t append_copy(ze_command_list_handle_t list, struct copy copy, struct ordering ordering)
{
    LOCK_SCOPE();
    NEW_COMMAND(ordering, sizeof copy, 2);
    TRY(command_use(command, copy.to.start, extent(&copy, copy.to)));
    TRY(command_use(command, copy.from.start, extent(&copy, copy.from)));
    *(struct copy *)command->parameters = copy;
    return list_append(list, command, run_copy);
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t list, void *to, const void *from, size_t size,
                                          ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t *waits)
{
    return append_copy(list, (struct copy){{.start = to}, {.start = (char *)from}, size, 1, 1}, ORDERING);
}

ze_result_t zeCommandListAppendMemoryCopyFromContext(ze_command_list_handle_t list, void *to,
                                                     ze_context_handle_t source, const void *from, size_t size,
                                                     ze_event_handle_t signal, uint32_t wait_count,
                                                     ze_event_handle_t *waits)
{
    TRY(zeContextGetStatus(source));
    return zeCommandListAppendMemoryCopy(list, to, from, size, signal, wait_count, waits);
}

/* A depth of 0 means two dimensions, and then the slice pitch is ignored. */
static struct side region_side(const void *base, const ze_copy_region_t *region, size_t row, size_t slice)
{
    struct side side = {(char *)base + region->originX, row, region->depth ? slice : 0};
    side.start = row_of(side, region->originY, region->originZ);
    return side;
}

ze_result_t zeCommandListAppendMemoryCopyRegion(ze_command_list_handle_t list, void *to,
                                                const ze_copy_region_t *to_region, uint32_t to_row, uint32_t to_slice,
                                                const void *from, const ze_copy_region_t *region, uint32_t from_row,
                                                uint32_t from_slice, ze_event_handle_t signal, uint32_t wait_count,
                                                ze_event_handle_t *waits)
{
    REQUIRE(to && to_region && from && region, INVALID_NULL_POINTER);
    REQUIRE(to_region->width == region->width && to_region->height == region->height &&
                to_region->depth == region->depth,
            INVALID_ARGUMENT);
    struct copy copy = {region_side(to, to_region, to_row, to_slice), region_side(from, region, from_row, from_slice),
                        region->width, region->height, region->depth ? region->depth : 1};
    return append_copy(list, copy, ORDERING);
}

struct fill {
    char *start;
    size_t size, pattern_size;
    char pattern[];
};

static bool run_fill(const void *parameters)
{
    const struct fill *fill = parameters;
    size_t done = fill->pattern_size < fill->size ? fill->pattern_size : fill->size;
    memcpy(fill->start, fill->pattern, done);
    while (done < fill->size) {
        size_t more = done < fill->size - done ? done : fill->size - done;
        memcpy(fill->start + done, fill->start, more);
        done += more;
    }
    return true;
}

ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t list, void *memory, const void *pattern,
                                          size_t pattern_size, size_t size, ze_event_handle_t signal,
                                          uint32_t wait_count, ze_event_handle_t *waits)
{
    LOCK_SCOPE();
    REQUIRE(pattern, INVALID_NULL_POINTER);
    REQUIRE(pattern_size && pattern_size <= MAX_PATTERN_BYTES && !(pattern_size & (pattern_size - 1)), INVALID_SIZE);
    NEW_COMMAND(ORDERING, sizeof(struct fill) + pattern_size, 1);
    TRY(command_use(command, memory, size));
    struct fill *fill = command->parameters;
    *fill = (struct fill){memory, size, pattern_size};
    memcpy(fill->pattern, pattern, pattern_size);
    return list_append(list, command, run_fill);
}

static bool run_write_timestamp(const void *parameters)
{
    **(uint64_t *const *)parameters = clock_now();
    return true;
}

ze_result_t zeCommandListAppendWriteGlobalTimestamp(ze_command_list_handle_t list, uint64_t *to,
                                                    ze_event_handle_t signal, uint32_t wait_count,
                                                    ze_event_handle_t *waits)
{
    LOCK_SCOPE();
    NEW_COMMAND(ORDERING, sizeof to, 1);
    TRY(command_use(command, to, sizeof *to));
    *(uint64_t **)command->parameters = to;
    return list_append(list, command, run_write_timestamp);
}

/* The parameters are an array of these that ends with a zeroed one. */
struct timestamp_query {
    const struct event *event;
    void *to;
};

static bool run_timestamp_queries(const void *parameters)
{
    for (const struct timestamp_query *query = parameters; query->event; query++) {
        driver_lock();
        ze_kernel_timestamp_result_t result = {query->event->times, query->event->times};
        driver_unlock();
        memcpy(query->to, &result, sizeof result);
    }
    return true;
}

ze_result_t zeCommandListAppendQueryKernelTimestamps(ze_command_list_handle_t list, uint32_t count,
                                                     ze_event_handle_t *events, void *to, const size_t *offsets,
                                                     ze_event_handle_t signal, uint32_t wait_count,
                                                     ze_event_handle_t *waits)
{
    const size_t result_size = sizeof(ze_kernel_timestamp_result_t);
    LOCK_SCOPE();
    REQUIRE(events && to, INVALID_NULL_POINTER);
    NEW_COMMAND(ORDERING, ((size_t)count + 1) * sizeof(struct timestamp_query), 2 * (size_t)count);
    struct timestamp_query *queries = command->parameters;
    for (uint32_t i = 0; i < count; i++) {
        RESOLVE(event, events[i]);
        command_hold(command, event);
        queries[i] = (struct timestamp_query){event, (char *)to + (offsets ? offsets[i] : i * result_size)};
        TRY(command_use(command, queries[i].to, result_size));
    }
    return list_append(list, command, run_timestamp_queries);
}
