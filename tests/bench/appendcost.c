/* appendcost MODE ITERATIONS - cost of appending one copy between device allocations to a Level Zero list.
 * "append" records into a regular list, and "immediate" submits to an in-order immediate one. The time includes the
 * reset or the wait after each batch. The last line is wall-clock ns per append; the one before is process CPU ns. */
#include "tests/cases/ze_case.h"

#include <time.h>

enum { BATCH = 64, COPIED_BYTES = 8, QUEUE_IN_ORDER = 1 << 1 };

static ze_command_list_handle_t list;
static void *from, *to;
static flag done;

static void run(long n, int is_immediate)
{
    for (long i = 1; i <= n; i++) {
        CK(zeCommandListAppendMemoryCopy(list, to, from, COPIED_BYTES, NULL, 0, NULL));
        if (i % BATCH && i != n)
            continue;
        if (is_immediate) {
            CK(zeCommandListAppendBarrier(list, done.event, 0, NULL));
            await(done);
            CK(zeEventHostReset(done.event));
        } else {
            CK(zeCommandListReset(list));
        }
    }
}

static double now(clockid_t clock)
{
    struct timespec t;
    clock_gettime(clock, &t);
    return (double)t.tv_sec * 1e9 + (double)t.tv_nsec;
}

int main(int argc, char **argv)
{
    long n = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    int is_immediate = n > 0 && !strcmp(argv[1], "immediate");
    if (n <= 0 || (!is_immediate && strcmp(argv[1], "append") != 0)) {
        fputs("usage: appendcost append|immediate N\n", stderr);
        return 2;
    }
    env e = env_open();
    const ze_device_mem_alloc_desc_t memory = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    const ze_command_list_desc_t regular = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ze_command_queue_desc_t in_order = async_queue;
    in_order.flags = QUEUE_IN_ORDER;
    CK(zeMemAllocDevice(e.ctx, &memory, BYTES, 64, e.dev, &from));
    CK(zeMemAllocDevice(e.ctx, &memory, BYTES, 64, e.dev, &to));
    CK(is_immediate ? zeCommandListCreateImmediate(e.ctx, e.dev, &in_order, &list)
                    : zeCommandListCreate(e.ctx, e.dev, &regular, &list));
    done = new_flag(&e);

    run(2L * BATCH, is_immediate); /* warm up */
    double wall = now(CLOCK_MONOTONIC), cpu = now(CLOCK_PROCESS_CPUTIME_ID);
    run(n, is_immediate);
    cpu = now(CLOCK_PROCESS_CPUTIME_ID) - cpu;
    wall = now(CLOCK_MONOTONIC) - wall;

    drop(done);
    CK(zeCommandListDestroy(list));
    CK(zeMemFree(e.ctx, from) | zeMemFree(e.ctx, to));
    env_close(&e);
    printf("cpu %.1f\n%.1f\n", cpu / (double)n, wall / (double)n);
    return 0;
}
