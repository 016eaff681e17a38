/* A loader refuses a driver that lacks one of these getters, though the tables may stay empty. */
#include <level_zero/ze_api.h>

static ze_result_t leave_empty(ze_api_version_t version, void *table)
{
    (void)version;
    return table ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_NULL_POINTER;
}

#define EMPTY(name) extern __typeof__(leave_empty) name##ProcAddrTable __attribute__((alias("leave_empty")))

EMPTY(zeGetDeviceExp);
EMPTY(zeGetImage);
EMPTY(zeGetImageExp);
EMPTY(zeGetEventExp);
EMPTY(zeGetSampler);
EMPTY(zeGetPhysicalMem);
EMPTY(zeGetVirtualMem);
EMPTY(zeGetFabricVertexExp);
EMPTY(zeGetFabricEdgeExp);
EMPTY(zesGetDriver);
EMPTY(zesGetDevice);
EMPTY(zesGetScheduler);
EMPTY(zesGetPerformanceFactor);
EMPTY(zesGetPower);
EMPTY(zesGetFrequency);
EMPTY(zesGetEngine);
EMPTY(zesGetStandby);
EMPTY(zesGetFirmware);
EMPTY(zesGetMemory);
EMPTY(zesGetFabricPort);
EMPTY(zesGetTemperature);
EMPTY(zesGetPsu);
EMPTY(zesGetFan);
EMPTY(zesGetLed);
EMPTY(zesGetRas);
EMPTY(zesGetDiagnostics);
EMPTY(zetGetDevice);
EMPTY(zetGetContext);
EMPTY(zetGetCommandList);
EMPTY(zetGetModule);
EMPTY(zetGetKernel);
EMPTY(zetGetMetricGroup);
EMPTY(zetGetMetricGroupExp);
EMPTY(zetGetMetric);
EMPTY(zetGetMetricStreamer);
EMPTY(zetGetMetricQueryPool);
EMPTY(zetGetMetricQuery);
EMPTY(zetGetTracerExp);
EMPTY(zetGetDebug);
