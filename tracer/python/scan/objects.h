// Python's objects, read with the GIL held. Nothing here runs the job's code, makes an object that
// the collector tracks, or takes a reference: reading `__dict__` or `f_locals` would do all three.
#pragma once

#include "tracer/python/api.h"
#include "tracer/stacks/cpython.h"

typedef int reference_visitor(python_object *object, void *context);

// The start of PyTypeObject, from CPython 3.9 to 3.14.
struct python_type {
    char before_name[24];
    const char *name;
    ssize_t basic_size;
    char before_flags[128];
    unsigned long flags;
    const char *documentation;
    int (*traverse)(python_object *object, reference_visitor *visit, void *context);
    char before_members[48];
    const struct python_member *members;
    const struct python_getter *getters;
    const struct python_type *base;
    char before_dict_offset[24];
    ssize_t dict_offset;
    char before_is_collected[32];
    int (*is_collected)(python_object *object);
};

enum {
    TYPE_HAS_INLINE_VALUES = 1 << 2, // from 3.13
    TYPE_HAS_MANAGED_DICT = 1 << 4,  // from 3.11
    TYPE_IS_MADE_AT_RUN_TIME = 1 << 9,
    TYPE_IS_COLLECTED = 1 << 14,
    TYPE_IS_INT = 1 << 24,
    TYPE_IS_LIST = 1 << 25,
    TYPE_IS_TUPLE = 1 << 26,
    TYPE_IS_STRING = 1 << 28,
    TYPE_IS_DICT = 1 << 29,
    TYPE_IS_TYPE = 1 << 31
};

static inline const struct python_type *type_of(const python_object *object) {
    return READ(void *, object, OBJECT_TYPE);
}

// `object` may be NULL.
static inline bool object_has_flag(const python_object *object, uint32_t flags) {
    return object && type_of(object)->flags & flags;
}

// The low half, which is all of it for an object that can die.
static inline uint32_t object_reference_count(const python_object *object) {
    return READ(uint32_t, object, 0);
}

// What comes before each object that the collector can track.
#define COLLECTOR_HEADER_BYTES 16

// Only these can lead to a tensor, and only these may be traversed.
static inline bool object_is_tracked(python_object *object) {
    const struct python_type *type = type_of(object);
    return type->flags & TYPE_IS_COLLECTED && (!type->is_collected || type->is_collected(object)) &&
           READ(uintptr_t, object, -COLLECTOR_HEADER_BYTES);
}

// For an address that may be stale, or no pointer at all. NULL unless a live object is there.
python_object *object_at(uint64_t address);

// `type` may be NULL.
bool object_is_a(python_object *object, python_object *type);
// Whether its type is one of the interpreter's own, such as "cell". `object` may be NULL.
bool object_is_builtin(const python_object *object, const char *type_name);
const char *object_type_name(const python_object *object);

// Whether it is True, or a float other than 0. `object` may be NULL.
bool object_is_nonzero(const python_object *object);
// NULL past the end, or if it is no list.
python_object *list_item(const python_object *list, size_t index);

python_object *tuple_item(const python_object *tuple, size_t index);

bool string_is(const python_object *object, const char *text);
// Empty for anything but a string.
void string_read(const python_object *object, char *text, size_t size);

// `dict` may be anything. The variables are declared for the loop's body.
#define FOR_EACH_ITEM(key, value, dict) \
    for (ssize_t key##_position = 0, key##_once = object_has_flag(dict, TYPE_IS_DICT); key##_once; \
         key##_once = 0) \
        for (python_object * key, *value; py.PyDict_Next(dict, &key##_position, &key, &value);)

// Compares only strings, so that no key's __eq__ runs. NULL if it is not there.
python_object *dict_find(python_object *dict, const char *key);

// NULL if it has none, or if its attributes are stored without one.
python_object *object_dict(python_object *object);

typedef void attribute_visitor(void *context, const char *name, python_object *value);

// Its slots, and the attributes that are stored without a dict.
void object_visit_attributes(python_object *object, attribute_visitor *visit, void *context);
// One of those, or an item of its dict. NULL if it has none such, or if `object` is NULL.
python_object *object_attribute(python_object *object, const char *name);

// Locals, then cells, then free variables, as a frame stores them.
size_t code_variable_count(const void *code);
python_object *code_variable_name(const void *code, size_t index);

// The interpreter's frame inside a frame object, a generator or a coroutine. Otherwise NULL.
const void *object_frame(const python_object *object);
