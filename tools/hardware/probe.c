// Injected in place of the tracer, to test what the tracer assumes of CUPTI and NVML. At exit it
// writes "name count" lines to $PROBE_OUTPUT. It shares only the search for CUPTI and the cubin
// parser, which are among the things tested.
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "schema/clock.h"
#include "tracer/core/modules.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/cupti/cupti_api.h"
#include "tracer/sources/cuda/kernels/kernel_layouts.h"
#include "tracer/sources/cuda/nvml/devices.h"

// clang-format off
#define COUNTS(X) \
    X(inside_driver) /* 1 or 0 */ \
    X(cupti_opens) \
    X(nvml_opens) \
    X(runtime_calls) \
    X(runtime_calls_unseen) /* with no driver callback inside */ \
    X(launches) \
    X(launches_unnamed) \
    X(kernels) /* activity records */ \
    X(kernels_unmatched) /* with no launch of their id */ \
    X(layouts_late) /* missing at entry */ \
    X(layouts_missing) /* missing at exit */ \
    X(has_parameter_query) /* 1 or 0 */ \
    X(layouts_compared) \
    X(layouts_wrong) \
    X(failures) \
    X(callback_bytes) \
    X(record_bytes) \
    X(heartbeats) /* callbacks for the one query that our own thread makes */ \
    X(flush_us) /* the slowest */
// clang-format on

static struct {
#define X(name) _Atomic unsigned long name;
    COUNTS(X)
#undef X
} counts;

#define CORRELATIONS (1U << 22)
#define MAX_KERNELS 4096

static _Atomic bool was_launched[CORRELATIONS];
static _Thread_local bool has_seen_driver;
static _Thread_local bool is_our_thread;

// One of each kernel, for the thread that compares layouts: it cannot be done in a callback.
static struct sample {
    uint64_t name;
    CUfunction function;
    CUcontext context;
} samples[MAX_KERNELS];
static _Atomic size_t sample_count;
static _Atomic size_t samples_compared;

static void add_sample(struct sample sample) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < sample_count && samples[i].name != sample.name)
        i++;
    if (i == sample_count && i < MAX_KERNELS) {
        samples[i] = sample;
        sample_count++;
    }
    pthread_mutex_unlock(&lock);
}

static void compare(const struct sample *sample, void *driver) {
    typeof(cuFuncGetParamInfo) *ask = dlsym(driver, "cuFuncGetParamInfo");
    typeof(cuFuncGetParamInfo) *ask_kernel = dlsym(driver, "cuKernelGetParamInfo");
    typeof(cuCtxSetCurrent) *set_context = dlsym(driver, "cuCtxSetCurrent");
    const struct kernel_layout *layout = kernel_layouts_find(sample->name);
    size_t offset;
    size_t size;
    if (!ask || !layout || set_context(sample->context) != CUDA_SUCCESS)
        return;
    if (ask(sample->function, 0, &offset, &size) == CUDA_ERROR_INVALID_HANDLE)
        ask = ask_kernel;
    bool is_same = ask(sample->function, layout->count, &offset, &size) != CUDA_SUCCESS;
    for (uint32_t i = 0; i < layout->count; i++)
        is_same &=
            ask(sample->function, i, &offset, &size) == CUDA_SUCCESS && size == layout->sizes[i];
    counts.layouts_compared++;
    counts.layouts_wrong += !is_same;
}

static void time_flush(void) {
    uint64_t start_ns = clock_now();
    cupti.cuptiActivityFlushAll(0);
    counts.flush_us = MAX(counts.flush_us, (clock_now() - start_ns) / 1000);
}

// Once a kernel has been launched, the driver has started and may be asked.
static void *ask_driver(void *unused) {
    is_our_thread = true;
    for (;; usleep(1000)) {
        for (; samples_compared < sample_count; samples_compared++) {
            if (!samples_compared)
                devices_ping();
            compare(&samples[samples_compared], dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
            time_flush();
        }
    }
    return unused;
}

static void on_launch(const CUpti_CallbackData *call) {
    uint64_t name = string_key(call->symbolName ?: "");
    if (call->callbackSite == CUPTI_API_ENTER) {
        was_launched[call->correlationId % CORRELATIONS] = true;
        counts.layouts_late += !kernel_layouts_find(name);
        return;
    }
    counts.launches++;
    counts.launches_unnamed += !call->symbolName;
    counts.layouts_missing += !kernel_layouts_find(name);
    CUfunction function = strstr(call->functionName, "Ex")
                              ? ((const cuLaunchKernelEx_params *)call->functionParams)->f
                              : ((const cuLaunchKernel_params *)call->functionParams)->f;
    add_sample((struct sample){name, function, call->context});
}

static bool is_one_of(const char *name, const char *first, const char *second) {
    return starts_with(name, first) || starts_with(name, second);
}

static void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *call) {
    bool is_launch = is_one_of(call->functionName, "cuLaunchKernel", "cuLaunchCooperativeKernel");
    has_seen_driver |= is_launch || is_one_of(call->functionName, "cuMemAlloc", "cuMemHostAlloc") ||
                       strstr(call->functionName, "ArrayCreate") ||
                       strstr(call->functionName, "Array3DCreate");
    counts.heartbeats += is_our_thread && id == CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount &&
                         call->callbackSite == CUPTI_API_EXIT;
    if (is_launch)
        on_launch(call);
    if (id != CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2 || call->callbackSite != CUPTI_API_EXIT)
        return;
    CUresult result = *(CUresult *)call->functionReturnValue;
    counts.failures += result == CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS)
        counts.callback_bytes += ((const cuMemAlloc_v2_params *)call->functionParams)->bytesize;
}

static void on_runtime_call(const CUpti_CallbackData *call) {
    if (!is_one_of(call->functionName, "cudaMalloc", "cudaLaunchKernel"))
        return;
    if (call->callbackSite == CUPTI_API_ENTER) {
        has_seen_driver = false;
    } else if (*(int *)call->functionReturnValue == 0) {
        counts.runtime_calls++;
        counts.runtime_calls_unseen += !has_seen_driver;
    }
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    (void)unused;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
        on_driver_call(id, data);
    } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
        on_runtime_call(data);
    } else {
        const CUpti_ModuleResourceData *module =
            ((const CUpti_ResourceData *)data)->resourceDescriptor;
        kernel_layouts_load(module->pCubin, module->cubinSize);
    }
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(*size = MIB);
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_bytes) {
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL;
         cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS;) {
        const CUpti_ActivityMemory3 *memory = (void *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            counts.kernels++;
            counts.kernels_unmatched +=
                !was_launched[((CUpti_ActivityKernel9 *)record)->correlationId % CORRELATIONS];
        } else if (memory->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE &&
                   memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION) {
            counts.record_bytes += memory->bytes;
        }
    }
    free(buffer);
}

static void finish(void) {
    for (int waits = 0; samples_compared < sample_count && waits < 1000; waits++)
        usleep(1000);
    if (counts.cupti_opens)
        cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    FILE *out = fopen(getenv("PROBE_OUTPUT") ?: "/dev/stderr", "we");
    if (!out)
        return;
#define X(name) fprintf(out, #name " %lu\n", counts.name);
    COUNTS(X)
#undef X
    fclose(out);
}

static bool is_called_by_driver(void) {
    void *frames[64];
    struct module driver;
    bool is_found = false;
    for (int i = backtrace(frames, COUNT_OF(frames)); i-- && module_named("libcuda.so", &driver);)
        is_found |= module_holds(&driver, (uintptr_t)frames[i]);
    return is_found;
}

static bool subscribe(struct error *error) {
    if (!cupti_subscribe(on_callback, false, error))
        return false;
    for (CUpti_CallbackId id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++)
        cupti.cuptiEnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    for (CUpti_CallbackId id = 1; id < CUPTI_RUNTIME_TRACE_CBID_SIZE; id++)
        cupti.cuptiEnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, id);
    cupti.cuptiEnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                              CUPTI_CBID_RESOURCE_MODULE_LOADED);
    cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2);
    return true;
}

int InitializeInjection(void) {
    struct error error;
    counts.inside_driver = is_called_by_driver();
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    counts.has_parameter_query = driver && dlsym(driver, "cuFuncGetParamInfo");
    counts.nvml_opens = dlopen("libnvidia-ml.so.1", RTLD_LAZY) != NULL;
    counts.cupti_opens = subscribe(&error);
    if (!counts.cupti_opens)
        fprintf(stderr, "probe: %s\n", error.message);
    pthread_create(&(pthread_t){0}, NULL, ask_driver, NULL);
    return atexit(finish) == 0;
}
