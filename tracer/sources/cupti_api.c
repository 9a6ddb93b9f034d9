#include "tracer/sources/cupti_api.h"

#include <dlfcn.h>
#include <stdio.h>

#include "schema/tables.h"
#include "tracer/modules.h"
#include "tracer/recorder.h"
#include "tracer/sources/cupti_search.h"

// What cuptiGetVersion gives for CUDA 11.8, 13.3 and 14.0.
#define OLDEST_VERSION 18
#define FIRST_SHARING_VERSION 130300
#define FIRST_UNKNOWN_VERSION 140000

struct cupti_api cupti;

bool cupti_bind(struct error *error) {
    void *library = cupti_search(error);
    if (!library)
        return false;
    const char *missing = NULL;
#define X(name) missing = (cupti.name = dlsym(library, #name)) ? missing : #name;
    CUPTI_FUNCTIONS(X)
    if (missing)
        return fail(error, "this CUPTI has no %s", missing);
    cupti.cuptiGetVersion(&cupti.version);
    if (cupti.version < OLDEST_VERSION || cupti.version >= FIRST_UNKNOWN_VERSION)
        return fail(error, "CUPTI version %u is not one of CUDA 11.8 to 13.x", cupti.version);
    cupti.can_share = cupti.version >= FIRST_SHARING_VERSION;
    CUPTI_SHARING_FUNCTIONS(X)
#undef X
    if (cupti.can_share && missing)
        return fail(error, "this CUPTI has no %s", missing);
    char version[16];
    snprintf(version, sizeof version, "%u", cupti.version);
    record_run_value(RUN_CUPTI_VERSION, version);
    return true;
}

#if CUDA_LEVEL >= 13030
// If we used the calls for sharing, a torch.profiler built on the old ones would get nothing. With
// the old ones it takes over our activity records, which harms only the trace.
static bool job_uses_old_calls(void) {
    struct module torch;
    void **slot;
    return module_named("libtorch_cpu", &torch) &&
           module_find_import(&torch, "cuptiActivityRegisterCallbacks", &slot, 1) &&
           !module_find_import(&torch, "cuptiSubscribe_v2", &slot, 1);
}
#endif

bool cupti_subscribe(CUpti_CallbackFunc callback, struct error *error) {
#if CUDA_LEVEL >= 13030
    // An older driver refuses this, and then the old way still works.
    CUpti_SubscriberParams params = {.structSize = CUpti_SubscriberParams_STRUCT_SIZE,
                                     .subscriberName = "vramtrace",
                                     .allowMultipleSubscribers = 1};
    cupti.is_sharing = cupti.can_share && !job_uses_old_calls() && cupti.cuptiSubscribe_v2(&cupti.subscriber, callback, NULL,
                                                                  &params) == CUPTI_SUCCESS;
    if (cupti.is_sharing)
        return true;
#endif
    CUptiResult result = cupti.cuptiSubscribe(&cupti.subscriber, callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return fail(error, "another tool (a profiler or a debugger) has subscribed to CUPTI");
    if (result == CUPTI_ERROR_NOT_INITIALIZED)
        return fail(error, "CUPTI cannot start: there is no driver, or it is older than CUPTI");
    return result == CUPTI_SUCCESS || fail(error, "CUPTI refused us: %s", cupti_describe(result));
}

const char *cupti_describe(CUptiResult result) {
    const char *text = NULL;
    cupti.cuptiGetResultString(result, &text);
    return text ?: "unknown error";
}
