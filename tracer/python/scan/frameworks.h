// The classes that a holder scan looks for, which the helper names as each framework is imported.
#pragma once

#include "tracer/python/scan/objects.h"

// X(NAME, "the name under which the helper gives it")
#define SCANNED_CLASSES(X) \
    X(TENSOR, "tensor") \
    X(LAYER, "layer") \
    X(SEQUENTIAL, "sequential") \
    X(LAYER_LIST, "layer_list") \
    X(EMBEDDING, "embedding") \
    X(OPTIMIZER, "optimizer") \
    X(FUNCTION_CONTEXT, "function_context") \
    X(CUPY_ARRAY, "cupy_array") /* and all that follow are arrays too */ \
    X(JAX_ARRAY, "jax_array") \
    X(MEGENGINE_ARRAY, "megengine_array") \
    X(MINDSPORE_ARRAY, "mindspore_array") \
    X(PADDLE_ARRAY, "paddle_array") \
    X(TENSORFLOW_ARRAY, "tensorflow_array")

enum scanned_class {
#define X(NAME, name) SCANNED_##NAME,
    SCANNED_CLASSES(X)
#undef X
    SCANNED_LIMIT
};

// It is kept alive from then on.
void frameworks_set_class(const char *name, python_object *type);

// NULL until its framework is imported.
python_object *frameworks_class(enum scanned_class kind);

// `object` may be NULL.
static inline bool is_instance(python_object *object, enum scanned_class kind) {
    return object_is_a(object, frameworks_class(kind));
}

// Of an array of any framework but PyTorch. Otherwise 0.
static inline enum scanned_class array_class_of(python_object *object) {
    for (enum scanned_class kind = SCANNED_CUPY_ARRAY; kind < SCANNED_LIMIT; kind++)
        if (frameworks_class(kind) && is_instance(object, kind))
            return kind;
    return 0;
}

// The address of a CuPy array's memory. 0 while it is being made.
uint64_t cupy_array_data(python_object *array);

// The key of a string such as "float32[32,512]"; or 0. Only CuPy and JAX keep these where they can
// be read: the other frameworks' accessors may wait for the device.
uint64_t array_shape_record(python_object *array, enum scanned_class kind);
