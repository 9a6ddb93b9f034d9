#include "tracer/sources/cuda/calls/contexts.h"

#include "tracer/core/recorder.h"
#include "tracer/sources/common/monitor.h"
#include "tracer/sources/cuda/nvml/readings.h"
#include "tracer/stacks/stack.h"

// A dead context's handle may come back on another device.
static _Atomic uint64_t generation = 1;

uint32_t contexts_device(CUcontext context) {
    static _Thread_local struct {
        CUcontext context;
        uint64_t generation;
        uint32_t device;
    } last;
    uint64_t now = generation;
    if (last.context != context || last.generation != now) {
        uint32_t device;
        if (!context || cupti.cuptiGetDeviceId(context, &device) != CUPTI_SUCCESS)
            return 0;
        recorder_note_device(device);
        last = (typeof(last)){context, now, device};
    }
    return last.device;
}

void contexts_on_created(CUcontext context) {
    generation++;
    record_event(&(struct event){.kind = EVENT_OBJECT_CREATE,
                                 .stack = stack_capture(STACK_BOTH),
                                 .device = contexts_device(context),
                                 .context = (uint64_t)context,
                                 .object = OBJECT_CONTEXT,
                                 .handle = (uint64_t)context});
    readings_take(CHARGE_CONTEXT);
    monitor_wake();
}

void contexts_on_destroyed(CUcontext context) {
    record_event(&(struct event){.kind = EVENT_OBJECT_DESTROY,
                                 .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                                 .object = OBJECT_CONTEXT,
                                 .handle = (uint64_t)context});
}
