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

struct new_tensor {
    struct sizes sizes;
    uint8_t type;
    bool is_known;
};

static _Thread_local struct new_tensor being_made;
// Each returns a C++ object, whose address x86-64 passes as the first argument.
static void *(*make_empty)(void *, struct sizes, void *, uint64_t, uint8_t, uint16_t);
static void *(*make_strided)(void *, struct sizes, struct sizes, void *, uint64_t, uint8_t);

static void forget(struct new_tensor **tensor) {
    (*tensor)->is_known = false;
}

static void *on_empty(void *result, struct sizes sizes, void *allocator, uint64_t keys,
                      uint8_t type, uint16_t memory_format) {
    __attribute__((cleanup(forget))) struct new_tensor *tensor = &being_made;
    *tensor = (struct new_tensor){sizes, type, true};
    return make_empty(result, sizes, allocator, keys, type, memory_format);
}

static void *on_strided(void *result, struct sizes sizes, struct sizes strides, void *allocator,
                        uint64_t keys, uint8_t type) {
    __attribute__((cleanup(forget))) struct new_tensor *tensor = &being_made;
    *tensor = (struct new_tensor){sizes, type, true};
    return make_strided(result, sizes, strides, allocator, keys, type);
}

static bool define(const struct new_tensor *tensor, uint64_t key) {
    char text[32 + MAX_DIMENSIONS * sizeof "-9223372036854775808,"];
    size_t size = (size_t)snprintf(text, sizeof text, "%s[", TYPE_NAMES[tensor->type]);
    for (size_t i = 0; i < tensor->sizes.count; i++)
        size += (size_t)snprintf(text + size, sizeof text - size, "%s%" PRId64, i ? "," : "",
                                 tensor->sizes.values[i]);
    snprintf(text + size, sizeof text - size, "]");
    return record_text(MESSAGE_STRING, key, 0, text, "");
}

uint64_t torch_shape_of_request(void) {
    static _Atomic uint64_t defined[MAX_SHAPES];
    struct new_tensor tensor = being_made;
    being_made.is_known = false;
    if (!tensor.is_known || tensor.sizes.count > MAX_DIMENSIONS ||
        tensor.type >= COUNT_OF(TYPE_NAMES) || !TYPE_NAMES[tensor.type])
        return 0;
    uint64_t key = XXH3_64bits_withSeed(tensor.sizes.values, tensor.sizes.count * sizeof(int64_t),
                                        (uintptr_t)TYPE_NAMES[tensor.type]);
    for (uint64_t probe = 0; probe < MAX_PROBES; probe++) {
        _Atomic uint64_t *slot = &defined[(key + probe) % MAX_SHAPES];
        uint64_t held = atomic_load_explicit(slot, memory_order_acquire);
        if (held == key)
            return key;
        if (held)
            continue;
        if (!define(&tensor, key))
            return 0;
        atomic_store_explicit(slot, key, memory_order_release);
        return key;
    }
    return 0;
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
