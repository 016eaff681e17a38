/* What cuDNN's common calls touch. In its graph API the pointers come with numbers, and only the descriptors that a plan
 * was made from say which numbers are inputs and which outputs. So each descriptor keeps the tensors below it. */
#include "interpose/cuda/operands.h"
#include "tracer/options/libraries.h"
#include "tracer/os/map.h"
#include "tracer/os/module.h"

static struct api cudnn = {.name = "cudnn", .soname = "libcudnn.so.9"};

enum { TYPE_INT64 = 3, TYPE_POINTER = 6, TYPE_DESCRIPTOR = 15 };
enum {
    HEURISTICS_GRAPH = 201,
    HEURISTICS_RESULTS = 202,
    CONFIGURATION_ENGINE = 300,
    PLAN_CONFIGURATION = 401,
    GRAPH_OPERATIONS = 801,
    TENSOR_NUMBER = 906,
    PACK_NUMBERS = 1000,
    PACK_POINTERS = 1001,
    ENGINE_GRAPH = 1300,
};

/* The attributes of operations that name tensors. Keys and values of attention are left out, as they may be paged. */
/* clang-format off */
static const uint16_t inputs[] = {
    703, 704, 709, 711, 716, 717, /* convolutions */
    751, 752, 757, 758,           /* pointwise */
    1520, 1521, 1610, 1710, 1721, /* products, reductions and pooling */
    2002, 2005, 2006, 2101, 2104, /* norms */
    2200, 2800, 2851, 2854, 2862, /* reshaping and attention */
}, outputs[] = {
    705, 710, 715,
    753, 756,
    1522, 1611, 1711, 1720,
    2013, 2107, 2108, 2109,
    2201, 2803, 2859,
};
/* clang-format on */

struct tensor {
    int64_t number;
    const void *pointer; /* in a variant pack */
    enum access_mode mode;
};

struct descriptor {
    ARRAY(struct tensor) tensors;
};

static FORK_RESET struct {
    struct lock lock;
    struct map by_handle;
} descriptors;

static struct descriptor *find(const void *handle)
{
    return map_find(&descriptors.by_handle, (uintptr_t)handle);
}

static struct descriptor *find_or_add(const void *handle)
{
    if (!find(handle))
        map_add(&descriptors.by_handle, (uintptr_t)handle, arena_alloc(sizeof(struct descriptor)));
    return find(handle);
}

static void forget(const void *handle)
{
    struct descriptor *descriptor = find(handle);
    if (!descriptor)
        return;
    map_remove(&descriptors.by_handle, (uintptr_t)handle, descriptor);
    ARRAY_FREE(descriptor->tensors);
    arena_free(descriptor, sizeof *descriptor);
}

static void inherit(const void *heir, const void *handle, enum access_mode mode)
{
    const struct descriptor *from = handle != heir ? find(handle) : NULL;
    struct descriptor *to = from ? find_or_add(heir) : NULL;
    for (uint32_t i = 0; from && i < from->tensors.count; i++)
        *ARRAY_NEXT(to->tensors) =
            (struct tensor){from->tensors.at[i].number, NULL, larger(mode, from->tensors.at[i].mode)};
}

static bool is_among(int attribute, const uint16_t *attributes, size_t count)
{
    while (count && attributes[count - 1] != attribute)
        count--;
    return count;
}

static void set_descriptors(const void *handle, int attribute, const void *const *others, int64_t count)
{
    bool is_only_part = attribute == HEURISTICS_GRAPH || attribute == CONFIGURATION_ENGINE ||
                        attribute == PLAN_CONFIGURATION || attribute == GRAPH_OPERATIONS || attribute == ENGINE_GRAPH;
    enum access_mode mode = is_among(attribute, outputs, COUNT_OF(outputs)) ? ACCESS_WRITES
                            : is_among(attribute, inputs, COUNT_OF(inputs)) ? ACCESS_READS
                                                                            : ACCESS_KEEPS;
    if (is_only_part)
        forget(handle);
    for (int64_t i = 0; i < count && (is_only_part || mode != ACCESS_KEEPS); i++)
        inherit(handle, others[i], mode);
}

static void set_tensors(const void *handle, int attribute, const void *elements, int64_t count)
{
    struct descriptor *descriptor = find_or_add(handle);
    while (descriptor->tensors.count < count)
        *ARRAY_NEXT(descriptor->tensors) = (struct tensor){0};
    descriptor->tensors.count = count;
    for (int64_t i = 0; i < count; i++)
        if (attribute == PACK_POINTERS)
            descriptor->tensors.at[i].pointer = ((const void *const *)elements)[i];
        else
            descriptor->tensors.at[i].number = ((const int64_t *)elements)[i];
}

static void set(const void *handle, int attribute, int type, const void *elements, int64_t count)
{
    if (type == TYPE_DESCRIPTOR)
        set_descriptors(handle, attribute, elements, count);
    else if (count > 0 && (attribute == PACK_POINTERS
                               ? type == TYPE_POINTER
                               : type == TYPE_INT64 && (attribute == TENSOR_NUMBER || attribute == PACK_NUMBERS)))
        set_tensors(handle, attribute, elements, count);
}

/* cuDNN fills in descriptors that the program has made. */
static void get(const void *handle, int attribute, int type, const void *const *filled, int64_t count)
{
    for (int64_t i = 0; filled && type == TYPE_DESCRIPTOR && i < count; i++) {
        forget(filled[i]);
        if (attribute == HEURISTICS_RESULTS || attribute == CONFIGURATION_ENGINE || attribute == PLAN_CONFIGURATION)
            inherit(filled[i], handle, ACCESS_KEEPS);
    }
}

static void add_tensors(struct library_call *call, const void *plan_handle, const void *pack_handle)
{
    lock_take(&descriptors.lock);
    struct descriptor *plan = find(plan_handle), *pack = find(pack_handle);
    for (uint32_t i = 0; plan && pack && i < pack->tensors.count; i++) {
        const struct tensor *given = &pack->tensors.at[i];
        enum access_mode mode = ACCESS_KEEPS;
        ARRAY_EACH (tensor, plan->tensors)
            mode = tensor->number == given->number ? larger(mode, tensor->mode) : mode;
        if (mode != ACCESS_KEEPS)
            add_operand(call, given->pointer, mode == ACCESS_READS ? "an input" : "an output", (struct region){0},
                        mode);
    }
    lock_drop(&descriptors.lock);
}

/* cuDNN's parts make descriptors of their own, and free those unseen. */
#define DESCRIBES(name, parameters, before, on_success)                                              \
    WRAPPER(cudnn, NEWER, int, name, parameters)                                                     \
    {                                                                                                \
        __typeof__(wrap_##name) *real = entry_real_for_caller(&entry_##name, CALLER);                \
        if (!LOAD(process.checking) || library_is(module_file_name(CALLER), LIBRARY_CLOSED_KERNELS)) \
            return real(PASSED parameters);                                                          \
        lock_take(&descriptors.lock);                                                                \
        before;                                                                                      \
        lock_drop(&descriptors.lock);                                                                \
        int result = real(PASSED parameters);                                                        \
        lock_take(&descriptors.lock);                                                                \
        if (result == 0)                                                                             \
            on_success;                                                                              \
        lock_drop(&descriptors.lock);                                                                \
        return result;                                                                               \
    }

/* clang-format off */
#define ATTRIBUTE (void *) descriptor, (int) attribute, (int) type
DESCRIBES(cudnnBackendDestroyDescriptor, ((void *) descriptor), forget(descriptor), NO_ROLES)
DESCRIBES(cudnnBackendSetAttribute, (ATTRIBUTE, (int64_t) count, (const void *) elements),
          NO_ROLES, set(descriptor, attribute, type, elements, count))
DESCRIBES(cudnnBackendGetAttribute, (ATTRIBUTE, (int64_t) room, (int64_t *) count, (void *) elements),
          NO_ROLES, get(descriptor, attribute, type, elements, count && *count < room ? *count : room))

#define DNN(name, parameters, ...) LIBRARY_CALL(cudnn, name, parameters, __VA_ARGS__)
#define POINTER(name) (void *) name
#define TENSOR(name) (void *) name##Desc, (void *) name
#define HANDLE POINTER(handle)
#define FACTORS POINTER(alpha), POINTER(beta)
#define METHOD POINTER(convDesc), (int) algo, POINTER(workSpace), (size_t) workSpaceSizeInBytes, POINTER(beta)
#define X_TO_Y POINTER(alpha), TENSOR(x), POINTER(beta), TENSOR(y)
#define SPACES POINTER(activationDesc), POINTER(workSpace), (size_t) workSpaceSize, POINTER(reserveSpace), (size_t) reserveSpaceSize
#define RNN_SPACES(weights) (size_t) weightSpaceSize, POINTER(weights), (size_t) workSpaceSize, POINTER(workSpace), \
    (size_t) reserveSpaceSize, POINTER(reserveSpace)

DNN(cudnnBackendExecute, (HANDLE, POINTER(plan), POINTER(pack)), add_tensors(&call, plan, pack))
DNN(cudnnConvolutionForward, (HANDLE, POINTER(alpha), TENSOR(x), TENSOR(w), METHOD, TENSOR(y)), READS(x), READS(w), WRITES(y))
DNN(cudnnConvolutionBackwardData, (HANDLE, POINTER(alpha), TENSOR(w), TENSOR(dy), METHOD, TENSOR(dx)),
    READS(w), READS(dy), WRITES(dx))
DNN(cudnnConvolutionBackwardFilter, (HANDLE, POINTER(alpha), TENSOR(x), TENSOR(dy), METHOD, TENSOR(dw)),
    READS(x), READS(dy), WRITES(dw))
DNN(cudnnActivationForward, (HANDLE, POINTER(activationDesc), X_TO_Y), READS(x), WRITES(y))
DNN(cudnnPoolingForward, (HANDLE, POINTER(poolingDesc), X_TO_Y), READS(x), WRITES(y))
DNN(cudnnSoftmaxForward, (HANDLE, (int) algo, (int) mode, X_TO_Y), READS(x), WRITES(y))
DNN(cudnnBatchNormalizationForwardInference,
    (HANDLE, (int) mode, FACTORS, TENSOR(x), TENSOR(y), TENSOR(bnScale), POINTER(bnBias), POINTER(estimatedMean),
     POINTER(estimatedVariance), (double) epsilon),
    READS(x), WRITES(y), READS(bnScale), READS(bnBias), READS(estimatedMean), READS(estimatedVariance))
DNN(cudnnBatchNormalizationForwardTrainingEx,
    (HANDLE, (int) mode, (int) bnOps, FACTORS, TENSOR(xData), TENSOR(zData), TENSOR(yData), TENSOR(bnScale), POINTER(bnBias),
     (double) exponentialAverageFactor, POINTER(resultRunningMean), POINTER(resultRunningVariance), (double) epsilon,
     POINTER(resultSaveMean), POINTER(resultSaveInvVariance), SPACES),
    READS(xData), WRITES(yData), READS(bnScale), READS(bnBias), WRITES(resultRunningMean), WRITES(resultRunningVariance))
DNN(cudnnBatchNormalizationBackwardEx,
    (HANDLE, (int) mode, (int) bnOps, FACTORS, POINTER(alphaParamDiff), POINTER(betaParamDiff), TENSOR(xData), TENSOR(yData),
     TENSOR(dyData), TENSOR(dzData), TENSOR(dxData), TENSOR(bnScaleData), POINTER(bnBiasData), POINTER(dBnScaleData),
     POINTER(dBnBiasData), (double) epsilon, POINTER(savedMean), POINTER(savedInvVariance), SPACES),
    READS(xData), READS(dyData), WRITES(dxData), WRITES(dBnScaleData), WRITES(dBnBiasData))
DNN(cudnnRNNForward,
    (HANDLE, POINTER(rnnDesc), (int) fwdMode, POINTER(devSeqLengths), TENSOR(x), TENSOR(y), TENSOR(hx), POINTER(hy), TENSOR(cx),
     POINTER(cy), RNN_SPACES(weightSpace)),
    READS(x), WRITES(y), READS(weightSpace))
DNN(cudnnRNNBackwardData_v8,
    (HANDLE, POINTER(rnnDesc), POINTER(devSeqLengths), TENSOR(y), POINTER(dy), TENSOR(dx), TENSOR(hx), POINTER(dhy), POINTER(dhx),
     TENSOR(cx), POINTER(dcy), POINTER(dcx), RNN_SPACES(weightSpace)),
    READS(dy), WRITES(dx), READS(weightSpace))
DNN(cudnnRNNBackwardWeights_v8,
    (HANDLE, POINTER(rnnDesc), (int) addGrad, POINTER(devSeqLengths), TENSOR(x), TENSOR(hx), TENSOR(y), RNN_SPACES(dweightSpace)),
    READS(x), WRITES(dweightSpace))
/* clang-format on */
