#include "tracer/sources/cuda/cupti/cupti_api.h"

#include <dlfcn.h>
#include <link.h>

#include "schema/tables.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/cupti/cupti_search.h"

// What cuptiGetVersion gives for CUDA 11.8, 13.3 and 14.0.
#define OLDEST_VERSION 18
#define FIRST_SHARING_VERSION 130300
#define FIRST_UNKNOWN_VERSION 140000

#define NO_DRIVER "CUPTI cannot start: there is no driver, or it is older than CUPTI"

struct cupti_api cupti;

static CUpti_CallbackFunc subscribed_callback;

static bool bind_functions(void *library, struct error *error) {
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
    return true;
}

static enum cupti_answer subscribe(struct error *error) {
    CUpti_SubscriberHandle subscriber;
    CUptiResult result = CUPTI_ERROR_NOT_SUPPORTED;
#if CUDA_LEVEL >= 13030
    // An older driver refuses this, and then the old way still works.
    CUpti_SubscriberParams params = {.structSize = CUpti_SubscriberParams_STRUCT_SIZE,
                                     .subscriberName = "vramtrace",
                                     .allowMultipleSubscribers = 1};
    if (cupti.may_share && cupti.version >= FIRST_SHARING_VERSION)
        result = cupti.cuptiSubscribe_v2(&subscriber, subscribed_callback, NULL, &params);
#endif
    cupti.is_sharing = result == CUPTI_SUCCESS;
    if (!cupti.is_sharing)
        result = cupti.cuptiSubscribe(&subscriber, subscribed_callback, NULL);
    cupti.subscriber = result == CUPTI_SUCCESS ? subscriber : NULL;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        fail(error, "another tool (a profiler or a debugger) has subscribed to CUPTI");
    else if (result == CUPTI_ERROR_NOT_INITIALIZED)
        fail(error, NO_DRIVER);
    else if (result != CUPTI_SUCCESS)
        fail(error, "CUPTI refused us: %s", cupti_describe(result));
    return result == CUPTI_SUCCESS                 ? CUPTI_TAKEN
           : result == CUPTI_ERROR_NOT_INITIALIZED ? CUPTI_UNSUITABLE
                                                   : CUPTI_REFUSED;
}

static enum cupti_answer try_library(void *library, struct error *error) {
    static bool has_tried_one;
    bool is_bound = bind_functions(library, error);
    enum cupti_answer answer = is_bound ? subscribe(error) : CUPTI_UNSUITABLE;
    struct link_map *map;
    if ((answer == CUPTI_TAKEN || !has_tried_one) && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0) {
        record_run_value(RUN_CUPTI, map->l_name);
        if (is_bound)
            record_run_number(RUN_CUPTI_VERSION, cupti.version);
    }
    has_tried_one = true;
    return answer;
}

bool cupti_subscribe(CUpti_CallbackFunc callback, bool may_share, struct error *error) {
    subscribed_callback = callback;
    cupti.may_share = may_share;
    return cupti_search(try_library, error);
}

bool cupti_subscribe_again(struct error *error) {
    return subscribe(error) == CUPTI_TAKEN;
}

const char *cupti_describe(CUptiResult result) {
    const char *text = NULL;
    cupti.cuptiGetResultString(result, &text);
    return text ?: "unknown error";
}
