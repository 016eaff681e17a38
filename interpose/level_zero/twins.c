/* Twins of a SPIR-V module's kernels, which check bounds. A list may run many times and be awaited in many ways, so
 * they add no command to it: they write their faults to host memory, where a standing watch looks after each wait. */
#include "interpose/level_zero/twins.h"

#include <string.h>

enum { SLOTS_IN_A_BLOCK = 64 };

struct ze_twin {
    struct ze_twin *next;
    struct ze_twins *all;
    const struct signature *signature;
    const struct twin_kernel *description;
    ze_module_handle_t module; /* NULL if the kernel runs as it is */
    ARRAY(ze_kernel_handle_t) idle;
};

struct ze_twins {
    ze_context_handle_t context;
    ze_device_handle_t device;
    struct twin_request request;
    const char *refusal;
    struct lock lock; /* guards the rest, and the twins' lists. The driver is called without it */
    const struct twin_reply *reply;
    struct ze_twin *twins;
    struct map watches; /* by a hash of the launch: equal ones share a watch */
    ARRAY(char *) blocks;
    ARRAY(char *) free_slots;
};

static bool are_stopped; /* atomic */

void ze_stop_twins(void)
{
    STORE(are_stopped, true);
}

struct ze_twins *ze_new_twins(ze_context_handle_t context, ze_device_handle_t device, const ze_module_desc_t *desc)
{
    struct ze_twins *twins = arena_alloc(sizeof *twins);
    *twins = (struct ze_twins){.context = context, .device = device};
    if (desc->pNext || !spirv_is_module(desc->pInputModule, desc->inputSize)) {
        twins->refusal = "its module is not one piece of SPIR-V";
        return twins;
    }
    const ze_module_constants_t *constants = desc->pConstants;
    size_t bytes = constants ? sizeof(uint64_t[2]) * constants->numConstants : 0;
    uint64_t(*pairs)[2] = arena_alloc(bytes);
    for (size_t i = 0; i < bytes / sizeof *pairs; i++) {
        pairs[i][0] = constants->pConstantIds[i];
        memcpy(&pairs[i][1], constants->pConstantValues[i],
               spirv_constant_bytes(desc->pInputModule, desc->inputSize, pairs[i][0]));
    }
    twin_request_add(&twins->request, TWIN_TRAITS, &(uint8_t){TWIN_MAKES_SPIRV}, sizeof(uint8_t));
    twin_request_add(&twins->request, TWIN_CONSTANTS, pairs, bytes);
    twin_request_add(&twins->request, TWIN_SPIRV, desc->pInputModule, desc->inputSize);
    arena_free(pairs, bytes);
    return twins;
}

void ze_end_twins(struct ze_twins *twins)
{
    if (!twins)
        return;
    struct watch *watch;
    MAP_EACH (watch, twins->watches)
        watch_retire(watch);
    map_clear(&twins->watches);
    for (struct ze_twin *twin; (twin = twins->twins); arena_free(twin, sizeof *twin)) {
        twins->twins = twin->next;
        ARRAY_EACH (instance, twin->idle)
            ASK_DRIVER(zeKernelDestroy, *instance);
        if (twin->module)
            ASK_DRIVER(zeModuleDestroy, twin->module);
        ARRAY_FREE(twin->idle);
    }
    ARRAY_EACH (block, twins->blocks)
        ASK_DRIVER(zeMemFree, twins->context, *block);
    ARRAY_FREE(twins->blocks);
    ARRAY_FREE(twins->free_slots);
    twin_reply_free(twins->reply);
    twin_request_free(&twins->request);
    arena_free(twins, sizeof *twins);
}

static const struct twin_reply *reply_of(struct ze_twins *twins, const struct signature *signature)
{
    const struct twin_reply *known = LOAD(twins->reply);
    if (known)
        return known;
    struct name why = name_printf("%s", twins->refusal ? twins->refusal : "");
    const struct twin_reply *reply = twins->refusal ? NULL : twin_request_send(&twins->request, &why);
    if (!reply)
        note_no_twin(signature, why.text);
    else if (__atomic_compare_exchange_n(&twins->reply, &known, reply, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return reply;
    twin_reply_free(reply);
    return known;
}

static void build(struct ze_twin *twin)
{
    const struct twin_reply *reply = reply_of(twin->all, twin->signature);
    if (!reply || !(twin->description = twin_for(reply, twin->signature)))
        return;
    ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                             .format = ZE_MODULE_FORMAT_IL_SPIRV,
                             .inputSize = twin->description->source_bytes,
                             .pInputModule = TWIN_AT(uint8_t, reply, twin->description->source)};
    if (ASK_DRIVER(zeModuleCreate, twin->all->context, twin->all->device, &desc, &twin->module, NULL) !=
        ZE_RESULT_SUCCESS) {
        twin->module = NULL;
        note_no_twin(twin->signature, "the driver does not build its twin");
    }
}

static struct ze_twin *twin_of(const struct signature *signature)
{
    struct ze_twins *twins = ze_twins_of(signature);
    struct ze_twin *twin = twins ? LOAD(twins->twins) : NULL;
    while (twin && twin->signature != signature)
        twin = twin->next;
    if (twins && !twin) {
        twin = arena_alloc(sizeof *twin);
        *twin = (struct ze_twin){.all = twins, .signature = signature};
        show_progress("building the twin of", signature->name);
        build(twin);
        show_progress(NULL, NULL);
        lock_take(&twins->lock);
        twin->next = twins->twins;
        STORE(twins->twins, twin);
        lock_drop(&twins->lock);
    }
    return twin && twin->module ? twin : NULL;
}

static ze_kernel_handle_t borrow(struct ze_twin *twin)
{
    lock_take(&twin->all->lock);
    ze_kernel_handle_t instance = twin->idle.count ? twin->idle.at[--twin->idle.count] : NULL;
    lock_drop(&twin->all->lock);
    ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = TWIN_ENTRY};
    return instance || ASK_DRIVER(zeKernelCreate, twin->module, &desc, &instance) == ZE_RESULT_SUCCESS ? instance
                                                                                                       : NULL;
}

void ze_return_twin(struct ze_twin *twin, ze_kernel_handle_t instance)
{
    lock_take(&twin->all->lock);
    *ARRAY_NEXT(twin->idle) = instance;
    lock_drop(&twin->all->lock);
}

static ze_result_t pass(const struct kept *kept, ze_kernel_handle_t instance, struct watch *watch, uint32_t group[3])
{
    const uint32_t *numbers = kept->bytes;
    if (!kept->is_setting) {
        watch_see_argument(watch, kept, NULL);
        return ASK_DRIVER(zeKernelSetArgumentValue, instance, kept->key, kept->size, kept->bytes);
    }
    if (kept->key == ZE_KEPT_INDIRECT_ACCESS)
        return ASK_DRIVER(zeKernelSetIndirectAccess, instance, *numbers);
    for (int axis = 0; axis < 3; axis++)
        kept->key == ZE_KEPT_OFFSET ? (watch->global_offset[axis] = numbers[axis]) : (group[axis] = numbers[axis]);
    return ZE_RESULT_SUCCESS;
}

static bool pass_all(const struct object *kernel, ze_kernel_handle_t instance, struct watch *watch,
                     const ze_group_count_t *groups, uint32_t group[3])
{
    kept_list list = kernel_copy_kept(kernel);
    uint32_t passed = 0;
    bool is_taken = true;
    ARRAY_EACH (kept, list) {
        is_taken &= pass(kept, instance, watch, group) == ZE_RESULT_SUCCESS;
        passed += !kept->is_setting;
    }
    kept_list_free(&list);
    const uint64_t counts[] = {groups->groupCountX, groups->groupCountY, groups->groupCountZ},
                   *offset = watch->global_offset;
    for (int axis = 0; axis < 3; axis++) {
        watch->global_size[axis] = counts[axis] * group[axis];
        watch->dimensions = watch->global_size[axis] > 1 || !axis ? axis + 1U : watch->dimensions;
    }
    /* An instance may have another launch's offset, and a driver may lack the function. */
    bool has_offset =
        ASK_DRIVER(zeKernelSetGlobalOffsetExp, instance, offset[0], offset[1], offset[2]) == ZE_RESULT_SUCCESS;
    return is_taken && passed == watch->count && (has_offset || !(offset[0] | offset[1] | offset[2])) &&
           ASK_DRIVER(zeKernelSetGroupSize, instance, group[0], group[1], group[2]) == ZE_RESULT_SUCCESS;
}

static char *take_slot(struct ze_twins *twins)
{
    const ze_host_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    lock_take(&twins->lock);
    char *slot = twins->free_slots.count ? twins->free_slots.at[--twins->free_slots.count] : NULL;
    bool is_full = twins->watches.count >= MOST_STANDING_WATCHES;
    lock_drop(&twins->lock);
    void *block;
    if (slot || is_full ||
        ASK_DRIVER(zeMemAllocHost, twins->context, &desc, (size_t)SLOTS_IN_A_BLOCK * XS_FIRST_FREE_BYTE, XS_BLOCK_BYTES,
                   &block))
        return slot;
    slot = memset(block, 0, (size_t)SLOTS_IN_A_BLOCK * XS_FIRST_FREE_BYTE);
    lock_take(&twins->lock);
    *ARRAY_NEXT(twins->blocks) = slot;
    for (size_t i = 1; i < SLOTS_IN_A_BLOCK; i++)
        *ARRAY_NEXT(twins->free_slots) = slot + i * XS_FIRST_FREE_BYTE;
    lock_drop(&twins->lock);
    return slot;
}

/* Returns the watch that stands for this launch, or NULL. `fresh` is that, or is gone. */
static struct watch *standing_watch(struct ze_twins *twins, struct watch *fresh, const uint32_t group[3])
{
    uint64_t key = hash_bytes((uintptr_t)fresh->twin + fresh->origin.place.bits, group, 3 * sizeof *group);
    key = hash_bytes(hash_bytes(key, fresh->global_size, sizeof fresh->global_size), fresh->global_offset,
                     sizeof fresh->global_offset);
    for (const struct watched *argument = fresh->arguments; argument < fresh->arguments + fresh->count; argument++)
        key = hash_bytes(hash_word(key + (uintptr_t)argument->object.object), argument->words, sizeof argument->words);
    lock_take(&twins->lock);
    struct watch *known = map_find(&twins->watches, key);
    lock_drop(&twins->lock);
    if (known || !(fresh->results = (struct xs_report *)take_slot(twins))) {
        watch_discard(fresh);
        return known;
    }
    memcpy(fresh->results->group_size, group, sizeof fresh->results->group_size);
    watch_stand(fresh);
    lock_take(&twins->lock);
    map_add(&twins->watches, key, fresh);
    lock_drop(&twins->lock);
    return fresh;
}

static int set_argument(void *instance, uint32_t index, size_t size, const void *value)
{
    return (int)ASK_DRIVER(zeKernelSetArgumentValue, instance, index, size, value);
}

static const char *prepare(struct call *call, struct ze_twin *twin, ze_kernel_handle_t instance,
                           const ze_group_count_t *groups)
{
    struct watch *watch = watch_new(call->command, twin->all->reply, twin->description);
    uint32_t group[3] = {0};
    if (!pass_all(object_recall(call->command->kernel), instance, watch, groups, group)) {
        watch_discard(watch);
        return "its group size was not set, or its twin does not take its arguments";
    }
    if (!(watch = standing_watch(twin->all, watch, group)))
        return "its module has had too many different launches";
    return watch_pass_arguments(watch, watch->results, set_argument, instance) ? NULL
                                                                               : "its twin has too many arguments";
}

struct ze_twin *ze_take_twin(struct call *call, ze_kernel_handle_t *kernel, const ze_group_count_t *groups)
{
    const struct signature *signature = call->command && !call->refusal ? call->command->origin.signature : NULL;
    if (!signature || !kernel_is_wanted(signature->name))
        return NULL;
    if (!groups || LOAD(are_stopped)) {
        note_no_twin(signature, "its launch gets its sizes or arguments in another way than the plain one");
        return NULL;
    }
    struct ze_twin *twin = twin_of(signature);
    ze_kernel_handle_t instance = twin ? borrow(twin) : NULL;
    const char *why_not = instance ? prepare(call, twin, instance, groups) : "the driver has no room for its twin";
    if (!why_not) {
        *kernel = instance;
        return twin;
    }
    if (instance)
        ze_return_twin(twin, instance);
    if (twin)
        note_no_twin(signature, why_not);
    return NULL;
}
