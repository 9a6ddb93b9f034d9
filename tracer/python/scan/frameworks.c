#include "tracer/python/scan/frameworks.h"

#include <stdio.h>

#include "schema/basics.h"
#include "tracer/core/recorder.h"
#include "tracer/python/scan/peek.h"
#include "tracer/python/scan/torch_objects.h"

// In a numpy.dtype, the class of its elements, such as numpy.float32.
#define DTYPE_CLASS 16
#define SHAPE_TEXT_BYTES 256

// PyGetSetDef
struct python_getter {
    const char *name;
    python_object *(*get)(python_object *object, void *closure);
    void *set;
    const char *documentation;
    void *closure;
};

static python_object *classes[SCANNED_LIMIT];

void frameworks_set_class(const char *name, python_object *type) {
    static const char *const NAMES[] = {
#define X(NAME, text) text,
        SCANNED_CLASSES(X)
#undef X
    };
    py.Py_IncRef(type);
    for (enum scanned_class kind = 0; kind < SCANNED_LIMIT; kind++)
        if (strcmp(name, NAMES[kind]) == 0)
            classes[kind] = type;
    if (type == classes[SCANNED_FUNCTION_CONTEXT])
        torch_objects_bind(type);
}

python_object *frameworks_class(enum scanned_class kind) {
    return classes[kind];
}

// A new reference, or NULL. Cython gives a class's fields through getters that only read them. A
// property of a subclass is not among those.
static python_object *read_field(python_object *object, const char *name) {
    for (const struct python_type *type = type_of(object); type; type = type->base)
        for (const struct python_getter *field = type->getters; field && field->name; field++)
            if (field->get && strcmp(field->name, name) == 0)
                return field->get(object, field->closure);
    python_object *value = object_attribute(object, name);
    py.Py_IncRef(value);
    return value;
}

uint64_t cupy_array_data(python_object *array) {
    python_object *memory = read_field(array, "data");
    python_object *pointer = memory ? read_field(memory, "ptr") : NULL;
    uint64_t address =
        object_has_flag(pointer, TYPE_IS_INT) ? py.PyLong_AsUnsignedLongLongMask(pointer) : 0;
    py.Py_DecRef(pointer);
    py.Py_DecRef(memory);
    return address;
}

static bool is_dtype(const python_object *object) {
    for (const struct python_type *type = object ? type_of(object) : NULL; type; type = type->base)
        if (strcmp(type->name, "numpy.dtype") == 0)
            return true;
    return false;
}

static uint64_t record_shape(python_object *sizes, python_object *dtype) {
    if (!object_has_flag(sizes, TYPE_IS_TUPLE) || !is_dtype(dtype))
        return 0;
    const char *name = ((const struct python_type *)READ(void *, dtype, DTYPE_CLASS))->name;
    char text[SHAPE_TEXT_BYTES];
    size_t size = (size_t)snprintf(text, sizeof text, "%s[",
                                   strrchr(name, '.') ? strrchr(name, '.') + 1 : name);
    for (size_t i = 0; size < sizeof text && object_has_flag(tuple_item(sizes, i), TYPE_IS_INT);
         i++)
        size += (size_t)snprintf(text + size, sizeof text - size, "%s%llu", i ? "," : "",
                                 py.PyLong_AsUnsignedLongLongMask(tuple_item(sizes, i)));
    if (size + 1 >= sizeof text)
        return 0;
    snprintf(text + size, sizeof text - size, "]");
    return record_string(text);
}

// A JAX array does not show the collector its description, so its own words are searched.
static python_object *find_shaped_array(python_object *array) {
    for (size_t word = 0; word < (size_t)type_of(array)->basic_size / sizeof array; word++) {
        python_object *member = object_at(peek((uintptr_t)array, (int64_t)word));
        if (member && strcmp(object_type_name(member), "ShapedArray") == 0)
            return member;
    }
    return NULL;
}

uint64_t array_shape_record(python_object *array, enum scanned_class kind) {
    python_object *described = kind == SCANNED_CUPY_ARRAY  ? array
                               : kind == SCANNED_JAX_ARRAY ? find_shaped_array(array)
                                                           : NULL;
    if (!described)
        return 0;
    python_object *sizes = read_field(described, "shape");
    python_object *dtype = read_field(described, "dtype");
    uint64_t key = record_shape(sizes, dtype);
    py.Py_DecRef(sizes);
    py.Py_DecRef(dtype);
    return key;
}
