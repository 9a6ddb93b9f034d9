// An injected tool that commits the offence named in $OFFENCE. With "none" it says at exit which
// awkward things it met.
#include <cupti.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "schema/basics.h"

static struct {
    bool is_second_refused, is_nested, has_wrapped, has_loaded_mid_launch, is_shuffled, is_untimed;
    bool is_launching;
    unsigned spellings;
    uint32_t runtime_correlation;
} seen;

static bool commits(const char *offence) {
    return strcmp(getenv("OFFENCE") ?: "", offence) == 0;
}

static void *synchronize(void *unused) {
    cuCtxSynchronize();
    return unused;
}

static void on_launch(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    seen.is_launching = call->callbackSite == CUPTI_API_ENTER;
    seen.is_nested |= call->correlationId == seen.runtime_correlation;
    seen.spellings |= 1U << id % 32;
    if (commits("call-in-callback"))
        cuCtxGetCurrent(&(CUcontext){0});
    if (id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
        return;
    void *volatile *values = ((const cuLaunchKernel_params *)call->functionParams)->kernelParams;
    if (commits("read-past-arguments"))
        (void)values[2];
    if (commits("read-past-an-argument"))
        (void)((volatile char *)values[0])[8];
    pthread_t thread;
    if (commits("break-capture") && pthread_create(&thread, NULL, synchronize, NULL) == 0)
        pthread_join(thread, NULL);
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    (void)unused;
    const CUpti_CallbackData *call = data;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        seen.has_loaded_mid_launch |= id == CUPTI_CBID_RESOURCE_MODULE_LOADED && seen.is_launching;
        if (commits("flush-in-resource-callback"))
            cuptiActivityFlushAll(0);
    } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
        seen.has_wrapped |= call->correlationId < seen.runtime_correlation;
        seen.runtime_correlation = call->correlationId;
    } else if (call->symbolName) {
        on_launch(call, id);
    }
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = commits("refuse-buffer") ? NULL : malloc(MIB);
    *size = MIB;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_bytes) {
    (void)context, (void)stream, (void)size;
    uint64_t last_start = 0;
    for (CUpti_Activity *record = NULL;
         !cuptiActivityGetNextRecord(buffer, valid_bytes, &record);) {
        uint64_t start = ((CUpti_ActivityKernel9 *)record)->start;
        seen.is_untimed |= !start;
        seen.is_shuffled |= start && start < last_start;
        last_start = start;
    }
    free(buffer);
}

static void say(bool is_true, const char *what) {
    if (is_true)
        fprintf(stderr, "%s\n", what);
}

static void finish(void) {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    say(seen.is_second_refused, "second subscriber refused");
    say(seen.is_nested, "nested calls");
    say(__builtin_popcount(seen.spellings) == 4, "all spellings");
    say(seen.has_wrapped, "correlation wrapped");
    say(seen.has_loaded_mid_launch, "module loaded mid-launch");
    say(seen.is_shuffled, "records out of order");
    say(seen.is_untimed, "records without times");
}

int InitializeInjection(void) {
    if (commits("call-in-injection"))
        cuDeviceGetCount(&(int){0});
    CUpti_SubscriberHandle subscriber;
    CUpti_SubscriberHandle second;
    cuptiSubscribe(&subscriber, on_callback, NULL);
    seen.is_second_refused = cuptiSubscribe(&second, on_callback, NULL) != CUPTI_SUCCESS;
    cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE);
    cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    return atexit(finish) == 0;
}
