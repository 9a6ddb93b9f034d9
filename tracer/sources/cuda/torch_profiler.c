#include "tracer/sources/cuda/torch_profiler.h"

#include "schema/basics.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/calls/driver_call.h"
#include "tracer/sources/cuda/cupti/activity.h"

#define LIBRARY "libtorch_cpu"
#define DOMAIN_LIMIT (CUPTI_CB_DOMAIN_RESOURCE + 1)

// Its address is the handle that the profiler gets.
static struct {
    _Atomic(CUpti_CallbackFunc) callback;
    void *data;
    _Atomic bool is_enabled[DOMAIN_LIMIT][CALLBACK_ID_LIMIT];
} profiler;

bool torch_profiler_cannot_share(void) {
    struct module torch;
    return module_named(LIBRARY, &torch) &&
           module_imports(&torch, "cuptiActivityRegisterCallbacks") &&
           !module_imports(&torch, "cuptiSubscribe_v2");
}

void torch_profiler_forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    CUpti_CallbackFunc callback = profiler.callback;
    if (callback && domain < DOMAIN_LIMIT && id < CALLBACK_ID_LIMIT &&
        profiler.is_enabled[domain][id])
        callback(profiler.data, domain, id, data);
}

// Some releases record no kernels at all if this fails.
static CUptiResult on_subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                void *data) {
    if (!cupti.subscriber || profiler.callback)
        return cupti.cuptiSubscribe(handle, callback, data);
    memset(profiler.is_enabled, 0, sizeof profiler.is_enabled);
    profiler.data = data;
    profiler.callback = callback;
    *handle = (CUpti_SubscriberHandle)&profiler;
    return CUPTI_SUCCESS;
}

static CUptiResult on_unsubscribe(CUpti_SubscriberHandle handle) {
    if (handle != (CUpti_SubscriberHandle)&profiler)
        return cupti.cuptiUnsubscribe(handle);
    profiler.callback = NULL;
    if (cupti.subscriber)
        cupti.cuptiEnableDomain(0, cupti.subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    return CUPTI_SUCCESS;
}

// Only the runtime's callbacks are surely not ours too, so only those are switched off again.
static bool reaches_cupti(uint32_t enables, CUpti_CallbackDomain domain) {
    return cupti.subscriber && (enables || domain == CUPTI_CB_DOMAIN_RUNTIME_API);
}

static CUptiResult on_enable_callback(uint32_t enables, CUpti_SubscriberHandle handle,
                                      CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    if (handle != (CUpti_SubscriberHandle)&profiler)
        return cupti.cuptiEnableCallback(enables, handle, domain, id);
    if (domain < DOMAIN_LIMIT && id < CALLBACK_ID_LIMIT)
        profiler.is_enabled[domain][id] = enables;
    return reaches_cupti(enables, domain)
               ? cupti.cuptiEnableCallback(enables, cupti.subscriber, domain, id)
               : CUPTI_SUCCESS;
}

// The profiler does this only to find a moment for cuptiFinalize, which one runtime call gives.
static CUptiResult on_enable_domain(uint32_t enables, CUpti_SubscriberHandle handle,
                                    CUpti_CallbackDomain domain) {
    if (handle != (CUpti_SubscriberHandle)&profiler)
        return cupti.cuptiEnableDomain(enables, handle, domain);
    for (CUpti_CallbackId id = 0; domain < DOMAIN_LIMIT && id < CALLBACK_ID_LIMIT; id++)
        profiler.is_enabled[domain][id] = enables;
    return domain == CUPTI_CB_DOMAIN_RUNTIME_API && cupti.subscriber
               ? cupti.cuptiEnableDomain(enables, cupti.subscriber, domain)
               : CUPTI_SUCCESS;
}

// It is meant to end CUPTI's cost after a profile, and would end our recording with it.
static CUptiResult on_finalize(void) {
    return cupti.subscriber ? CUPTI_SUCCESS : cupti.cuptiFinalize();
}

static void hand_over_records(void) {
    if (recorder_is_on() && activity_hand_over())
        record_trouble("torch.profiler has started, so kernel times and the size of "
                       "stream-ordered pools are not recorded from here on");
}

static CUptiResult on_register_buffers(CUpti_BuffersCallbackRequestFunc request,
                                       CUpti_BuffersCallbackCompleteFunc complete) {
    hand_over_records();
    return cupti.cuptiActivityRegisterCallbacks(request, complete);
}

// Its clock counts the processor's ticks, and would stamp the records that we have yet to get.
static CUptiResult on_register_clock(CUpti_TimestampCallbackFunc clock) {
    hand_over_records();
    return cupti.cuptiActivityRegisterTimestampCallback(clock);
}

void torch_profiler_give_way(void) {
    static const struct {
        const char *symbol;
        void *replacement;
    } HOOKS[] = {
        {"cuptiUnsubscribe", on_unsubscribe},
        {"cuptiEnableCallback", on_enable_callback},
        {"cuptiEnableDomain", on_enable_domain},
        {"cuptiFinalize", on_finalize},
        {"cuptiActivityRegisterCallbacks", on_register_buffers},
        {"cuptiActivityRegisterTimestampCallback", on_register_clock},
        {"cuptiSubscribe", on_subscribe},
    };
    struct module torch;
    if (cupti.is_sharing || !module_named(LIBRARY, &torch))
        return;
    // The stand-in handle must never reach CUPTI itself, so the hook that gives it comes last.
    for (size_t i = 0; i < COUNT_OF(HOOKS); i++)
        if (!module_redirect(&torch, HOOKS[i].symbol, HOOKS[i].replacement) &&
            module_imports(&torch, HOOKS[i].symbol))
            return;
}
