/* Shared set-up for the Level Zero cases. They launch no kernel, so any driver runs them.
 * Exit status: 0 all fine, 1 wrong result, 2 an API call failed. */
#ifndef ZE_CASE_H
#define ZE_CASE_H
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 1024 };
static int case_status; /* main returns this */

#define TRY(call) \
    ((call) == ZE_RESULT_SUCCESS ? 0 : (fprintf(stderr, "%d: %s failed\n", __LINE__, #call), case_status = 2))
#define CK(call)       \
    do {               \
        if (TRY(call)) \
            exit(2);   \
    } while (0)
#define EXPECT(cond)                                                          \
    do {                                                                      \
        if (!(cond))                                                          \
            fprintf(stderr, "%d: wrong result\n", __LINE__), case_status = 1; \
    } while (0)

static inline int is_bug(int argc, char **argv)
{
    return argc == 2 && !strcmp(argv[1], "bug");
}

typedef struct {
    ze_device_handle_t dev;
    ze_context_handle_t ctx;
    ze_command_list_handle_t list;
} env;

static const ze_command_queue_desc_t async_queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                                    .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
static const ze_host_mem_alloc_desc_t host_memory = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

/* A fresh context with one asynchronous immediate command list. */
static inline env env_open(void)
{
    env e;
    uint32_t one = 1;
    ze_driver_handle_t driver;
    ze_context_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    CK(zeInit(0));
    CK(zeDriverGet(&one, &driver));
    CK(zeDeviceGet(driver, &one, &e.dev));
    CK(zeContextCreate(driver, &desc, &e.ctx));
    CK(zeCommandListCreateImmediate(e.ctx, e.dev, &async_queue, &e.list));
    return e;
}
static inline void env_close(env *e)
{
    CK(zeCommandListDestroy(e->list));
    CK(zeContextDestroy(e->ctx));
}

static inline unsigned char *new_block(const env *e)
{
    void *p;
    CK(zeMemAllocHost(e->ctx, &host_memory, BYTES, 64, &p));
    return memset(p, 0, BYTES);
}

/* An event in a pool of its own. */
typedef struct {
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
} flag;

static inline flag new_flag(const env *e)
{
    flag f;
    ze_event_pool_desc_t pool = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = 1};
    ze_event_desc_t event = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = ZE_EVENT_SCOPE_FLAG_HOST, .wait = ZE_EVENT_SCOPE_FLAG_HOST};
    CK(zeEventPoolCreate(e->ctx, &pool, 0, NULL, &f.pool));
    CK(zeEventCreate(f.pool, &event, &f.event));
    return f;
}
static inline void await(flag f)
{
    CK(zeEventHostSynchronize(f.event, UINT64_MAX));
}
static inline void drop(flag f)
{
    CK(zeEventDestroy(f.event));
    CK(zeEventPoolDestroy(f.pool));
}
#endif
