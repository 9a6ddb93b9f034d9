#include "tracer/python/scan/torch_objects.h"

#include <dlfcn.h>
#include <malloc.h>

#include "schema/basics.h"
#include "tracer/core/modules.h"
#include "tracer/python/scan/peek.h"
#include "tracer/python/scan/scratch.h"

#define TAKES_GRADIENT_SYMBOL "_ZNK3c1010TensorImpl13requires_gradEv"
#define DEVICE_IS_CUDA 1
#define MOST_BASE_CLASSES 8
#define MOST_OBJECT_WORDS 512
#define MOST_VECTOR_BYTES MIB
#define VIEW_BASE_WORDS 48
#define FIRST_SIZES_WORD 7
#define LAST_SIZES_WORD 9
#define INLINE_DIMENSIONS 5

enum cpp_class {
    CLASS_OTHER = 1,
    CLASS_TENSOR,
    CLASS_STORAGE,
    CLASS_METADATA,
    CLASS_VIEW_METADATA,
    CLASS_NODE,
    CLASS_PYTHON_NODE,
    CLASS_PYTHON_HOOKS,
    CLASS_LIMIT
};

static const char *const CLASS_NAMES[] = {
    [CLASS_TENSOR] = "N3c1010TensorImplE",
    [CLASS_STORAGE] = "N3c1011StorageImplE",
    [CLASS_METADATA] = "N5torch8autograd12AutogradMetaE",
    [CLASS_VIEW_METADATA] = "N5torch8autograd22DifferentiableViewMetaE",
    [CLASS_NODE] = "N5torch8autograd4NodeE",
    [CLASS_PYTHON_NODE] = "N5torch8autograd6PyNodeE",
    [CLASS_PYTHON_HOOKS] = "N5torch8autograd20PySavedVariableHooksE",
};

// By virtual table.
static struct scratch_map classes;
static struct scratch_map word_counts;

static python_object *context_type;
static bool (*takes_gradient)(uint64_t tensor);
static bool has_glibc_malloc;
static _Atomic uint64_t pinned_deleter;

void torch_objects_release(void) {
    scratch_map_release(&classes);
    scratch_map_release(&word_counts);
}

void torch_objects_set_pinned_deleter(uint64_t deleter) {
    if (pinned_deleter != deleter)
        pinned_deleter = deleter;
}

void torch_objects_bind(python_object *function_context) {
    context_type = function_context;
    struct module module;
    void *library =
        module_named("libc10.so", &module) ? dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    takes_gradient = library ? dlsym(library, TAKES_GRADIENT_SYMBOL) : NULL;
    has_glibc_malloc = module_at((uintptr_t)malloc_usable_size, &module) &&
                       starts_with(basename(module.path), "libc.so");
}

// By the Itanium ABI, the type comes before the table; it has its name, and then its base class.
static enum cpp_class class_of_table(uint64_t table) {
    uint64_t type = peek(table, -2) ? 0 : peek(table, -1);
    for (int depth = 0; type && depth < MOST_BASE_CLASSES; depth++, type = peek(type, 2))
        for (enum cpp_class kind = CLASS_TENSOR; kind < CLASS_LIMIT; kind++)
            if (peek_is_text(peek(type, 1), CLASS_NAMES[kind]))
                return kind;
    return CLASS_OTHER;
}

static enum cpp_class class_of(uint64_t object) {
    uint64_t table = peek(object, 0);
    enum cpp_class kind = table && table % 8 == 0 ? scratch_map_get(&classes, table) : CLASS_OTHER;
    if (!kind && (kind = class_of_table(table)) != CLASS_OTHER)
        scratch_map_set(&classes, table, kind);
    return kind;
}

static uint64_t if_tensor(uint64_t object) {
    return class_of(object) == CLASS_TENSOR ? object : 0;
}

static uint64_t if_node(uint64_t object) {
    enum cpp_class kind = class_of(object);
    return kind == CLASS_NODE || kind == CLASS_PYTHON_NODE ? object : 0;
}

// In older releases a flag comes first, for a tensor that is only borrowed.
uint64_t tensor_inside(const python_object *object) {
    return if_tensor(READ(uint64_t, object, FIRST_TENSOR_OFFSET))
               ?: if_tensor(READ(uint64_t, object, LAST_TENSOR_OFFSET));
}

// A tensor and a storage both start with reference counts, which take one word or two. Then come
// the storage and the autograd metadata; or the data, its deleter and context, and its device.
static struct tensor read_own_fields(uint64_t tensor, uint64_t *base) {
    int first = peek(tensor, 2) && class_of(peek(tensor, 2)) != CLASS_STORAGE &&
                        class_of(peek(tensor, 3)) == CLASS_STORAGE
                    ? 3
                    : 2;
    uint64_t storage = peek(tensor, first);
    struct tensor fields = {0};
    if (class_of(storage) == CLASS_STORAGE &&
        ((uint8_t)peek(storage, first + 3) == DEVICE_IS_CUDA ||
         (pinned_deleter && peek(storage, first + 1) == pinned_deleter)))
        fields.data = peek(storage, first);
    uint64_t metadata = peek(tensor, first + 1);
    enum cpp_class kind = class_of(metadata);
    if (kind != CLASS_METADATA && kind != CLASS_VIEW_METADATA)
        return fields;
    // They follow a std::string, which points into itself unless it has the ABI from before C++11.
    int gradient = peek(metadata, 1) == metadata + 3 * sizeof metadata ? 5 : 2;
    fields.gradient = if_tensor(peek(metadata, gradient));
    fields.node = if_node(peek(metadata, gradient + 1));
    for (int i = gradient + 2;
         kind == CLASS_VIEW_METADATA && !fields.node && !*base && i < VIEW_BASE_WORDS; i++)
        *base = if_tensor(peek(metadata, i));
    return fields;
}

struct tensor tensor_read(uint64_t tensor) {
    uint64_t base = 0;
    struct tensor fields = read_own_fields(tensor, &base);
    if (base)
        fields.node = read_own_fields(base, &base).node;
    return fields;
}

// After a few words that differ by release come the count of dimensions, room for five sizes and
// five strides, the offset, the count of elements and the type. The sizes' product shows where.
struct tensor_sizes tensor_sizes_in(const uint64_t words[TENSOR_WORDS]) {
    for (int at = FIRST_SIZES_WORD; at <= LAST_SIZES_WORD; at++) {
        uint64_t dimensions = words[at];
        if (!dimensions || dimensions > INLINE_DIMENSIONS)
            continue;
        uint64_t elements = 1;
        for (int i = 1; i <= (int)dimensions; i++)
            elements *= words[at + i];
        if (elements == words[at + 2 * INLINE_DIMENSIONS + 2])
            return (struct tensor_sizes){(const int64_t *)&words[at + 1], dimensions,
                                         (uint16_t)words[at + 2 * INLINE_DIMENSIONS + 3]};
    }
    return (struct tensor_sizes){0};
}

uint64_t tensor_bytes(uint64_t tensor) {
    static const uint8_t BYTES_BY_TYPE[] = {1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 1, 4, 2};
    uint64_t words[TENSOR_WORDS] = {0};
    for (int i = FIRST_SIZES_WORD; tensor && i < TENSOR_WORDS; i++)
        words[i] = peek(tensor, i);
    struct tensor_sizes sizes = tensor_sizes_in(words);
    uint64_t bytes =
        sizes.count && sizes.type < sizeof BYTES_BY_TYPE ? BYTES_BY_TYPE[sizes.type] : 0;
    for (size_t i = 0; i < sizes.count; i++)
        bytes *= (uint64_t)sizes.values[i];
    return bytes;
}

// The function reads two fields, and the Python object keeps the tensor alive.
bool tensor_takes_gradient(const python_object *object) {
    return !takes_gradient || takes_gradient(tensor_inside(object));
}

// glibc keeps a block's size in front of it, and would crash on a block that had just been freed.
// Other allocators look the address up in tables of their own.
static uint64_t block_bytes(uint64_t start) {
    if (has_glibc_malloc)
        return (peek(start, -1) & ~15ULL) - sizeof start;
    return malloc_usable_size((void *)start);
}

// Older releases keep a node in one block with its shared_ptr's counts, to which it points.
static int word_count(uint64_t object) {
    uint32_t count = scratch_map_get(&word_counts, peek(object, 0));
    if (!count) {
        uint64_t before = peek(object, 2) == object - 16 ? 16 : 0;
        count = (uint32_t)MIN((block_bytes(object - before) - before) / 8, MOST_OBJECT_WORDS);
        scratch_map_set(&word_counts, peek(object, 0), count);
    }
    return (int)count;
}

// How many words a std::vector has, if these three words can be one.
static int64_t vector_words(uint64_t object, int index) {
    uint64_t begin = peek(object, index);
    uint64_t end = peek(object, index + 1);
    uint64_t capacity = peek(object, index + 2);
    bool is_vector = begin < end && end <= capacity && capacity - begin <= MOST_VECTOR_BYTES &&
                     (begin | end | capacity) % 8 == 0;
    return is_vector ? (int64_t)(end - begin) / 8 : 0;
}

// A node's first vector is its edges. Where that lies is kept from the first node that has some,
// since a node with none could have a stale vector in a field that it has not set.
static void visit_edges(uint64_t node, const struct node_visitor *visitor) {
    static int edges_index;
    for (int index = edges_index ?: 1; index < word_count(node) - 2; index++) {
        for (int64_t i = 0, count = vector_words(node, index); i < count; i++) {
            uint64_t earlier = if_node(peek(peek(node, index), i));
            edges_index = earlier ? index : edges_index;
            if (earlier)
                visitor->on_earlier_node(visitor->context, earlier);
        }
        if (edges_index)
            break;
    }
}

static void visit_saved_value(uint64_t word, const struct node_visitor *visitor) {
    enum cpp_class kind = class_of(word);
    if (kind == CLASS_TENSOR)
        visitor->on_saved_tensor(visitor->context, word);
    for (int i = 1; kind == CLASS_PYTHON_HOOKS && i < word_count(word); i++)
        if (object_at(peek(word, i)))
            visitor->on_python_object(visitor->context, (python_object *)peek(word, i));
}

// Each class of node has its own fields for what it saves, single or in vectors.
static void visit_saved_values(uint64_t object, int words, const struct node_visitor *visitor) {
    for (int index = 1; index < words; index++) {
        uint64_t word = peek(object, index);
        int64_t count = index + 2 < words ? vector_words(object, index) : 0;
        for (int64_t i = 0; i < count; i++)
            visit_saved_value(peek(word, i), visitor);
        if (count)
            index += 2;
        else
            visit_saved_value(word, visitor);
    }
}

void node_visit(uint64_t node, const struct node_visitor *visitor) {
    visit_edges(node, visitor);
    visit_saved_values(node, word_count(node), visitor);
    for (int i = 1; class_of(node) == CLASS_PYTHON_NODE && i < word_count(node); i++) {
        python_object *context = object_at(peek(node, i));
        if (object_is_a(context, context_type)) {
            ssize_t bytes = ((const struct python_type *)context_type)->basic_size;
            visit_saved_values((uintptr_t)context, (int)(bytes / 8), visitor);
            visitor->on_python_object(visitor->context, context);
            break;
        }
    }
}
