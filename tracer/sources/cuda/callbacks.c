#include "tracer/sources/cuda/callbacks.h"

#include <errno.h>

#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/sources/common/failure.h"
#include "tracer/sources/cuda/calls/contexts.h"
#include "tracer/sources/cuda/calls/driver_call.h"
#include "tracer/sources/cuda/calls/measured_calls.h"
#include "tracer/sources/cuda/calls/module_calls.h"
#include "tracer/sources/cuda/cupti/activity.h"
#include "tracer/sources/cuda/kernels/kernel_layouts.h"
#include "tracer/sources/cuda/nvml/devices.h"
#include "tracer/sources/cuda/nvml/readings.h"
#include "tracer/sources/cuda/torch_profiler.h"
#include "tracer/stacks/stack.h"

#define WITHOUT_CUPTI "Only frameworks' pools and compiles, NVTX and NVML can be recorded"

// What cuptiGetVersion gives for CUDA 12.6. Attaching an older one again crashes CUDA graphs.
#define FIRST_REATTACHING_VERSION 24
#define HEARTBEAT CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount

static const struct driver_call *calls_by_id[CALLBACK_ID_LIMIT];
static _Atomic uint64_t heartbeats;

static void handle(const struct driver_call *row, const CUpti_CallbackData *call) {
    if (row && row->moment == ON_SUCCESS_TIMED && call->callbackSite == CUPTI_API_ENTER &&
        call->correlationData)
        *call->correlationData = clock_now();
    if (!row || (call->callbackSite == CUPTI_API_ENTER) != (row->moment == ON_ENTRY))
        return;
    if (row->moment == ON_ENTRY || row->moment == ON_EXIT || call_result(call) == CUDA_SUCCESS ||
        (row->moment == ON_SUCCESS_OR_NO_MEMORY && call_result(call) == CUDA_ERROR_OUT_OF_MEMORY))
        row->handle(call);
}

// A reading must see neither more nor less than the events before it.
static void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *call) {
    if (id >= CALLBACK_ID_LIMIT)
        return;
    if (id == HEARTBEAT)
        heartbeats++;
    if (call->callbackSite == CUPTI_API_ENTER)
        measured_calls_enter(id, call);
    const struct driver_call *row = calls_by_id[id];
    handle(row, call);
    if (call->callbackSite != CUPTI_API_EXIT)
        return;
    measured_calls_leave(id);
    // Such as a launch whose kernel cannot be loaded.
    if (call_result(call) == CUDA_ERROR_OUT_OF_MEMORY && measured_calls_include(id))
        record_failure(&(struct event){.stack = stack_capture(STACK_BOTH),
                                       .device = contexts_device(call->context),
                                       .name = record_string(call->functionName)});
}

static void on_module_loaded(const CUpti_ModuleResourceData *module) {
    module_calls_note_kernel(kernel_layouts_load(module->pCubin, module->cubinSize));
    readings_take(CHARGE_MODULES);
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource) {
    const CUpti_ModuleResourceData *module = resource->resourceDescriptor;
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        contexts_on_created(resource->context);
    else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        contexts_on_destroyed(resource->context);
    else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED && module)
        on_module_loaded(module);
    else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING && module)
        kernel_layouts_unload(module->pCubin, module->cubinSize);
}

#if CUDA_LEVEL >= 12040
static void on_fatal_error(const CUpti_StateData *state) {
    activity_abandon();
    cupti.subscriber = NULL;
    record_trouble("CUPTI failed and shut down (%s). " WITHOUT_CUPTI " from here on",
                   state->notification.message ?: "no cause given");
    record_event(&(struct event){.kind = EVENT_GAP, .name = record_string("CUPTI shut down")});
}
#endif

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data) {
    (void)unused;
    torch_profiler_forward(domain, id, data);
    if (!recorder_is_on() || !data)
        return;
    int error = errno;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        on_driver_call(id, data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
#if CUDA_LEVEL >= 12040
    else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR)
        on_fatal_error(data);
#endif
    errno = error;
}

static CUptiResult enable(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return cupti.cuptiEnableCallback(1, cupti.subscriber, domain, id);
}

static bool is_launch(CUpti_CallbackId id) {
    const struct driver_call *row = LAUNCH_CALLS;
    while (row->handle && row->id != id)
        row++;
    return row->handle;
}

// An older CUPTI refuses the ids of newer calls, which its jobs do not make.
static void enable_all(void) {
    const struct driver_call *tables[] = {MEMORY_CALLS, LOCATION_CALLS, OBJECT_CALLS,
                                          GRAPH_CALLS,  MODULE_CALLS,   STEP_CALLS,
                                          LAUNCH_CALLS, TRANSFER_CALLS};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (!tracer_settings.has_launches &&
            (tables[i] == LAUNCH_CALLS || tables[i] == TRANSFER_CALLS))
            continue;
        for (const struct driver_call *row = tables[i]; row->handle; row++) {
            calls_by_id[row->id] = row;
            enable(CUPTI_CB_DOMAIN_DRIVER_API, row->id);
        }
    }
    enable(CUPTI_CB_DOMAIN_DRIVER_API, HEARTBEAT);
    measured_calls_init();
    for (CUpti_CallbackId id = 0; id < CALLBACK_ID_LIMIT; id++)
        if (measured_calls_include(id) && !calls_by_id[id] && !is_launch(id))
            enable(CUPTI_CB_DOMAIN_DRIVER_API, id);
    enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
    enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
#if CUDA_LEVEL >= 12040
    enable(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
#endif
}

void callbacks_start(void) {
    struct error error;
    // The activity calls are not tried either: they would take another subscriber's records.
    if (!cupti_subscribe(on_callback, !torch_profiler_cannot_share(), &error)) {
        record_trouble("%s. " WITHOUT_CUPTI, error.message);
        return;
    }
    enable_all();
    CUptiResult result = enable(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2);
    if (result != CUPTI_SUCCESS) {
        record_trouble("CUPTI gives no callbacks: %s. " WITHOUT_CUPTI, cupti_describe(result));
        return;
    }
    record_run_value(RUN_DRIVER_CALLS, "1");
    record_run_value(RUN_COMPILES, "1");
    activity_start();
    torch_profiler_give_way();
}

void callbacks_give_way(const char *tool, bool can_share) {
    CUpti_SubscriberHandle subscriber = cupti.subscriber;
    if (!subscriber || (can_share && cupti.is_sharing))
        return;
    activity_hand_over();
    cupti.subscriber = NULL;
    cupti.cuptiUnsubscribe(subscriber);
    record_trouble("%s needs CUPTI to itself. " WITHOUT_CUPTI " from here on", tool);
    record_event(&(struct event){.kind = EVENT_GAP, .name = record_string("CUPTI was given up")});
}

static void on_detached(bool may_attach_again) {
    cupti.subscriber = NULL;
    bool had_records = activity_abandon();
    // Modules may have come and gone unseen, and a stale layout would read past the arguments.
    kernel_layouts_distrust();
    record_event(&(struct event){.kind = EVENT_GAP, .name = record_string("CUPTI was detached")});
    bool is_safe = may_attach_again && cupti.version >= FIRST_REATTACHING_VERSION;
    if (!is_safe || !cupti_subscribe_again(&(struct error){0})) {
        record_trouble("another tool detached CUPTI. " WITHOUT_CUPTI " from here on");
        return;
    }
    enable_all();
    if (had_records)
        activity_start();
    record_trouble("another tool detached CUPTI for a moment. The driver's calls of that moment "
                   "are missing, and kernels are no longer tied to blocks");
}

// Asking CUPTI would start it again, with a handle that is no longer valid. So the driver is asked
// something harmless, and the callback for that shows that we are still attached.
void callbacks_check(bool may_attach_again) {
    uint64_t before = heartbeats;
    if (cupti.subscriber && devices_ping() && before && heartbeats == before && cupti.subscriber &&
        recorder_is_on())
        on_detached(may_attach_again);
}
