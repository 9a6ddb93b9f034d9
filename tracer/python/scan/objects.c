#include "tracer/python/scan/objects.h"

#include "schema/basics.h"
#include "tracer/python/scan/peek.h"

struct python_member {
    const char *name;
    int kind;
    ssize_t offset;
    int flags;
    const char *documentation;
};

enum {
    MEMBER_IS_OBJECT = 6,
    MEMBER_IS_OBJECT_OR_UNSET = 16,
    MANAGED_DICT = -24,
    MANAGED_VALUES_OF_3_11 = -32,
    INLINE_VALUES_ARE_VALID = 3,
    INLINE_VALUES_START = 8,
    KEYS_LOG2_INDEX_BYTES = 9,
    KEYS_ENTRY_COUNT = 24,
    KEYS_INDICES = 32,
    KEYS_ENTRY_BYTES = 16,
    CODE_VARIABLE_NAMES = 96, // from 3.11; the next three are for those before it
    CODE_LOCAL_NAMES = 72,
    CODE_FREE_NAMES = 80,
    CODE_CELL_NAMES = 88
};

#define MOST_METACLASSES 4
#define ATTRIBUTE_NAME_BYTES 128

python_object *object_at(uint64_t address) {
    if (!(uint32_t)peek(address, 0))
        return NULL;
    uint64_t type = peek(address, 1);
    for (int depth = 0; depth < MOST_METACLASSES; depth++) {
        type = peek(type, 1);
        if (!(peek(type, offsetof(struct python_type, flags) / 8) & (uint32_t)TYPE_IS_TYPE))
            return NULL;
        if (type == (uintptr_t)py.PyType_Type)
            return (python_object *)address;
    }
    return NULL;
}

bool object_is_a(python_object *object, python_object *type) {
    return object && type && py.PyType_IsSubtype((python_object *)type_of(object), type);
}

bool object_is_builtin(const python_object *object, const char *type_name) {
    return object && !object_has_flag(object, TYPE_IS_MADE_AT_RUN_TIME) &&
           strcmp(type_of(object)->name, type_name) == 0;
}

const char *object_type_name(const python_object *object) {
    const char *dot = strrchr(type_of(object)->name, '.');
    return dot ? dot + 1 : type_of(object)->name;
}

void string_read(const python_object *object, char *text, size_t size) {
    *text = '\0';
    if (object_has_flag(object, TYPE_IS_STRING))
        cpython_read_string(object, text, size);
}

// An int has its size at this offset, or from 3.12 its count of digits above three flags.
bool object_is_nonzero(const python_object *object) {
    if (object_is_builtin(object, "bool"))
        return READ(size_t, object, OBJECT_SIZE) >> (cpython.layout->minor >= 12 ? 3 : 0);
    return object_is_builtin(object, "float") && READ(double, object, OBJECT_SIZE) != 0;
}

python_object *list_item(const python_object *list, size_t index) {
    bool is_there = object_has_flag(list, TYPE_IS_LIST) && index < READ(size_t, list, OBJECT_SIZE);
    return is_there ? READ(void *, READ(void *, list, LIST_ITEMS), index * sizeof(void *)) : NULL;
}

python_object *tuple_item(const python_object *tuple, size_t index) {
    bool is_there =
        object_has_flag(tuple, TYPE_IS_TUPLE) && index < READ(size_t, tuple, OBJECT_SIZE);
    return is_there ? py.PyTuple_GetItem((python_object *)tuple, (ssize_t)index) : NULL;
}

bool string_is(const python_object *object, const char *text) {
    if (!object_has_flag(object, TYPE_IS_STRING) ||
        READ(size_t, object, OBJECT_SIZE) != strlen(text))
        return false;
    char own[ATTRIBUTE_NAME_BYTES];
    string_read(object, own, sizeof own);
    return strcmp(own, text) == 0;
}

python_object *dict_find(python_object *dict, const char *key) {
    FOR_EACH_ITEM (name, value, dict)
        if (string_is(name, key))
            return value;
    return NULL;
}

static bool has_managed_dict(const python_object *object) {
    return cpython.layout->minor >= 11 && object_has_flag(object, TYPE_HAS_MANAGED_DICT);
}

python_object *object_dict(python_object *object) {
    const struct python_type *type = type_of(object);
    ssize_t offset = has_managed_dict(object) ? MANAGED_DICT : type->dict_offset;
    // A subclass of tuple keeps it after its items.
    if (!has_managed_dict(object) && offset < 0 && object_has_flag(object, TYPE_IS_TUPLE))
        offset += type->basic_size + READ(ssize_t, object, OBJECT_SIZE) * (ssize_t)sizeof(void *);
    uintptr_t dict = offset > 0 || has_managed_dict(object) ? READ(uintptr_t, object, offset) : 0;
    return dict & 1 ? NULL : (python_object *)dict;
}

// From 3.11 an instance has only an array of values, and its class has their names.
static python_object *const *values_without_dict(const python_object *object) {
    if (!has_managed_dict(object) || !object_has_flag(object, TYPE_IS_MADE_AT_RUN_TIME))
        return NULL;
    if (cpython.layout->minor == 11)
        return READ(void *, object, MANAGED_VALUES_OF_3_11);
    if (cpython.layout->minor == 12) {
        uintptr_t tagged = READ(uintptr_t, object, MANAGED_DICT);
        return tagged & 1 ? (void *)(tagged + 1) : NULL;
    }
    const char *values = (const char *)object + type_of(object)->basic_size;
    return object_has_flag(object, TYPE_HAS_INLINE_VALUES) && values[INLINE_VALUES_ARE_VALID]
               ? (void *)(values + INLINE_VALUES_START)
               : NULL;
}

static void visit_values(const python_object *object, attribute_visitor *visit, void *context) {
    python_object *const *values = values_without_dict(object);
    const char *keys =
        values ? READ(char *, type_of(object), cpython.layout->type_shared_keys) : NULL;
    for (ssize_t i = 0; keys && i < READ(ssize_t, keys, KEYS_ENTRY_COUNT); i++) {
        const char *entries = keys + KEYS_INDICES + (1UL << keys[KEYS_LOG2_INDEX_BYTES]);
        char name[ATTRIBUTE_NAME_BYTES];
        string_read(READ(void *, entries, i *KEYS_ENTRY_BYTES), name, sizeof name);
        if (values[i])
            visit(context, name, values[i]);
    }
}

void object_visit_attributes(python_object *object, attribute_visitor *visit, void *context) {
    visit_values(object, visit, context);
    for (const struct python_type *type = type_of(object); type; type = type->base)
        for (const struct python_member *slot = type->members; slot && slot->name; slot++)
            if ((slot->kind == MEMBER_IS_OBJECT || slot->kind == MEMBER_IS_OBJECT_OR_UNSET) &&
                READ(void *, object, slot->offset))
                visit(context, slot->name, READ(void *, object, slot->offset));
}

struct attribute_search {
    const char *name;
    python_object *value;
};

static void match_attribute(void *context, const char *name, python_object *value) {
    struct attribute_search *search = context;
    if (strcmp(name, search->name) == 0)
        search->value = value;
}

python_object *object_attribute(python_object *object, const char *name) {
    if (!object)
        return NULL;
    struct attribute_search search = {name, NULL};
    object_visit_attributes(object, match_attribute, &search);
    return search.value ?: dict_find(object_dict(object), name);
}

// Ends with 0.
static const int *name_tuples(void) {
    static const int OLDER[] = {CODE_LOCAL_NAMES, CODE_CELL_NAMES, CODE_FREE_NAMES, 0};
    static const int NEWER[] = {CODE_VARIABLE_NAMES, 0};
    return cpython.layout->minor < 11 ? OLDER : NEWER;
}

size_t code_variable_count(const void *code) {
    size_t count = 0;
    for (const int *offset = name_tuples(); *offset; offset++)
        count += READ(size_t, READ(void *, code, *offset), OBJECT_SIZE);
    return count;
}

python_object *code_variable_name(const void *code, size_t index) {
    for (const int *offset = name_tuples(); *offset; offset++) {
        python_object *names = READ(void *, code, *offset);
        if (index < READ(size_t, names, OBJECT_SIZE))
            return py.PyTuple_GetItem(names, (ssize_t)index);
        index -= READ(size_t, names, OBJECT_SIZE);
    }
    return NULL;
}

const void *object_frame(const python_object *object) {
    const struct cpython_layout *layout = cpython.layout;
    if (object_is_builtin(object, "frame"))
        return layout->object_frame == ABSENT ? object : READ(void *, object, layout->object_frame);
    if (layout->generator_frame == ABSENT ||
        !(object_is_builtin(object, "generator") || object_is_builtin(object, "coroutine") ||
          object_is_builtin(object, "async_generator")))
        return NULL;
    // One that has ended has let go of its code.
    const char *frame = (const char *)object + layout->generator_frame;
    uint64_t code = READ(uintptr_t, frame, layout->frame_code) & ~(uintptr_t)REFERENCE_TAGS;
    return object_is_builtin(object_at(code), "code") ? frame : NULL;
}
