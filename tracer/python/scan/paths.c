#include "tracer/python/scan/paths.h"

#include <stdio.h>
#include <xxhash.h>

#include "schema/basics.h"
#include "schema/event.h"

#define ITEM "[…]"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LONGEST_PATH 200
#define NAME_BYTES 128
#define WORDS_BYTES (2 * NAME_BYTES + 32)
#define LONGEST_KEY 32
// A dict that leads to tensors by more keys, or by keys that are not names, holds data, not fields.
#define MOST_NAMED_KEYS 16
#define MOST_FIELDS 100000

struct link_words {
    uint32_t path;
    uint32_t unnamed_child_path;
    uint32_t named_up_to; // its children among the links before this one have their paths
    uint32_t child;       // the next on the chain that is being named
    bool is_known;
};

// A link whose children are being named.
struct referrer {
    struct paths *paths;
    uint32_t link;
    uint32_t path;
    uint32_t hold;
};

static bool has_ending(const char *text, const char *ending) {
    size_t size = strlen(text);
    return size >= strlen(ending) && strcmp(text + size - strlen(ending), ending) == 0;
}

static uint32_t intern(struct paths *paths, const char *text, uint32_t scope, uint32_t hold) {
    size_t size = strlen(text) + 1;
    uint64_t key = XXH3_64bits_withSeed(text, size, (uint64_t)scope << 32 | hold) | 1;
    uint32_t number = scratch_map_get(&paths->numbers, key);
    if (number)
        return number;
    struct path path = {(uint32_t)paths->characters.count, scope, hold};
    char *copy = ARRAY_EXTEND(&paths->characters, size);
    if (!copy || !ARRAY_ADD(&paths->all, path))
        return 0;
    memcpy(copy, text, size);
    number = (uint32_t)paths->all.count - 1;
    scratch_map_set(&paths->numbers, key, number);
    return number;
}

bool paths_init(struct paths *paths, const struct heap_walk *walk, const root_list *roots) {
    *paths = (struct paths){.walk = walk, .roots = roots};
    intern(paths, "", 0, 0);
    return paths->all.count;
}

void paths_deinit(struct paths *paths) {
    scratch_release(&paths->all.array);
    scratch_release(&paths->characters.array);
    scratch_map_release(&paths->numbers);
    scratch_release(&paths->links.array);
}

uint32_t paths_extend(struct paths *paths, uint32_t path, const char *words, uint32_t hold) {
    struct path start = paths->all.items[path];
    const char *text = paths_text(paths, path);
    if (strlen(text) > LONGEST_PATH)
        words = has_ending(text, "…") ? "" : "…";
    else if (strcmp(words, ITEM) != 0 && has_ending(text, words))
        words = ""; // every node of a linked list has the same path
    hold |= start.hold | (has_ending(words, "hooks") ? HOLD_HOOK : 0);
    if (!path || (!*words && hold == start.hold))
        return path;
    char joined[LONGEST_PATH + WORDS_BYTES];
    snprintf(joined, sizeof joined, "%s%s", text, words);
    return intern(paths, joined, start.scope, hold);
}

static bool is_made_of(const char *text, const char *ascii) {
    for (const char *at = text; *at; at++)
        if (!(*at & 0x80) && !strchr(ascii, *at))
            return false;
    return *text;
}

bool is_dotted_name(const char *text) {
    return is_made_of(text, LETTERS DIGITS "_.");
}

static const char *attribute_words(const char *name, char words[WORDS_BYTES]) {
    bool is_number = *name && !name[strspn(name, DIGITS)];
    if (!is_number && (!is_made_of(name, LETTERS DIGITS "_") || strchr(DIGITS, *name)))
        return ITEM;
    snprintf(words, WORDS_BYTES, is_number ? "[%s]" : ".%s", name);
    return words;
}

uint32_t paths_add_attribute(struct paths *paths, uint32_t path, const python_object *name) {
    char text[NAME_BYTES];
    char words[WORDS_BYTES];
    string_read(name, text, sizeof text);
    return paths_extend(paths, path, attribute_words(text, words), 0);
}

// The link of an object that was reached from the referrer and has no path yet, or NULL.
static struct link_words *unnamed_child(const struct referrer *from, const python_object *object) {
    const struct heap_walk *walk = from->paths->walk;
    uint32_t number = object ? scratch_map_get(&walk->link_numbers, (uintptr_t)object) : 0;
    if (!number || walk->links.items[number - 1].parent != (int32_t)from->link)
        return NULL;
    struct link_words *child = &from->paths->links.items[number - 1];
    return child->is_known ? NULL : child;
}

static void name_child(const struct referrer *from, const python_object *object,
                       const char *words) {
    struct link_words *child = unnamed_child(from, object);
    if (child) {
        child->path = paths_extend(from->paths, from->path, words, from->hold);
        child->is_known = true;
    }
}

static void name_attribute(void *from, const char *name, python_object *value) {
    char words[WORDS_BYTES];
    if (unnamed_child(from, value))
        name_child(from, value, object_frame(value) ? "" : attribute_words(name, words));
}

// A key is shown only if it is a plain word, since others may be the job's data.
static void name_items(const struct referrer *from, python_object *dict, bool as_attributes) {
    FOR_EACH_ITEM (key, value, dict) {
        if (!object_is_tracked(value) || !unnamed_child(from, value))
            continue;
        char name[NAME_BYTES];
        char words[WORDS_BYTES];
        string_read(key, name, sizeof name);
        snprintf(words, sizeof words, "['%s']", name);
        if (as_attributes)
            name_child(from, value, attribute_words(name, words));
        else if (strlen(name) <= LONGEST_KEY && is_made_of(name, LETTERS "_"))
            name_child(from, value, words);
    }
}

// An nn.Module gives what is in these dicts as its own attributes.
static bool leave_out_layer_table(struct referrer *from) {
    char text[LONGEST_PATH + WORDS_BYTES];
    snprintf(text, sizeof text, "%s", paths_text(from->paths, from->path));
    if (!has_ending(text, "._modules") && !has_ending(text, "._parameters") &&
        !has_ending(text, "._buffers"))
        return false;
    *strrchr(text, '.') = '\0';
    struct path path = from->paths->all.items[from->path];
    from->path = intern(from->paths, text, path.scope, path.hold);
    return true;
}

static void name_dict(struct referrer *from, struct chain_link link, python_object *owner) {
    bool is_namespace =
        owner ? object_has_flag(owner, TYPE_IS_TYPE) || object_dict(owner) == link.object
              : link.parent <= WALK_FIRST_ROOT &&
                    !from->paths->roots->items[WALK_FIRST_ROOT - link.parent].name;
    bool as_attributes = leave_out_layer_table(from) || is_namespace;
    if (as_attributes || (link.child_count <= MOST_NAMED_KEYS &&
                          READ(size_t, link.object, OBJECT_SIZE) <= MOST_FIELDS))
        name_items(from, link.object, as_attributes);
}

static void name_variables(const struct referrer *from, const void *frame) {
    const void *code = cpython_frame_code(cpython.layout, frame);
    for (size_t i = 0; code && i < code_variable_count(code); i++) {
        char function[NAME_BYTES];
        char name[NAME_BYTES];
        char words[WORDS_BYTES];
        string_read(cpython_code_function(code), function, sizeof function);
        string_read(code_variable_name(code, i), name, sizeof name);
        snprintf(words, sizeof words, " → %s()'s %s", function, name);
        name_child(from, cpython_frame_variable(frame, i), words);
    }
}

static void name_cells(const struct referrer *from, python_object *closure,
                       python_object *function) {
    const void *code = py.PyFunction_GetCode(function);
    size_t count = READ(size_t, closure, OBJECT_SIZE);
    for (size_t i = 0; i < count; i++) {
        char name[NAME_BYTES];
        char words[WORDS_BYTES];
        string_read(code_variable_name(code, code_variable_count(code) - count + i), name,
                    sizeof name);
        snprintf(words, sizeof words, " → closure → %s", name);
        name_child(from, py.PyTuple_GetItem(closure, (ssize_t)i), words);
    }
}

static bool is_sequence(const python_object *object) {
    for (const struct python_type *type = type_of(object); type; type = type->base)
        if (type->flags & (TYPE_IS_LIST | TYPE_IS_TUPLE) || !strcmp(type->name, "set") ||
            !strcmp(type->name, "frozenset") || !strcmp(type->name, "collections.deque"))
            return true;
    return false;
}

static python_object *closure_of(python_object *object) {
    return object_is_builtin(object, "function") ? py.PyFunction_GetClosure(object) : NULL;
}

static const char *name_attributes(struct referrer *from, python_object *object) {
    const char *type = object_type_name(object);
    bool is_cache = strcmp(type, "_lru_cache_wrapper") == 0;
    from->hold = is_cache ? HOLD_CACHE : 0;
    name_child(from, closure_of(object), "");
    name_child(from, object_dict(object), "");
    object_visit_attributes(object, name_attribute, from);
    if (object_is_builtin(object, "function"))
        return " → default arguments";
    if (strcmp(type, "Tensor") == 0 || strcmp(type, "Parameter") == 0)
        return " → hooks";
    return is_cache ? " → lru_cache" : "";
}

// Returns the words for the children that it does not name.
static const char *name_children(struct referrer *from) {
    const struct chain_link *links = from->paths->walk->links.items;
    struct chain_link link = links[from->link];
    python_object *owner = link.parent >= 0 ? links[link.parent].object : NULL;
    if (has_ending(paths_text(from->paths, from->path), "lru_cache") ||
        object_is_builtin(link.object, "cell") || object_has_flag(link.object, TYPE_IS_TYPE))
        return "";
    if (link.object == closure_of(owner)) {
        name_cells(from, link.object, owner);
        return "";
    }
    if (object_has_flag(link.object, TYPE_IS_DICT)) {
        name_dict(from, link, owner);
        return ITEM;
    }
    if (object_frame(link.object)) {
        name_variables(from, object_frame(link.object));
        return "";
    }
    if (object_is_builtin(link.object, "traceback")) {
        from->hold = HOLD_TRACEBACK;
        return " → traceback";
    }
    return is_sequence(link.object) ? ITEM : name_attributes(from, link.object);
}

static uint32_t path_of_root(struct paths *paths, struct root root) {
    char module[NAME_BYTES];
    char name[NAME_BYTES];
    char function[NAME_BYTES];
    char text[WORDS_BYTES];
    string_read(root.module, module, sizeof module);
    string_read(root.name, name, sizeof name);
    string_read(root.function, function, sizeof function);
    snprintf(text, sizeof text, "%s()", function);
    uint32_t scope = *function ? intern(paths, text, 0, 0) : 0;
    snprintf(text, sizeof text, "%s%s%s", module, *module && *name ? "." : "", name);
    return intern(paths, text, scope, has_ending(text, "hooks") ? HOLD_HOOK : 0);
}

static uint32_t path_of_start(struct paths *paths, struct chain_link link) {
    if (link.parent <= WALK_FIRST_ROOT)
        return path_of_root(paths, paths->roots->items[WALK_FIRST_ROOT - link.parent]);
    char name[NAME_BYTES];
    char text[WORDS_BYTES];
    bool is_function = link.parent == WALK_NATIVE && object_is_builtin(link.object, "function");
    if (is_function)
        string_read(cpython_code_function(py.PyFunction_GetCode(link.object)), name, sizeof name);
    snprintf(text, sizeof text, "%s → %.*s%s",
             link.parent == WALK_NATIVE ? "native code" : "uncollected garbage", NAME_BYTES,
             is_function ? name : object_type_name(link.object), is_function ? "()" : "");
    return intern(paths, text, 0, link.parent == WALK_NATIVE ? HOLD_NATIVE : HOLD_GARBAGE);
}

// Its parent has a path already.
static void name_link(struct paths *paths, uint32_t link) {
    struct chain_link own = paths->walk->links.items[link];
    struct link_words *words = &paths->links.items[link];
    struct link_words *parent = own.parent >= 0 ? &paths->links.items[own.parent] : NULL;
    if (parent && link >= parent->named_up_to) {
        struct referrer from = {paths, (uint32_t)own.parent, parent->path, 0};
        const char *otherwise = name_children(&from);
        parent->unnamed_child_path = paths_extend(paths, from.path, otherwise, from.hold);
        parent->named_up_to = (uint32_t)paths->links.count;
    }
    if (!words->is_known)
        words->path = parent ? parent->unnamed_child_path : path_of_start(paths, own);
    words->is_known = true;
}

// With no recursion, since a chain can be as long as a linked list.
uint32_t paths_of_link(struct paths *paths, uint32_t link) {
    const struct chain_link *links = paths->walk->links.items;
    if (!ARRAY_EXTEND(&paths->links, paths->walk->links.count - paths->links.count))
        return 0;
    uint32_t at = link;
    for (; !paths->links.items[at].is_known && links[at].parent >= 0;
         at = (uint32_t)links[at].parent)
        paths->links.items[links[at].parent].child = at;
    for (;; at = paths->links.items[at].child) {
        if (!paths->links.items[at].is_known)
            name_link(paths, at);
        if (at == link)
            return paths->links.items[at].path;
    }
}
