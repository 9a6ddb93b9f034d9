// CUPTI's questions and answers, and the switches that change nothing here.
#include "simulator/cupti/subscriber.h"

CUptiResult cuptiGetVersion(uint32_t *version) {
    if (sim_has_quirk(QUIRK_OLD_DRIVER) &&
        sim_settings()->cupti_version >= VERSION_WITH_SEVERAL_SUBSCRIBERS)
        return CUPTI_ERROR_NOT_INITIALIZED;
    *version = sim_settings()->cupti_version;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *id) {
    int device = sim_context_device(context ?: sim_current_context());
    if (device < 0)
        return CUPTI_ERROR_INVALID_CONTEXT;
    *id = (uint32_t)device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
#define NAME(code) \
    case code: \
        *text = #code; \
        return CUPTI_SUCCESS
    switch (result) {
        NAME(CUPTI_SUCCESS);
        NAME(CUPTI_ERROR_INVALID_PARAMETER);
        NAME(CUPTI_ERROR_INVALID_CONTEXT);
        NAME(CUPTI_ERROR_INVALID_OPERATION);
        NAME(CUPTI_ERROR_MAX_LIMIT_REACHED);
        NAME(CUPTI_ERROR_NOT_INITIALIZED);
        NAME(CUPTI_ERROR_NOT_SUPPORTED);
        NAME(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
        NAME(CUPTI_ERROR_UNKNOWN);
    default:
        *text = "<unknown>";
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    *name = "";
    return CUPTI_ERROR_NOT_SUPPORTED;
}

#define INERT(name, ...) \
    CUptiResult name(__VA_ARGS__) { \
        return cupti_start(); \
    }

INERT(cuptiActivityEnableCudaEventDeviceTimestamps, uint8_t enable)
INERT(cuptiActivityEnableDriverApi, CUpti_CallbackId id, uint8_t enable)
INERT(cuptiActivityEnableRuntimeApi, CUpti_CallbackId id, uint8_t enable)
INERT(cuptiActivityPushExternalCorrelationId, CUpti_ExternalCorrelationKind kind, uint64_t id)
INERT(cuptiActivityPopExternalCorrelationId, CUpti_ExternalCorrelationKind kind, uint64_t *id)
