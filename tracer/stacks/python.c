#include "tracer/stacks/python.h"

#include <dlfcn.h>
#include <string.h>

#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/modules.h"
#include "tracer/recorder.h"

#define ABSENT (-1)
#define FIRST_MINOR 9
#define MAX_NAME_BYTES 1024

// Offsets in CPython's private structs, from each version's headers, for 64-bit builds with a GIL.
static const struct layout {
    int thread_frame; // the innermost frame, or the _PyCFrame that points to it
    int cframe_frame; // ABSENT where there is no _PyCFrame
    int frame_previous;
    int frame_code;
    int frame_position; // an int before 3.11, then a pointer into the bytecode
    int position_unit;  // bytes per step of that int
    int frame_owner;    // ABSENT where there are no shim frames to skip
    int code_bytecode;
    int code_file; // the function's name follows it
    int code_first_line;
    int ascii_text;
    int wide_text;
    int frame_variables;
    int object_frame; // ABSENT where the frame object is the frame
} LAYOUTS[] = {
    {24, ABSENT, 24, 32, 104, 1, ABSENT, ABSENT, 104, 40, 48, 72, 360, ABSENT}, // 3.9
    {24, ABSENT, 24, 32, 96, 2, ABSENT, ABSENT, 104, 40, 48, 72, 352, ABSENT},  // 3.10
    {56, 8, 48, 32, 56, 0, ABSENT, 184, 112, 72, 48, 72, 72, 24},               // 3.11
    {56, 0, 8, 0, 56, 0, 70, 192, 112, 68, 40, 56, 72, 24},                     // 3.12
    {72, ABSENT, 8, 0, 56, 0, 70, 200, 112, 68, 40, 56, 72, 24},                // 3.13
    {72, ABSENT, 8, 0, 56, 0, 74, 208, 112, 68, 40, 56, 80, 24},                // 3.14
};

// The same in every version above.
enum {
    OBJECT_TYPE = 8,
    STRING_LENGTH = 16,
    STRING_STATE = 32,
    STATE_WIDTH_SHIFT = 2,
    STATE_COMPACT = 0x20,
    STATE_ASCII = 0x40,
    FIRST_SHIM_OWNER = 3,
    // From 3.14 a frame's references carry flags in their low bits.
    REFERENCE_TAGS = 3
};

static struct {
    const struct layout *layout;
    struct module module;
    const void *code_type;
    const void *_Atomic layer_call;
    int (*is_initialized)(void);
    int (*is_finalizing)(void);
    void *(*this_thread)(void);
    int (*line_at)(const void *code, int offset);
} python;

#define READ(Type, object, offset) (*(Type const *)((const char *)(object) + (offset)))

static void *symbol(const char *name) {
    return dlsym(RTLD_DEFAULT, name);
}

void python_init(void) {
    const char *(*get_version)(void) = symbol("Py_GetVersion");
    if (!get_version)
        return;
    const char *version = get_version();
    record_run_value(RUN_PYTHON, version);
    python.code_type = symbol("PyCode_Type");
    python.is_initialized = symbol("Py_IsInitialized");
    python.is_finalizing = symbol("Py_IsFinalizing") ?: symbol("_Py_IsFinalizing");
    python.this_thread = symbol("PyGILState_GetThisThreadState");
    python.line_at = symbol("PyCode_Addr2Line");

    size_t index =
        strncmp(version, "3.", 2) == 0 ? strtoul(version + 2, NULL, 10) - FIRST_MINOR : SIZE_MAX;
    // Only free-threaded builds have the first symbol; only those that trace references, the
    // second.
    bool is_unusual = symbol("_Py_DecRefShared") || symbol("PyModule_Create2TraceRefs");
    if (index >= COUNT_OF(LAYOUTS) || is_unusual || !python.code_type || !python.is_initialized ||
        !python.is_finalizing || !python.this_thread || !python.line_at) {
        record_trouble("this build of Python (%.*s) is not one that we can read, so stacks have "
                       "native frames only",
                       (int)strcspn(version, " "), version);
        return;
    }
    module_at((uintptr_t)python.line_at, &python.module);
    python.layout = &LAYOUTS[index];
}

bool python_is_present(void) {
    return python.layout;
}

bool python_is_finalizing(void) {
    return python.layout && python.is_finalizing();
}

bool python_owns_code_at(uintptr_t address) {
    return module_holds(&python.module, address);
}

static const void *innermost_frame(const struct layout *layout) {
    // During finalization another thread frees this one's state.
    if (!layout || !python.is_initialized() || python.is_finalizing())
        return NULL;
    const void *thread = python.this_thread();
    const void *frame = thread ? READ(void *, thread, layout->thread_frame) : NULL;
    return frame && layout->cframe_frame != ABSENT ? READ(void *, frame, layout->cframe_frame)
                                                   : frame;
}

static void *variable_of(const void *frame, size_t index) {
    uintptr_t bits = READ(uintptr_t, frame, python.layout->frame_variables + index * sizeof bits);
    // With both flags it is a number, not a reference.
    return (bits & REFERENCE_TAGS) == REFERENCE_TAGS ? NULL
                                                     : (void *)(bits & ~(uintptr_t)REFERENCE_TAGS);
}

void *python_variable(const void *frame_object, size_t index) {
    int offset = python.layout->object_frame;
    return variable_of(offset == ABSENT ? frame_object : READ(void *, frame_object, offset), index);
}

void python_set_layer_call(const void *code) {
    python.layer_call = code;
}

size_t python_capture(struct python_frame *frames, size_t room, const void **layer) {
    const struct layout *layout = python.layout;
    const void *layer_call = python.layer_call;
    size_t count = 0;
    *layer = NULL;
    for (const void *frame = innermost_frame(layout); frame && count < room;
         frame = READ(void *, frame, layout->frame_previous)) {
        if (layout->frame_owner != ABSENT &&
            READ(uint8_t, frame, layout->frame_owner) >= FIRST_SHIM_OWNER)
            continue;
        const char *code =
            (char *)(READ(uintptr_t, frame, layout->frame_code) & ~(uintptr_t)REFERENCE_TAGS);
        if (!code || READ(void *, code, OBJECT_TYPE) != python.code_type)
            continue;
        if (code == layer_call && !*layer)
            *layer = variable_of(frame, 0);
        frames[count++] = (struct python_frame){
            .code = code,
            .file = READ(void *, code, layout->code_file),
            .function = READ(void *, code, layout->code_file + sizeof(void *)),
            .first_line = READ(int32_t, code, layout->code_first_line),
            .offset = layout->position_unit
                          ? READ(int32_t, frame, layout->frame_position) * layout->position_unit
                          : (int32_t)(READ(char *, frame, layout->frame_position) -
                                      (code + layout->code_bytecode)),
        };
    }
    return count;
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
static void read_string(const void *string, char text[MAX_NAME_BYTES]) {
    uint32_t state = READ(uint32_t, string, STRING_STATE);
    size_t length = state & STATE_COMPACT ? READ(size_t, string, STRING_LENGTH) : 0;
    size_t width = state >> STATE_WIDTH_SHIFT & 7;
    size_t start = state & STATE_ASCII ? python.layout->ascii_text : python.layout->wide_text;
    char *out = text;
    for (size_t i = 0; i < length && out + 5 <= text + MAX_NAME_BYTES; i++) {
        size_t at = start + i * width;
        out = put_utf8(out, width == 1   ? READ(uint8_t, string, at)
                            : width == 2 ? READ(uint16_t, string, at)
                                         : READ(uint32_t, string, at));
    }
    *out = '\0';
}

bool python_is_inside(const char *const *parts, size_t count) {
    struct python_frame frames[MAX_PYTHON_FRAMES];
    const void *layer;
    for (size_t depth = python_capture(frames, MAX_PYTHON_FRAMES, &layer); depth-- > 0;) {
        char file[MAX_NAME_BYTES];
        read_string(frames[depth].file, file);
        for (size_t i = 0; i < count; i++)
            if (strstr(file, parts[i]))
                return true;
    }
    return false;
}

bool python_define(const struct python_frame *frame, uint64_t key) {
    char file[MAX_NAME_BYTES];
    char function[MAX_NAME_BYTES];
    read_string(frame->file, file);
    read_string(frame->function, function);
    int line = python.line_at(frame->code, frame->offset);
    return record_text(MESSAGE_PYTHON_FRAME, key, (uint64_t)(line > 0 ? line : frame->first_line),
                       file, function);
}
