#include "tracer/python/scan/frameworks.h"

#include "schema/basics.h"
#include "tracer/python/scan/torch_objects.h"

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
