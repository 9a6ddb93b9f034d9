// A new CUDA tensor is made by one of two functions that libtorch_cuda imports. We note their
// arguments for as long as they run, so a tensor that lives for one operator has its shape too.
#include "tracer/sources/frameworks/torch_shapes.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <xxhash.h>

#include "schema/basics.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"

#define EMPTY_SYMBOL \
    "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_" \
    "10ScalarTypeESt8optionalINS1_12MemoryFormatEE"
#define STRIDED_SYMBOL \
    "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_" \
    "14DispatchKeySetENS1_10ScalarTypeE"
#define MAX_DIMENSIONS 12
// Shapes that depend on the data are endless. Once the table is full, new ones are left out.
#define MAX_SHAPES 65536
#define MAX_PROBES 16

// By c10::ScalarType.
static const char *const TYPE_NAMES[] = {"uint8",
                                         "int8",
                                         "int16",
                                         "int32",
                                         "int64",
                                         "float16",
                                         "float32",
                                         "float64",
                                         "complex32",
                                         "complex64",
                                         "complex128",
                                         "bool",
                                         "qint8",
                                         "quint8",
                                         "qint32",
                                         "bfloat16",
                                         [23] = "float8_e5m2",
                                         "float8_e4m3fn",
                                         "float8_e5m2fnuz",
                                         "float8_e4m3fnuz",
                                         "uint16",
                                         "uint32",
                                         "uint64",
                                         [44] = "float8_e8m0fnu",
                                         "float4_e2m1fn_x2"};

struct sizes {
    const int64_t *values;
    size_t count;
};

// With no values while none is being made.
static _Thread_local struct tensor_sizes being_made;

// Each returns a C++ object, whose address x86-64 passes as the first argument.
static void *(*make_empty)(void *, struct sizes, void *, uint64_t, uint8_t, uint16_t);
static void *(*make_strided)(void *, struct sizes, struct sizes, void *, uint64_t, uint8_t);

static void forget(struct tensor_sizes **tensor) {
    (*tensor)->values = NULL;
}

static struct tensor_sizes *note(struct sizes sizes, uint8_t type) {
    static const int64_t NO_SIZES[1];
    being_made = (struct tensor_sizes){sizes.values ?: NO_SIZES, sizes.count, type};
    return &being_made;
}

static void *on_empty(void *result, struct sizes sizes, void *allocator, uint64_t keys,
                      uint8_t type, uint16_t memory_format) {
    __attribute__((cleanup(forget), unused)) struct tensor_sizes *tensor = note(sizes, type);
    return make_empty(result, sizes, allocator, keys, type, memory_format);
}

static void *on_strided(void *result, struct sizes sizes, struct sizes strides, void *allocator,
                        uint64_t keys, uint8_t type) {
    __attribute__((cleanup(forget), unused)) struct tensor_sizes *tensor = note(sizes, type);
    return make_strided(result, sizes, strides, allocator, keys, type);
}

static bool define(const struct tensor_sizes *tensors, size_t count, uint64_t key) {
    char text[MAX_SHAPES_TOGETHER * (32 + MAX_DIMENSIONS * sizeof "-9223372036854775808,")];
    size_t size = 0;
    for (const struct tensor_sizes *tensor = tensors; tensor < tensors + count; tensor++) {
        size += (size_t)snprintf(text + size, sizeof text - size, "%s%s[", size ? " " : "",
                                 TYPE_NAMES[tensor->type]);
        for (size_t i = 0; i < tensor->count; i++)
            size += (size_t)snprintf(text + size, sizeof text - size, "%s%" PRId64, i ? "," : "",
                                     tensor->values[i]);
        size += (size_t)snprintf(text + size, sizeof text - size, "]");
    }
    return record_text(MESSAGE_STRING, key, 0, text, "");
}

uint64_t torch_shapes_record(const struct tensor_sizes *tensors, size_t count) {
    static _Atomic uint64_t defined[MAX_SHAPES];
    uint64_t key = 0;
    for (const struct tensor_sizes *tensor = tensors; tensor < tensors + count; tensor++) {
        if (tensor->count > MAX_DIMENSIONS || tensor->type >= COUNT_OF(TYPE_NAMES) ||
            !TYPE_NAMES[tensor->type])
            return 0;
        key = XXH3_64bits_withSeed(tensor->values, tensor->count * sizeof(int64_t),
                                   key + (uintptr_t)TYPE_NAMES[tensor->type]);
    }
    for (uint64_t probe = 0; key && probe < MAX_PROBES; probe++) {
        _Atomic uint64_t *slot = &defined[(key + probe) % MAX_SHAPES];
        uint64_t held = atomic_load_explicit(slot, memory_order_acquire);
        if (held == key)
            return key;
        if (held)
            continue;
        if (!define(tensors, count, key))
            return 0;
        atomic_store_explicit(slot, key, memory_order_release);
        return key;
    }
    return 0;
}

uint64_t torch_shape_of_request(void) {
    struct tensor_sizes tensor = being_made;
    being_made.values = NULL;
    return tensor.values ? torch_shapes_record(&tensor, 1) : 0;
}

void torch_shapes_attach(const struct module *module, void *handle) {
#ifdef __x86_64__
    const bool passes_result_as_argument = true;
#else
    const bool passes_result_as_argument = false;
#endif
    if (!passes_result_as_argument)
        return;
    module_intercept(module, handle, EMPTY_SYMBOL, on_empty, (void **)&make_empty);
    module_intercept(module, handle, STRIDED_SYMBOL, on_strided, (void **)&make_strided);
}
