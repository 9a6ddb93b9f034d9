#include "tracer/sources/cuda/calls/object_calls.h"

#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/calls/contexts.h"
#include "tracer/sources/cuda/calls/driver_call.h"
#include "tracer/sources/cuda/calls/locations.h"
#include "tracer/stacks/stack.h"

void object_record(enum event_kind kind, enum object_type type, CUcontext context,
                   const void *handle) {
    record_event(&(struct event){
        .kind = kind,
        .stack = stack_capture(kind == EVENT_OBJECT_CREATE ? STACK_BOTH : STACK_PYTHON_OR_NATIVE),
        .device = contexts_device(context),
        .context = (uint64_t)context,
        .object = type,
        .handle = (uint64_t)handle,
    });
}

static void created(CUcontext context, CUstream stream) {
    locations_set(stream, contexts_device(context));
    object_record(EVENT_OBJECT_CREATE, OBJECT_STREAM, context, stream);
}

static void destroyed(CUstream stream) {
    locations_set(stream, LOCATION_UNKNOWN);
    object_record(EVENT_OBJECT_DESTROY, OBJECT_STREAM, NULL, stream);
}

#define CREATED created(call->context, *p->phStream)

#define CALLS(X) \
    X(cuStreamCreate, ON_SUCCESS, CREATED) \
    X(cuStreamCreateWithPriority, ON_SUCCESS, CREATED) \
    X(cuStreamDestroy_v2, ON_ENTRY, destroyed(p->hStream)) \
    CALLS_FROM_12_9(X)

#if CUDA_LEVEL >= 12090
#define CALLS_FROM_12_9(X) X(cuGreenCtxStreamCreate, ON_SUCCESS, CREATED)
#else
#define CALLS_FROM_12_9(X)
#endif

CALLS(DEFINE_HANDLER)
const struct driver_call OBJECT_CALLS[] = {CALLS(HANDLER_ROW){0}};
