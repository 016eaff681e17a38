#include "tracer/events/twins.h"

#include "tracer/os/helper.h"
#include "tracer/os/system.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

void twin_request_add(struct twin_request *request, enum twin_tag tag, const void *bytes, size_t length)
{
    struct twin_field field = {tag, length};
    size_t needed = request->length + sizeof field + length;
    if (needed > request->capacity) {
        char *larger_block = length <= UINT32_MAX ? arena_try_alloc(2 * needed) : NULL;
        request->is_too_large |= !larger_block;
        if (!larger_block)
            return;
        if (request->length)
            memcpy(larger_block, request->bytes, request->length);
        arena_free(request->bytes, request->capacity);
        request->bytes = larger_block;
        request->capacity = 2 * needed;
    }
    char *at = mempcpy(request->bytes + request->length, &field, sizeof field);
    if (length)
        memcpy(at, bytes, length);
    request->length = needed;
}

void twin_request_free(struct twin_request *request)
{
    arena_free(request->bytes, request->capacity);
}

static unsigned patience(void)
{
    const char *setting = getenv("XPUSAN_COMPILE_SECONDS");
    unsigned seconds = 0;
    for (; setting && *setting >= '0' && *setting <= '9' && seconds < UINT16_MAX; setting++)
        seconds = 10 * seconds + *setting - '0';
    return seconds ? seconds : HELPER_SECONDS;
}

const struct twin_reply *twin_request_send(const struct twin_request *request, struct name *why)
{
    struct helper_run run = {TWIN_HELPER,           (const char *const[]){"xpusan-instrument", NULL},
                             request->bytes,        request->length,
                             .seconds = patience(), .takes_output = true};
    int status = request->is_too_large ? HELPER_NOT_RUN : helper_run(&run);
    const struct twin_reply *reply = (const struct twin_reply *)run.output;
    if (reply && run.output_bytes >= sizeof *reply && reply->bytes == run.output_bytes) {
        if (reply->verdict != TWIN_FAILED)
            return reply;
        *why = name_printf("%s", twin_text(reply, reply->text));
    } else if (status == HELPER_SIGNALLED + SIGALRM) {
        *why = name_printf("the helper was not done after %u seconds. XPUSAN_COMPILE_SECONDS gives it longer",
                           run.seconds);
    } else {
        *why = name_printf(status == HELPER_NOT_RUN    ? "the helper cannot be run. See xpusan doctor"
                           : status > HELPER_SIGNALLED ? "the helper crashed"
                                                       : "the helper gave no reply");
    }
    arena_free(run.output, run.output_bytes + 1);
    return NULL;
}

void twin_reply_free(const struct twin_reply *reply)
{
    if (reply)
        arena_free((void *)reply, reply->bytes + 1);
}

void note_no_twin(const struct signature *signature, const char *why)
{
    note_unchecked(NOWHERE, NOWHERE, "kernel %s was not checked inside: %s", signature->name, why);
}

const struct twin_kernel *twin_for(const struct twin_reply *reply, const struct signature *signature)
{
    const struct twin_kernel *twin = TWIN_AT(struct twin_kernel, reply, reply->kernels),
                             *end = twin + reply->kernel_count;
    while (twin < end && strcmp(twin_text(reply, twin->name), signature->name) != 0)
        twin++;
    if (twin == end || twin->refusal || twin->parameter_count != signature->count) {
        note_no_twin(signature, twin < end && twin->refusal ? twin_text(reply, twin->refusal)
                                                            : "clang sees no such kernel in its source");
        return NULL;
    }
    if (process.options.kernels == KERNELS_ALL && !reply->has_shadows)
        note_unchecked(
            NOWHERE, NOWHERE,
            "kernels from SPIR-V, or on a device with no 64-bit atomics, were checked only for their bounds");
    if (twin->gaps)
        note_unchecked(NOWHERE, NOWHERE, "kernel %s was checked inside, except for %s", signature->name,
                       twin_text(reply, twin->gaps));
    return twin;
}

void show_progress(const char *what, const char *name)
{
    struct winsize size;
    if (SYSTEM(ioctl, STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    /* The cursor goes back to where it was, so that the program's own line stays as it is. */
    struct name line = what ? name_printf("\0337xpusan: %s %.40s\0338", what, name) : name_printf("\033[K");
    SYSTEM(write, STDERR_FILENO, line.text, strlen(line.text));
}
