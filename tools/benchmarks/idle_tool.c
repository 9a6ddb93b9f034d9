// An injected tool that is called for every launch, copy and memset, and does nothing.
#include "tracer/sources/cuda/calls/driver_call.h"

static void CUPTIAPI ignore(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *data) {
    (void)unused, (void)domain, (void)id, (void)data;
}

__attribute__((visibility("default"))) int InitializeInjection(void) {
    struct error error;
    const struct driver_call *tables[] = {LAUNCH_CALLS, TRANSFER_CALLS};
    if (!cupti_subscribe(ignore, false, &error))
        return 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct driver_call *row = tables[i]; row->handle; row++)
            cupti.cuptiEnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_DRIVER_API, row->id);
    return 1;
}
