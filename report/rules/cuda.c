/* Findings in CUDA programs, in the terms of the layer that the program is written for. The preload sees the driver API
 * alone, and the stacks tell what was above it. */
#include "report/rules/cuda.h"

#include "report/base/files.h"
#include "report/rules/table.h"
#include "report/symbols/cudart.h"

#include <ctype.h>
#include <string.h>

/* "cuda/RULE" takes the place of that rule's help. The fact "layer" is torch, cupy, runtime or driver. */
const struct phrase cuda_phrases[] = {
    {"cu", "{layer=driver?cu|cuda}"},
    {"wait-for-stream", "{layer=torch?synchronize the stream, or an event recorded after the copy,|"
                        "{layer=cupy?synchronize the stream, or an event recorded after the copy,|"
                        "call {@cu}StreamSynchronize, or {@cu}EventSynchronize on an event recorded after the copy,}}"},
    {"default-stream",
     "{layer=torch?|{layer=cupy?|{on_default_stream? The default stream orders only streams that were "
     "created without {layer=driver?CU_STREAM_NON_BLOCKING|cudaStreamNonBlocking}, and a fill or a copy "
     "to the device may return before it is done.}}}"},
    {"order-streams",
     "{layer=torch?make {later_queue} wait for {earlier_queue} first, with wait_stream or an event. If a tensor was "
     "dropped while another stream still used it, call its record_stream with that stream."
     "|{layer=cupy?make {later_queue} wait first: later.wait_event(earlier.record())."
     "|record an event on {earlier_queue} after {earlier_command}, and make {later_queue} wait for it with "
     "{@cu}StreamWaitEvent.}}{@default-stream}"},
    {"cuda/unordered",
     "{in_one_graph?give the graph an edge between the two. In a capture, record an event after the first, and make "
     "the "
     "other's stream wait for it with {layer=torch?wait_stream|{@cu}StreamWaitEvent}.|{@order-streams}}{@flag}"},
    {"cuda/source-changed",
     "a copy from pinned memory reads it when it runs, not when it is queued: {@wait-for-stream} "
     "before the memory is written again, or use several buffers in turn.{@flag}"},
    {"cuda/destination-touched", "{@wait-for-stream} before the host uses the result.{@flag}"},
    {"cuda/memory-in-use", "this call does not wait: synchronize the streams that use the memory first.{@flag}"},
    {"cuda/dead-object",
     "{is_stored?a graph keeps the addresses that it was given, and not their memory: keep the memory "
     "as long as the graph, or update the graph.|{is_memory?free it|destroy it} after its last use. "
     "Resetting a device ends all that was created on it.}{@if-a-number}"},
    {"cuda/no-reference", "release it once. Resetting a device releases all that was created on it."},
    {"cuda/any-call", "leave this call to a thread of the program, and let the host function wake that thread."},
    {0},
};

static const char *fact_of(const fact_list *facts, const char *key)
{
    foreach (fact, facts)
        if (strcmp(fact->key, key) == 0)
            return fact->value;
    return NULL;
}

static bool passes_through(const struct facts *facts, const char *package, const char *library)
{
    foreach (part, &facts->groups)
        for (size_t i = 0; part->trace && i < part->trace->frames.count; i++) {
            const struct frame *frame = &part->trace->frames.items[i];
            if (frame_package(frame) == intern(package) || (frame->module && strstr(base_name(frame->module), library)))
                return true;
        }
    return false;
}

static const char *layer_of(const struct facts *facts)
{
    if (passes_through(facts, "torch", "libtorch"))
        return "torch";
    if (passes_through(facts, "cupy", "cupy"))
        return "cupy";
    foreach (part, &facts->groups)
        if (cudart_call(part->trace))
            return "runtime";
    return "driver";
}

/* Two nodes that one launch ran, or two launches from one place on one stream. */
static bool are_in_one_graph(const struct facts *facts)
{
    const struct fact_group *first = NULL;
    foreach (part, &facts->groups) {
        if (!starts_with(part->key, "replayed"))
            continue;
        if (first)
            return first->trace == part->trace && fact_of(&first->facts, "queue") == fact_of(&part->facts, "queue");
        first = part;
    }
    return false;
}

const char *cuda_fact(const struct facts *facts, const char *key)
{
    if (strcmp(key, "layer") == 0)
        return layer_of(facts);
    if (strcmp(key, "in_one_graph") == 0)
        return are_in_one_graph(facts) ? "1" : "0";
    if (strcmp(key, "on_default_stream") != 0)
        return NULL;
    foreach (part, &facts->groups)
        if (fact_of(&part->facts, "queue") && starts_with(fact_of(&part->facts, "queue"), "default"))
            return "1";
    return "0";
}

/* The driver's function at the top of a part's stack, or NULL if the finding does not say. */
static const char *driver_call(const struct facts *facts, const struct fact_group *part)
{
    static const char *const keys[] = {"subject", "creator", "registrar"};
    for (size_t i = 0; i < LENGTH_OF(keys); i++)
        if (fact_of(&part->facts, keys[i]))
            return fact_of(&part->facts, keys[i]);
    const char *function = fact_of(&facts->own, "function");
    return part != facts->groups.items ? NULL : function ? function : fact_of(&facts->own, "creator");
}

/* For names that no stack stands for. */
static const char *runtime_twin(const char *name)
{
    static const struct phrase twins[] = {
        {"cuMemFree", "cudaFree"},
        {"cuMemFreeHost", "cudaFreeHost"},
        {"cuMemHostUnregister", "cudaHostUnregister"},
        {"cuIpcCloseMemHandle", "cudaIpcCloseMemHandle"},
        {"cuMemPoolDestroy", "cudaMemPoolDestroy"},
        {"cuStreamDestroy", "cudaStreamDestroy"},
        {"cuEventDestroy", "cudaEventDestroy"},
        {"cuGraphDestroy", "cudaGraphDestroy"},
        {"cuGraphExecDestroy", "cudaGraphExecDestroy"},
        {"CUstream", "cudaStream_t"},
        {"CUevent", "cudaEvent_t"},
        {"CUgraph", "cudaGraph_t"},
        {"CUgraphExec", "cudaGraphExec_t"},
        {"CUmemoryPool", "cudaMemPool_t"},
    };
    for (size_t i = 0; i < LENGTH_OF(twins); i++)
        if (strcmp(twins[i].name, name) == 0)
            return twins[i].text;
    return name;
}

static const char *written_name(const struct facts *facts, const struct fact_group *from, const char *name)
{
    for (const struct fact_group *part = from; part < facts->groups.items + facts->groups.count; part++)
        if (part->trace && (driver_call(facts, part) == name || starts_with(part->key, "stored")))
            return cudart_call(part->trace) ? cudart_call(part->trace) : name;
    return name;
}

const char *in_cuda_users_terms(const struct facts *facts, const struct fact_group *part, const char *key,
                                const char *value)
{
    if (!facts->groups.count)
        return value;
    if (strcmp(key, "destroyer") == 0 || strcmp(key, "type") == 0)
        return strcmp(layer_of(facts), "driver") != 0 ? runtime_twin(value) : value;
    const char *word = value;
    while ((word = strstr(word, "cu")) && !(isupper((unsigned char)word[2]) && (word == value || word[-1] == ' ')))
        word++;
    if (!word)
        return value;
    size_t length = strcspn(word, " ,");
    const struct fact_group *from = part ? part : facts->groups.items + starts_with(key, "earlier");
    return format("%.*s%s%s", (int)(word - value), value, written_name(facts, from, intern_part(word, length)),
                  word + length);
}
