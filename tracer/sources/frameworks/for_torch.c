// The blocks inside PyTorch's caching allocator. It tells its profiler of each one, whether or not
// a profiler is on, through two imported functions; we put ourselves in front of those.
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/python/scan/scan_schedule.h"
#include "tracer/sources/common/failure.h"
#include "tracer/sources/common/pools.h"
#include "tracer/sources/frameworks/torch_calls.h"
#include "tracer/sources/frameworks/torch_pinned.h"
#include "tracer/sources/frameworks/torch_shapes.h"
#include "tracer/stacks/stack.h"

#define USAGE_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define FAILURE_SYMBOL "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
// The profiler is told a block's size. Only this function is told the size that was asked for.
#define ROUNDING_SYMBOL "_ZN3c10*AllocatorConfig24roundup_power2_divisionsEm"
// Releases after 2.8 have this class, and with it PYTORCH_ALLOC_CONF.
#define GENERAL_SETTINGS_SYMBOL "_ZN3c10*AcceleratorAllocatorConfig*"
#define STREAM_SYMBOL "_ZN3c104cuda20getCurrentCUDAStreamEa"
// How often the pool's own totals are recorded, as a check on our count.
#define EVENTS_PER_TOTALS 1024

struct c10_device {
    int8_t type;
    int8_t index;
};

struct c10_stream {
    struct c10_device device;
    int64_t id;
};

static size_t (*count_divisions)(size_t);
static struct c10_stream (*current_stream)(int8_t device);
static _Thread_local size_t requested;
static void (*report_usage)(void *, int64_t, size_t, size_t, struct c10_device);
static void (*report_failure)(int64_t, size_t, size_t, struct c10_device);
static struct module library;
static bool knows_general_settings;
static struct pool pool = {.name = "torch", .kind = POOL_HOOKED, .library = &library};

static bool is_recorded(struct c10_device device) {
    return recorder_is_on() && (uint8_t)device.index < TRACE_MAX_DEVICES;
}

static void record_totals(uint8_t device, size_t allocated, size_t reserved) {
    record_event(&(struct event){.kind = EVENT_POOL_TOTALS,
                                 .device = device,
                                 .bytes = allocated,
                                 .reserved_bytes = reserved});
}

static size_t on_rounding(size_t bytes) {
    requested = bytes;
    return count_divisions(bytes);
}

// PyTorch reads them as it starts its allocator, which can be long after CUDA has started.
static void record_settings(void) {
    static _Atomic bool is_done;
    if (is_done)
        return;
    is_done = true;
    const char *settings = getenv("PYTORCH_CUDA_ALLOC_CONF")
                               ?: knows_general_settings ? getenv("PYTORCH_ALLOC_CONF")
                                                         : NULL;
    if (settings)
        record_run_value(RUN_ALLOCATOR, settings);
}

// The pool keeps each stream's blocks apart. It has just asked the same, so this starts nothing.
static void describe_request(struct event *event, uint8_t device, uint64_t bytes) {
    size_t asked = requested;
    requested = 0;
    record_settings();
    event->pool = pool_id(&pool);
    event->device = device;
    event->bytes = bytes;
    event->spare_bytes = asked && asked <= bytes ? bytes - asked : 0;
    event->stream = current_stream ? (uint64_t)current_stream((int8_t)device).id : 0;
    event->signature = torch_shape_of_request();
    struct model_frame model;
    event->stack = stack_capture_in_layer(&event->instance, &model);
    torch_calls_follow(event, model);
}

// Runs under the lock of that device's pool, which orders the events and guards `pools`.
static void on_usage(void *address, int64_t change, size_t allocated, size_t reserved,
                     struct c10_device device) {
    static struct {
        size_t reserved;
        uint64_t events;
    } pools[TRACE_MAX_DEVICES];
    if (is_recorded(device)) {
        uint8_t index = (uint8_t)device.index;
        recorder_note_device(index);
        struct event event = {.kind = change > 0 ? EVENT_ALLOC : EVENT_FREE,
                              .origin = ORIGIN_POOL,
                              .address = (uint64_t)address};
        if (change > 0)
            describe_request(&event, index, (uint64_t)change);
        else
            event.stack = stack_capture(STACK_PYTHON_OR_NATIVE);
        record_event(&event);
        scan_schedule_follow(change);
        if (pools[index].events++ % EVENTS_PER_TOTALS == 0 || pools[index].reserved != reserved)
            record_totals(index, allocated, reserved);
        pools[index].reserved = reserved;
    }
    report_usage(address, change, allocated, reserved, device);
}

static void on_failure(int64_t bytes, size_t allocated, size_t reserved, struct c10_device device) {
    if (is_recorded(device)) {
        int error = errno;
        uint8_t index = (uint8_t)device.index;
        recorder_note_device(index);
        record_totals(index, allocated, reserved);
        struct event event = {.origin = ORIGIN_POOL};
        describe_request(&event, index, (uint64_t)bytes);
        record_failure(&event);
        errno = error;
    }
    report_failure(bytes, allocated, reserved, device);
}

// Then PyTorch hands every tensor straight to the driver, and tells no profiler.
static bool caching_is_off(void) {
    const char *setting = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    return setting && strcmp(setting, "0") != 0;
}

static void attach(const struct module *module, void *handle) {
    if (caching_is_off())
        return;
    library = *module;
    knows_general_settings = module_imports(module, GENERAL_SETTINGS_SYMBOL);
    current_stream = dlsym(handle, STREAM_SYMBOL);
    module_intercept(module, handle, ROUNDING_SYMBOL, on_rounding, (void **)&count_divisions);
    if (module_intercept(module, handle, USAGE_SYMBOL, on_usage, (void **)&report_usage))
        pool_set_torch(&pool);
    else
        pool_give_up(ENGINE_TORCH);
    module_intercept(module, handle, FAILURE_SYMBOL, on_failure, (void **)&report_failure);
}

const struct hook HOOKS_OF_torch[] = {{"libc10_cuda*", NULL, attach},
                                      {"libtorch_cuda.so", NULL, torch_pinned_attach},
                                      {"libtorch_cuda.so", NULL, torch_shapes_attach},
                                      {"libtorch_python.so", NULL, torch_calls_attach},
                                      {0}};
