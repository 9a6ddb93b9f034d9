#include "tracer/sources/torch_pool.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/failure.h"
#include "tracer/recorder.h"
#include "tracer/stacks/stack.h"

#define USAGE_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define FAILURE_SYMBOL "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
// How often the pool's own totals are recorded, as a check on our books.
#define EVENTS_PER_TOTALS 1024

struct c10_device {
    int8_t type;
    int8_t index;
};

static void (*report_usage)(void *, int64_t, size_t, size_t, struct c10_device);
static void (*report_failure)(int64_t, size_t, size_t, struct c10_device);
static struct module library;
static _Atomic bool is_attached;

static bool is_recorded(struct c10_device device) {
    return recorder_is_on() && (uint8_t)device.index < TRACE_MAX_DEVICES;
}

static void record_totals(uint8_t device, size_t allocated, size_t reserved) {
    record_event(&(struct event){.kind = EVENT_POOL_TOTALS,
                                 .device = device,
                                 .bytes = allocated,
                                 .reserved_bytes = reserved});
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
        record_event(&(struct event){.kind = change > 0 ? EVENT_ALLOC : EVENT_FREE,
                                     .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                                     .device = index,
                                     .origin = ORIGIN_POOL,
                                     .address = (uint64_t)address,
                                     .bytes = (uint64_t)change});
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
        record_failure(&(struct event){.stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                                       .device = index,
                                       .origin = ORIGIN_POOL,
                                       .bytes = (uint64_t)bytes});
        errno = error;
    }
    report_failure(bytes, allocated, reserved, device);
}

// The original comes from dlsym, not from the slot: under lazy binding the slot holds a stub that
// would write the original back over us.
static bool redirect(void *handle, const char *symbol, void *replacement, void **original) {
    return (*original = dlsym(handle, symbol)) && module_redirect(&library, symbol, replacement);
}

// Then PyTorch hands every tensor straight to the driver, and tells no profiler.
static bool caching_is_off(void) {
    const char *setting = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    return setting && strcmp(setting, "0") != 0;
}

void torch_pool_attach(void) {
    static _Atomic uint64_t loaded_at_last_look;
    static _Atomic bool is_found;
    uint64_t loaded = is_found ? 0 : modules_loaded();
    struct module found;
    if (is_found || loaded == loaded_at_last_look)
        return;
    if (!module_named("libc10_cuda", &found)) {
        loaded_at_last_look = loaded;
        return;
    }
    // Waits for a load that is under way, and keeps the library loaded from now on. No lock of
    // ours may be held meanwhile, since the loading thread can call us.
    void *handle = dlopen(found.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle || atomic_exchange(&is_found, true) || caching_is_off())
        return;
    library = found;
    if (redirect(handle, USAGE_SYMBOL, on_usage, (void **)&report_usage))
        is_attached = true;
    else
        record_trouble("this PyTorch's pool cannot be seen into, so its segments are recorded in "
                       "place of its tensors");
    redirect(handle, FAILURE_SYMBOL, on_failure, (void **)&report_failure);
}

const struct module *torch_pool_module(void) {
    return is_attached ? &library : NULL;
}
