#include "tests/ze_driver/command.h"

#include <stdlib.h>

#include "tests/ze_driver/event.h"
#include "tests/ze_driver/memory.h"

static void finalize_command(void *object)
{
    struct command *command = object;
    for (uint32_t i = 0; i < command->held_count; i++)
        release(command->held[i]);
    release(command->signal);
    free(command->held);
}

static struct object_type command_type = {.size = sizeof(struct command), .finalize = finalize_command};

static ze_result_t check_ordering(struct ordering ordering)
{
    if (ordering.signal)
        TRY(check_handle(ordering.signal, &event_type));
    REQUIRE(ordering.waits || !ordering.wait_count, INVALID_SIZE);
    for (uint32_t i = 0; i < ordering.wait_count; i++)
        TRY(check_handle(ordering.waits[i], &event_type));
    return ZE_RESULT_SUCCESS;
}

ze_result_t command_new(struct ordering ordering, size_t parameter_bytes, size_t holds, struct command **out)
{
    TRY(check_ordering(ordering));
    struct command *command = object_new(&command_type);
    REQUIRE(command, OUT_OF_HOST_MEMORY);
    size_t slots = ordering.wait_count + holds;
    command->held = calloc(slots + parameter_bytes / sizeof(void *) + 1, sizeof(void *));
    if (!command->held) {
        release(command);
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    command->parameters = command->held + slots;
    command->signal = retain(ordering.signal);
    command->wait_count = ordering.wait_count;
    for (uint32_t i = 0; i < ordering.wait_count; i++)
        command_hold(command, ordering.waits[i]);
    *out = command;
    return ZE_RESULT_SUCCESS;
}

void command_hold(struct command *command, void *object)
{
    command->held[command->held_count++] = retain(object);
}

ze_result_t command_use(struct command *command, const void *address, size_t size)
{
    REQUIRE(address, INVALID_NULL_POINTER);
    struct block *block = block_at(address);
    command_hold(command, block);
    return check_range(block, address, size);
}

void command_release_at_scope_end(struct command **command)
{
    release(*command);
}
