#include "tracer/checks/commands/launches.h"

#include "tracer/checks/describe.h"
#include "tracer/model/memory/allocation.h"
#include "tracer/model/order/command.h"
#include "tracer/os/system.h"

static struct signature *signature_of(const struct object *kernel)
{
    return kernel && kernel->as_kernel && kind_is_enabled(KIND_BAD_LAUNCH) ? kernel->as_kernel->signature : NULL;
}

static bool is_described(const struct object *kernel)
{
    return signature_resolve(kernel->as_kernel->signature, kernel->context ? kernel->context->handle : NULL);
}

static struct finding *begin(struct call *call, const char *rule, const struct signature *signature, int status)
{
    const char *name = status ? call->api->status_name(status) : NULL;
    struct finding *finding = finding_at_call(call, KIND_BAD_LAUNCH, SEVERITY_WARNING, NOWHERE, "called");
    if (finding)
        finding_rule(finding, rule, FACT("status_name", name), FACT("status", status),
                     FACT("command", signature ? name_printf("kernel %s", signature->name).text : "the kernel"));
    return finding;
}

void report_bad_launch(struct call *call, const struct signature *signature, int status, const char *shape)
{
    struct finding *finding = begin(call, "launch-refused", signature, status);
    if (!finding)
        return;
    finding_facts(finding, FACT("shape", shape));
    finding_end(finding);
}

void report_launch_size(struct call *call, const struct object *kernel, int status, const char *fault)
{
    struct finding *finding = begin(call, "launch-size", signature_of(kernel), status);
    if (!finding)
        return;
    finding_facts(finding, FACT("fault", fault));
    finding_end(finding);
}

static void add_declaration(struct finding *finding, const struct signature *signature, uint32_t index)
{
    const struct parameter *parameter = signature_is_known(signature) ? &signature->parameters[index] : NULL;
    finding_facts(finding, FACT("argument", argument_name(signature, index).text));
    if (parameter)
        finding_facts(finding, FACT("type", parameter->type), FACT("is_local", parameter->is_local),
                      FACT("declared_bytes", parameter_bytes(parameter)));
}

void report_refused_argument(struct call *call, const struct object *kernel, int status, uint32_t index, size_t bytes,
                             bool has_value)
{
    const struct signature *signature = call->refusal ? NULL : signature_of(kernel);
    if (!signature)
        return;
    bool exists = index < signature->count;
    if (exists)
        is_described(kernel);
    struct finding *finding = begin(call, exists ? "argument-refused" : "no-such-argument", signature, status);
    if (!finding)
        return;
    finding_facts(finding, FACT("index", index), FACT("parameters", signature->count), FACT("bytes", bytes),
                  FACT("has_value", has_value));
    if (exists)
        add_declaration(finding, signature, index);
    finding_end(finding);
}

void report_empty_launch(struct call *call, const struct object *kernel)
{
    struct finding *finding = finding_at_call(call, KIND_API_ERROR, SEVERITY_WARNING, NOWHERE, "called");
    if (!finding)
        return;
    finding_rule(finding, "empty-launch", FACT("kernel", kernel->as_kernel->signature->name));
    finding_end(finding);
}

bool check_arguments_are_set(struct call *call, const struct object *kernel, int status)
{
    const struct signature *signature = signature_of(kernel);
    uint32_t first = 0, count = 0;
    for (uint32_t index = signature ? signature->count : 0; index-- > 0;)
        if (!kernel->as_kernel->arguments[index].set.place.bits)
            first = index, count++;
    if (!count || LOAD(call->api->has_unknown_calls))
        return true;
    is_described(kernel);
    struct finding *finding = begin(call, "argument-unset", signature, status);
    if (finding) {
        add_declaration(finding, signature, first);
        finding_facts(finding, FACT("more", count - 1));
        finding_end(finding);
    }
    return false;
}

static void add_setting(struct finding *finding, const struct object *kernel, uint32_t index)
{
    const struct setting *set = &kernel->as_kernel->arguments[index].set;
    finding_part(finding, "stored/storing", set->place, set->thread);
}

static struct object *image_in(const struct argument *argument)
{
    struct object *object = object_if_alive(argument->object);
    return object && argument->is_memory && object_is_image(object) ? object : NULL;
}

static void check_image_pair(struct call *call, const struct object *kernel, uint32_t input, uint32_t output)
{
    const struct signature *signature = signature_of(kernel);
    enum parameter_use use = signature->parameters[output].use;
    if (signature->parameters[input].use != PARAMETER_READ || (use != PARAMETER_WRITE && use != PARAMETER_MAY_WRITE))
        return;
    struct finding *finding = begin(call, "image-in-place", signature, 0);
    if (!finding)
        return;
    struct object *image = object_recall(kernel->as_kernel->arguments[input].object);
    finding_facts(finding, OBJECT_FACT("object", image), FACT("input", argument_name(signature, input).text),
                  FACT("output", argument_name(signature, output).text));
    add_setting(finding, kernel, output);
    finding_add_creation(finding, image);
    finding_end(finding);
}

/* Whether an earlier argument is an image too. */
static bool check_image(struct call *call, const struct object *kernel, uint32_t index)
{
    const struct argument *arguments = kernel->as_kernel->arguments;
    bool has_other = false;
    for (uint32_t other = 0; other < index; other++) {
        const struct object *image = image_in(&arguments[other]);
        has_other |= image != NULL;
        if (image && image == arguments[index].object.object && is_described(kernel)) {
            check_image_pair(call, kernel, other, index);
            check_image_pair(call, kernel, index, other);
        }
    }
    return has_other;
}

/* A pointer may mark the end of an allocation, or lie in memory that the driver has given out in another way. */
static bool is_surely_plain(const struct call *call, const char *pointer)
{
    return pointer && !LOAD(call->api->has_plain_ranges) && !LOAD(call->api->has_unknown_calls) &&
           process.generation == 1 && !allocation_find(call->thread, pointer, true) &&
           !allocation_find(call->thread, pointer - 1, true) && system_can_read(pointer, 1);
}

static bool is_dereferenced(const struct object *kernel, uint32_t index)
{
    if (!is_described(kernel))
        return !kernel->as_kernel->arguments[index].word_size; /* or else it may be a number */
    return kernel->as_kernel->signature->parameters[index].use > PARAMETER_HANDLE;
}

static void report_host_pointer(struct call *call, const struct object *kernel, uint32_t index, const void *pointer)
{
    struct finding *finding = begin(call, "host-pointer", signature_of(kernel), 0);
    if (!finding)
        return;
    add_declaration(finding, signature_of(kernel), index);
    finding_facts(finding, FACT("pointer", pointer));
    add_setting(finding, kernel, index);
    finding_end(finding);
}

void check_doubtful_arguments(struct call *call, const struct object *kernel,
                              bool (*device_reaches)(const struct object *kernel, const void *pointer))
{
    const struct signature *signature = signature_of(kernel);
    bool looks_again = false;
    for (uint32_t index = 0; signature && index < signature->count; index++) {
        const struct argument *argument = &kernel->as_kernel->arguments[index];
        const void *pointer = (const void *)argument->set.value;
        if (image_in(argument)) {
            looks_again |= check_image(call, kernel, index); /* images change places by a short cut */
        } else if (argument->is_host_pointer && !device_reaches(kernel, pointer) && is_surely_plain(call, pointer) &&
                   is_dereferenced(kernel, index)) {
            report_host_pointer(call, kernel, index, pointer);
            looks_again = true;
        }
    }
    if (!looks_again)
        kernel_settle(kernel->as_kernel, DOUBT_ARGUMENTS);
}
