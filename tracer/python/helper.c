#include "tracer/python/helper.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include "schema/basics.h"
#include "schema/tables.h"
#include "schema/variables.h"
#include "tracer/core/recorder.h"
#include "tracer/stacks/python.h"

#define PACKAGE "_vramtrace"

// Each comes after those that it imports.
#define MODULES(X) \
    X(guest) \
    X(arrivals) \
    X(signatures) \
    X(arrays) \
    X(compiles)

#define X(name) extern const char HELPER_##name[];
MODULES(X)
X(main)
#undef X
// A framework may have no Python file.
#define X(NAME, key, ...) extern const char HELPER_for_##key[] __attribute__((weak));
FRAMEWORKS(X)
#undef X

static const struct {
    const char *name;
    const char *source;
} SOURCES[] = {
#define X(name) {#name, HELPER_##name},
#define FRAMEWORK(NAME, key, ...) X(for_##key)
    MODULES(X) FRAMEWORKS(FRAMEWORK) X(main)
#undef X
};

static struct python_method *native_methods;
static python_object *_Atomic main_module;
static _Atomic bool wants_ticks;
static _Atomic bool is_tick_pending;
static _Atomic bool is_retired;
static _Atomic int callers;

void helper_register(struct python_method *methods) {
    native_methods = methods;
}

static bool is_wanted(void) {
    return strcmp(getenv(VARIABLE_HELPER) ?: "", "0") != 0 && python_api_bind() &&
           py.Py_IsInitialized();
}

// A signal's handler runs wherever the main thread is, so an error from our code may be the job's.
// These are the ones that our own would raise: in an odd Python, or near the job's limits.
static bool clear_own_error(void) {
    python_object **own[] = {py.PyExc_AttributeError, py.PyExc_ImportError, py.PyExc_MemoryError,
                             py.PyExc_RecursionError, py.PyExc_SyntaxError, py.PyExc_TypeError};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        if (py.PyErr_ExceptionMatches(*own[i])) {
            py.PyErr_Clear();
            return true;
        }
    }
    return false;
}

static python_object *load_module(const char *name, const char *source) {
    char text[64];
    snprintf(text, sizeof text, HELPER_FILE_PREFIX "%s.py", name);
    python_object *code = py.Py_CompileString(source, text, PYTHON_FILE_INPUT);
    snprintf(text, sizeof text, PACKAGE ".%s", name);
    python_object *module = code ? py.PyImport_ExecCodeModule(text, code) : NULL;
    py.Py_DecRef(code);
    return module;
}

// With the GIL. A pending call can also come as the interpreter shuts down.
static int load(void *unused) {
    (void)unused;
    static bool is_tried;
    if (is_tried || !py.Py_IsInitialized())
        return 0;
    is_tried = true;
    python_object *module =
        py.PyImport_AddModule(PACKAGE) ? py.PyImport_AddModule(PACKAGE ".native") : NULL;
    if (module && py.PyModule_AddFunctions(module, native_methods) != 0)
        module = NULL;
    for (size_t i = 0; i < COUNT_OF(SOURCES) && module; i++)
        if (SOURCES[i].source)
            module = load_module(SOURCES[i].name, SOURCES[i].source);
    if (!module) {
        record_trouble("the Python helper cannot run here, so frameworks' compiles are missing");
        return clear_own_error() ? 0 : -1;
    }
    main_module = module;
    record_run_value(RUN_COMPILES, "1");
    return 0;
}

// For the sitecustomize of `analyzer run`, which holds the GIL. It starts no recording.
__attribute__((visibility("default"))) void vramtrace_load_helper(void) {
    if (is_wanted())
        load(NULL);
}

void helper_invite(void) {
    if (main_module)
        record_run_value(RUN_COMPILES, "1");
    else if (is_wanted())
        py.Py_AddPendingCall(load, NULL);
}

bool helper_call_soon(int (*function)(void *unused)) {
    callers++;
    bool is_added = main_module && !is_retired && py.Py_AddPendingCall(function, NULL) == 0;
    callers--;
    return is_added;
}

void helper_call_with_gil(void (*function)(void)) {
    callers++;
    if (main_module && !is_retired && py.Py_IsInitialized() && !python_is_finalizing()) {
        int before = py.PyGILState_Ensure();
        function();
        py.PyGILState_Release(before);
    }
    callers--;
}

static int tick(void *unused) {
    (void)unused;
    python_object *result = is_retired ? NULL : py.PyObject_CallMethod(main_module, "tick", NULL);
    py.Py_DecRef(result);
    is_tick_pending = false;
    return is_retired || result || clear_own_error() ? 0 : -1;
}

void helper_tick(void) {
    if (wants_ticks && !atomic_exchange(&is_tick_pending, true) && !helper_call_soon(tick))
        is_tick_pending = false;
}

void helper_ask_for_ticks(bool are_wanted) {
    wants_ticks = are_wanted;
}

// A forked child may inherit a count for a thread that it does not have, but records nothing.
void helper_retire(void) {
    is_retired = true;
    if (!callers || !recorder_is_on())
        return;
    void *thread = py.PyEval_SaveThread();
    while (callers)
        sched_yield();
    py.PyEval_RestoreThread(thread);
}
