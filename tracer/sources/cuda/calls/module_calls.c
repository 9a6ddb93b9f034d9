#include "tracer/sources/cuda/calls/module_calls.h"

#include <stdio.h>

#include "tracer/core/recorder.h"
#include "tracer/sources/common/compiles.h"
#include "tracer/sources/cuda/calls/driver_call.h"
#include "tracer/sources/cuda/calls/object_calls.h"
#include "tracer/sources/cuda/cupti/activity.h"

#define MAX_NAME_BYTES 256

static _Thread_local struct {
    uint64_t name;
    uint64_t time_ns;
} last_kernel;

void module_calls_note_kernel(uint64_t name) {
    last_kernel = (typeof(last_kernel)){name, clock_now()};
}

// The driver has accepted the image, so it is ELF, a fatbin, or text that ends in a NUL.
static bool is_ptx(const char *image) {
    return image && *image && strchr("/. \t\r\n", *image);
}

static uint64_t first_entry(const char *ptx) {
    const char *entry = strstr(ptx, ".entry");
    if (!entry)
        return 0;
    entry += strcspn(entry, " \t\r\n");
    entry += strspn(entry, " \t\r\n");
    char name[MAX_NAME_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(entry, "( \t\r\n"), entry);
    return record_string(name);
}

static void compiled(const CUpti_CallbackData *call, const char *ptx) {
    activity_expect_records();
    activity_note_compile(call->correlationId);
    compile_record(&(struct event){.engine = ENGINE_JIT,
                                   .name = first_entry(ptx),
                                   .signature = compile_source_signature(ptx),
                                   .duration_ns = call_duration_ns(call)});
}

// A library that is loaded lazily shows no kernel yet, and goes without a name.
static void loaded(const CUpti_CallbackData *call, CUcontext context, const void *handle,
                   const char *image) {
    bool has_name = call->correlationData && last_kernel.time_ns >= *call->correlationData;
    if (is_ptx(image))
        compiled(call, image);
    else
        compile_record(&(struct event){.engine = ENGINE_MODULE,
                                       .name = has_name ? last_kernel.name : 0,
                                       .duration_ns = call_duration_ns(call)});
    object_record(EVENT_OBJECT_CREATE, OBJECT_MODULE, context, handle);
}

// The linker's PTX need not end in a NUL.
static void linked(const CUpti_CallbackData *call, const cuLinkAddData_v2_params *p) {
    AUTO_FREE char *ptx = p->type == CU_JIT_INPUT_PTX ? strndup(p->data, p->size) : NULL;
    if (ptx)
        compiled(call, ptx);
}

#define LOADS(X, function, context, out, image) \
    X(function, ON_SUCCESS_TIMED, loaded(call, context, *p->out, image))
#define UNLOADS(X, function, handle) \
    X(function, ON_ENTRY, object_record(EVENT_OBJECT_DESTROY, OBJECT_MODULE, NULL, p->handle))

#define CALLS(X) \
    LOADS(X, cuModuleLoad, call->context, module, NULL) \
    LOADS(X, cuModuleLoadData, call->context, module, p->image) \
    LOADS(X, cuModuleLoadDataEx, call->context, module, p->image) \
    LOADS(X, cuModuleLoadFatBinary, call->context, module, NULL) \
    UNLOADS(X, cuModuleUnload, hmod) \
    X(cuLinkAddData_v2, ON_SUCCESS_TIMED, linked(call, p)) \
    CALLS_FROM_12_0(X)

// A library belongs to no context.
#if CUDA_LEVEL >= 12000
#define CALLS_FROM_12_0(X) \
    LOADS(X, cuLibraryLoadData, NULL, library, p->code) \
    LOADS(X, cuLibraryLoadFromFile, NULL, library, NULL) \
    UNLOADS(X, cuLibraryUnload, library)
#else
#define CALLS_FROM_12_0(X)
#endif

CALLS(DEFINE_HANDLER)
const struct driver_call MODULE_CALLS[] = {CALLS(HANDLER_ROW){0}};
