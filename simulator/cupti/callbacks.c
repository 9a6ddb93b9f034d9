// Subscriptions and callbacks. What a callback is shown is spoiled as soon as it returns.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "simulator/cupti/subscriber.h"

#define POISON 0xa5
#define CALLS_BEFORE_FATAL_ERROR 100
#define MAX_PARAMS_BYTES 256
#define MAX_SYMBOL_BYTES (16 * KIB)

struct CUpti_Subscriber_st subscribers[MAX_SUBSCRIBERS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_shared;

static void spoil(void *memory, size_t size) {
    memset(memory, POISON, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

static bool wants(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                  CUpti_CallbackId id) {
    return subscriber->is_taken && subscriber->callback && subscriber->enabled[domain][id];
}

static void call_back(CUpti_SubscriberHandle subscriber, enum sim_place place,
                      CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    enum sim_place before = *sim_place();
    *sim_place() = place;
    subscriber->callback(subscriber->data, domain, id, data);
    *sim_place() = before;
}

static void tell_everyone(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    for (size_t i = 0; i < MAX_SUBSCRIBERS; i++)
        if (wants(&subscribers[i], domain, id))
            call_back(&subscribers[i], SIM_IN_OTHER_CALLBACK, domain, id, data);
}

static void show_call(size_t index, struct sim_call *call, CUpti_ApiCallbackSite site, int result) {
    _Alignas(uint64_t) char params[MAX_PARAMS_BYTES];
    char symbol[MAX_SYMBOL_BYTES];
    size_t symbol_size = call->symbol ? strnlen(call->symbol, sizeof symbol - 1) : 0;
    memcpy(symbol, call->symbol ?: "", symbol_size);
    symbol[symbol_size] = '\0';
    CUpti_CallbackData data = {
        .callbackSite = site,
        .functionName = call->name,
        .functionParams = call->params ? memcpy(params, call->params, call->params_size) : NULL,
        .functionReturnValue = site == CUPTI_API_EXIT ? &result : NULL,
        // With no context it may be left unset, which Triton's Proton guards against.
        .symbolName = !call->symbol           ? NULL
                      : sim_current_context() ? symbol
                                              : (char *)1,
        .context = sim_current_context(),
        .correlationData = &call->tool_data[index],
        .correlationId = call->correlation,
    };
    call_back(&subscribers[index], SIM_IN_API_CALLBACK, call->domain, call->id, &data);
    spoil(params, call->params_size);
    spoil(symbol, symbol_size);
    spoil(&data, sizeof data);
}

static void on_call(struct sim_call *call, CUpti_ApiCallbackSite site, int result) {
    static _Atomic uint64_t calls;
    if (site == CUPTI_API_ENTER && sim_has_quirk(QUIRK_FATAL_ERROR) &&
        ++calls == CALLS_BEFORE_FATAL_ERROR) {
        CUpti_StateData state = {.notification = {CUPTI_ERROR_UNKNOWN, "simulated failure"}};
        tell_everyone(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &state);
        cuptiFinalize();
    }
    if (sim_has_quirk(QUIRK_HIDDEN_CALLS) && starts_with(call->name, "cuMemAlloc"))
        return;
    for (size_t i = 0; i < MAX_SUBSCRIBERS; i++)
        if (wants(&subscribers[i], call->domain, call->id))
            show_call(i, call, site, result);
}

static void on_resource(CUpti_CallbackId id, CUpti_ResourceData data) {
    tell_everyone(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
    spoil(&data, sizeof data);
}

CUptiResult cupti_start(void) {
    static const struct sim_tool TOOL = {on_call, on_resource, activity_add,
                                         activity_context_bytes};
    if (sim_has_quirk(QUIRK_OLD_DRIVER))
        return CUPTI_ERROR_NOT_INITIALIZED;
    sim_attach_tool(&TOOL);
    return CUPTI_SUCCESS;
}

bool cupti_is_shared(void) {
    return is_shared;
}

static CUptiResult subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                             void *data, bool shares) {
    CUptiResult result = cupti_start();
    if (result != CUPTI_SUCCESS || !handle)
        return result ?: CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    CUpti_SubscriberHandle vacant = NULL;
    bool is_alone = true;
    for (size_t i = MAX_SUBSCRIBERS; i-- > 0;) {
        is_alone &= !subscribers[i].is_taken;
        vacant = subscribers[i].is_taken ? vacant : &subscribers[i];
    }
    if (!vacant || sim_has_quirk(QUIRK_SUBSCRIBED) || !(is_alone || (shares && is_shared))) {
        result = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    } else {
        *vacant =
            (struct CUpti_Subscriber_st){.is_taken = true, .callback = callback, .data = data};
        *handle = vacant;
        is_shared = shares;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           void *data) {
    return subscribe(handle, callback, data, false);
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                              void *data, CUpti_SubscriberParams *params) {
    if (params && !params->structSize)
        return CUPTI_ERROR_INVALID_PARAMETER;
    bool shares = params && params->structSize >= CUpti_SubscriberParams_STRUCT_SIZE &&
                  params->allowMultipleSubscribers;
    if (shares && sim_settings()->cupti_version < VERSION_WITH_SEVERAL_SUBSCRIBERS)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return subscribe(handle, callback, data, shares);
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
    return subscriber && atomic_exchange(&subscriber->is_taken, false)
               ? CUPTI_SUCCESS
               : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiFinalize(void) {
    size_t taken = 0;
    for (size_t i = 0; i < MAX_SUBSCRIBERS; i++)
        taken += subscribers[i].is_taken;
    for (size_t i = 0; i < MAX_SUBSCRIBERS && taken <= 1; i++)
        subscribers[i].is_taken = false;
    if (taken <= 1)
        activity_stop();
    return CUPTI_SUCCESS;
}

// An older CUPTI refuses the ids that came after it. These are the sizes in its header.
static CUpti_CallbackId id_limit(CUpti_CallbackDomain domain) {
    uint32_t version = sim_settings()->cupti_version;
    if (domain == CUPTI_CB_DOMAIN_STATE && version < 20)
        return 0;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && version <= 18)
        return CUPTI_DRIVER_TRACE_CBID_cuMemGetHandleForAddressRange + 3;
    return MAX_CALLBACK_ID;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    if (!subscriber || !subscriber->is_taken || domain >= CUPTI_CB_DOMAIN_SIZE || !id ||
        id >= id_limit(domain))
        return CUPTI_ERROR_INVALID_PARAMETER;
    subscriber->enabled[domain][id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain) {
    CUptiResult result = cuptiEnableCallback(enable, subscriber, domain, 1);
    for (CUpti_CallbackId id = 2; result == CUPTI_SUCCESS && id < id_limit(domain); id++)
        subscriber->enabled[domain][id] = enable;
    return result;
}
