#include "tracer/sources/cupti_api.h"

#include <dlfcn.h>
#include <link.h>

#include "schema/tables.h"
#include "tracer/recorder.h"
#include "tracer/sources/cupti_search.h"
#include "tracer/sources/torch_profiler.h"

// What cuptiGetVersion gives for CUDA 11.8, 13.3 and 14.0.
#define OLDEST_VERSION 18
#define FIRST_SHARING_VERSION 130300
#define FIRST_UNKNOWN_VERSION 140000

#define NO_DRIVER "CUPTI cannot start: there is no driver, or it is older than CUPTI"

struct cupti_api cupti;

bool cupti_bind(struct error *error) {
    void *library = cupti_search(error);
    if (!library)
        return false;
    struct link_map *map;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) == 0)
        record_run_value(RUN_CUPTI, map->l_name);
    const char *missing = NULL;
#define X(name) missing = (cupti.name = dlsym(library, #name)) ? missing : #name;
    CUPTI_FUNCTIONS(X)
    if (missing)
        return fail(error, "this CUPTI has no %s", missing);
    // From 13.3 even this fails with no driver.
    if (cupti.cuptiGetVersion(&cupti.version) != CUPTI_SUCCESS)
        return fail(error, NO_DRIVER);
    if (cupti.version < OLDEST_VERSION || cupti.version >= FIRST_UNKNOWN_VERSION)
        return fail(error, "CUPTI version %u is not one of CUDA 11.8 to 13.x", cupti.version);
    CUPTI_SHARING_FUNCTIONS(X)
#undef X
    if (cupti.version >= FIRST_SHARING_VERSION && missing)
        return fail(error, "this CUPTI has no %s", missing);
    record_run_number(RUN_CUPTI_VERSION, cupti.version);
    return true;
}

bool cupti_subscribe(CUpti_CallbackFunc callback, struct error *error) {
#if CUDA_LEVEL >= 13030
    // An older driver refuses this, and then the old way still works.
    CUpti_SubscriberParams params = {.structSize = CUpti_SubscriberParams_STRUCT_SIZE,
                                     .subscriberName = "vramtrace",
                                     .allowMultipleSubscribers = 1};
    cupti.is_sharing =
        cupti.version >= FIRST_SHARING_VERSION && !torch_profiler_cannot_share() &&
        cupti.cuptiSubscribe_v2(&cupti.subscriber, callback, NULL, &params) == CUPTI_SUCCESS;
    if (cupti.is_sharing)
        return true;
#endif
    CUptiResult result = cupti.cuptiSubscribe(&cupti.subscriber, callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return fail(error, "another tool (a profiler or a debugger) has subscribed to CUPTI");
    if (result == CUPTI_ERROR_NOT_INITIALIZED)
        return fail(error, NO_DRIVER);
    return result == CUPTI_SUCCESS || fail(error, "CUPTI refused us: %s", cupti_describe(result));
}

const char *cupti_describe(CUptiResult result) {
    const char *text = NULL;
    cupti.cuptiGetResultString(result, &text);
    return text ?: "unknown error";
}
