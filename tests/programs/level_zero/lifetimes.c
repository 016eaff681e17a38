/* Objects, memory, and the ways to reach the loader. */
#include "scenario.h"

#include <level_zero/ze_ddi.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static ze_context_handle_t own_context(void)
{
    ze_context_handle_t context;
    CK(zeContextCreate(driver, &(ze_context_desc_t){.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));
    return context;
}

SCENARIO(leak_fence)
{
    ze_fence_handle_t fence = own_fence(queue); /* leak_fence */
    if (!bug)
        CK(zeFenceDestroy(fence));
}

/* A runtime in small: each part of a graph counts as a holder of the pool, and the pool as one of the context. */
struct graph {
    ze_context_handle_t context;
    ze_event_pool_handle_t pool;
    unsigned parts;
};

static void end_part(struct graph *graph, list_t list)
{
    CK(zeCommandListDestroy(list));
    if (--graph->parts)
        return;
    CK(zeEventPoolDestroy(graph->pool));
    CK(zeContextDestroy(graph->context));
}

SCENARIO(graph_with_host_task)
{
    struct graph graph = {own_context(), NULL, 2};
    graph.pool = own_pool(graph.context, 0, NULL);
    event_t filled = own_event(graph.pool), copied = own_event(graph.pool);
    unsigned char *in = new_block(&(env){.ctx = graph.context}), *out = new_block(&(env){.ctx = graph.context});
    list_t before, after;
    CK(zeCommandListCreateImmediate(graph.context, e.dev, &async_queue, &before));
    CK(fill(before, in, NULL, filled));
    wait_for(filled);
    in[0]++;                                                                      /* the host task */
    CK(zeCommandListCreateImmediate(graph.context, e.dev, &async_queue, &after)); /* graph_with_host_task */
    CK(copy(after, out, in, NULL, copied));
    wait_for(copied);
    EXPECT(out[0] == 2);
    CK(zeMemFree(graph.context, in) | zeMemFree(graph.context, out));
    CK(zeEventDestroy(filled) | zeEventDestroy(copied));
    end_part(&graph, before);
    if (!bug)
        end_part(&graph, after);
}

SCENARIO(dead_list)
{
    list_t list = own_regular(0);
    if (bug)
        CK(zeCommandListDestroy(list));
    REFUSED(fill(list, a, NULL, NULL)); /* dead_list */
    if (!bug)
        CK(zeCommandListDestroy(list));
}

SCENARIO(pool_before_its_event)
{
    ze_event_pool_handle_t parent = own_pool(e.ctx, 0, NULL);
    event_t event = own_event(parent);
    if (bug)
        CK(zeEventPoolDestroy(parent)); /* pool_before_its_event */
    REFUSED(zeEventDestroy(event));
    if (!bug)
        CK(zeEventPoolDestroy(parent));
}

SCENARIO(context_before_its_list)
{
    ze_context_handle_t context = own_context();
    list_t list;
    CK(zeCommandListCreateImmediate(context, e.dev, &async_queue, &list));
    if (bug)
        CK(zeContextDestroy(context)); /* context_before_its_list */
    REFUSED(zeCommandListDestroy(list));
    if (!bug)
        CK(zeContextDestroy(context));
}

SCENARIO(dead_memory_in_recorded_list)
{
    unsigned char *block = own_device_block(e.ctx);
    list_t list = regular(0);
    CK(fill(list, block, NULL, NULL)); /* dead_memory_in_recorded_list */
    run(list);
    if (bug)
        CK(zeMemFree(e.ctx, block));
    REFUSED(execute(list, NULL));
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    if (!bug)
        CK(zeMemFree(e.ctx, block));
}

SCENARIO(dead_event_in_recorded_list)
{
    event_t event = own_event(pool);
    list_t list = regular(0);
    CK(fill(list, a, NULL, event));
    run(list);
    CK(zeEventDestroy(event));
    if (!bug) {
        CK(zeCommandListReset(list));
        CK(zeCommandListClose(list));
    }
    REFUSED(execute(list, NULL)); /* dead_event_in_recorded_list */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

SCENARIO(destroy_twice)
{
    event_t event = own_event(pool);
    if (bug)
        CK(zeEventDestroy(event));
    REFUSED(zeEventDestroy(event)); /* destroy_twice */
}

SCENARIO(free_interior_pointer)
{
    unsigned char *block = own_device_block(e.ctx);
    if (bug)
        REFUSED(zeMemFree(e.ctx, block + 8)); /* free_interior_pointer */
    CK(zeMemFree(e.ctx, block));
}

SCENARIO(memory_of_another_context)
{
    ze_context_handle_t other = own_context();
    unsigned char *block = own_device_block(other);
    if (bug)
        CK(copy(e.list, a, block, NULL, NULL)); /* memory_of_another_context */
    else
        CK(zeCommandListAppendMemoryCopyFromContext(e.list, a, other, block, BYTES, NULL, 0, NULL));
    finish(e.list);
    CK(zeMemFree(other, block));
    CK(zeContextDestroy(other));
}

SCENARIO(range_leaves_allocation)
{
    (void)fill(regular(0), a + bug, NULL, NULL); /* range_leaves_allocation */
}

SCENARIO(free_while_pending)
{
    unsigned char *block = own_device_block(e.ctx);
    const ze_memory_free_ext_desc_t blocking = {ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC, NULL,
                                                ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE};
    CK(fill(e.list, block, NULL, NULL));
    CK(bug ? zeMemFree(e.ctx, block) : zeMemFreeExt(e.ctx, &blocking, block)); /* free_while_pending */
    finish(e.list);
}

SCENARIO(free_source_of_recorded_copy)
{
    void *source = calloc(1, BYTES);
    list_t list = regular(0);
    CK(copy(list, a, source, NULL, NULL));
    CK(zeCommandListClose(list));
    CK(execute(list, NULL));
    if (!bug)
        CK(zeCommandQueueSynchronize(queue, FOREVER));
    free(source); /* free_source_of_recorded_copy */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

SCENARIO(destroy_busy_immediate_list)
{
    list_t list = own_immediate(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, 0);
    event_t done = new_event();
    CK(fill(list, a, NULL, done));
    if (!bug)
        wait_for(done);
    CK(zeCommandListDestroy(list)); /* destroy_busy_immediate_list */
    wait_for(done);
}

/* The event of its last command is enough: no fence is needed. */
SCENARIO(reset_executing_list)
{
    list_t list = regular(0);
    event_t done = new_event();
    CK(fill(list, a, NULL, done));
    CK(zeCommandListClose(list));
    CK(execute(list, NULL));
    if (!bug)
        wait_for(done);
    CK(zeCommandListReset(list)); /* reset_executing_list */
    wait_for(done);
}

SCENARIO(destroy_event_that_will_be_signalled)
{
    event_t event = own_event(pool);
    CK(fill(e.list, a, NULL, event));
    if (!bug)
        wait_for(event);
    CK(zeEventDestroy(event)); /* destroy_event_that_will_be_signalled */
    finish(e.list);
}

SCENARIO(reset_event_that_will_be_signalled)
{
    event_t event = new_event();
    CK(fill(e.list, a, NULL, event));
    if (!bug)
        wait_for(event);
    CK(zeEventHostReset(event)); /* reset_event_that_will_be_signalled */
    finish(e.list);
}

struct appender {
    list_t list;
    event_t started, gate;
};

/* A synchronous list keeps this thread inside its second append until the gate opens. */
static void *append_and_stay(void *argument)
{
    struct appender *appender = argument;
    CK(zeCommandListAppendSignalEvent(appender->list, appender->started));
    CK(fill(appender->list, a, appender->gate, NULL));
    return NULL;
}

SCENARIO(append_from_two_threads)
{
    struct appender other = {own_immediate(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS, 0), new_event(), new_event()};
    pthread_t thread;
    pthread_create(&thread, NULL, append_and_stay, &other);
    wait_for(other.started);
    for (int i = 0; i < 100; i++) { /* The driver rejects these at once, where a good append would block. */
        (void)zeCommandListAppendMemoryPrefetch(bug ? other.list : e.list, NULL, 0); /* append_from_two_threads */
        usleep(2000);
    }
    CK(zeEventHostSignal(other.gate));
    pthread_join(thread, NULL);
    CK(zeCommandListDestroy(other.list));
}

SCENARIO(call_in_forked_child)
{
    if (!fork())
        _exit(bug && zeContextGetStatus(e.ctx)); /* call_in_forked_child */
    wait(NULL);
}

SCENARIO(failed_call)
{
    event_t event = new_event();
    EXPECT(zeEventQueryStatus(event) == ZE_RESULT_NOT_READY);
    REFUSED(zeCommandListAppendMemoryCopy(e.list, bug ? NULL : a, b, BYTES, NULL, 0, NULL)); /* failed_call */
    finish(e.list);
}

SCENARIO(read_blank_device_memory)
{
    unsigned char *block = own_device_block(e.ctx);
    list_t list = regular(LIST_IN_ORDER);
    CK(fill(list, bug ? a : block, NULL, NULL));
    CK(copy(list, b, block, NULL, NULL)); /* read_blank_device_memory */
    run(list);
    CK(zeMemFree(e.ctx, block));
}

SCENARIO(through_dlsym)
{
    void *loader = dlopen("libze_loader.so.1", RTLD_NOW);
    __typeof__(zeMemAllocHost) *allocate = dlsym(loader, "zeMemAllocHost");
    void *block;
    CK(allocate(e.ctx, &host_memory, BYTES, 64, &block)); /* through_dlsym */
    if (!bug)
        CK(zeMemFree(e.ctx, block));
}

SCENARIO(through_table)
{
    struct {
        ze_mem_dditable_t table;
        void *newer[32];
    } room = {0};
    CK(zeGetMemProcAddrTable(ZE_API_VERSION_CURRENT, &room.table));
    EXPECT(room.newer[31] == NULL);
    void *block;
    CK(room.table.pfnAllocHost(e.ctx, &host_memory, BYTES, 64, &block)); /* through_table */
    if (!bug)
        CK(room.table.pfnFree(e.ctx, block));
}

SCENARIO(through_extension_address)
{
    ze_result_t (*create)(ze_context_handle_t, ze_device_handle_t, const void *, event_t *);
    CK(zeDriverGetExtensionFunctionAddress(driver, "zexCounterBasedEventCreate2", (void **)&create));
    event_t event;
    CK(create(e.ctx, e.dev, &(ze_event_desc_t){0}, &event)); /* through_extension_address */
    if (!bug)
        CK(zeEventDestroy(event));
}

SCENARIO(unknown_structure)
{
    ze_base_desc_t unknown = {.stype = 0x7abcde};
    const ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .pNext = &unknown};
    list_t list;
    CK(zeCommandListCreate(e.ctx, e.dev, &desc, &list));
    CK(fill(list, a, NULL, NULL));
    run(list);
    EXPECT(a[0] == 1);
    CK(zeCommandListDestroy(list));
}

SCENARIO(newer_version)
{
    void *table[64] = {0};
    printf("%#x\n", zeGetFenceProcAddrTable(ZE_MAKE_VERSION(1, 99), (ze_fence_dditable_t *)table));
    printf("%d\n", table[0] != NULL);
}

/* The driver's function waits for a list, which we cannot know. */
SCENARIO(unknown_function)
{
    ze_result_t (*wait_for_list)(list_t, uint64_t);
    CK(zeDriverGetExtensionFunctionAddress(driver, "zexTestDriverWaitForList", (void **)&wait_for_list));
    CK(fill(e.list, a, NULL, NULL));
    CK(wait_for_list(e.list, FOREVER));
    list_t other = immediate(0);
    CK(copy(other, b, a, NULL, NULL));
    finish(other);
    EXPECT(b[0] == 1);
}

SCENARIO(garbage)
{
    void *nowhere = (void *)16;
    event_t event = new_event();
    printf("%#x\n", zeCommandListAppendMemoryCopy(NULL, a, b, BYTES, NULL, 0, NULL));
    printf("%#x\n", zeCommandListAppendMemoryCopy(e.list, a, b, BYTES, event, 3, NULL));
    printf("%#x\n", zeCommandListAppendMemoryCopyRegion(e.list, a, NULL, 0, 0, b, NULL, 0, 0, NULL, 0, NULL));
    printf("%#x\n", zeCommandListAppendMemoryCopy(e.list, nowhere, nowhere, 0, NULL, 0, NULL));
    printf("%#x\n", zeCommandQueueExecuteCommandLists(queue, 2, NULL, NULL));
    printf("%#x\n", zeCommandListCreate(e.ctx, e.dev, NULL, NULL));
    printf("%#x\n", zeEventHostSynchronize(NULL, FOREVER));
    printf("%#x\n", zeEventDestroy(NULL));
    printf("%#x\n", zeMemFreeExt(e.ctx, NULL, a));
    /* The append that failed has not used up its event. */
    list_t other = immediate(0);
    CK(fill(e.list, a, NULL, event));
    CK(copy(other, b, a, event, NULL));
    finish(other);
    finish(e.list);
}
