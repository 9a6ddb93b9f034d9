#include "tracer/stacks/cpython.h"

#include <dlfcn.h>

#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/core/recorder.h"

enum {
    STRING_STATE = 32,
    STATE_WIDTH_SHIFT = 2,
    STATE_COMPACT = 0x20,
    STATE_ASCII = 0x40
};

struct cpython cpython;

static void *symbol(const char *name) {
    return dlsym(RTLD_DEFAULT, name);
}

void cpython_bind(void) {
    const char *(*get_version)(void) = symbol("Py_GetVersion");
    if (!get_version)
        return;
    const char *version = get_version();
    record_run_value(RUN_PYTHON, version);
    cpython.code_type = symbol("PyCode_Type");
    cpython.is_initialized = symbol("Py_IsInitialized");
    cpython.is_finalizing = symbol("Py_IsFinalizing") ?: symbol("_Py_IsFinalizing");
    cpython.this_thread = symbol("PyGILState_GetThisThreadState");

    size_t index = starts_with(version, "3.")
                       ? strtoul(version + 2, NULL, 10) - CPYTHON_LAYOUTS->minor
                       : SIZE_MAX;
    // Only free-threaded builds have the first symbol; only those that trace references, the
    // second.
    bool is_unusual = symbol("_Py_DecRefShared") || symbol("PyModule_Create2TraceRefs");
    if (index >= COUNT_OF(CPYTHON_LAYOUTS) || is_unusual || !cpython.code_type ||
        !cpython.is_initialized || !cpython.is_finalizing || !cpython.this_thread) {
        record_trouble("this build of Python (%.*s) is not one that we can read, so stacks have "
                       "native frames only",
                       (int)strcspn(version, " "), version);
        return;
    }
    cpython.layout = &CPYTHON_LAYOUTS[index];
}

static char *put_utf8(char *out, uint32_t point) {
    // Python keeps a file name's undecodable bytes as these surrogates.
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
        *out++ = (char)point;
        return out;
    }
    int more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80 >> more | point >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return out;
}

// PyUnicode_AsUTF8 may allocate, which needs the GIL.
void cpython_read_string(const void *string, char *text, size_t size) {
    uint32_t state = READ(uint32_t, string, STRING_STATE);
    size_t length = state & STATE_COMPACT ? READ(size_t, string, OBJECT_SIZE) : 0;
    size_t width = state >> STATE_WIDTH_SHIFT & 7;
    size_t start = state & STATE_ASCII ? cpython.layout->ascii_text : cpython.layout->wide_text;
    char *out = text;
    for (size_t i = 0; i < length && out + 5 <= text + size; i++) {
        size_t at = start + i * width;
        out = put_utf8(out, width == 1   ? READ(uint8_t, string, at)
                            : width == 2 ? READ(uint16_t, string, at)
                                         : READ(uint32_t, string, at));
    }
    *out = '\0';
}
