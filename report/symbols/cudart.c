#include "report/symbols/cudart.h"

#include "report/base/files.h"
#include "report/symbols/names.h"

#include <ctype.h>
#include <string.h>

static bool is_named(const struct frame *frame, const char *prefix)
{
    return frame->function && !frame->language && starts_with(frame->function, prefix);
}

static bool is_public(const struct frame *frame)
{
    return (is_named(frame, "cuda") && isupper((unsigned char)frame->function[strlen("cuda")])) ||
           is_named(frame, "__cudaLaunchKernel");
}

static bool is_internal(const struct frame *frame)
{
    return !frame->file && !frame->language &&
           (!frame->function || is_named(frame, "libcudart_static_") || is_named(frame, "__cudart"));
}

static bool is_stub(const struct frame *frame)
{
    return frame->function && (strstr(frame->function, "__device_stub_") || is_named(frame, "__cudaLaunchKernel"));
}

/* Without template arguments, or the suffix for a per-thread default stream. */
static const char *plain_name(const char *function)
{
    const char *name = unqualified_name(function);
    name = intern_part(name, strcspn(name, "<"));
    return ends_with(name, "_ptsz") || ends_with(name, "_ptds") ? intern_part(name, strlen(name) - strlen("_ptsz"))
                                                                : name;
}

/* A stub is named after its kernel's symbol. The function that calls it has the kernel's name, and may have no frame. */
static size_t pass_stubs(const struct backtrace *trace, size_t next, const char **name)
{
    const struct frame *frames = trace->frames.items;
    const char *kernel = NULL;
    for (; next < trace->frames.count && is_stub(&frames[next]); next++) {
        const char *symbol = strstr(frames[next].function, "__device_stub__Z");
        kernel = symbol ? plain_name(demangled_name(symbol + strlen("__device_stub_"))) : kernel;
    }
    if (!kernel)
        return next;
    *name = format("%s<<<>>>", kernel);
    return next + (next < trace->frames.count && frames[next].function && plain_name(frames[next].function) == kernel);
}

void fold_cudart_frames(struct backtrace *trace)
{
    struct frame *frames = trace->frames.items;
    size_t count = trace->frames.count, entry = 0;
    while (entry < count && is_internal(&frames[entry]) && frames[entry].module == frames->module)
        entry++;
    if (entry == count || frames[entry].file || !is_public(&frames[entry]) || frames[entry].module != frames->module ||
        !(entry || frames->system))
        return;
    size_t next = entry + 1;
    while (next < count && is_public(&frames[next]) && (frames[next].system || strchr(frames[next].function, '<')))
        next++;
    const char *name = plain_name(frames[next - 1].function);
    next = pass_stubs(trace, next, &name);
    frames[0] = frames[entry];
    frames[0].function = starts_with(name, "__") ? intern("cudaLaunchKernel") : name;
    frames[0].system = true;
    memmove(frames + 1, frames + next, (count - next) * sizeof *frames);
    trace->frames.count -= next - 1;
}

const char *cudart_call(const struct backtrace *trace)
{
    const struct frame *first = trace && trace->frames.count ? trace->frames.items : NULL;
    return first && first->system && first->function && (is_public(first) || ends_with(first->function, "<<<>>>"))
               ? first->function
               : NULL;
}
