#include "tracer/python/scan/roots.h"

#include "schema/basics.h"
#include "schema/tables.h"

enum {
    CELL_CONTENTS = 16,
    TRACEBACK_NEXT = 16,
    TRACEBACK_FRAME = 24
};

typedef ARRAY_OF(const void *) frame_list;

static bool is_our_file(const python_object *name) {
    char file[PYTHON_NAME_BYTES];
    string_read(name, file, sizeof file);
    return starts_with(file, HELPER_FILE_PREFIX);
}

static bool is_users_file(const python_object *name) {
    static const char *const ELSEWHERE[] = {"/site-packages/", "/dist-packages/",
                                            "/lib/python3",    "/lib64/python3",
                                            "<frozen ",        HELPER_FILE_PREFIX};
    char file[PYTHON_NAME_BYTES];
    string_read(name, file, sizeof file);
    for (size_t i = 0; i < COUNT_OF(ELSEWHERE); i++)
        if (strstr(file, ELSEWHERE[i]))
            return false;
    return *file;
}

// NULL for something else that has been put among the modules.
static python_object *namespace_of(python_object *module) {
    return object_is_a(module, py.PyModule_Type) ? object_dict(module) : NULL;
}

static void add_root(root_list *roots, struct heap_walk *walk, struct root root,
                     python_object *value) {
    if (value && object_is_tracked(value) && ARRAY_ADD(roots, root))
        heap_walk_add_root(walk, value, (uint32_t)roots->count - 1);
}

static void add_globals(root_list *roots, struct heap_walk *walk, python_object *module_name,
                        python_object *namespace) {
    FOR_EACH_ITEM (name, value, namespace) {
        char start[8];
        string_read(name, start, sizeof start);
        if (*start && !starts_with(start, "__"))
            add_root(roots, walk, (struct root){module_name, name, NULL}, value);
    }
}

static void add_locals(root_list *roots, struct heap_walk *walk, const frame_list *frames,
                       bool of_users) {
    for (size_t i = 0; i < frames->count; i++) {
        const void *code = cpython_frame_code(cpython.layout, frames->items[i]);
        if (!code || is_our_file(cpython_code_file(code)) ||
            is_users_file(cpython_code_file(code)) != of_users)
            continue;
        for (size_t index = 0; index < code_variable_count(code); index++) {
            // Python 3.11.0 frees a frame's variables while the frame is still on its stack.
            python_object *value =
                object_at((uintptr_t)cpython_frame_variable(frames->items[i], index));
            add_root(
                roots, walk,
                (struct root){NULL, code_variable_name(code, index), cpython_code_function(code)},
                object_is_builtin(value, "cell") ? READ(void *, value, CELL_CONTENTS) : value);
        }
    }
}

// The main thread's come first, and each thread's from the outermost in.
static void list_running_frames(frame_list *frames) {
    for (void *thread = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main()); thread;
         thread = py.PyThreadState_Next(thread))
        for (const void *frame = cpython_innermost_frame(thread);
             frame && ARRAY_ADD(frames, frame);)
            frame = cpython_calling_frame(cpython.layout, frame);
    for (size_t i = 0; i < frames->count / 2; i++) {
        const void *inner = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = inner;
    }
}

// Those that an exception has left, if it is being handled or has ended the program.
static void list_unwound_frames(frame_list *frames, python_object *modules) {
    python_object *handled[3];
    py.PyErr_GetExcInfo(&handled[0], &handled[1], &handled[2]);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        py.Py_DecRef(handled[i]); // the thread still has its own
    python_object *traceback =
        object_is_builtin(handled[2], "traceback")
            ? handled[2]
            : dict_find(namespace_of(dict_find(modules, "sys")), "last_traceback");
    while (object_is_builtin(traceback, "traceback")) {
        const void *frame = object_frame(READ(void *, traceback, TRACEBACK_FRAME));
        if (!frame || !ARRAY_ADD(frames, frame))
            break;
        traceback = READ(void *, traceback, TRACEBACK_NEXT);
    }
}

void roots_walk_variables(root_list *roots, struct heap_walk *walk) {
    python_object *modules = py.PyImport_GetModuleDict();
    FOR_EACH_ITEM (name, module, modules)
        if (namespace_of(module))
            heap_walk_fence(walk, namespace_of(module));
    python_object *main_namespace = namespace_of(dict_find(modules, "__main__"));
    frame_list frames = {0};
    list_running_frames(&frames);
    list_unwound_frames(&frames, modules);

    add_globals(roots, walk, NULL, main_namespace);
    add_locals(roots, walk, &frames, true);
    FOR_EACH_ITEM (name, module, modules) {
        python_object *namespace = namespace_of(module);
        if (namespace != main_namespace && is_users_file(dict_find(namespace, "__file__")))
            add_globals(roots, walk, name, namespace);
    }
    heap_walk_run(walk);
    add_locals(roots, walk, &frames, false);
    heap_walk_run(walk);
    scratch_release(&frames.array);
}

void roots_walk_modules(root_list *roots, struct heap_walk *walk) {
    python_object *modules = py.PyImport_GetModuleDict();
    FOR_EACH_ITEM (name, module, modules)
        if (namespace_of(module) && ARRAY_ADD(roots, (struct root){name, NULL, NULL}))
            heap_walk_enter_fence(walk, namespace_of(module), (uint32_t)roots->count - 1);
    heap_walk_run(walk);
}
