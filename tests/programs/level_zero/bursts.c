/* Random work, mostly plain and on one in-order list, with faults of many kinds. SEED in the environment picks it.
 * Calls fail or time out, and another thread takes steps during them. Each step has a stack of its own. */
#include "idle.h"

enum { ROUNDS = 16, STEPS = 48, LISTS = 3, BLOCKS = 3, EVENTS = 6 };

static list_t lists[LISTS], recorded;
static unsigned char *blocks[BLOCKS];
static event_t events[EVENTS];
static bool is_signalled[EVENTS];
static unsigned seed, usual_list, steps_taken;
static bool is_in_call;
static _Thread_local ze_result_t failure; /* that the call under way may end with */
static volatile int keeps_frames;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

static bool one_in(unsigned count)
{
    return below(count) == 0;
}

static list_t new_list(unsigned index)
{
    return own_immediate(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, index < LISTS - 1 ? QUEUE_IN_ORDER : 0);
}

static void append(list_t list)
{
    unsigned char *from = blocks[below(BLOCKS)], *to = blocks[below(BLOCKS)];
    const unsigned signal = below(EVENTS), first = below(EVENTS), size = 1 + below(BYTES / 2);
    event_t waits[EVENTS], done = (!is_signalled[signal] && one_in(2)) || one_in(40) ? events[signal] : NULL;
    uint32_t count = 0;
    for (unsigned i = first; i < EVENTS && one_in(2); i++)
        if (is_signalled[i])
            waits[count++] = events[i];
    ze_result_t status;
    failure = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    if (one_in(3)) {
        CK(zeKernelSetArgumentValue(kernel, 0, sizeof from, &from));
        CK(zeKernelSetArgumentValue(kernel, 1, sizeof to, &to));
        status = zeCommandListAppendLaunchKernel(list, kernel, &one_group, done, count, waits);
    } else if (one_in(2)) {
        status = zeCommandListAppendMemoryFill(list, to + below(BYTES / 2), "x", 1, size, done, count, waits);
    } else if (one_in(4)) {
        status = zeCommandListAppendBarrier(list, done, count, waits);
    } else {
        status = zeCommandListAppendMemoryCopy(list, one_in(6) ? a : to, from, size, done, count, waits);
    }
    is_signalled[signal] |= done && status == ZE_RESULT_SUCCESS;
}

static void wait_on_host(list_t list, unsigned event)
{
    const uint64_t timeout = one_in(3) ? 1 : FOREVER;
    failure = timeout == FOREVER ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
    if (is_signalled[event] && !one_in(4))
        zeEventHostSynchronize(events[event], timeout);
    else
        NEWER(zeCommandListHostSynchronize, list, timeout);
}

static void replace_something(unsigned list, unsigned event)
{
    unsigned char **block = &blocks[below(BLOCKS)];
    switch (below(5)) {
    case 0:
        CK(zeMemFree(e.ctx, *block));
        *block = own_device_block(e.ctx);
        break;
    case 1:
        CK(zeCommandListDestroy(lists[list]));
        lists[list] = new_list(list);
        break;
    case 2:
        close_kernel();
        open_kernel("twice");
        break;
    case 3:
        CK(zeEventDestroy(events[event]));
        events[event] = own_event(pool);
        is_signalled[event] = false;
        break;
    default:
        CK(one_in(2) ? zeEventHostReset(events[event]) : zeCommandListAppendEventReset(lists[list], events[event]));
        is_signalled[event] = false;
    }
}

static void step(void)
{
    if (one_in(12))
        usual_list = below(LISTS - 1);
    const unsigned choice = below(100), list = one_in(12) ? below(LISTS) : usual_list, event = below(EVENTS);
    if (choice < 66)
        append(lists[list]);
    else if (choice < 88)
        wait_on_host(lists[list], event);
    else if (choice < 90)
        CK(NEWER(zeCommandListImmediateAppendCommandListsExp, lists[list], 1, &recorded, NULL, 0, NULL));
    else if (!is_in_call)
        replace_something(list, event);
}

/* The frames spell a number in base 2. */
static void step_under(unsigned number);

static __attribute__((noinline)) void digit_zero(unsigned rest)
{
    step_under(rest);
    keeps_frames--;
}

static __attribute__((noinline)) void digit_one(unsigned rest)
{
    step_under(rest);
    keeps_frames++;
}

static void step_under(unsigned number)
{
    !number ? step() : number % 2 ? digit_one(number / 2) : digit_zero(number / 2);
}

static sem_t may_step, has_stepped;
static bool is_beside_append;

/* Threads must not append to one list at once, so an append has only waits beside it. */
static void *step_during_calls(void *unused)
{
    while (sem_wait(&may_step) == 0 && is_in_call) {
        do
            is_beside_append ? wait_on_host(lists[usual_list], below(EVENTS)) : step_under(++steps_taken);
        while (one_in(2));
        sem_post(&has_stepped);
    }
    return unused;
}

static int outcome(void)
{
    const bool is_append = failure == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    if (!is_in_call && one_in(is_append ? 10 : 3)) {
        is_in_call = true, is_beside_append = is_append;
        CK(sem_post(&may_step));
        CK(sem_wait(&has_stepped));
        is_in_call = false;
    }
    return one_in(is_append ? 16 : 2) ? failure : ZE_RESULT_SUCCESS;
}

static void take_round(void)
{
    unsigned char *fixed_block = own_device_block(e.ctx);
    CK(fill(recorded = own_regular(LIST_IN_ORDER), fixed_block, NULL, NULL));
    CK(zeCommandListClose(recorded));
    for (unsigned i = 0; i < LISTS; i++)
        lists[i] = new_list(i);
    for (unsigned i = 0; i < BLOCKS; i++)
        blocks[i] = own_device_block(e.ctx);
    for (unsigned i = 0; i < EVENTS; i++)
        events[i] = own_event(pool), is_signalled[i] = false;
    idle_loader_outcome = outcome;
    for (unsigned i = 0; i < STEPS; i++)
        step_under(++steps_taken);
    idle_loader_outcome = NULL;
    for (unsigned i = 0; i < LISTS; i++) {
        CK(NEWER(zeCommandListHostSynchronize, lists[i], FOREVER));
        CK(zeCommandListDestroy(lists[i]));
    }
    for (unsigned i = 0; i < BLOCKS; i++)
        CK(zeMemFree(e.ctx, blocks[i]));
    for (unsigned i = 0; i < EVENTS; i++)
        CK(zeEventDestroy(events[i]));
    CK(zeCommandListDestroy(recorded));
    CK(zeMemFree(e.ctx, fixed_block));
}

SCENARIO(random_bursts)
{
    pthread_t thread;
    const char *chosen = getenv("SEED");
    seed = chosen ? strtoul(chosen, NULL, 10) : 0;
    CK(sem_init(&may_step, 0, 0) | sem_init(&has_stepped, 0, 0));
    CK(pthread_create(&thread, NULL, step_during_calls, NULL));
    open_kernel("twice");
    for (unsigned round = 0; round < ROUNDS; round++)
        take_round();
    close_kernel();
    CK(sem_post(&may_step));
    CK(pthread_join(thread, NULL));
    printf("%u steps\n", steps_taken);
}
