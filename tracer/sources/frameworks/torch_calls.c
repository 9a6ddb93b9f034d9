// The GIL is not held here. The tuple and the dict of arguments belong to a frame of this thread,
// which is busy calling us, so they cannot change, and they keep their tensors alive.
#include "tracer/sources/frameworks/torch_calls.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/uio.h>
#include <unistd.h>

#include "schema/basics.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/python/scan/frameworks.h"
#include "tracer/python/scan/torch_objects.h"
#include "tracer/sources/frameworks/torch_shapes.h"

#define GRADIENTS_SYMBOL "_ZN3c108GradMode10is_enabledEv"
#define SET_AUTOCAST_SYMBOL "_ZN2at8autocast20set_autocast_enabledEN3c1010DeviceTypeEb"
#define OLDER_SET_AUTOCAST_SYMBOL "_ZN2at8autocast11set_enabledEb"
#define CAST_CACHE_SYMBOL "_ZN2at8autocast25is_autocast_cache_enabledEv"
#define DEVICE_IS_CUDA 1

static bool (*has_gradients)(void);
static bool (*has_cast_cache)(void);
static void (*set_autocast)(int8_t device_type, bool is_on);
static void (*older_set_autocast)(bool is_on);
// PyTorch's own flag is off while it runs an operator that autocast has converted.
static _Thread_local bool has_autocast;

static void on_set_autocast(int8_t device_type, bool is_on) {
    has_autocast = device_type == DEVICE_IS_CUDA ? is_on : has_autocast;
    set_autocast(device_type, is_on);
}

static void on_older_set_autocast(bool is_on) {
    has_autocast = is_on;
    older_set_autocast(is_on);
}

void torch_calls_attach(const struct module *module, void *handle) {
    if (!module_intercept(module, handle, SET_AUTOCAST_SYMBOL, on_set_autocast,
                          (void **)&set_autocast))
        module_intercept(module, handle, OLDER_SET_AUTOCAST_SYMBOL, on_older_set_autocast,
                         (void **)&older_set_autocast);
    has_cast_cache = dlsym(handle, CAST_CACHE_SYMBOL);
    has_gradients = dlsym(handle, GRADIENTS_SYMBOL);
}

// Where a Python tensor has its C++ object differs by release. Until that has been found, the
// kernel does the reading, so that a wrong place is no crash.
static const uint64_t *words_of(const python_object *tensor) {
    static _Atomic int known_offset;
    if (known_offset)
        return READ(void *, tensor, known_offset);
    for (int offset = FIRST_TENSOR_OFFSET; offset <= LAST_TENSOR_OFFSET; offset += sizeof tensor) {
        uint64_t words[TENSOR_WORDS];
        struct iovec from = {READ(void *, tensor, offset), sizeof words};
        if (process_vm_readv(getpid(), &(struct iovec){words, sizeof words}, 1, &from, 1, 0) ==
                sizeof words &&
            tensor_sizes_in(words).count) {
            known_offset = offset;
            return from.iov_base;
        }
    }
    return NULL;
}

struct inputs {
    struct tensor_sizes all[MAX_SHAPES_TOGETHER];
    size_t count;
};

static void add_input(struct inputs *inputs, python_object *value) {
    const uint64_t *words =
        inputs->count < MAX_SHAPES_TOGETHER && is_instance(value, SCANNED_TENSOR) ? words_of(value)
                                                                                  : NULL;
    if (words && (inputs->all[inputs->count] = tensor_sizes_in(words)).count)
        inputs->count++;
}

// The frame is that of Module.__call__(self, *args, **kwargs).
static uint64_t record_inputs(const void *frame) {
    struct inputs inputs = {0};
    python_object *positional = cpython_frame_variable(frame, 1);
    python_object *named = cpython_frame_variable(frame, 2);
    for (size_t i = 0; tuple_item(positional, i); i++)
        add_input(&inputs, tuple_item(positional, i));
    FOR_EACH_ITEM (name, value, named)
        add_input(&inputs, value);
    return torch_shapes_record(inputs.all, inputs.count);
}

static uint32_t traits_now(void) {
    uint32_t traits = has_gradients() ? TRAIT_GRADIENTS : 0;
    if (has_autocast)
        traits |= TRAIT_AUTOCAST | (has_cast_cache && !has_cast_cache() ? TRAIT_NO_CAST_CACHE : 0);
    return traits;
}

// A second call from one place shows by coming to the same first request,
// which no loop inside the model does unless the model begins with that loop.
void torch_calls_follow(const struct event *request, struct model_frame outermost) {
    static _Thread_local struct {
        const void *model;
        uint64_t caller;
        uint64_t first;
        uint64_t last;
        uint32_t traits;
    } call;
    const void *model =
        outermost.frame && has_gradients ? cpython_frame_variable(outermost.frame, 0) : NULL;
    uint64_t place = request->stack ^ request->instance;
    bool is_new = model != call.model || outermost.caller != call.caller ||
                  (place == call.first && place != call.last);
    call.model = model;
    call.caller = outermost.caller;
    call.last = place;
    // A model may begin with a part that has autograd off, as every autograd.Function has.
    uint32_t traits = model ? traits_now() | (is_new ? 0 : call.traits) : 0;
    if (!model || (!is_new && traits == call.traits))
        return;
    call.first = is_new ? place : call.first;
    call.traits = traits;
    record_event(&(struct event){.kind = EVENT_CALL,
                                 .stack = request->stack,
                                 .device = request->device,
                                 .instance = (uintptr_t)model,
                                 .signature = record_inputs(outermost.frame),
                                 .traits = traits | (is_new ? 0 : TRAIT_SAME_CALL)});
}
