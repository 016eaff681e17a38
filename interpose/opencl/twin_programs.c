/* Has the helper make twins of a program's kernels, and the driver build each when it is first launched. */
#include "interpose/opencl/twins.h"
#include "tracer/os/roomy_stack.h"

#include <string.h>

/* The helper's reply for devices of one kind. */
struct reply {
    struct reply *next;
    uint64_t device_hash;
    const struct twin_reply *made; /* or NULL */
    struct name why_not;
};

/* Both lists only grow, and are searched with no lock. Threads that need the same at once each make their own. */
struct cl_twins {
    struct reply *replies;
    struct cl_twin *twins;
    unsigned builds; /* of the program, since the first. Older items are left for launches under way */
};

#define PUBLISH(list, item)                                                                                      \
    for ((item)->next = LOAD(list);                                                                              \
         !__atomic_compare_exchange_n(&(list), &(item)->next, item, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);) \
    continue

#define ASK_DEVICE(Type, device, query)                                       \
    (__extension__({                                                          \
        Type answer = 0;                                                      \
        DRIVER(clGetDeviceInfo)(device, query, sizeof answer, &answer, NULL); \
        answer;                                                               \
    }))

static struct cl_twins *twins_of(struct cl_code *code)
{
    struct cl_twins *known = LOAD(code->twins), *fresh = known ? NULL : arena_alloc(sizeof *fresh);
    if (fresh && __atomic_compare_exchange_n(&code->twins, &known, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return fresh;
    arena_free(fresh, sizeof *fresh);
    return known;
}

/* Returns its traits. */
static unsigned describe_device(struct twin_request *request, cl_device_id device)
{
    static const cl_device_info identity[] = {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION,
                                              CL_DEVICE_EXTENSIONS};
    uint8_t traits = ASK_DEVICE(cl_device_type, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU ? TWIN_IS_CPU : 0;
    for (size_t i = 0; i < COUNT_OF(identity); i++) {
        struct blob text = ASK_BLOB(clGetDeviceInfo, device, identity[i]);
        twin_request_add(request, TWIN_DEVICE, text.bytes, text.length);
        if (process.options.kernels == KERNELS_ALL && text.length && strstr(text.bytes, "cl_khr_int64_base_atomics"))
            traits |= TWIN_CHECKS_ALL;
        if (identity[i] == CL_DEVICE_VERSION && text.length && strcasestr(text.bytes, "pocl"))
            traits |= TWIN_IS_POCL;
        blob_free(text);
    }
    twin_request_add(request, TWIN_TRAITS, &traits, sizeof traits);
    return traits;
}

/* A binary is named by a hash, under which the helper may have kept its source. */
static void add_binary(struct twin_request *request, enum twin_tag tag, const void *bytes, size_t length)
{
    twin_request_add(request, tag, (uint64_t[]){hash_bytes(0, bytes, length), length}, 2 * sizeof(uint64_t));
}

static bool describe_units(struct twin_request *request, const struct cl_code *code)
{
    for (const struct unit *unit = code->units; unit; unit = unit->next) {
        bool has_source = unit->source.length && unit->source.bytes[0];
        if (!has_source && !unit->binary.length)
            return false;
        for (const char *name = unit->headers.bytes; name && name < unit->headers.bytes + unit->headers.length;) {
            const char *text = name + strlen(name) + 1;
            twin_request_add(request, TWIN_HEADER, name, text + strlen(text) - name);
            name = text + strlen(text) + 1;
        }
        twin_request_add(request, TWIN_OPTIONS, unit->options.bytes, unit->options.length);
        twin_request_add(request, TWIN_CONSTANTS, unit->constants.bytes, unit->constants.length);
        if (has_source)
            twin_request_add(request, TWIN_SOURCE, unit->source.bytes, unit->source.length);
        else if (spirv_is_module(unit->binary.bytes, unit->binary.length))
            twin_request_add(request, TWIN_SPIRV, unit->binary.bytes, unit->binary.length);
        else
            add_binary(request, TWIN_BINARY, unit->binary.bytes, unit->binary.length);
    }
    return code->units;
}

void cl_remember_source(struct object *program, const unsigned char *const *binaries, size_t list_bytes)
{
    if (!program || !binaries)
        return;
    struct asking asking = asking_begin();
    struct blob sizes = ASK_BLOB(clGetProgramInfo, (cl_program)program->handle, CL_PROGRAM_BINARY_SIZES);
    const struct cl_code *code = cl_code_of(program);
    for (size_t i = 0, size; !code->is_given && i < smaller(sizes.length, list_bytes) / sizeof size; i++) {
        struct twin_request request = {0};
        memcpy(&size, sizes.bytes + i * sizeof size, sizeof size);
        if (size && binaries[i] && describe_units(&request, code)) {
            add_binary(&request, TWIN_MADE_BINARY, binaries[i], size);
            twin_reply_free(twin_request_send(&request, &(struct name){""}));
        }
        twin_request_free(&request);
    }
    blob_free(sizes);
    asking_end(asking);
}

struct build {
    cl_context context;
    cl_device_id device;
    const char *source, *options;
    size_t binary_bytes; /* if `source` is a binary */
    cl_program program;
    struct name why_not;
};

static void run_build(void *argument)
{
    struct build *build = argument;
    build->program = build->binary_bytes
                         ? DRIVER(clCreateProgramWithBinary)(build->context, 1, &build->device, &build->binary_bytes,
                                                             (const unsigned char **)&build->source, NULL, NULL)
                         : DRIVER(clCreateProgramWithSource)(build->context, 1, &build->source, NULL, NULL);
    cl_int status = build->program
                        ? DRIVER(clBuildProgram)(build->program, 1, &build->device, build->options, NULL, NULL)
                        : CL_SUCCESS;
    if (status == CL_SUCCESS)
        return;
    struct blob log = ASK_BLOB(clGetProgramBuildInfo, build->program, build->device, CL_PROGRAM_BUILD_LOG);
    const char *error = !log.length ? NULL : strstr(log.bytes, "rror");
    while (error && error > log.bytes && error[-1] != '\n')
        error--;
    error = error ? error : opencl.status_name(status) ? opencl.status_name(status) : "it has no log";
    build->why_not = name_printf("the driver does not build its twin: %.*s", (int)strcspn(error, "\n"), error);
    blob_free(log);
    DRIVER(clReleaseProgram)(build->program);
    build->program = NULL;
}

static cl_program build_program(const struct object *context, cl_device_id device, const char *source,
                                size_t binary_bytes, const char *options, struct name *why_not)
{
    struct build build = {(cl_context)context->handle,
                          device,
                          source,
                          options,
                          binary_bytes,
                          NULL,
                          {"the driver has no room for its twin"}};
    run_on_roomy_stack(run_build, &build);
    if (!build.program)
        *why_not = build.why_not;
    return build.program;
}

/* `request` names the twin. Of a context's devices, only one has a binary. */
static void keep_build(struct twin_request *request, cl_program program)
{
    struct blob sizes = ASK_BLOB(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    struct blob list = blob_new(sizes.length), binary = {0};
    for (size_t i = 0; i < list.length / sizeof(size_t) && !binary.length; i++) {
        size_t size = ((const size_t *)sizes.bytes)[i];
        binary = size ? blob_new(size) : binary;
        ((char **)list.bytes)[i] = binary.bytes;
    }
    if (binary.length && !DRIVER(clGetProgramInfo)(program, CL_PROGRAM_BINARIES, list.length, list.bytes, NULL)) {
        twin_request_add(request, TWIN_BUILD, binary.bytes, binary.length);
        twin_reply_free(twin_request_send(request, &(struct name){""}));
    }
    blob_free(binary);
    blob_free(list);
    blob_free(sizes);
}

/* Not every driver keeps what it has built. PoCL does, and would compile more to give a binary. */
static cl_program build_twin(const struct cl_twin *twin, const struct object *context, struct name *why_not)
{
    const char *source = twin_text(twin->reply, twin->description->source);
    const char *options = twin_text(twin->reply, twin->reply->options);
    struct twin_request request = {0};
    bool keeps_builds = describe_device(&request, twin->device) & TWIN_IS_POCL;
    twin_request_add(&request, TWIN_OPTIONS, options, strlen(options));
    twin_request_add(&request, TWIN_SOURCE, source, strlen(source));
    size_t key_bytes = request.length;
    twin_request_add(&request, TWIN_BUILD, NULL, 0);
    const struct twin_reply *kept = keeps_builds ? NULL : twin_request_send(&request, &(struct name){""});
    cl_program program = NULL;
    if (kept && kept->binary_bytes)
        program =
            build_program(context, twin->device, twin_text(kept, kept->binary), kept->binary_bytes, options, why_not);
    request.length = key_bytes;
    if (!program && (program = build_program(context, twin->device, source, 0, options, why_not)) && kept)
        keep_build(&request, program);
    twin_reply_free(kept);
    twin_request_free(&request);
    return program;
}

static const struct twin_reply *ask_helper(struct twin_request *request, const struct object *context,
                                           cl_device_id device, struct name *why_not)
{
    const struct twin_reply *reply = twin_request_send(request, why_not);
    if (!reply || reply->verdict != TWIN_QUESTION)
        return reply;
    cl_program question =
        build_program(context, device, twin_text(reply, reply->text), 0, twin_text(reply, reply->options), why_not);
    twin_reply_free(reply);
    if (!question)
        return NULL;
    struct blob names = ASK_BLOB(clGetProgramInfo, question, CL_PROGRAM_KERNEL_NAMES);
    DRIVER(clReleaseProgram)(question);
    twin_request_add(request, TWIN_ANSWER, names.bytes, names.length);
    blob_free(names);
    return twin_request_send(request, why_not);
}

static const struct reply *reply_for(struct cl_code *code, const struct object *context, cl_device_id device)
{
    struct cl_twins *twins = twins_of(code);
    struct twin_request request = {0};
    describe_device(&request, device);
    uint64_t device_hash = hash_bytes(twins->builds, request.bytes, request.length);
    struct reply *reply = LOAD(twins->replies);
    while (reply && reply->device_hash != device_hash)
        reply = reply->next;
    if (!reply) {
        reply = arena_alloc(sizeof *reply);
        reply->device_hash = device_hash;
        show_progress("instrumenting", "a program's kernels");
        if (!describe_units(&request, code))
            reply->why_not = name_printf("its program has no source");
        else if (ASK_DEVICE(cl_uint, device, CL_DEVICE_ADDRESS_BITS) != 64)
            reply->why_not = name_printf("its device has no 64-bit addresses");
        else if (LOAD(process.is_exiting)) /* PoCL still launches then, but its compiler is gone */
            reply->why_not = name_printf("it was first launched during exit");
        else
            reply->made = ask_helper(&request, context, device, &reply->why_not);
        show_progress(NULL, NULL);
        PUBLISH(twins->replies, reply);
    }
    twin_request_free(&request);
    return reply;
}

static bool includes_files(const struct cl_code *code)
{
    for (const struct unit *unit = code->units; unit; unit = unit->next)
        if (unit->source.length && strstr(unit->source.bytes, "include"))
            return true;
    return false;
}

static bool has_wanted_kernel(cl_program program)
{
    struct blob names = ASK_BLOB(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES);
    bool has_one = false;
    for (char *rest = names.length ? names.bytes : NULL; rest && *rest && !has_one;)
        has_one = kernel_is_wanted(strsep(&rest, ";"));
    blob_free(names);
    return has_one;
}

void cl_prepare_twins(struct object *program)
{
    struct asking asking = asking_begin();
    if (program && has_wanted_kernel((cl_program)program->handle)) {
        struct cl_code *code = cl_code_of(program);
        if (includes_files(code))
            reply_for(code, program->context, code->device);
    }
    asking_end(asking);
}

static void measure_room(struct cl_twin *twin, cl_kernel instance)
{
    cl_ulong taken = 0, local = ASK_DEVICE(cl_ulong, twin->device, CL_DEVICE_LOCAL_MEM_SIZE);
    DRIVER(clGetKernelWorkGroupInfo)(instance, twin->device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof taken, &taken, NULL);
    twin->room.local_bytes = local - smaller(taken, local);
    twin->room.scratch_bytes = smaller(smaller(ASK_DEVICE(cl_ulong, twin->device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                                               ASK_DEVICE(cl_ulong, twin->device, CL_DEVICE_GLOBAL_MEM_SIZE) / 4),
                                       (uint64_t)MOST_SCRATCH_MEGABYTES << 20);
}

static void make_twin(struct cl_twin *twin, struct cl_code *code, const struct object *context)
{
    const struct reply *reply = reply_for(code, context, twin->device);
    struct name why_not = reply->made ? name_printf("it was first launched during exit") : reply->why_not;
    twin->reply = reply->made;
    if (twin->reply && !(twin->description = twin_for(twin->reply, twin->signature)))
        return;
    if (twin->reply && !LOAD(process.is_exiting)) {
        show_progress("building the twin of", twin->signature->name);
        twin->program = build_twin(twin, context, &why_not);
        show_progress(NULL, NULL);
    }
    if (!twin->program) {
        note_no_twin(twin->signature, why_not.text);
        return;
    }
    cl_kernel instance = cl_borrow_twin(twin);
    measure_room(twin, instance);
    cl_return_twin(twin, instance);
}

struct cl_twin *cl_twin_for(struct signature *signature, const struct object *context, cl_device_id device)
{
    struct cl_code *code = CONTAINER_OF(signature->code, struct cl_code, code);
    struct cl_twins *twins = twins_of(code);
    struct cl_twin *twin = LOAD(twins->twins);
    while (twin && (twin->signature != signature || twin->device != device || twin->build != twins->builds))
        twin = twin->next;
    if (!twin) {
        twin = arena_alloc(sizeof *twin);
        *twin = (struct cl_twin){.signature = signature, .device = device, .build = twins->builds};
        if (kernel_is_wanted(signature->name))
            make_twin(twin, code, context);
        PUBLISH(twins->twins, twin);
    }
    return twin->program ? twin : NULL;
}

cl_kernel cl_borrow_twin(struct cl_twin *twin)
{
    lock_take(&twin->lock);
    cl_kernel instance = twin->idle.count ? twin->idle.at[--twin->idle.count] : NULL;
    lock_drop(&twin->lock);
    return instance ? instance : DRIVER(clCreateKernel)(twin->program, TWIN_ENTRY, NULL);
}

void cl_return_twin(struct cl_twin *twin, cl_kernel instance)
{
    lock_take(&twin->lock);
    if (instance)
        *ARRAY_NEXT(twin->idle) = instance;
    lock_drop(&twin->lock);
}

static void release_twins(void *all)
{
    struct cl_twins *twins = all;
    for (struct cl_twin *twin; (twin = twins->twins); arena_free(twin, sizeof *twin)) {
        twins->twins = twin->next;
        ARRAY_EACH (instance, twin->idle)
            DRIVER(clReleaseKernel)(*instance);
        if (twin->program)
            DRIVER(clReleaseProgram)(twin->program);
        ARRAY_FREE(twin->idle);
    }
    for (struct reply *reply; (reply = twins->replies); arena_free(reply, sizeof *reply)) {
        twins->replies = reply->next;
        twin_reply_free(reply->made);
    }
    arena_free(twins, sizeof *twins);
}

void cl_outdate_twins(struct cl_twins *twins)
{
    twins->builds++;
}

void cl_end_twins(struct cl_twins *twins)
{
    if (twins)
        cl_spend(release_twins, twins);
}
