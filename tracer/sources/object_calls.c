// Streams and modules, which hold device memory that no allocation shows.
#include "tracer/recorder.h"
#include "tracer/sources/contexts.h"
#include "tracer/sources/driver_call.h"
#include "tracer/stacks/stack.h"

static void changed(enum event_kind kind, enum object_type type, CUcontext context,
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

#define CREATES(X, function, type, context, out) \
    X(function, ON_SUCCESS, changed(EVENT_OBJECT_CREATE, type, context, *p->out))
#define DESTROYS(X, function, type, handle) \
    X(function, ON_ENTRY, changed(EVENT_OBJECT_DESTROY, type, NULL, p->handle))

#define CALLS(X) \
    CREATES(X, cuStreamCreate, OBJECT_STREAM, call->context, phStream) \
    CREATES(X, cuStreamCreateWithPriority, OBJECT_STREAM, call->context, phStream) \
    DESTROYS(X, cuStreamDestroy_v2, OBJECT_STREAM, hStream) \
    CREATES(X, cuModuleLoad, OBJECT_MODULE, call->context, module) \
    CREATES(X, cuModuleLoadData, OBJECT_MODULE, call->context, module) \
    CREATES(X, cuModuleLoadDataEx, OBJECT_MODULE, call->context, module) \
    CREATES(X, cuModuleLoadFatBinary, OBJECT_MODULE, call->context, module) \
    DESTROYS(X, cuModuleUnload, OBJECT_MODULE, hmod) \
    CALLS_FROM_12_0(X)

// A library belongs to no context.
#if CUDA_LEVEL >= 12000
#define CALLS_FROM_12_0(X) \
    CREATES(X, cuLibraryLoadData, OBJECT_MODULE, NULL, library) \
    CREATES(X, cuLibraryLoadFromFile, OBJECT_MODULE, NULL, library) \
    DESTROYS(X, cuLibraryUnload, OBJECT_MODULE, library)
#else
#define CALLS_FROM_12_0(X)
#endif

CALLS(DEFINE_HANDLER)
const struct driver_call OBJECT_CALLS[] = {CALLS(HANDLER_ROW){0}};
