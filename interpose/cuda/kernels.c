/* The rows that load code and launch it. What a launch touches is in launches.c. */
#include "interpose/cuda/code.h"

static RARELY_CALLED void check_peer_access(struct call *call, struct object *stream, const struct access *access)
{
    struct signature *signature = call->command->origin.signature;
    const struct touch *touch = &access->touch;
    if (!touch->parameter && (!signature_resolve(signature, stream->context->handle) ||
                              touch_mode(&call->command->origin, touch) == ACCESS_KEEPS ||
                              touch_direction(&call->command->origin, touch) == CERTAINTY_UNKNOWN ||
                              touch_need(signature, touch) != CERTAINTY_KNOWN))
        return;
    check_same_parent(call, touch->object.object, stream,
                      touch->parameter ? touch->parameter : argument_name(signature, touch->argument).text);
}

static void launch(struct call *call, const struct cuda_scratch *scratch, const void *kernel, void **parameters,
                   void **extra)
{
    cuda_launch(call, kernel, parameters, extra);
    struct command *command = call->command;
    if (!command || command->is_recorded)
        return;
    LIST_EACH (const struct access, access, command->accesses, in_command) {
        const struct object *block = access->touch.object.object;
        /* Through host memory, the program may hold a kernel back while it fills a later copy's source. */
        if (unlikely(access->storage->is_on_host)) {
            command->may_poll_host = true;
            ADD(command->domain->host_functions.begun, 1);
        } else if (unlikely(block && block->parent != scratch->stream->parent) && block->type == &cuda_memory &&
                   !cuda_may_access(scratch->stream->parent, block->parent)) {
            check_peer_access(call, scratch->stream, access);
        }
    }
}

static bool is_event(const struct cuda_launch_attribute *attribute)
{
    return attribute->id == LAUNCH_PROGRAMMATIC_EVENT || attribute->id == LAUNCH_COMPLETION_EVENT;
}

static bool records_event(const struct cuda_launch_config *config)
{
    bool records = !array_is_readable(config->attributes, config->attribute_count, sizeof *config->attributes) &&
                   config->attribute_count;
    for (unsigned i = 0; !records && i < config->attribute_count; i++)
        records = is_event(&config->attributes[i]);
    return records;
}

/* Such an event may be signalled before the kernel ends. To take it for the end hides races, and invents none. */
static void take_attributes(struct call *call, struct cuda_scratch *scratch, const struct cuda_launch_config *config)
{
    if (!array_is_readable(config->attributes, config->attribute_count, sizeof *config->attributes))
        return;
    for (unsigned i = 0; i < config->attribute_count; i++) {
        const struct cuda_launch_attribute *attribute = &config->attributes[i];
        if (attribute->id == LAUNCH_DEVICE_UPDATABLE)
            scratch->graph = NULL;
        if (!is_event(attribute) || !call->command || call->command->is_recorded)
            continue;
        if (call->command->origin.event.object)
            command_note_telling(call->command, "records two events");
        cuda_record_event(call, scratch, attribute->event);
    }
}

static void judge_failure(struct call *call, struct object *stream, const void *handle, const struct cuda_shape *shape,
                          int status)
{
    struct object *context = status == STATUS_INVALID_HANDLE && stream ? cuda_current_context(call) : NULL;
    if (context && context != stream->parent) {
        check_same_parent(call, stream, context, "the stream");
        return;
    }
    if (call->refusal || (status != STATUS_INVALID_VALUE && status != STATUS_INVALID_HANDLE &&
                          status != STATUS_NO_BINARY_FOR_GPU && status != STATUS_LAUNCH_OUT_OF_RESOURCES &&
                          status != STATUS_COOPERATIVE_LAUNCH_TOO_LARGE && status != STATUS_INVALID_CLUSTER_SIZE))
        return;
    const struct cuda_kernel *kernel =
        stream ? cuda_kernel_hold(handle) : NULL; /* one that was put off has no command */
    struct signature *signature = kernel ? kernel->signature : NULL;
    report_bad_launch(call, signature, status,
                      name_printf("a grid of %u x %u x %u blocks of %u x %u x %u threads, and %u bytes of dynamic "
                                  "shared memory",
                                  shape->grid[0], shape->grid[1], shape->grid[2], shape->block[0], shape->block[1],
                                  shape->block[2], shape->shared_bytes)
                          .text);
    signature_drop(signature);
}

static const struct cuda_launch_config *readable(const struct cuda_launch_config *config)
{
    static const struct cuda_launch_config none;
    return array_is_readable(config, 1, sizeof *config) ? config : &none;
}

/* clang-format off */
#define FUNCTION (const void *) f
#define SHAPE (unsigned) gridDimX, (unsigned) gridDimY, (unsigned) gridDimZ, (unsigned) blockDimX, (unsigned) blockDimY, \
    (unsigned) blockDimZ, (unsigned) sharedMemBytes
#define GIVEN_SHAPE \
    (&(struct cuda_shape){{gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ}, sharedMemBytes})
#define LAUNCHES(shape, extra) \
    BEFORE_CALL(launch(&call, &scratch, f, kernelParams, extra)), ENDS_ROUND, \
    ON_FAILURE(judge_failure(&call, scratch.stream, f, shape, result))
#define MAY_BE_PUT_OFF(stream, extra) AT_FIRST(cuda_put_off_launch(&call, &scratch, stream, f, kernelParams, extra))

CUDA_STREAM_CALL(cuLaunchKernel, , _ptsz, (FUNCTION, SHAPE, STREAM, (void **) kernelParams, (void **) extra),
                 MAY_BE_PUT_OFF(hStream, extra), ON_STREAM(hStream), LAUNCHES(GIVEN_SHAPE, extra))
CUDA_STREAM_CALL(cuLaunchCooperativeKernel, , _ptsz, (FUNCTION, SHAPE, STREAM, (void **) kernelParams),
                 MAY_BE_PUT_OFF(hStream, NULL), ON_STREAM(hStream), LAUNCHES(GIVEN_SHAPE, NULL))
CUDA_STREAM_CALL(cuLaunchKernelEx, , _ptsz,
                 ((const struct cuda_launch_config *) config, FUNCTION, (void **) kernelParams, (void **) extra),
                 phase == FIRST && records_event(readable(config)) ? NO_ROLES : MAY_BE_PUT_OFF(readable(config)->stream, extra),
                 ON_STREAM(readable(config)->stream), BEFORE_CALL(take_attributes(&call, &scratch, readable(config))),
                 LAUNCHES(&readable(config)->shape, extra))

/* Their parameters were set by other calls. */
#define LAUNCHES_UNREAD(stream) ON_STREAM(stream), COMMAND_HAS(touches_any_memory, true), \
    ON_SUCCESS(note_unchecked(NOWHERE, NOWHERE, "the memory of kernels launched with %s went unchecked", call.function))
#define GRID FUNCTION, (int) grid_width, (int) grid_height
CUDA_CALL(cuLaunch, , (FUNCTION), LAUNCHES_UNREAD(NULL))
CUDA_CALL(cuLaunchGrid, , (GRID), LAUNCHES_UNREAD(NULL))
CUDA_CALL(cuLaunchGridAsync, , (GRID, STREAM), LAUNCHES_UNREAD(hStream))
CUDA_CALL(cuLaunchCooperativeKernelMultiDevice, , ((void *) launchParamsList, (unsigned) numDevices, (unsigned) flags),
          ON_SUCCESS(on_order_lost(&call, cuda_driver(&call), "orders the streams of several devices", false)))

#define LOADS ON_SUCCESS(cuda_code_loaded(&call, *code, image))
#define LOADS_FILE ON_SUCCESS(cuda_code_file_loaded(&call, *code, path))
#define UNLOADS BEFORE_CALL(cuda_code_unloaded(code)), MAY_WAIT
#define OPTIONS (void *) jitOptions, (void **) jitOptionsValues, (unsigned) numJitOptions, (void *) libraryOptions, \
    (void **) libraryOptionValues, (unsigned) numLibraryOptions
#define PART (void **) part, (const void *) whole
#define TAKES_PART LEAVES_MODEL_ALONE, ON_SUCCESS(cuda_code_part(whole, *part))

CUDA_CALL(cuModuleLoad, , ((void **) code, (const char *) path), LOADS_FILE)
CUDA_CALL(cuModuleLoadData, , ((void **) code, (const void *) image), LOADS)
CUDA_CALL(cuModuleLoadDataEx, ,
          ((void **) code, (const void *) image, (unsigned) numOptions, (void *) options, (void **) optionValues), LOADS)
CUDA_CALL(cuModuleLoadFatBinary, , ((void **) code, (const void *) image), LOADS)
CUDA_CALL(cuLibraryLoadData, , ((void **) code, (const void *) image, OPTIONS), LOADS)
CUDA_CALL(cuLibraryLoadFromFile, , ((void **) code, (const char *) path, OPTIONS), LOADS_FILE)
CUDA_CALL(cuModuleUnload, , ((const void *) code), UNLOADS)
CUDA_CALL(cuLibraryUnload, , ((const void *) code), UNLOADS)
CUDA_CALL(cuModuleGetFunction, , (PART, (const char *) name), TAKES_PART)
CUDA_CALL(cuLibraryGetKernel, , (PART, (const char *) name), TAKES_PART)
CUDA_CALL(cuLibraryGetModule, , (PART), TAKES_PART)
CUDA_CALL(cuKernelGetFunction, , (PART), TAKES_PART)
/* clang-format on */
