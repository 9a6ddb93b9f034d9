// Launches. While a tool watches, it is shown copies of the arguments that end at a guard page
// and are spoiled afterwards.
#include <pthread.h>
#include <stb/stb_ds.h>
#include <string.h>
#include <sys/mman.h>

#include "simulator/driver/module.h"

// A slot holds the largest argument that CUDA allows; the guard suits pages of up to 64 KiB.
#define SLOT_BYTES (64 * KIB)
#define SLOT_STRIDE (2 * SLOT_BYTES)
#define MAX_SLOTS 4096
#define POISON 0xa5

struct guarded_slots {
    uint8_t *memory;
    size_t ready;
};

static _Thread_local struct guarded_slots slots;
static pthread_key_t slots_key;

static void unmap_slots(void *memory) {
    munmap(memory, MAX_SLOTS * SLOT_STRIDE);
}

__attribute__((constructor)) static void create_slots_key(void) {
    pthread_key_create(&slots_key, unmap_slots);
}

static void *end_of_slot(size_t index, size_t size) {
    if (!slots.memory) {
        slots.memory = (uint8_t *)addresses_reserve(MAX_SLOTS * SLOT_STRIDE);
        pthread_setspecific(slots_key, slots.memory);
    }
    if (!slots.memory || index >= MAX_SLOTS)
        sim_abort("no room for a kernel's arguments");
    for (; slots.ready <= index; slots.ready++)
        mprotect(slots.memory + slots.ready * SLOT_STRIDE, SLOT_BYTES, PROT_READ | PROT_WRITE);
    return slots.memory + index * SLOT_STRIDE + SLOT_BYTES - size;
}

static void **guard_arguments(CUfunction function, void **values) {
    if (!tool_is_attached() || !function || !values)
        return values;
    size_t count = arrlenu(function->arguments);
    void **copies = end_of_slot(0, count * sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        size_t size = function->arguments[i].size;
        copies[i] = memcpy(end_of_slot(i + 1, size), values[i], size);
    }
    return copies;
}

static void spoil_arguments(CUfunction function, void **copies) {
    for (ptrdiff_t i = 0; i < arrlen(function->arguments); i++) {
        memset(copies[i], POISON, function->arguments[i].size);
        memset(&copies[i], POISON, sizeof *copies);
    }
}

void kernel_ran(const char *name, CUstream stream) {
    tool_record((struct sim_activity){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                      .device = (uint32_t)live_context()->device,
                                      .stream = stream_resolve(stream)->id,
                                      .name = name});
}

// A kernel's output is never computed, so whatever it may have written reads as zeros.
static void forget_contents(CUfunction function, void **values) {
    // Larger arguments are tables of many tensors, which no program reads back at once.
    enum {
        SEARCHED_BYTES = 1024,
        LOWEST_ADDRESS_BITS = 40
    };
    for (ptrdiff_t i = 0; values && i < arrlen(function->arguments); i++) {
        size_t size = MIN(function->arguments[i].size, SEARCHED_BYTES);
        for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
            uint64_t word;
            memcpy(&word, (const uint8_t *)values[i] + at, sizeof word);
            if (word >> LOWEST_ADDRESS_BITS && !(word >> 48))
                contents_forget(word, 1);
        }
    }
}

static CUresult run(const CUlaunchConfig *config, CUfunction function, void **values,
                    void **extra) {
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    uint64_t threads = (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ;
    if (!config->gridDimX || !config->gridDimY || !config->gridDimZ || !threads || threads > 1024 ||
        (values && extra) || (!values && !extra && arrlen(function->arguments)))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = module_ensure_loaded(function->module);
    if (result != CUDA_SUCCESS)
        return result;
    truth.launches++;
    if (!capture_takes(config->hStream, function->name)) {
        forget_contents(function, values);
        kernel_ran(function->name, config->hStream);
    }
    return CUDA_SUCCESS;
}

enum spelling {
    PLAIN,
    PLAIN_PTSZ,
    EXTENDED,
    EXTENDED_PTSZ,
    COOPERATIVE
};

static CUresult launch(enum spelling spelling, const CUlaunchConfig *c, CUfunction function,
                       void **values, void **extra) {
    void **shown = guard_arguments(function, values);
#define SHAPE \
    function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ, \
        c->sharedMemBytes, c->hStream, shown
    struct sim_call calls[] = {
        [PLAIN] = DRIVER_CALL(cuLaunchKernel, SHAPE, extra),
        [PLAIN_PTSZ] = DRIVER_CALL(cuLaunchKernel_ptsz, SHAPE, extra),
        [EXTENDED] = DRIVER_CALL(cuLaunchKernelEx, c, function, shown, extra),
        [EXTENDED_PTSZ] = DRIVER_CALL(cuLaunchKernelEx_ptsz, c, function, shown, extra),
        [COOPERATIVE] = DRIVER_CALL(cuLaunchCooperativeKernel, SHAPE),
    };
#undef SHAPE
    calls[spelling].symbol = function && !sim_has_quirk(QUIRK_NO_NAMES) ? function->name : NULL;
    CUresult result = AROUND(calls[spelling], run(c, function, values, extra));
    if (shown != values)
        spoil_arguments(function, shown);
    return result;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **values,
                          void **extra) {
    return launch(next_turn() % COOPERATIVE, config, function, values, extra);
}

#define SHAPE_PARAMETERS \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared_bytes, CUstream stream
#define CONFIG \
    (&(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, \
                       NULL, 0})

CUresult cuLaunchKernel(CUfunction function, SHAPE_PARAMETERS, void **values, void **extra) {
    return cuLaunchKernelEx(CONFIG, function, values, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, SHAPE_PARAMETERS, void **values) {
    return launch(COOPERATIVE, CONFIG, function, values, NULL);
}
