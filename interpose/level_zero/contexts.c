/* Drivers, devices and contexts. The first two have no lifetime. */
#include "interpose/level_zero/level_zero.h"
#include "interpose/system/drivers.h"

static struct object *create_context(struct call *call, ze_context_handle_t handle, const void *driver)
{
    struct object *context = on_create(call, &ze_contexts, handle, NULL, 0);
    if (context)
        on_context(context, driver);
    drivers_unhook();
    return context;
}

struct contexts {
    ARRAY(struct object_ref) all;
};

static void collect_context(struct object *object, void *argument)
{
    struct contexts *contexts = argument;
    if (object && object->type == &ze_contexts)
        *ARRAY_NEXT(contexts->all) = object_ref(object);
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
    ARRAY_EACH (context, defaults.contexts.all)
        collect_context(object_if_alive(*context), &contexts);
    lock_drop(&defaults.lock);
    ARRAY_EACH (context, contexts.all)
        on_context_idle(object_if_alive(*context));
    ARRAY_FREE(contexts.all);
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
ZE_NEEDS_NO_CHECK(zeDeviceGetVectorWidthPropertiesExt);
ZE_NEEDS_NO_CHECK(zeDeviceGetCompilerInfo);
ZE_NEEDS_NO_CHECK(zeLoaderInit);
ZE_NEEDS_NO_CHECK(zeLoaderGetTracingHandle);
ZE_NEEDS_NO_CHECK(zeIntelGetDriverVersionString);
ZE_NEEDS_NO_CHECK(zeDeviceGetPriorityLevels);
ZE_NEEDS_NO_CHECK(zexDeviceGetAggregatedCopyOffloadIncrementValue);

#define RAY_TRACING(suffix) \
    ZE_CALL(NEWER, zeRTASBuilderCreate##suffix, (DRIVER, (const void *) pDescriptor, (void **) phBuilder), \
            ON_SUCCESS(note_unchecked(call_place(&call), NOWHERE, "%s makes a builder for ray tracing: its handles " \
                                      "and the memory that it uses went unchecked", call.function))) \
    ZE_NEEDS_NO_CHECK(zeDriverRTASFormatCompatibilityCheck##suffix); \
    ZE_NEEDS_NO_CHECK(zeRTASBuilderGetBuildProperties##suffix); \
    ZE_NEEDS_NO_CHECK(zeRTASBuilderBuild##suffix); \
    ZE_NEEDS_NO_CHECK(zeRTASBuilderDestroy##suffix); \
    ZE_NEEDS_NO_CHECK(zeRTASParallelOperationCreate##suffix); \
    ZE_NEEDS_NO_CHECK(zeRTASParallelOperationGetProperties##suffix); \
    ZE_NEEDS_NO_CHECK(zeRTASParallelOperationJoin##suffix); \
    ZE_NEEDS_NO_CHECK(zeRTASParallelOperationDestroy##suffix)
RAY_TRACING(Exp);
RAY_TRACING(Ext);
/* clang-format on */
