// Where CPython 3.9 to 3.14 keep their frames, code objects and strings. One binary serves them
// all, and these can be read without the GIL, which Python's own functions would need.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define READ(Type, object, offset) (*(Type const *)((const char *)(object) + (offset)))
#define ABSENT (-1)
#define PYTHON_NAME_BYTES 1024

// Offsets in CPython's private structs, from each version's headers, for 64-bit builds with a GIL.
struct cpython_layout {
    int minor;
    int thread_frame; // the innermost frame, or the _PyCFrame that points to it
    int cframe_frame; // ABSENT where there is no _PyCFrame
    int frame_previous;
    int frame_code;
    int frame_position; // an int before 3.11, then a pointer into the bytecode
    int position_unit;  // bytes per step of that int
    int frame_owner;    // ABSENT where there are no shim frames to skip
    int frame_variables;
    int object_frame;    // ABSENT where the frame object is the frame
    int generator_frame; // ABSENT where a generator points to a frame object
    int code_bytecode;
    int code_file; // the function's name follows it
    int code_first_line;
    int code_line_table;
    int ascii_text;
    int wide_text;
    int type_shared_keys; // ABSENT where every instance's attributes are in a dict
};

#define NONE ABSENT

static const struct cpython_layout CPYTHON_LAYOUTS[] = {
    {9, 24, NONE, 24, 32, 104, 1, NONE, 360, NONE, NONE, NONE, 104, 40, 120, 48, 72, NONE},
    {10, 24, NONE, 24, 32, 96, 2, NONE, 352, NONE, NONE, NONE, 104, 40, 120, 48, 72, NONE},
    {11, 56, 8, 48, 32, 56, 0, NONE, 72, 24, 80, 184, 112, 72, 136, 48, 72, 872},
    {12, 56, 0, 8, 0, 56, 0, 70, 72, 24, 72, 192, 112, 68, 136, 40, 56, 880},
    {13, 72, NONE, 8, 0, 56, 0, 70, 72, 24, 72, 200, 112, 68, 136, 40, 56, 880},
    {14, 72, NONE, 8, 0, 56, 0, 74, 80, 24, 72, 208, 112, 68, 136, 40, 56, 880},
};
#undef NONE

// The same in every version.
enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16, // of a string, a tuple, bytes or a dict
    BYTES_DATA = 32,
    LIST_ITEMS = 24,
    FIRST_SHIM_OWNER = 3,
    // From 3.14 a frame's references carry flags in their low bits.
    REFERENCE_TAGS = 3
};

struct cpython {
    const struct cpython_layout *layout; // NULL unless the process has a Python that we can read
    void *code_type;
    int (*is_initialized)(void);
    int (*is_finalizing)(void);
    void *(*this_thread)(void);
};

extern struct cpython cpython;

// Warns if the process has a Python that we cannot read.
void cpython_bind(void);

// As UTF-8, cut to fit.
void cpython_read_string(const void *string, char *text, size_t size);

// Of a PyThreadState, or NULL.
static inline const void *cpython_innermost_frame(const void *thread) {
    const struct cpython_layout *layout = cpython.layout;
    const void *frame = READ(void *, thread, layout->thread_frame);
    return frame && layout->cframe_frame != ABSENT ? READ(void *, frame, layout->cframe_frame)
                                                   : frame;
}

static inline const void *cpython_calling_frame(const struct cpython_layout *layout,
                                                const void *frame) {
    return READ(void *, frame, layout->frame_previous);
}

// NULL for a frame that the interpreter keeps for itself.
static inline const void *cpython_frame_code(const struct cpython_layout *layout,
                                             const void *frame) {
    if (layout->frame_owner != ABSENT &&
        READ(uint8_t, frame, layout->frame_owner) >= FIRST_SHIM_OWNER)
        return NULL;
    const void *code =
        (void *)(READ(uintptr_t, frame, layout->frame_code) & ~(uintptr_t)REFERENCE_TAGS);
    return code && READ(void *, code, OBJECT_TYPE) == cpython.code_type ? code : NULL;
}

// NULL if it is unset.
static inline void *cpython_frame_variable(const void *frame, size_t index) {
    uintptr_t bits = READ(uintptr_t, frame, cpython.layout->frame_variables + index * sizeof bits);
    // With both flags it is a number, not a reference.
    return (bits & REFERENCE_TAGS) == REFERENCE_TAGS ? NULL
                                                     : (void *)(bits & ~(uintptr_t)REFERENCE_TAGS);
}

static inline void *cpython_code_file(const void *code) {
    return READ(void *, code, cpython.layout->code_file);
}

static inline void *cpython_code_function(const void *code) {
    return READ(void *, code, cpython.layout->code_file + sizeof(void *));
}
