/* Drivers, devices and contexts. The first two have no lifetime. */
#include "interpose/level_zero/level_zero.h"

static struct object *create_context(struct call *call, ze_context_handle_t handle, const void *driver)
{
    struct object *context = on_create(call, &ze_contexts, handle, NULL, 0);
    if (context)
        on_context(context, driver);
    return context;
}

struct contexts {
    struct object_ref *items;
    uint32_t count, capacity;
};

static void collect_context(struct object *object, void *argument)
{
    struct contexts *contexts = argument;
    if (!object || object->type != &ze_contexts)
        return;
    contexts->items = arena_grow(contexts->items, sizeof *contexts->items, contexts->count, &contexts->capacity);
    contexts->items[contexts->count++] = object_ref(object);
}

/* Each driver has one. The program does not hold them, so a search of its objects passes them by. */
static FORK_RESET struct {
    struct lock lock;
    struct contexts contexts;
} defaults;

static void borrow_context(struct call *call, ze_context_handle_t handle, const void *driver)
{
    lock_take(&defaults.lock);
    if (handle && !live_object(call, &ze_contexts, handle)) {
        struct object *context = create_context(call, handle, driver);
        object_borrow(context);
        collect_context(context, &defaults.contexts);
    }
    lock_drop(&defaults.lock);
}

/* Commands do not know their device, so a wait for one device counts for all. */
static void all_are_idle(void)
{
    struct contexts contexts = {0};
    object_each_held(collect_context, &contexts);
    lock_take(&defaults.lock);
    for (uint32_t i = 0; i < defaults.contexts.count; i++)
        collect_context(object_if_alive(defaults.contexts.items[i]), &contexts);
    lock_drop(&defaults.lock);
    for (uint32_t i = 0; i < contexts.count; i++)
        on_context_idle(object_if_alive(contexts.items[i]));
    arena_free(contexts.items, contexts.capacity * sizeof *contexts.items);
}

#define DEFAULT_CONTEXT_BODY(name, driver, ...)          \
    {                                                    \
        DECLARE_CALL(name);                              \
        if (!IS_CHECKED(level_zero, name))               \
            return real(__VA_ARGS__);                    \
        call_forward(&call);                             \
        ze_context_handle_t context = real(__VA_ARGS__); \
        call_returned(&call);                            \
        borrow_context(&call, context, driver);          \
        call_end(&call, true, 0);                        \
        return context;                                  \
    }

#define STARTS BEFORE_CALL(ze_note_unknown_imports())
#define CREATES_CONTEXT DESCRIBED_BY(desc), ON_SUCCESS(create_context(&call, *phContext, hDriver))

/* clang-format off */
#define DRIVER (ze_driver_handle_t) hDriver
ZE_CALL(EXPORT, zeInit, ((ze_init_flags_t) flags), STARTS)
ZE_CALL(NEWER, zeInitDrivers, ((uint32_t *) pCount, (ze_driver_handle_t *) phDrivers, (void *) desc), STARTS)

/* The loader starts drivers inside these, so what happens there must be known as the driver's doing. */
ZE_CALL(EXPORT, zeDriverGet, ((uint32_t *) pCount, (ze_driver_handle_t *) phDrivers), NO_ROLES)
ZE_CALL(EXPORT, zeDeviceGet, (DRIVER, (uint32_t *) pCount, (ze_device_handle_t *) phDevices), NO_ROLES)

ZE_CALL(NEWER, zeDeviceSynchronize, ((ze_device_handle_t) hDevice), ON_SUCCESS(all_are_idle()))

WRAPPER(level_zero, NEWER, ze_context_handle_t, zeDriverGetDefaultContext, ((ze_driver_handle_t) hDriver))
DEFAULT_CONTEXT_BODY(zeDriverGetDefaultContext, hDriver, hDriver)
static ze_context_handle_t wrap_zerGetDefaultContext(void);
DEFINE_ENTRY(level_zero, zerGetDefaultContext, wrap_zerGetDefaultContext, true);
NEWER_DECLARATION(zerGetDefaultContext)
static ze_context_handle_t wrap_zerGetDefaultContext(void)
DEFAULT_CONTEXT_BODY(zerGetDefaultContext, NULL, )

ZE_CALL(EXPORT, zeContextCreate, (DRIVER, (const ze_context_desc_t *) desc, (ze_context_handle_t *) phContext),
        CREATES_CONTEXT)
ZE_CALL(EXPORT, zeContextCreateEx,
        (DRIVER, (const ze_context_desc_t *) desc, (uint32_t) numDevices, (ze_device_handle_t *) phDevices,
         (ze_context_handle_t *) phContext),
        CREATES_CONTEXT)
ZE_CALL(EXPORT, zeContextDestroy, ((ze_context_handle_t) hContext),
        BEFORE_CALL(on_context_idle(OBJECT(ze_contexts, hContext))), DESTROYS(ze_contexts, hContext))
ZE_CALL(EXPORT, zeContextGetStatus, ((ze_context_handle_t) hContext), IN_CONTEXT)
/* It makes other devices' writes visible, and waits for no command. */
ZE_CALL(EXPORT, zeContextSystemBarrier, (CONTEXT, DEVICE), IN_CONTEXT)
    /* clang-format on */

    ZE_NEEDS_NO_CHECK(zeDriverGetApiVersion);
ZE_NEEDS_NO_CHECK(zeDriverGetProperties);
ZE_NEEDS_NO_CHECK(zeDriverGetIpcProperties);
ZE_NEEDS_NO_CHECK(zeDriverGetExtensionProperties);
ZE_NEEDS_NO_CHECK(zeDriverGetLastErrorDescription);
ZE_NEEDS_NO_CHECK(zeDeviceGetRootDevice);
ZE_NEEDS_NO_CHECK(zeDeviceGetSubDevices);
ZE_NEEDS_NO_CHECK(zeDeviceGetProperties);
ZE_NEEDS_NO_CHECK(zeDeviceGetComputeProperties);
ZE_NEEDS_NO_CHECK(zeDeviceGetModuleProperties);
ZE_NEEDS_NO_CHECK(zeDeviceGetCommandQueueGroupProperties);
ZE_NEEDS_NO_CHECK(zeDeviceGetMemoryProperties);
ZE_NEEDS_NO_CHECK(zeDeviceGetMemoryAccessProperties);
ZE_NEEDS_NO_CHECK(zeDeviceGetCacheProperties);
ZE_NEEDS_NO_CHECK(zeDeviceGetImageProperties);
ZE_NEEDS_NO_CHECK(zeDeviceGetExternalMemoryProperties);
ZE_NEEDS_NO_CHECK(zeDeviceGetP2PProperties);
ZE_NEEDS_NO_CHECK(zeDeviceCanAccessPeer);
ZE_NEEDS_NO_CHECK(zeDeviceGetStatus);
ZE_NEEDS_NO_CHECK(zeDeviceGetGlobalTimestamps);
ZE_NEEDS_NO_CHECK(zeDeviceGetAggregatedCopyOffloadIncrementValue);
ZE_NEEDS_NO_CHECK(zeDeviceGetCounterBasedEventMaxValue);
ZE_NEEDS_NO_CHECK(zeDeviceGetRuntimeRequirements);
ZE_NEEDS_NO_CHECK(zeDeviceGetRuntimeRequirementsKey);
ZE_NEEDS_NO_CHECK(zeDeviceValidateRuntimeRequirements);
ZE_NEEDS_NO_CHECK(zeDeviceReserveCacheExt);
ZE_NEEDS_NO_CHECK(zeDeviceSetCacheAdviceExt);
ZE_NEEDS_NO_CHECK(zeDevicePciGetPropertiesExt);
ZE_NEEDS_NO_CHECK(zeFabricVertexGetExp);
ZE_NEEDS_NO_CHECK(zeFabricVertexGetSubVerticesExp);
ZE_NEEDS_NO_CHECK(zeFabricVertexGetPropertiesExp);
ZE_NEEDS_NO_CHECK(zeFabricVertexGetDeviceExp);
ZE_NEEDS_NO_CHECK(zeDeviceGetFabricVertexExp);
ZE_NEEDS_NO_CHECK(zeFabricEdgeGetExp);
ZE_NEEDS_NO_CHECK(zeFabricEdgeGetVerticesExp);
ZE_NEEDS_NO_CHECK(zeFabricEdgeGetPropertiesExp);
ZE_NEEDS_NO_CHECK(zeDriverRTASFormatCompatibilityCheckExp);
ZE_NEEDS_NO_CHECK(zeDriverRTASFormatCompatibilityCheckExt);
ZE_NEEDS_NO_CHECK(zeDeviceGetVectorWidthPropertiesExt);
ZE_NEEDS_NO_CHECK(zeDeviceGetCompilerInfo);
ZE_NEEDS_NO_CHECK(zeLoaderInit);
ZE_NEEDS_NO_CHECK(zeLoaderGetTracingHandle);
ZE_NEEDS_NO_CHECK(zeIntelGetDriverVersionString);
ZE_NEEDS_NO_CHECK(zeDeviceGetPriorityLevels);
ZE_NEEDS_NO_CHECK(zexDeviceGetAggregatedCopyOffloadIncrementValue);

/* Builders for ray tracing work on the host. Their handles are not followed. */
ZE_NEEDS_NO_CHECK(zeRTASBuilderCreateExp);
ZE_NEEDS_NO_CHECK(zeRTASBuilderGetBuildPropertiesExp);
ZE_NEEDS_NO_CHECK(zeRTASBuilderBuildExp);
ZE_NEEDS_NO_CHECK(zeRTASBuilderDestroyExp);
ZE_NEEDS_NO_CHECK(zeRTASParallelOperationCreateExp);
ZE_NEEDS_NO_CHECK(zeRTASParallelOperationGetPropertiesExp);
ZE_NEEDS_NO_CHECK(zeRTASParallelOperationJoinExp);
ZE_NEEDS_NO_CHECK(zeRTASParallelOperationDestroyExp);
ZE_NEEDS_NO_CHECK(zeRTASBuilderCreateExt);
ZE_NEEDS_NO_CHECK(zeRTASBuilderGetBuildPropertiesExt);
ZE_NEEDS_NO_CHECK(zeRTASBuilderBuildExt);
ZE_NEEDS_NO_CHECK(zeRTASBuilderDestroyExt);
ZE_NEEDS_NO_CHECK(zeRTASParallelOperationCreateExt);
ZE_NEEDS_NO_CHECK(zeRTASParallelOperationGetPropertiesExt);
ZE_NEEDS_NO_CHECK(zeRTASParallelOperationJoinExt);
ZE_NEEDS_NO_CHECK(zeRTASParallelOperationDestroyExt);
